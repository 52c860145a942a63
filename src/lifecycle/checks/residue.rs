//! Files that outlive the plugin, less the host's own and those that the scenario keeps.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::wording::{list, yaml_list};
use crate::finding::{Code, Problem, Severity};
use crate::host::Control;
use crate::observe::{FileKind, Files, Ownership, PLUGIN_ROOT, Seen, TEMPORARY_ROOT, mask_ids};
use crate::render::counted;
use crate::scenario::Expect;

/// More files than this in one place are reported together.
const LISTED_ALONE: usize = 5;
const PATTERNS_SUGGESTED: usize = 50;
const BEFORE_KEEPS_LINE: &str = ", or declare it:  ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Difference {
    Added,
    Changed,
    Removed,
}

#[derive(Debug, Serialize)]
pub struct FileChange<'a> {
    path: &'a str,
    difference: Difference,
    #[serde(flatten)]
    seen: Option<&'a Seen>,
}

/// How the files differ from the control's, in the order of their paths.
pub fn file_changes<'a>(files: &'a Files, control: &'a Control) -> Vec<FileChange<'a>> {
    let profile = format!("$DSH_HOME/profiles/{}/", control.profile);
    // The manifest is judged by what it lists, and pnpm's own files only if something else wrote to them.
    let is_judged_elsewhere = |path: &str, seen: &Seen| match path.strip_prefix(&profile) {
        Some("package.json") => true,
        Some("pnpm-lock.yaml" | "pnpm-workspace.yaml") => !seen.written_at_run_time,
        _ => path.starts_with(PLUGIN_ROOT),
    };
    let present =
        files.entries.iter().filter(|(path, seen)| !is_judged_elsewhere(path, seen)).filter_map(|(path, seen)| {
            let difference = match control.files.ownership(path) {
                Ownership::Foreign => Difference::Added,
                Ownership::Stable(digest) if seen.digest != Some(digest) => Difference::Changed,
                Ownership::Stable(_) | Ownership::Volatile => return None,
            };
            Some(FileChange { path, difference, seen: Some(seen) })
        });
    let removed =
        control.files.stable_paths().filter(|path| files.overflow.is_none() && !files.entries.contains_key(*path));
    let mut changes: Vec<_> =
        present.chain(removed.map(|path| FileChange { path, difference: Difference::Removed, seen: None })).collect();
    changes.sort_by_key(|change| change.path);
    changes
}

/// `overflow` is the folder in which the observer gave up, if it did.
pub fn file_residue(changes: &[FileChange], overflow: Option<&str>, expect: &Expect) -> Vec<Problem> {
    let keeps = expect.keeps_matcher();
    let is_directory = |change: &FileChange| change.seen.is_some_and(|seen| seen.kind == FileKind::Directory);
    let new_folders: BTreeSet<&str> =
        changes.iter().filter(|change| is_directory(change)).map(|change| change.path).collect();
    let occupied: BTreeSet<&str> = changes.iter().map(|change| parent(change.path)).collect();

    let mut groups = BTreeMap::<&str, Vec<&FileChange>>::new();
    let mut found = Vec::new();
    for change in changes.iter().filter(|change| !keeps.is_match(change.path)) {
        let (path, stage) = (change.path, change.seen.map_or("", |seen| seen.last_changed.as_str()));
        match change.difference {
            Difference::Changed => found.push((
                Code::ResidueChanged,
                format!("{path} stays changed, last written during {stage}"),
                glob(path),
            )),
            Difference::Removed => found.push((Code::ResidueChanged, format!("{path} was removed"), glob(path))),
            Difference::Added if !is_directory(change) => {
                groups.entry(outermost(path, &new_folders).unwrap_or(parent(path))).or_default().push(change)
            }
            Difference::Added if occupied.contains(path) => {}
            Difference::Added => found.push((
                Code::ResidueDirectory,
                format!("the empty directory {path} outlives the plugin"),
                format!("{}/**", glob(path)),
            )),
        }
    }
    for (folder, members) in groups {
        found.extend(added_files(folder, new_folders.contains(folder), &members));
    }

    // A scenario has one such line, so a warning's declares the errors' files too: whichever is pasted, no error remains.
    let patterns = |severity: Severity| {
        let alike = found.iter().filter(move |(code, ..)| code.entry().severity == severity);
        alike.map(|(.., pattern)| pattern).collect::<BTreeSet<_>>().into_iter().take(PATTERNS_SUGGESTED)
    };
    let errors = keeps_line(expect, patterns(Severity::Error).collect());
    let warnings = keeps_line(expect, patterns(Severity::Error).chain(patterns(Severity::Warning)).collect());
    let too_many = overflow.map(|folder| {
        Code::ResidueTooMany.because(format!("there are too many files to follow; the count ran out in {folder}"))
    });
    let problems = found.iter().map(|(code, message, _)| {
        let (problem, remedy) = (
            code.because(message),
            if *code == Code::ResidueChanged { "leave it alone" } else { "remove it on dispose" },
        );
        let line = if problem.is_error() { &errors } else { &warnings };
        problem.with_fix(format!("{remedy}{BEFORE_KEEPS_LINE}{line}"))
    });
    too_many.into_iter().chain(problems).collect()
}

/// The globs that a residue finding's fix offers for `expect.keeps`.
pub fn suggested_keeps(fix: &str) -> Option<Vec<String>> {
    let pasted: serde_json::Value = serde_yaml::from_str(fix.split_once(BEFORE_KEEPS_LINE)?.1).ok()?;
    serde_json::from_value(pasted.pointer("/expect/keeps")?.clone()).ok()
}

/// Adds the patterns to the scenario's own, less those inside a folder that another declares whole.
fn keeps_line(expect: &Expect, patterns: BTreeSet<&String>) -> String {
    let is_covered = |pattern: &String| {
        let others = patterns.iter().filter(|other| **other != pattern);
        others.filter_map(|other| other.strip_suffix("**")).any(|folder| pattern.starts_with(folder))
    };
    let needed = patterns.iter().copied().filter(|pattern| !is_covered(pattern));
    format!("expect: {{ keeps: {} }}", yaml_list(expect.keeps.iter().chain(needed)))
}

/// A code, a message and a glob for the files that were added in one folder.
fn added_files(folder: &str, is_new: bool, members: &[&FileChange]) -> Vec<(Code, String, String)> {
    let code = if folder.starts_with(TEMPORARY_ROOT) { Code::ResidueTemporary } else { Code::ResidueFile };
    let (Some(first), Some(last)) = (members.first(), members.last()) else { return Vec::new() };
    let shared: String =
        first.path.chars().zip(last.path.chars()).take_while(|(a, b)| a == b).map(|(letter, _)| letter).collect();
    let whole_folder = format!("{}/**", glob(parent(&shared)));
    let stage = |change: &FileChange| change.seen.map_or("", |seen| seen.first_seen.as_str());
    if members.len() > LISTED_ALONE {
        let names = list(members.iter().map(|change| change.path.get(parent(&shared).len() + 1..).unwrap_or_default()));
        let message = format!(
            "{} in {} outlive the plugin, first seen during {}: {names}",
            counted(members.len(), "file"),
            parent(&shared),
            stage(first)
        );
        return vec![(
            code,
            message,
            if is_new { whole_folder } else { format!("{}*", glob(&shared).trim_end_matches('*')) },
        )];
    }
    let one = |change: &&FileChange| {
        let pattern = if is_new { whole_folder.clone() } else { glob(change.path) };
        (code, format!("{} outlives the plugin, first seen during {}", change.path, stage(change)), pattern)
    };
    members.iter().map(one).collect()
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(folder, _)| folder)
}

fn outermost<'a>(path: &'a str, folders: &BTreeSet<&str>) -> Option<&'a str> {
    path.match_indices('/').filter_map(|(end, _)| path.get(..end)).find(|ancestor| folders.contains(ancestor))
}

/// Matches the path, and those that differ only in ids and dates.
fn glob(path: &str) -> String {
    mask_ids(&globset::escape(path)).replace("**", "*").replace('\\', "?")
}

/// What the plugin wrote into its own folder, with its content. Caches are made again, so losing one is harmless.
pub fn state_in_package(files: &Files) -> Vec<(String, Option<u64>)> {
    let is_cache = |path: &str| {
        path.ends_with(".log") || path.split('/').any(|part| ["__pycache__", ".cache", ".venv"].contains(&part))
    };
    let written = files
        .under(PLUGIN_ROOT)
        .filter(|(path, seen)| seen.written_at_run_time && seen.kind == FileKind::File && !is_cache(path));
    written.map(|(path, seen)| (path.to_owned(), seen.digest)).collect()
}

pub fn writes_in_package(files: &Files) -> Option<Problem> {
    let state = state_in_package(files);
    let message = format!(
        "the plugin writes {} inside its own package, where an update or a reinstall destroys it",
        inside_package(state.iter())
    );
    (!state.is_empty()).then(|| Code::StateInsidePackage.because(message))
}

pub fn lost_state(before: &[(String, Option<u64>)], files: &Files) -> Option<Problem> {
    let is_kept = |(path, digest): &&(String, Option<u64>)| {
        files.entries.get(path.as_str()).is_some_and(|seen| seen.digest == *digest)
    };
    let lost = inside_package(before.iter().filter(|entry| !is_kept(entry)));
    (!lost.is_empty()).then(|| {
        Code::UpdateStateLost
            .because(format!("the update destroyed {lost}, which the old version kept inside its own package"))
    })
}

fn inside_package<'a>(state: impl Iterator<Item = &'a (String, Option<u64>)>) -> String {
    list(state.map(|(path, _)| path.trim_start_matches(PLUGIN_ROOT).trim_start_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observe::HostFiles;

    fn residue(paths: &[(&str, u64)], keeps: &[String]) -> Vec<Problem> {
        let bare = Files::sample(&[("~/.bashrc", 1), ("$WORKSPACE/README.md", 1)]);
        let before = bare.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect();
        let control = Control { files: HostFiles::learn(&before, &bare), ..Control::default() };
        let expect = Expect { keeps: keeps.to_vec(), ..Expect::default() };
        file_residue(&file_changes(&Files::sample(paths), &control), None, &expect)
    }

    const MESSY: &[(&str, u64)] = &[
        ("~/.bashrc", 2),
        ("~/.config/", 0),
        ("~/.config/notes/", 0),
        ("~/.config/notes/index.db", 3),
        ("~/empty/", 0),
        ("$WORKSPACE/[draft] 20260101120000.txt", 3),
        ("$TMPDIR/scratch", 3),
    ];

    #[test]
    fn each_kind_of_change_has_its_code() {
        let found: Vec<_> = residue(MESSY, &[])
            .into_iter()
            .map(|problem| format!("{} {}", problem.code.as_str(), problem.message))
            .collect();
        insta::assert_snapshot!(found.join("\n"), @r"
        residue.changed $WORKSPACE/README.md was removed
        residue.changed ~/.bashrc stays changed, last written during boot
        residue.directory the empty directory ~/empty outlives the plugin
        residue.temporary $TMPDIR/scratch outlives the plugin, first seen during boot
        residue.file $WORKSPACE/[draft] 20260101120000.txt outlives the plugin, first seen during boot
        residue.file ~/.config/notes/index.db outlives the plugin, first seen during boot
        ");
    }

    fn suggested(problem: &Problem) -> Vec<String> {
        suggested_keeps(&problem.fix).unwrap()
    }

    #[test]
    fn pasting_any_suggested_line_leaves_no_error() {
        for problem in residue(MESSY, &[]) {
            let keeps = suggested(&problem);
            assert!(keeps.contains(&"~/.config/notes/**".to_owned()), "{keeps:?}");
            assert!(residue(MESSY, &keeps).iter().all(|left| problem.is_error() && !left.is_error()), "{keeps:?}");
        }
    }

    #[test]
    fn an_empty_directory_beside_kept_data_needs_no_pattern_of_its_own() {
        let paths =
            [("~/.bashrc", 1), ("$WORKSPACE/README.md", 1), ("~/notes/", 0), ("~/notes/a", 1), ("~/notes/old/", 0)];
        let lines: Vec<_> = residue(&paths, &[]).iter().map(suggested).collect();
        assert_eq!(lines, [["~/notes/**"]; 2]);
    }
}
