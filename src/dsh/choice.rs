//! The host to test on when the user names none.

use std::collections::HashSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use nodejs_semver::{Range, Version};
use serde_json::Value;

use super::Declaration;
use super::release::{NPM_PACKAGE, is_of_host_family};
use crate::gateway::{FaultKind, Gateway, registry_problem};
use crate::scenario::{Dsh, HostOrigin};
use crate::support::diagnostic::{Code, Diagnostic};

const LOOKUPS_AT_ONCE: usize = 16;

/// The newest release up to `latest` that the plugin declares and the registry has whole.
///
/// `notify` hears of each one that is passed over, and of the choice.
pub async fn choose_host(
    gateway: &Gateway,
    declaration: Option<&Declaration>,
    notify: &dyn Fn(String),
) -> Result<Dsh, Diagnostic> {
    let metadata = gateway.npm_metadata(NPM_PACKAGE, "latest").await;
    let metadata = metadata.map_err(|fault| registry_problem(&fault, Code::HostNotFound))?;
    let declared = declaration.map(|it| format!(" that the plugin declares ({})", it.text)).unwrap_or_default();
    let candidates = candidates(&metadata, declaration);
    for version in &candidates {
        match lacking_package(gateway, version, &metadata["versions"][version]).await? {
            Some(cause) => notify(format!("passing over DSH {version}: {cause}")),
            None => {
                notify(format!("no host was named, so this is DSH {version}, the newest whole release{declared}"));
                return Ok(Dsh { version: version.clone(), from: HostOrigin::Npm });
            }
        }
    }
    let whole = if candidates.is_empty() { "" } else { "whole " };
    Err(Code::HostNotFound
        .because(format!("up to `latest`, the registry has no {whole}release of DSH{declared}"))
        .with_fix("name a host with --dsh, such as `next` or pypi:VERSION, or use a registry that is up to date"))
}

/// Newest first.
fn candidates(metadata: &Value, declaration: Option<&Declaration>) -> Vec<String> {
    let latest = metadata["dist-tags"]["latest"].as_str().and_then(|text| Version::parse(text).ok());
    let names = metadata["versions"].as_object().into_iter().flatten().map(|(name, _)| name);
    let mut versions: Vec<_> = names
        .filter(|name| Dsh::parse(name).is_ok_and(|parsed| parsed.is_exact()))
        .filter(|name| declaration.is_none_or(|declaration| declaration.covers(name) == Some(true)))
        .filter_map(|name| Some((Version::parse(name).ok()?, name)))
        .filter(|(version, _)| Some(version) <= latest.as_ref())
        .collect();
    versions.sort();
    versions.into_iter().rev().map(|(_, name)| name.clone()).collect()
}

/// Follows the dependencies that were released together with DSH, and says which of them cannot be had.
async fn lacking_package(gateway: &Gateway, version: &str, manifest: &Value) -> Result<Option<String>, Diagnostic> {
    let mut seen = HashSet::new();
    let mut wanted = released_with(version, manifest);
    while !wanted.is_empty() {
        wanted.retain(|name| seen.insert(name.clone()));
        let look_up = async |name: String| match gateway.npm_metadata(&name, version).await {
            Ok(metadata) if metadata["versions"][version].is_object() => {
                Ok(released_with(version, &metadata["versions"][version]))
            }
            Err(fault) if fault.kind == FaultKind::Offline => Err(Ok(format!("{name}@{version} is not in the cache"))),
            Err(fault) if fault.kind != FaultKind::NotFound => Err(Err(registry_problem(&fault, Code::HostNotFound))),
            _ => Err(Ok(format!("the registry has no {name}@{version}"))),
        };
        match stream::iter(wanted).map(look_up).buffered(LOOKUPS_AT_ONCE).try_concat().await {
            Ok(further) => wanted = further,
            Err(ending) => return ending.map(Some),
        }
    }
    Ok(None)
}

/// The dependencies of DSH's family whose range starts at this version.
fn released_with(version: &str, manifest: &Value) -> Vec<String> {
    let start = |range: &Value| Range::parse(range.as_str()?).ok()?.min_version();
    let version = Version::parse(version).ok();
    let dependencies = manifest["dependencies"].as_object().into_iter().flatten();
    let together = dependencies.filter(|(name, range)| is_of_host_family(name) && start(range) == version);
    together.map(|(name, _)| name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plugin::Manifest;

    #[test]
    fn candidates_stop_at_latest_and_keep_to_the_declared_range() {
        let versions = json!({ "0.1.0-rc.10": {}, "0.3.0-alpha.1": {}, "0.1.0-rc.9": {}, "0.2.0": {}, "../x": {} });
        let metadata = json!({ "dist-tags": { "latest": "0.2.0" }, "versions": versions });
        assert_eq!(candidates(&metadata, None), ["0.2.0", "0.1.0-rc.10", "0.1.0-rc.9"]);
        let json = json!({ "engines": { "dsh": "^0.1.0-rc.10" } });
        let declaration =
            Declaration::of(&Manifest { name: "a".into(), version: "1.0.0".into(), has_bom: false, json });
        assert_eq!(candidates(&metadata, declaration.as_ref()), ["0.1.0-rc.10"]);
    }

    #[test]
    fn only_packages_of_the_same_release_are_followed() {
        let dependencies = json!({
            "@deepseek-ai/dsh-a": "^0.2.0-rc.1", "@deepseek-ai/dsh-b": "0.2.0-rc.1", "@deepseek-ai/dsh-old": "^0.1.0",
            "@deepseek-ai/cordis": "^0.2.0-rc.1",
        });
        let followed = released_with("0.2.0-rc.1", &json!({ "dependencies": dependencies }));
        assert_eq!(followed, ["@deepseek-ai/dsh-a", "@deepseek-ai/dsh-b"]);
    }
}
