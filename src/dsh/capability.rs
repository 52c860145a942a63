//! What the adapter can do in a host, and what the control could not prove of that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use crate::support::diagnostic::{Code, Diagnostic};

/// The names are those that `npm/lib/adapter` uses. Each comes after those that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Capability {
    Root,
    Rows,
    Fibers,
    Logs,
    PackageList,
    ServiceList,
    Agents,
    ToolList,
    ToolCall,
    CommandList,
    CommandCall,
    SkillList,
    Turn,
    Approval,
    Sessions,
    History,
    RouteList,
    ClientList,
    WebAddress,
    Fence,
    Page,
    PageFaults,
    Tour,
    Toggle,
}

impl Capability {
    /// The one without which it cannot be tried.
    pub fn needs(self) -> Option<Self> {
        use Capability::*;
        match self {
            Root => None,
            Rows => Some(Root),
            Fibers | Logs | PackageList | ServiceList | Agents | RouteList | ClientList | WebAddress => Some(Rows),
            ToolList | ToolCall | CommandList | CommandCall | SkillList | Turn => Some(Agents),
            Approval | Sessions | History => Some(Turn),
            Fence | Page => Some(WebAddress),
            PageFaults => Some(Page),
            Tour => Some(PageFaults),
            Toggle => Some(Fibers),
        }
    }
}

/// The capabilities that failed their proof on the bare host, each with the cause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unproved(BTreeMap<Capability, String>);

impl Unproved {
    pub fn insert(&mut self, capability: Capability, cause: impl Into<String>) {
        self.0.entry(capability).or_insert_with(|| cause.into());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the proof of this capability failed, or that of a capability which it needs.
    pub fn includes(&self, capability: Capability) -> bool {
        self.cause(capability).is_some()
    }

    /// The failure that keeps a capability from being used.
    pub fn cause(&self, capability: Capability) -> Option<(Capability, &str)> {
        let deeper = capability.needs().and_then(|needed| self.cause(needed));
        deeper.or_else(|| Some((capability, self.0.get(&capability)?.as_str())))
    }

    pub fn failures(&self) -> impl Iterator<Item = (Capability, &str)> {
        self.0.iter().map(|(capability, cause)| (*capability, cause.as_str()))
    }

    pub fn require(&self, what: &str, needs: Capability) -> Result<(), Diagnostic> {
        self.problems(what, &[needs]).pop().map_or(Ok(()), Err)
    }

    /// Why `what`, such as "the toggle check", cannot be judged. Nothing if all that it needs is proved.
    pub fn problems(&self, what: &str, needs: &[Capability]) -> Vec<Diagnostic> {
        let failures: BTreeMap<_, _> = needs.iter().filter_map(|needed| self.cause(*needed)).collect();
        let problem = |(capability, cause)| {
            Code::HostUndrivable
                .because(format!("{what} needs the capability `{capability}`, which fails on the bare host: {cause}"))
        };
        failures.into_iter().map(problem).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use strum::IntoEnumIterator;

    use super::*;

    fn read(path: &str) -> String {
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
    }

    #[test]
    fn a_check_is_told_the_deepest_failure_once() {
        let mut unproved = Unproved::default();
        unproved.insert(Capability::Agents, "no agent");
        let problems = unproved.problems("the check", &[Capability::Sessions, Capability::ToolList, Capability::Logs]);
        let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
        assert_eq!(messages, ["the check needs the capability `agents`, which fails on the bare host: no agent"]);
        assert_eq!(unproved.problems("the check", &[Capability::Toggle]), []);
    }

    #[test]
    fn each_capability_follows_what_it_needs_and_is_documented() {
        let page = read("docs/hosts.md");
        for capability in Capability::iter() {
            assert!(capability.needs() < Some(capability));
            assert!(page.contains(&format!("\n| `{capability}` |")), "docs/hosts.md has no row for {capability}");
        }
    }

    #[test]
    fn only_the_adapter_touches_the_hosts_private_api() {
        let private = regex::Regex::new(
            r"\b(root|agent|fiber|entry)\.(\w+\(|session|state)|ctx\.(root|get)\b|__Module|data-(dsh|slot)",
        );
        let (private, top) = (private.unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
        let files =
            ["docker/probe", "npm/bundle", "npm/lib", "docker/agent"].map(|it| top.join(it).read_dir().unwrap());
        for path in files.into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if path.extension().is_some_and(|extension| extension == "mjs") {
                let text = std::fs::read_to_string(&path).unwrap().replace("entry.is", "");
                assert_eq!(private.find(&text).map(|found| found.as_str()), None, "in {}", path.display());
            }
        }
    }
}
