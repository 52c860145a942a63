//! The files that the bare host leaves, learnt from the control.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{FileKind, Files, TEMPORARY_ROOT};

/// Shared folders, which any program may create. They are never a plugin's residue.
const COMMON_FOLDERS: [&str; 7] =
    ["~/.cache", "~/.config", "~/.local", "~/.local/bin", "~/.local/share", "~/.local/state", "$WORKSPACE/.dsh"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostFiles {
    /// Files that the host never changed once they existed, with their content.
    stable: BTreeMap<String, u64>,
    /// The text of those that the host writes once, such as its user's id. A user's home has them before any plugin.
    #[serde(default)]
    seeds: BTreeMap<String, String>,
    /// Every path, with its random parts masked.
    shapes: BTreeSet<String>,
    /// Starts of paths whose last name ends in a random suffix. All below these is the host's.
    random_folders: BTreeSet<String>,
    /// Where companions keep their data, with random parts masked. All below these is theirs.
    #[serde(skip)]
    companion_folders: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ownership {
    Foreign,
    /// The host writes it as it runs, so its content says nothing.
    Volatile,
    Stable(u64),
}

impl HostFiles {
    /// `before` is the state before the first boot.
    pub fn learn(before: &BTreeMap<Box<str>, Option<u64>>, after: &Files) -> Self {
        let stems: Vec<&str> = after.entries.keys().filter_map(|path| random_stem(path)).collect();
        let is_random =
            |stem: &&str| stem.starts_with(TEMPORARY_ROOT) || stems.iter().filter(|other| *other == stem).count() > 1;
        let mut learnt = Self {
            random_folders: after
                .entries
                .iter()
                .filter(|(_, seen)| seen.kind == FileKind::Directory)
                .filter_map(|(path, _)| random_stem(path).filter(is_random))
                .map(str::to_owned)
                .collect(),
            ..Self::default()
        };
        for (path, seen) in &after.entries {
            if learnt.is_in_random_folder(path) {
                continue;
            }
            let shape = mask_ids(path);
            if let Some(digest) = seen.digest.filter(|_| shape == **path && before.get(path) == Some(&seen.digest)) {
                learnt.stable.insert(path.to_string(), digest);
            }
            learnt.shapes.insert(shape.into_owned());
        }
        learnt
    }

    /// The files at the top of the DSH home that the first boot made, and that the next left alone.
    pub fn written_once(&self, after_first_boot: &BTreeMap<Box<str>, Option<u64>>, now: &Files) -> Vec<String> {
        let is_on_top = |path: &str| path.matches('/').count() == 1 && mask_ids(path) == path;
        let kept = now.under("$DSH_HOME").filter(|(path, seen)| {
            seen.kind == FileKind::File && is_on_top(path) && after_first_boot.get(*path) == Some(&seen.digest)
        });
        kept.map(|(path, _)| path.to_owned()).filter(|path| !self.stable.contains_key(path)).collect()
    }

    /// From now on the file is expected to keep this text. One that is not text cannot be put back as it was.
    pub fn seed(&mut self, path: String, text: Option<String>, now: &Files) {
        let digest = now.entries.get(&*path).and_then(|seen| seen.digest);
        if let Some((text, digest)) = text.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER)).zip(digest) {
            self.stable.insert(path.clone(), digest);
            self.seeds.insert(path, text);
        }
    }

    pub fn seeds(&self) -> &BTreeMap<String, String> {
        &self.seeds
    }

    /// A folder's name is known to be random only when two such names were seen, perhaps in another control.
    pub fn adopt_random_folders(&mut self, other: &Self) {
        self.random_folders.extend(other.random_folders.iter().cloned());
        let mut stable = std::mem::take(&mut self.stable);
        stable.retain(|path, _| !self.is_in_random_folder(path));
        self.stable = stable;
    }

    /// `stem` is a folder's path without its random suffix.
    pub fn add_random_folder(&mut self, stem: &str) {
        self.random_folders.insert(stem.to_owned());
    }

    /// Takes in whatever companions have added, changed or removed. They may write it again, so none of it is stable.
    pub fn admit(&mut self, files: &Files) {
        let is_folder = |path: &str| files.entries.get(path).is_some_and(|seen| seen.kind == FileKind::Directory);
        let parent = |path: &'_ str| path.rsplit_once('/').map_or(String::new(), |(folder, _)| folder.to_owned());
        // A folder that only leads to other folders, such as `data` in `data/notes`, may be meant for sharing.
        let used = files.entries.keys().filter_map(|path| match is_folder(path) {
            true => files.under(path).next().is_none().then(|| path.to_string()),
            false => Some(parent(path)),
        });
        let is_theirs = |folder: &String| {
            is_folder(folder) && self.ownership(folder) == Ownership::Foreign && !COMMON_FOLDERS.contains(&&**folder)
        };
        let folders: Vec<_> = used.filter(is_theirs).map(|folder| mask_ids(&folder).into_owned()).collect();
        self.companion_folders.extend(folders);

        let learnt = Self::learn(&BTreeMap::new(), files);
        self.shapes.extend(learnt.shapes);
        self.random_folders.extend(learnt.random_folders);
        self.stable.retain(|path, digest| files.entries.get(&**path).is_some_and(|seen| seen.digest == Some(*digest)));
    }

    pub fn ownership(&self, path: &str) -> Ownership {
        match self.stable.get(path) {
            Some(digest) => Ownership::Stable(*digest),
            None if self.is_in_random_folder(path) || self.knows_shape(&mask_ids(path)) => Ownership::Volatile,
            None => Ownership::Foreign,
        }
    }

    pub fn stable_paths(&self) -> impl Iterator<Item = &str> {
        self.stable.keys().map(String::as_str)
    }

    /// Whether a masked path was seen, or lies in a companion's folder.
    fn knows_shape(&self, shape: &str) -> bool {
        let is_below = |folder: &String| shape.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
        self.shapes.contains(shape) || self.companion_folders.iter().any(is_below)
    }

    fn is_in_random_folder(&self, path: &str) -> bool {
        let suffixes = self.random_folders.iter().filter_map(|stem| path.strip_prefix(stem)?.split('/').next());
        suffixes.into_iter().any(is_mkdtemp_suffix)
    }
}

/// `dir/name-` for `dir/name-Ab3xYz`.
fn random_stem(path: &str) -> Option<&str> {
    let (start, suffix) = path.rsplit_once('-')?;
    path.get(..=start.len()).filter(|_| is_mkdtemp_suffix(suffix))
}

fn is_mkdtemp_suffix(text: &str) -> bool {
    text.len() == 6 && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Replaces UUIDs, long hexadecimal runs and dates with `*`.
pub fn mask_ids(path: &str) -> Cow<'_, str> {
    static ID: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let uuid = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
        Regex::new(&format!("{uuid}|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(T[0-9._:-]+[0-9]Z?)?|[0-9a-f]{{12,}}|[0-9]{{8,}}"))
            .ok()
    });
    ID.as_ref().map_or(Cow::Borrowed(path), |id| id.replace_all(path, "*"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_a_folder_that_another_control_shows_to_be_random_is_not_expected_again() {
        let [first, second] = ["~/logs/run-Ab3xYz/", "~/logs/run-Cd4wVu/"];
        let log = format!("{first}log");
        let before = BTreeMap::from([(log.as_str().into(), Some(1))]);
        let mut once = HostFiles::learn(&before, &Files::sample(&[(first, 0), (&log, 1)]));
        assert_eq!(once.stable_paths().count(), 1);
        once.adopt_random_folders(&HostFiles::learn(&BTreeMap::new(), &Files::sample(&[(first, 0), (second, 0)])));
        assert_eq!((once.stable_paths().count(), once.ownership("~/logs/run-Ef5tSr/log")), (0, Ownership::Volatile));
    }

    #[test]
    fn companions_own_what_they_touch_and_the_folders_that_hold_their_data() {
        let bare = Files::sample(&[("~/.bashrc", 1), ("$WORKSPACE/README.md", 1), ("$DSH_HOME/storages/", 0)]);
        let before = bare.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect();
        let mut known = HostFiles::learn(&before, &bare);
        known.admit(&Files::sample(&[
            ("~/.bashrc", 2),
            ("~/.config/", 0),
            ("~/.config/store.json", 3),
            ("$WORKSPACE/README.md", 1),
            ("$DSH_HOME/storages/", 0),
            ("$DSH_HOME/storages/store.json", 3),
            ("$DSH_HOME/data/", 0),
            ("$DSH_HOME/data/store/", 0),
            ("$DSH_HOME/data/store/index", 3),
            ("$DSH_HOME/inbox/", 0),
        ]));

        assert_eq!(known.ownership("$WORKSPACE/README.md"), Ownership::Stable(1));
        for path in ["~/.bashrc", "~/.config/store.json", "$DSH_HOME/data/store/items/1", "$DSH_HOME/inbox/1"] {
            assert_eq!(known.ownership(path), Ownership::Volatile, "{path}");
        }
        for path in ["~/.config/notes.json", "$DSH_HOME/storages/notes", "$DSH_HOME/data/store2", "$DSH_HOME/notes"] {
            assert_eq!(known.ownership(path), Ownership::Foreign, "{path}");
        }
    }

    #[test]
    fn random_names_are_generalised_and_no_others() {
        let before = BTreeMap::from([("~/.bashrc".into(), Some(1)), ("$DSH_HOME/state".into(), Some(1))]);
        let after = Files::sample(&[
            ("~/.bashrc", 1),
            ("$DSH_HOME/state", 2),
            ("$DSH_HOME/skill-badges/", 0),
            ("$DSH_HOME/logs/operation-Ab3xYz/", 0),
            ("$DSH_HOME/logs/operation-q81Klm/", 0),
            ("$DSH_HOME/sessions/session-0b7e1c52-9f1d-4c3a-8a55-2f6f0d9e7b11/log", 3),
            ("$TMPDIR/spill-Zz90aa/", 0),
        ]);
        let host = HostFiles::learn(&before, &after);

        assert_eq!(host.ownership("~/.bashrc"), Ownership::Stable(1));
        for path in [
            "$DSH_HOME/state",
            "$DSH_HOME/logs/operation-000aaa/pnpm.log",
            "$DSH_HOME/sessions/session-11111111-2222-4333-8444-555555555555/log",
            "$TMPDIR/spill-ABCDEF",
        ] {
            assert_eq!(host.ownership(path), Ownership::Volatile, "{path}");
        }
        for path in [
            "$DSH_HOME/skill-caches",
            "$DSH_HOME/sessions/session-11111111-2222-4333-8444-555555555555/notes",
            "$TMPDIR/spill-notes.txt",
        ] {
            assert_eq!(host.ownership(path), Ownership::Foreign, "{path}");
        }
    }
}
