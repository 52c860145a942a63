//! The files by which a package is entered: its client, rows, `exports`, `main` and `bin`.

use serde_json::Value;

use super::Package;
use super::patch::{Disabled, Row};
use super::resolve::{Loader, Resolution, has_subpaths, is_declaration, select_target};
use crate::plugin::paths;

const MANIFEST: &str = "package.json";

#[derive(Debug)]
pub struct Entry {
    pub role: Role,
    /// Who names it, worded for a message.
    pub referrer: String,
    /// The file that names it.
    pub declared_in: String,
    pub target: Resolution,
    /// False if users may never load it.
    pub is_required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Client,
    Row,
    Manifest,
}

impl Package {
    pub(super) fn find_entries(&self) -> Vec<Entry> {
        let mut entries = Vec::from_iter(self.client_entry());
        entries.extend(self.patch_rows().filter_map(|(patch, row)| self.row_entry(patch, row)));
        let mut add = |referrer: String, target, is_required| {
            entries.push(Entry {
                role: Role::Manifest,
                referrer,
                declared_in: MANIFEST.to_owned(),
                target,
                is_required,
            });
        };
        for (subpath, target) in self.exported_subpaths() {
            // A trailing slash is a folder mapping, which Node no longer reads.
            if subpath.ends_with('/') || (subpath == "./client" && self.manifest.has_client()) {
                continue;
            }
            let referrer = format!("exports[{subpath:?}] in package.json");
            for loader in [Loader::Import, Loader::Require] {
                let Some(path) = select_target(target, loader).flatten().filter(|it| !is_declaration(it)) else {
                    continue;
                };
                if subpath.contains('*') {
                    // `./lib/*` exposes whatever happens to be there; `./lib/*.js` promises modules.
                    for file in self.pattern_matches(subpath, path, loader) {
                        add(referrer.clone(), Resolution::File(file.clone()), !path.ends_with('*'));
                    }
                } else {
                    add(referrer.clone(), self.resolve_subpath(subpath, loader), true);
                }
            }
        }
        if self.exports().is_none() {
            let main = self.resolve_subpath(".", Loader::Import);
            if self.manifest.json.get("main").and_then(Value::as_str).is_some_and(|main| !main.is_empty()) {
                add("`main` in package.json".to_owned(), main, !self.is_patch_only());
            }
        }
        let commands: Vec<_> = match self.manifest.json.get("bin") {
            Some(Value::Object(commands)) => commands.values().collect(),
            single => single.into_iter().collect(),
        };
        for path in commands.into_iter().filter_map(Value::as_str) {
            add("`bin` in package.json".to_owned(), self.resolve_exact("", &path.replace('\\', "/")), true);
        }
        entries
    }

    pub(in crate::plugin) fn exported_subpaths(&self) -> Vec<(&str, &Value)> {
        match self.exports() {
            Some(exports @ Value::Object(map)) if has_subpaths(exports) => {
                map.iter().map(|(subpath, target)| (subpath.as_str(), target)).collect()
            }
            other => other.map(|target| (".", target)).into_iter().collect(),
        }
    }

    /// The host reads `exports["./client"]` itself, and knows only a string or a `default`.
    fn client_entry(&self) -> Option<Entry> {
        self.manifest.has_client().then(|| {
            let export = self.exports().and_then(|exports| exports.get("./client"));
            let path = export.and_then(|export| export.get("default").unwrap_or(export).as_str());
            let target = path.map_or(Resolution::Unmapped, |path| self.resolve_exact("", path));
            Entry {
                role: Role::Client,
                referrer: "`dsh.client` in package.json".to_owned(),
                declared_in: MANIFEST.to_owned(),
                target,
                is_required: true,
            }
        })
    }

    pub(super) fn row_entry(&self, patch: &str, row: &Row) -> Option<Entry> {
        // Older hosts take relative names from the profile, where this is the way to an installed package.
        let name = row.name.strip_prefix("./node_modules/").unwrap_or(&row.name);
        let target = self.resolve(patch, name, Loader::Import);
        (!matches!(target, Resolution::Foreign | Resolution::Outside)).then(|| Entry {
            role: Role::Row,
            referrer: format!("the row {:?} in {patch}", row.name),
            declared_in: patch.to_owned(),
            target,
            is_required: row.disabled == Disabled::No,
        })
    }

    /// Such a bundle often keeps the `main` that `npm init` wrote, and nothing loads it.
    fn is_patch_only(&self) -> bool {
        !self.patches.is_empty()
            && self.patches.values().all(Result::is_ok)
            && self.patch_rows().all(|(patch, row)| self.row_entry(patch, row).is_none())
            && !self.files.iter().any(|file| !paths::extension(file).is_empty() && self.format_of(file).is_some())
    }

    /// The scripts that a pattern exports. One that opens the whole package says nothing about what is a module.
    fn pattern_matches(&self, subpath: &str, target: &str, loader: Loader) -> Vec<&String> {
        let pattern = target.strip_prefix("./").and_then(|target| target.split_once('*'));
        let Some((prefix, suffix)) = pattern.filter(|(prefix, _)| !prefix.is_empty()) else { return Vec::new() };
        let is_exported = |file: &&String| {
            file.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix)).is_some_and(|matched| {
                self.resolve_subpath(&subpath.replacen('*', matched, 1), loader) == Resolution::File((*file).clone())
            })
        };
        (self.files.range(prefix.to_owned()..).take_while(|file| file.starts_with(prefix)))
            .filter(|file| matches!(paths::extension(file), "js" | "mjs" | "cjs"))
            .filter(is_exported)
            .collect()
    }
}
