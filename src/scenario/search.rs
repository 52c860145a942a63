//! Finds scenario files by their names.

use std::path::{Path, PathBuf};

use crate::support::files::shown;

pub const FILE_NAME: &str = "dsh-testkit.yaml";
/// The names that a scenario is found by. The first wins.
const FILE_NAMES: [&str; 2] = [FILE_NAME, "dsh-testkit.yml"];
/// Of the further scenarios that `--all` finds.
const ENDINGS: [&str; 2] = [".dsh-test.yaml", ".dsh-test.yml"];

/// The scenarios in a folder, the one to read first. A broken link counts, so that it is reported.
pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    FILE_NAMES.into_iter().map(|name| folder.join(name)).filter(|file| file.symlink_metadata().is_ok())
}

/// The folder's own scenario, and then each `*.dsh-test.yaml` below it that Git does not ignore.
pub fn all_below(folder: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder)
        .hidden(false)
        .parents(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| !["node_modules", ".git", ".dsh-testkit"].iter().any(|name| entry.file_name() == *name))
        .build();
    let is_scenario = |path: &PathBuf| !path.is_dir() && ENDINGS.iter().any(|it| path.to_string_lossy().ends_with(it));
    files_in(folder).take(1).chain(walk.flatten().map(ignore::DirEntry::into_path).filter(is_scenario)).collect()
}

pub fn has_scenario_name(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    FILE_NAMES.contains(&&*name) || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Such as `behaviour`, for `test/behaviour.dsh-test.yaml`.
pub fn short_name(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().trim_end_matches(".dsh-test").to_owned()
}

/// For a scenario that was passed over unasked.
pub fn passed_over(unread: &Path, read: &Path) -> String {
    format!("{} is not read, because {} comes first", shown(unread).display(), shown(read).display())
}
