//! Which of a project's lockfiles its author keeps up to date.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::manifest::{dependencies_of, json_in};
use crate::support::files::read_text;

const FIELDS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];
/// With the name of its manager. Of those that are equally up to date, the first is used.
const KNOWN: [(&str, &str, Lockfile); 6] = [
    ("pnpm-lock.yaml", "pnpm@", Lockfile::Pnpm),
    ("package-lock.json", "npm@", Lockfile::Npm),
    ("npm-shrinkwrap.json", "npm@", Lockfile::Npm),
    ("yarn.lock", "yarn@", Lockfile::Yarn),
    ("bun.lock", "bun@", Lockfile::Bun),
    ("bun.lockb", "bun@", Lockfile::Bun),
];

/// Names with their ranges.
type Declared = BTreeSet<(String, String)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lockfile {
    Pnpm,
    Npm,
    Yarn,
    Bun,
}

impl Lockfile {
    /// Among several, the one that `packageManager` names wins, and then the one that agrees best with the manifests.
    pub(super) fn find(root: &Path, package_dir: &str) -> Option<Self> {
        let json = json_in(root).unwrap_or_default();
        let pinned = json["packageManager"].as_str().unwrap_or_default();
        let mut present: Vec<_> = KNOWN.into_iter().filter(|(file, ..)| root.join(file).is_file()).collect();
        // A lone one is not read, since the cached sort takes no key then.
        present.sort_by_cached_key(|(file, manager, lockfile)| {
            let text = read_text(&root.join(file)).unwrap_or_default();
            let folders = BTreeSet::from([".", package_dir]).into_iter();
            let stale = folders
                .map(|it| lockfile.stale_entries(&text, it, &declared(&json_in(&root.join(it)).unwrap_or_default())));
            (!pinned.starts_with(manager), stale.sum::<usize>())
        });
        present.first().map(|(.., lockfile)| *lockfile)
    }

    /// In how many dependencies the lockfile's text differs from the manifest in `folder`.
    fn stale_entries(self, text: &str, folder: &str, wanted: &Declared) -> usize {
        let locked = match self {
            Self::Npm => npm_entries(text, folder, wanted),
            Self::Pnpm => Some(pnpm_entries(text, folder)),
            Self::Yarn | Self::Bun => None,
        };
        // These are only searched, and so is npm's if it is not JSON: npm mends one that has conflict markers.
        let is_lacking = |(name, range): &&(String, String)| {
            let spellings = match self {
                Self::Yarn => [format!("{name}@{range}"), format!("{name}@npm:{range}")],
                _ => [format!("{name:?}: {range:?}"), format!("{name:?}:{range:?}")],
            };
            !spellings.iter().any(|spelling| text.contains(spelling))
        };
        locked.map_or_else(|| wanted.iter().filter(is_lacking).count(), |it| it.symmetric_difference(wanted).count())
    }
}

fn declared(manifest: &Value) -> Declared {
    FIELDS.iter().flat_map(|field| dependencies_of(manifest, field)).collect()
}

fn npm_entries(text: &str, folder: &str, wanted: &Declared) -> Option<Declared> {
    let lock: Value = serde_json::from_str(text).ok()?;
    Some(match lock["packages"].get(if folder == "." { "" } else { folder }) {
        Some(manifest) => declared(manifest),
        // The first format keeps no ranges.
        None => wanted.iter().filter(|(name, _)| lock["dependencies"].get(name).is_some()).cloned().collect(),
    })
}

fn pnpm_entries(text: &str, folder: &str) -> Declared {
    // A document that locks pnpm itself may come first.
    let documents = serde_yaml::Deserializer::from_str(text).map_while(|document| Value::deserialize(document).ok());
    let lock = documents.last().unwrap_or_default();
    let importer = lock["importers"].get(folder).unwrap_or(&lock);
    let entries = FIELDS.iter().filter_map(|field| importer[field].as_object()).flatten();
    let range = |name: &str, entry: &Value| match entry.get("specifier").unwrap_or(&importer["specifiers"][name]) {
        Value::String(range) => range.clone(),
        number => number.to_string(),
    };
    entries.map(|(name, entry)| (name.clone(), range(name, entry))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::testing::tree;

    /// Each kind of lockfile, for a project that needs `a` in this range.
    fn locks(range: &str) -> [(Lockfile, &'static str, String); 4] {
        let pnpm = format!("importers:\n  .:\n    devDependencies:\n      a:\n        specifier: {range}\n");
        let npm = format!(r#"{{ "packages": {{ "": {{ "devDependencies": {{ "a": "{range}" }} }} }} }}"#);
        [
            (Lockfile::Pnpm, "pnpm-lock.yaml", format!("---\nimporters: {{}}\n---\n{pnpm}")),
            (Lockfile::Npm, "package-lock.json", format!("\u{feff}{npm}")),
            (Lockfile::Yarn, "yarn.lock", format!("a@{range}:\r\n  version \"1.0.0\"\r\n")),
            (Lockfile::Bun, "bun.lock", format!(r#"{{ "devDependencies": {{ "a": "{range}", }}, }}"#)),
        ]
    }

    #[test]
    fn conflict_markers_do_not_make_a_lockfile_stale() {
        let [(_, pnpm, _), (_, npm, current), ..] = locks("^2.0.0");
        let manifest = ("package.json", r#"{ "devDependencies": { "a": "^2.0.0" } }"#);
        let root = tree(&[manifest, (pnpm, "importers: { .: {} }"), (npm, &format!("<<<<<<< HEAD\n{current}"))]);
        assert_eq!(Lockfile::find(root.path(), "."), Some(Lockfile::Npm));
    }

    #[test]
    fn the_lockfile_that_matches_the_manifest_wins_over_stale_and_damaged_ones() {
        for (current, file, text) in locks("^2.0.0") {
            for others in [locks("^1.0.0"), locks("[")] {
                let others =
                    others.iter().filter(|(_, other, _)| *other != file).map(|(_, file, text)| (*file, &**text));
                let own = [("package.json", r#"{ "devDependencies": { "a": "^2.0.0" } }"#), (file, &*text)];
                assert_eq!(Lockfile::find(tree(&others.chain(own).collect::<Vec<_>>()).path(), "."), Some(current));
            }
        }
    }
}
