//! Finds a release of DSH in its registry.

use serde_json::Value;

use crate::finding::{Code, Problem};
use crate::gateway::Gateway;
use crate::scenario::Dsh;
use crate::workbench::registry_problem;

pub const NPM_PACKAGE: &str = "@deepseek-ai/dsh";
pub const PYPI_PROJECT: &str = "deepseek-harness-runtime-bin";

const VERSIONS_LISTED: usize = 8;

pub struct NpmRelease {
    pub version: String,
    pub integrity: Option<String>,
    /// Without it, dependencies cannot be resolved as of that day.
    pub released_at: Option<String>,
}

/// `wanted` is an exact version or a dist-tag.
pub async fn find_on_npm(gateway: &Gateway, wanted: &str) -> Result<NpmRelease, Problem> {
    let metadata = gateway.npm_metadata(NPM_PACKAGE, wanted).await;
    select(&metadata.map_err(|fault| registry_problem(&fault, Code::HostInstallFailed))?, wanted)
}

/// An exact version needs no registry.
pub async fn pin(gateway: &Gateway, wanted: &Dsh) -> Result<Dsh, Problem> {
    if wanted.is_exact() {
        return Ok(wanted.clone());
    }
    Ok(Dsh { version: find_on_npm(gateway, &wanted.version).await?.version, from: wanted.from })
}

fn select(metadata: &Value, wanted: &str) -> Result<NpmRelease, Problem> {
    let version = metadata["dist-tags"][wanted].as_str().unwrap_or(wanted);
    // The version becomes part of an image's tag and a folder's name.
    let is_version = Dsh::parse(version).is_ok_and(|parsed| parsed.is_exact());
    let Some(manifest) = metadata["versions"].get(version).filter(|_| is_version) else {
        let names =
            |table: &Value| table.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<Vec<_>>();
        let mut versions = names(&metadata["versions"]);
        versions.sort_by_key(|version| std::cmp::Reverse(nodejs_semver::Version::parse(version).ok()));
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
    })
}
