//! What package.json promises.

use serde_json::Value;

use crate::plugin::package::Resolution;
use crate::plugin::{Package, paths};
use crate::support::diagnostic::{Code, Diagnostic, Location};

pub fn byte_order_mark(package: &Package) -> Option<Diagnostic> {
    let message = "package.json starts with a byte order mark, which DSH cannot parse";
    package.manifest.has_bom.then(|| super::defect(Code::TarballManifestBom, true, Some("package.json"), message))
}

pub fn bundle(package: &Package) -> Vec<Diagnostic> {
    let declared = package.manifest.bundle_patches();
    if declared.is_empty() {
        let message = "package.json names no patch file in `dsh.bundle.patch`, so DSH would never load the plugin";
        return vec![super::defect(Code::TarballNoBundle, true, Some("package.json"), message)];
    }
    let check = |declared: &String| {
        let path = paths::join("", declared).unwrap_or_else(|| declared.clone());
        let Some(patch) = package.patches.get(&path) else {
            let message = format!("{path} is not in the tarball, but `dsh.bundle.patch` in package.json names it");
            return Some(super::defect(Code::TarballMissingPatch, true, Some(&path), &message));
        };
        let error = patch.as_ref().err()?;
        let line = error.line.map(|line| format!(":{line}")).unwrap_or_default();
        let message = format!("{path}{line}: {}", error.reason);
        Some(
            super::defect(Code::TarballInvalidPatch, error.is_certain, Some(&path), &message)
                .at(Location::new(&path, error.line)),
        )
    };
    declared.iter().filter_map(check).collect()
}

pub fn client(package: &Package) -> Option<Diagnostic> {
    let client = package.manifest.json.pointer("/dsh/client")?;
    let message = "`dsh.client` in package.json has no `platform` string, which stops the web host from starting";
    (!client.get("platform").is_some_and(Value::is_string))
        .then(|| super::defect(Code::TarballMissingClient, true, Some("package.json"), message))
}

/// Files that are named and absent, though Node never asks for them.
pub fn unused_entries(package: &Package) -> Vec<Diagnostic> {
    let json = &package.manifest.json;
    let warn = |declared: &str, referrer: &str| {
        let Resolution::Missing(path) = package.resolve_exact("", declared) else { return None };
        let message = format!("{path} is not in the tarball, but {referrer} in package.json names it");
        Some(super::defect(Code::TarballMissingEntry, false, Some(&path), &message))
    };
    let main = json.get("main").and_then(Value::as_str).filter(|it| !it.is_empty() && !package.has_main());
    let mut types: Vec<_> = ["types", "typings"].iter().filter_map(|field| json.get(field)?.as_str()).collect();
    package.exported_subpaths().iter().for_each(|(_, target)| collect_types(target, &mut types));
    // TypeScript probes for names without an extension.
    types.retain(|path| path.ends_with("ts") && !paths::extension(path).is_empty() && !path.contains('*'));
    let types = types.into_iter().filter_map(|path| warn(path, "`types`"));
    main.and_then(|main| warn(main, "`main`")).into_iter().chain(types).collect()
}

fn collect_types<'a>(target: &'a Value, types: &mut Vec<&'a str>) {
    for (condition, target) in target.as_object().into_iter().flatten() {
        types.extend(target.as_str().filter(|_| condition == "types"));
        collect_types(target, types);
    }
}

pub fn local_dependencies(package: &Package) -> Vec<Diagnostic> {
    let mut defects = Vec::new();
    for field in ["dependencies", "optionalDependencies", "peerDependencies"] {
        for (name, spec) in package.manifest.dependencies(field).iter().filter(|(_, spec)| is_local(package, spec)) {
            // An installer takes a bundled dependency from the tarball, whatever its spec says.
            let fatal = !package.files.contains(&format!("node_modules/{name}/package.json"));
            let message = format!(
                "{field} in package.json has {name} at {spec:?}, which is outside the tarball, so an install from it fails"
            );
            defects.push(super::defect(Code::TarballLocalDependency, fatal, None, &message));
        }
    }
    defects
}

fn is_local(package: &Package, spec: &str) -> bool {
    if ["workspace:", "link:", "catalog:", "portal:", "git+file:"].iter().any(|protocol| spec.starts_with(protocol)) {
        return true;
    }
    let path = spec.strip_prefix("file:").unwrap_or(spec).replace('\\', "/");
    if path.starts_with('/') || path.starts_with("~/") || path.get(1..3) == Some(":/") {
        return true;
    }
    let is_packed = |path: &str| matches!(package.resolve_exact("", path), Resolution::File(_));
    (spec.starts_with("file:") || paths::is_relative_specifier(&path))
        && !is_packed(&path)
        && !is_packed(&format!("{path}/package.json"))
}
