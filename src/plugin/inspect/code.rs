//! Entries and the scripts that they lead to.

use std::collections::HashSet;

use crate::plugin::manifest::is_npm_name;
use crate::plugin::package::{Entry, Loader, Reference, Resolution, Role, Usage};
use crate::plugin::{Package, paths};
use crate::support::diagnostic::{Code, Diagnostic, Location, TopicKind};

pub fn missing_entries(package: &Package) -> Vec<Diagnostic> {
    package
        .entries
        .iter()
        .filter_map(|entry| Some(missing_entry(package, entry)?.at(Location::new(&entry.declared_in, None))))
        .collect()
}

fn missing_entry(package: &Package, entry: &Entry) -> Option<Diagnostic> {
    let kind = if entry.role == Role::Client { Code::TarballMissingClient } else { Code::TarballMissingEntry };
    let referrer = &entry.referrer;
    let message = match (&entry.target, entry.role) {
        (Resolution::File(_) | Resolution::Foreign, _) => return None,
        (Resolution::Missing(path), _) => {
            let message = format!("{path} is not in the tarball, but {referrer} needs it");
            return Some(missing_file(package, kind, entry.is_required, path, message));
        }
        (Resolution::Outside, _) => format!("{referrer} leads outside the package"),
        (Resolution::Unmapped, Role::Client) => {
            format!(r#"{referrer} needs exports["./client"] to be a path, or an object with a `default` path"#)
        }
        (Resolution::Unmapped, Role::Row) => format!("{referrer} names a module that package.json does not export"),
        (Resolution::Unmapped, Role::Manifest) => format!("{referrer} has a target that does not start with ./"),
    };
    Some(super::defect(kind, entry.is_required, None, &message))
}

fn missing_file(package: &Package, kind: Code, is_required: bool, path: &str, message: String) -> Diagnostic {
    let scripts = package.manifest.install_scripts();
    let builds_on_install =
        scripts.count() > 0 || (package.files.contains("binding.gyp") && path.starts_with("build/"));
    if is_required && builds_on_install {
        return super::defect(kind, false, Some(path), &format!("{message}, unless an install script makes it"));
    }
    super::defect(kind, is_required, Some(path), &message)
}

pub fn broken_scripts(package: &Package) -> Vec<Diagnostic> {
    let reached = package.reachable(|_| true, |_| true);
    let required = package.reachable(|entry| entry.is_required, |reference| !reference.is_optional);
    let loaded_by_node = package.reachable(|entry| entry.role != Role::Client, |_| true);
    let scripts = || reached.iter().filter_map(|path| Some((*path, package.scripts.get(*path)?)));
    let managed: HashSet<String> = scripts()
        .flat_map(|(path, script)| script.references.iter().map(move |reference| (path, reference)))
        .filter(|(_, reference)| reference.usage == Usage::Manage)
        .filter_map(|(path, reference)| match package.target_of(path, reference) {
            Resolution::Missing(file) => Some(file),
            _ => None,
        })
        .collect();

    let mut defects = Vec::new();
    for (path, script) in scripts() {
        let is_required = required.contains(path);
        if let Some(error) = &script.syntax_error {
            let message = format!("{path}:{}: syntax error: {}", error.line, error.reason);
            let defect = super::defect(Code::TarballSyntax, is_required && error.is_certain, Some(path), &message);
            defects.push(defect.at(Location::new(path, Some(error.line))));
        }
        if let Some(line) = script.misplaced_module_syntax.filter(|_| loaded_by_node.contains(path)) {
            let message = format!("{path}:{line}: `import` or `export` in a file that Node loads as CommonJS");
            defects.push(
                super::defect(Code::TarballSyntax, is_required, Some(path), &message)
                    .at(Location::new(path, Some(line))),
            );
        }
        defects.extend(script.references.iter().filter_map(|reference| {
            Some(
                missing_import(package, path, reference, is_required, &managed)?
                    .at(Location::new(path, Some(reference.line))),
            )
        }));
    }
    defects
}

fn missing_import(
    package: &Package,
    from: &str,
    reference: &Reference,
    script_is_required: bool,
    managed: &HashSet<String>,
) -> Option<Diagnostic> {
    let Reference { specifier, line, usage, is_optional } = reference;
    let verb = match usage {
        Usage::Import => "imports",
        Usage::Require => "requires",
        Usage::Run => "runs",
        Usage::Read => "reads",
        Usage::Manage => return None,
    };
    let is_required = script_is_required && !is_optional && is_javascript(from);
    let (fatal, problem) = match package.target_of(from, reference) {
        Resolution::File(_) | Resolution::Foreign => return None,
        Resolution::Missing(path) if managed.contains(&path) || is_compiled_on_install(package, &path) => return None,
        Resolution::Missing(path) => {
            let hint = near_miss(package, from, reference).unwrap_or_default();
            let message = format!("{path} is not in the tarball, but {from}:{line} {verb} it{hint}");
            // Loaders of native code name a file for each platform; an installer fills node_modules.
            let may_be_absent = paths::extension(&path) == "node" || names_dependency(package, &path, "node_modules/");
            return Some(missing_file(
                package,
                Code::TarballMissingImport,
                is_required && !may_be_absent,
                &path,
                message,
            ));
        }
        Resolution::Outside => {
            let is_neighbour = names_dependency(package, specifier.trim_start_matches("../"), "");
            (is_required && *usage != Usage::Read && !is_neighbour, "is outside the package")
        }
        Resolution::Unmapped if specifier.starts_with('#') => (is_required, "`imports` in package.json does not map"),
        Resolution::Unmapped => (is_required, "package.json does not export"),
    };
    let message = format!("{from}:{line} {verb} {specifier:?}, which {problem}");
    Some(super::defect(Code::TarballMissingImport, fatal, None, &message))
}

/// The host lends plugins every package that it happens to hold, but promises only its own.
pub fn undeclared_imports(package: &Package) -> Vec<Diagnostic> {
    let is_sure = |it: &Reference| matches!(it.usage, Usage::Import | Usage::Require) && !it.is_optional;
    let loaded = package.reachable(|entry| entry.role == Role::Row, is_sure);
    let scripts = loaded.into_iter().filter(|path| is_javascript(path) && !path.contains("node_modules/"));
    let references = scripts.filter_map(|path| Some((path, package.scripts.get(path)?)));
    let references = references.flat_map(|(path, script)| script.references.iter().map(move |it| (path, it)));
    let mut seen = HashSet::new();
    let undeclared = references.filter(|(_, reference)| is_sure(reference)).filter_map(|(path, reference)| {
        let (specifier, line) = (reference.specifier.as_str(), reference.line);
        let name = package_name(specifier);
        let is_provided = nodejs_built_in_modules::BUILTINS.contains(&name.as_str())
            || name.starts_with("@deepseek-ai/")
            || names_dependency(package, specifier, "")
            || package.files.contains(&format!("node_modules/{name}/package.json"));
        if is_provided || !is_npm_name(&name) || package.target_of(path, reference) != Resolution::Foreign {
            return None;
        }
        let message = format!("{path}:{line} imports {name}, which package.json does not depend on");
        let defect = super::defect(Code::TarballUndeclaredImport, false, None, &message);
        seen.insert(name.clone()).then(|| defect.at(Location::new(path, Some(line))).about(TopicKind::Package, name))
    });
    undeclared.collect()
}

/// A compiler drops a TypeScript import that turns out to bring only types.
fn is_javascript(path: &str) -> bool {
    !matches!(paths::extension(path), "ts" | "mts" | "cts" | "tsx")
}

fn package_name(specifier: &str) -> String {
    let segments = if specifier.starts_with('@') { 2 } else { 1 };
    specifier.split('/').take(segments).collect::<Vec<_>>().join("/")
}

fn is_compiled_on_install(package: &Package, path: &str) -> bool {
    package.files.contains("binding.gyp") && path.starts_with("build/") && paths::extension(path) == "node"
}

fn names_dependency(package: &Package, path: &str, prefix: &str) -> bool {
    let Some(path) = path.strip_prefix(prefix) else { return false };
    let name = package_name(path);
    let fields = ["dependencies", "optionalDependencies", "peerDependencies"];
    fields.iter().any(|field| package.manifest.json.get(field).is_some_and(|names| names.get(&name).is_some()))
}

/// The usual cause when the file seems to be there: `import` adds no extension and no index.
fn near_miss(package: &Package, from: &str, reference: &Reference) -> Option<String> {
    match package.resolve(from, &reference.specifier, Loader::Require) {
        Resolution::File(file) if reference.usage == Usage::Import => Some(format!(" (name {file} in full)")),
        _ => None,
    }
}
