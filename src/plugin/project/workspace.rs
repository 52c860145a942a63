//! pnpm, npm and Yarn workspaces.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::Sibling;
use crate::plugin::{Manifest, manifest, paths};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;
use crate::support::text::split_spec;

pub struct Workspace {
    pub root: PathBuf,
    pub is_pnpm: bool,
    included: GlobSet,
    excluded: GlobSet,
}

impl Workspace {
    /// The workspace of which `directory` is a member or the root, looking no higher than `ceiling`.
    pub fn around(directory: &Path, ceiling: Option<&Path>) -> Option<Self> {
        let roots = directory.ancestors().take_while(|root| ceiling.is_none_or(|ceiling| root.starts_with(ceiling)));
        for workspace in roots.filter_map(Self::at) {
            if workspace.has_member(&paths::portable(directory.strip_prefix(&workspace.root).ok()?)) {
                return Some(workspace);
            }
            // pnpm looks no further than the nearest workspace file.
            if workspace.is_pnpm {
                break;
            }
        }
        None
    }

    fn at(root: &Path) -> Option<Self> {
        let pnpm_file = manifest::read_small_file(&root.join("pnpm-workspace.yaml")).ok();
        let patterns = match &pnpm_file {
            Some(bytes) => {
                let settings: serde_yaml::Value = serde_yaml::from_str(&decode(bytes)).unwrap_or_default();
                let packages = settings.get("packages").and_then(|list| list.as_sequence()).into_iter().flatten();
                packages.filter_map(|pattern| pattern.as_str().map(str::to_owned)).collect()
            }
            None => {
                let json = manifest::json_in(root)?;
                let declared = json.get("workspaces")?;
                manifest::strings(declared.get("packages").or(Some(declared)))
            }
        };
        let patterns = patterns.iter().map(String::as_str);
        Some(Self {
            root: root.to_owned(),
            is_pnpm: pnpm_file.is_some(),
            included: manifest_globs(patterns.clone().filter(|pattern| !pattern.starts_with('!'))),
            excluded: manifest_globs(patterns.filter_map(|pattern| pattern.strip_prefix('!'))),
        })
    }

    fn has_member(&self, dir: &str) -> bool {
        let manifest = format!("{dir}/package.json");
        let is_installed = dir.split('/').any(|segment| segment == "node_modules");
        dir == "." || (!is_installed && self.included.is_match(&manifest) && !self.excluded.is_match(&manifest))
    }

    /// A `workspace:` dependency that names no member is left for packing to report, as the plugin's own failure.
    pub fn siblings(&self, package_dir: &str, package: &Manifest, dirs: &[String]) -> Result<Vec<Sibling>, Diagnostic> {
        let members: HashSet<&str> = dirs.iter().map(String::as_str).filter(|dir| self.has_member(dir)).collect();
        let by_name: HashMap<String, &str> = (dirs.iter().filter(|dir| members.contains(dir.as_str())))
            .filter_map(|dir| {
                Some((manifest::json_in(&self.root.join(dir))?.get("name")?.as_str()?.to_owned(), &**dir))
            })
            .collect();
        let find = |dir: &str, name: &str, range: &str| {
            if paths::is_relative_specifier(range) {
                let target = paths::join(dir, range)?;
                return members.get(if target.is_empty() { "." } else { target.as_str() }).copied();
            }
            by_name.get(split_spec(range).map_or(name, |(alias, _)| alias)).copied()
        };
        let needs = |dir: &str, manifest: &Manifest| -> Vec<&str> {
            let all =
                ["dependencies", "optionalDependencies"].into_iter().flat_map(|field| manifest.dependencies(field));
            all.filter_map(|(name, spec)| find(dir, &name, spec.strip_prefix("workspace:")?)).rev().collect()
        };

        let mut ordered = Vec::new();
        let mut seen = HashSet::from([package_dir]);
        let mut stack = vec![(None, needs(package_dir, package))];
        while let Some((_, waiting)) = stack.last_mut() {
            match waiting.pop() {
                Some(dir) if seen.insert(dir) => {
                    let shown = format!("{dir}/package.json");
                    let manifest = Manifest::read(&self.root.join(&shown), &shown)?;
                    let waiting = needs(dir, &manifest);
                    stack.push((Some(Sibling { dir: dir.to_owned(), manifest }), waiting));
                }
                Some(_) => {}
                None => ordered.extend(stack.pop().and_then(|(sibling, _)| sibling)),
            }
        }
        Ok(ordered)
    }
}

/// Matches manifests rather than directories, as the package managers do, so that `a/**` includes `a`.
fn manifest_globs<'a>(patterns: impl Iterator<Item = &'a str>) -> GlobSet {
    let mut set = GlobSetBuilder::new();
    // globset recurses on nested braces.
    for pattern in patterns.filter(|pattern| pattern.matches('{').count() < 32) {
        let pattern = paths::join(pattern, "package.json");
        if let Some(Ok(glob)) = pattern.map(|pattern| GlobBuilder::new(&pattern).literal_separator(true).build()) {
            set.add(glob);
        }
    }
    set.build().unwrap_or_default()
}
