//! What the file observer has seen, as facts about the plugin.

use serde::Serialize;

use crate::sandbox::observe::{Ending, FileKind, Files, HostFiles, Ownership, PLUGIN_ROOT, Seen};

/// How the files differ from the control's, in the order of their paths.
#[derive(Serialize)]
pub struct FileChanges {
    pub changes: Vec<FileChange>,
    /// The folder in which the observer gave up, if it did.
    pub overflow: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct FileChange {
    pub path: String,
    pub difference: Difference,
    #[serde(flatten)]
    pub seen: Option<Seen>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Difference {
    Added,
    Changed,
    Removed,
}

/// A file that the plugin wrote into its own folder, with a digest of its content.
pub type Stored = (String, Option<u64>);

/// The files after the plugin was used.
#[derive(Serialize)]
pub struct Used {
    pub stored: Vec<Stored>,
}

/// The files after a new version was installed over the old one.
#[derive(Serialize)]
pub struct Overwritten {
    pub lost: Vec<Stored>,
}

impl FileChange {
    /// A host that is killed cannot remove its temporary files, nor the plugin its locks.
    pub fn was_cut_short(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.ending == Ending::CutShort)
    }
}

impl FileChanges {
    pub fn between(bare: &HostFiles, files: &Files, profile: &str) -> Self {
        let profile = format!("$DSH_HOME/profiles/{profile}/");
        // The manifest is judged by what it lists, and pnpm's own files only if something else wrote to them.
        let is_judged_elsewhere = |path: &str, seen: &Seen| match path.strip_prefix(&profile) {
            Some("package.json") => true,
            Some("pnpm-lock.yaml" | "pnpm-workspace.yaml") => !seen.written_at_run_time,
            _ => path.starts_with(PLUGIN_ROOT),
        };
        let present =
            files.entries.iter().filter(|(path, seen)| !is_judged_elsewhere(path, seen)).filter_map(|(path, seen)| {
                let difference = match bare.ownership(path) {
                    Ownership::Foreign => Difference::Added,
                    Ownership::Stable(digest) if seen.digest != Some(digest) => Difference::Changed,
                    Ownership::Stable(_) | Ownership::Volatile => return None,
                };
                Some(FileChange { path: path.to_string(), difference, seen: Some(seen.clone()) })
            });
        let removed = bare.stable_paths().filter(|path| files.overflow.is_none() && !files.entries.contains_key(*path));
        let mut changes: Vec<_> = present
            .chain(removed.map(|path| FileChange {
                path: path.to_owned(),
                difference: Difference::Removed,
                seen: None,
            }))
            .collect();
        changes.sort_by(|first, second| first.path.cmp(&second.path));
        Self { changes, overflow: files.overflow.clone() }
    }
}

impl Used {
    /// Caches are left out: they are made again, so losing one is harmless.
    pub fn of(files: &Files) -> Self {
        let is_cache = |path: &str| {
            path.ends_with(".log") || path.split('/').any(|part| ["__pycache__", ".cache", ".venv"].contains(&part))
        };
        let written = files
            .under(PLUGIN_ROOT)
            .filter(|(path, seen)| seen.written_at_run_time && seen.kind == FileKind::File && !is_cache(path));
        Self { stored: written.map(|(path, seen)| (path.to_owned(), seen.digest)).collect() }
    }

    pub fn overwritten_in(mut self, files: &Files) -> Overwritten {
        self.stored.retain(|(path, digest)| files.entries.get(path.as_str()).is_none_or(|seen| seen.digest != *digest));
        Overwritten { lost: self.stored }
    }
}
