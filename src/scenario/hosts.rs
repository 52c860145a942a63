//! The hosts that a scenario names: one or several to test on, and perhaps one to upgrade from.

use serde_json::Value;

use super::conform::Places;
use super::{Dsh, Scenario, version};
use crate::support::diagnostic::Diagnostic;

const VERSION: &str = "dsh.version";

/// Each version as written, after the path of its place. Only the first stays in the JSON.
pub(super) fn take_versions(json: &mut Value, places: &Places) -> Result<Vec<(String, String)>, Diagnostic> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let Some(written) = json.pointer_mut("/dsh/version") else { return Ok(Vec::new()) };
    let Value::Array(items) = written else { return Ok(vec![(VERSION.to_owned(), text(written))]) };
    let versions = items.iter().enumerate().map(|(index, item)| (format!("{VERSION}[{index}]"), text(item))).collect();
    *written = items.first().cloned().ok_or_else(|| {
        Diagnostic::input("`dsh.version` is an empty list", "name at least one version")
            .at_position(places.value(VERSION))
    })?;
    Ok(versions)
}

/// Gives every host its canonical spelling.
pub(super) fn settle(
    scenario: &mut Scenario,
    versions: &[(String, String)],
    places: &Places,
) -> Result<(), Diagnostic> {
    let parse =
        |path: &str, text: &str, origin| version::parse(text, origin).map_err(|it| it.at_position(places.value(path)));
    let origin = places.was_written("dsh.from").then_some(scenario.dsh.from);
    let hosts: Vec<_> = versions.iter().map(|(path, text)| parse(path, text, origin)).collect::<Result<_, _>>()?;
    scenario.set_hosts(&hosts);
    if let Some(text) = &mut scenario.upgrade_host_from {
        *text = parse("upgradeHostFrom", text, None)?.to_string();
    }
    Ok(())
}

impl Scenario {
    pub fn hosts(&self) -> impl Iterator<Item = &Dsh> {
        std::iter::once(&self.dsh).chain(&self.more_hosts)
    }

    pub fn host_list(&self) -> String {
        self.hosts().map(Dsh::to_string).collect::<Vec<_>>().join(", ")
    }

    /// A host that is named twice counts once. An empty list changes nothing.
    pub fn set_hosts(&mut self, hosts: &[Dsh]) {
        let Some(first) = hosts.first() else { return };
        (self.dsh, self.more_hosts) = (first.clone(), Vec::new());
        for host in hosts {
            if !self.hosts().any(|known| known == host) {
                self.more_hosts.push(host.clone());
            }
        }
    }

    /// The scenario for that host alone.
    pub fn on(&self, host: &Dsh) -> Self {
        Self { dsh: host.clone(), more_hosts: Vec::new(), ..self.clone() }
    }

    /// The host to upgrade from, unless it is the one to test on.
    pub fn old_host(&self) -> Option<Dsh> {
        Dsh::parse(self.upgrade_host_from.as_ref()?).ok().filter(|old| *old != self.dsh)
    }
}

#[cfg(test)]
mod tests {
    use crate::scenario::{Scenario, parse};

    fn load(rest: &str) -> Result<Scenario, String> {
        let text = format!("schemaVersion: 1\nname: n\nsubject: {{ source: . }}\n{rest}\n");
        parse(text.as_bytes(), "s.yaml").map_err(|error| error.to_string())
    }

    #[test]
    fn a_list_keeps_its_order_and_each_host_once() {
        let scenario = load("dsh: { version: [v2.0.0, 'pypi:1.0.0rc1', latest, 2.0.0, 'npm:latest'] }").unwrap();
        assert_eq!(scenario.host_list(), "2.0.0, pypi:1.0.0-rc.1, latest");
        let wheels = load("dsh: { version: [1.0.0, 2.0.0], from: pypi }").unwrap();
        assert_eq!(wheels.host_list(), "pypi:1.0.0, pypi:2.0.0");
    }

    #[test]
    fn a_host_of_a_list_has_the_digest_of_a_scenario_that_names_it_alone() {
        let (several, alone) = (load("dsh: { version: [1.0.0, 2.0.0] }").unwrap(), load("dsh: { version: 2.0.0 }"));
        assert_eq!(several.on(&several.more_hosts[0]).digest(), alone.as_ref().unwrap().digest());
        assert_eq!(load("dsh: { version: [2.0.0] }"), alone);
    }

    #[test]
    fn the_old_host_has_an_origin_of_its_own() {
        let scenario = load("dsh: { version: 1.0.0, from: pypi }\nupgradeHostFrom: v1.0.0").unwrap();
        assert_eq!(scenario.old_host().unwrap().to_string(), "1.0.0");
    }

    #[test]
    fn a_bad_host_is_refused_at_its_place() {
        for (rest, expected) in [
            ("dsh:\n  version:\n    - 1.0.0\n    - ^2.0.0", "s.yaml:7:7: `^2.0.0` is not an exact version"),
            ("dsh: { version: [] }", "`dsh.version` is an empty list"),
            ("dsh: { version: [[1.0.0]] }", "`dsh.version[0]` must be text"),
            ("dsh: { version: 1.0.0 }\nupgradeHostFrom: 0.x", "s.yaml:5:18: `0.x` is not an exact version"),
        ] {
            let error = load(rest).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
