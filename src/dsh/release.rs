//! Finds a release of DSH in its registry.

use nodejs_semver::{Range, Version};
use serde_json::Value;

use crate::gateway::{Gateway, registry_problem};
use crate::scenario::Dsh;
use crate::support::diagnostic::{Code, Diagnostic};

pub const NPM_PACKAGE: &str = "@deepseek-ai/dsh";
pub const PYPI_PROJECT: &str = "deepseek-harness-runtime-bin";

const VERSIONS_LISTED: usize = 8;

pub struct NpmRelease {
    pub version: String,
    pub integrity: Option<String>,
    /// Without it, dependencies cannot be resolved as of that day.
    pub released_at: Option<String>,
    /// Its `engines.node`.
    node: Option<String>,
    /// The version or range of pnpm that the release names. `None` if our own pnpm is in that range.
    pub pnpm: Option<String>,
}

impl NpmRelease {
    /// `found` is Node's own spelling of its version.
    pub fn check_node(&self, found: &str, is_in_image: bool) -> Result<(), Diagnostic> {
        let Some((text, range)) = self.node.as_ref().and_then(|text| Some((text, Range::parse(text).ok()?))) else {
            return Ok(());
        };
        if Version::parse(found).is_ok_and(|version| range.satisfies(&version)) {
            return Ok(());
        }
        let (place, image) = (if is_in_image { "the base image" } else { "this machine" }, official_image(&range));
        let problem =
            Code::HostNode.because(format!("DSH {} needs Node {text}, and {place} has {found}", self.version));
        Err(problem.with_fix(match is_in_image {
            true => format!("run `docker pull {image}`, and pass --base-image {image}"),
            false => "put such a Node first on PATH".to_owned(),
        }))
    }
}

/// The image of the oldest line of Node that the range allows. Only even lines are kept up.
fn official_image(range: &Range) -> String {
    let oldest = range.min_version().map_or(0, |version| version.major());
    let allows = |major: &u64| range.satisfies(&Version::from((*major, 999, 0)));
    let line = (oldest..).take(4).filter(allows).min_by_key(|major| major % 2).unwrap_or(oldest);
    format!("node:{line}-bookworm")
}

fn named_pnpm(manifest: &Value) -> Option<String> {
    let pinned = manifest["packageManager"].as_str().and_then(|text| text.strip_prefix("pnpm@")?.split('+').next());
    let text = pinned.or(manifest["engines"]["pnpm"].as_str())?;
    let is_ours = Range::parse(text).ok()?.satisfies(&Version::parse(super::PNPM_VERSION).ok()?);
    (!is_ours).then(|| text.to_owned())
}

/// Whether the package is released together with DSH, under its version.
pub fn is_of_host_family(name: &str) -> bool {
    name.strip_prefix(NPM_PACKAGE).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// `wanted` is an exact version or a dist-tag.
pub async fn find_on_npm(gateway: &Gateway, wanted: &str) -> Result<NpmRelease, Diagnostic> {
    let metadata = gateway.npm_metadata(NPM_PACKAGE, wanted).await;
    select(&metadata.map_err(|fault| registry_problem(&fault, Code::HostInstallFailed))?, wanted)
}

/// An exact version needs no registry.
pub async fn pin(gateway: &Gateway, wanted: &Dsh) -> Result<Dsh, Diagnostic> {
    if wanted.is_exact() {
        return Ok(wanted.clone());
    }
    Ok(Dsh { version: find_on_npm(gateway, &wanted.version).await?.version, from: wanted.from })
}

pub fn select(metadata: &Value, wanted: &str) -> Result<NpmRelease, Diagnostic> {
    let version = metadata["dist-tags"][wanted].as_str().unwrap_or(wanted);
    // The version becomes part of an image's tag and a folder's name.
    let is_version = Dsh::parse(version).is_ok_and(|parsed| parsed.is_exact());
    let Some(manifest) = metadata["versions"].get(version).filter(|_| is_version) else {
        let names =
            |table: &Value| table.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<Vec<_>>();
        let mut versions = names(&metadata["versions"]);
        versions.sort_by_key(|version| std::cmp::Reverse(Version::parse(version).ok()));
        versions.truncate(VERSIONS_LISTED);
        let known = [versions, names(&metadata["dist-tags"])].concat().join(", ");
        return Err(Code::HostNotFound
            .because(format!("the registry has no DSH {wanted}"))
            .with_fix(format!("use one of {known}; for a host that is released as a wheel, write pypi:VERSION")));
    };
    let text = |value: &Value| value.as_str().map(str::to_owned);
    Ok(NpmRelease {
        version: version.to_owned(),
        integrity: text(&manifest["dist"]["integrity"]),
        released_at: text(&metadata["time"][version]),
        node: text(&manifest["engines"]["node"]),
        pnpm: named_pnpm(manifest),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn release(manifest: Value) -> NpmRelease {
        select(&json!({ "versions": { "1.0.0": manifest } }), "1.0.0").unwrap()
    }

    #[test]
    fn a_node_outside_the_hosts_range_is_refused_with_an_image_inside_it() {
        let needing = |range: &str| release(json!({ "engines": { "node": range } }));
        let current = needing("^24.22.3 || >=26.13.1");
        assert_eq!([current.check_node("v24.22.3", true), current.check_node("v27.0.0", true)], [Ok(()), Ok(())]);
        let problem = current.check_node("v25.1.0", true).unwrap_err();
        assert_eq!(problem.message, "DSH 1.0.0 needs Node ^24.22.3 || >=26.13.1, and the base image has v25.1.0");
        assert!(problem.fix.contains("docker pull node:24-bookworm"), "{}", problem.fix);
        assert!(needing(">=25.2").check_node("v24.0.0", true).unwrap_err().fix.contains("node:26-bookworm"));
        assert!(current.check_node("v22.0.0", false).unwrap_err().fix.contains("PATH"));
        assert_eq!(release(json!({})).check_node("v18.0.0", true), Ok(()));
    }

    #[test]
    fn a_host_names_its_pnpm_in_either_field() {
        let pnpm = |manifest| release(manifest).pnpm;
        assert_eq!(pnpm(json!({ "packageManager": "pnpm@12.1.0+sha512.abc" })).unwrap(), "12.1.0");
        assert_eq!(pnpm(json!({ "engines": { "pnpm": ">=12" } })).unwrap(), ">=12");
        for manifest in [json!({}), json!({ "engines": { "pnpm": ">=10" } }), json!({ "packageManager": "yarn@4.0.0" })]
        {
            assert_eq!(pnpm(manifest), None);
        }
    }
}
