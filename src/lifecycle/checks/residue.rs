//! Files that outlive the plugin, less the host's own and those that the scenario keeps.

use std::collections::{BTreeMap, BTreeSet};

use crate::lifecycle::checks::Criteria;
use crate::lifecycle::stages::{Difference, FileChange, FileChanges, Overwritten, Used};
use crate::sandbox::observe::{FileKind, PLUGIN_ROOT, TEMPORARY_ROOT, mask_ids};
use crate::scenario::Expect;
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind};
use crate::support::text::{counted, list, yaml_list};

/// More files than this in one place are reported together.
const LISTED_ALONE: usize = 5;
const PATTERNS_SUGGESTED: usize = 50;

pub fn file_residue(FileChanges { changes, overflow, .. }: &FileChanges, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let expect = &criteria.scenario.expect;
    let keeps = expect.keeps_matcher();
    let is_directory = |change: &FileChange| change.seen.as_ref().is_some_and(|seen| seen.kind == FileKind::Directory);
    let new_folders: BTreeSet<&str> =
        changes.iter().filter(|change| is_directory(change)).map(|change| change.path.as_str()).collect();
    let occupied: BTreeSet<&str> = changes.iter().map(|change| parent(&change.path)).collect();

    let mut groups = BTreeMap::<&str, Vec<&FileChange>>::new();
    let mut found = Vec::new();
    for change in changes.iter().filter(|change| !keeps.is_match(&change.path)) {
        let (path, stage) = (change.path.as_str(), change.seen.as_ref().map_or("", |seen| seen.last_changed.as_str()));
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
    let errors = keeps_with(expect, patterns(Severity::Error).collect());
    let warnings = keeps_with(expect, patterns(Severity::Error).chain(patterns(Severity::Warning)).collect());
    let too_many = overflow.as_ref().map(|folder| {
        Code::ResidueTooMany.because(format!("there are too many files to follow; the count ran out in {folder}"))
    });
    let problems = found.iter().map(|(code, message, pattern)| {
        let (problem, remedy) = (
            code.because(message),
            if *code == Code::ResidueChanged { "leave it alone" } else { "remove it on dispose" },
        );
        let keeps = if problem.is_error() { &errors } else { &warnings };
        let mut problem =
            problem.with_fix(format!("{remedy}, or declare it:  expect: {{ keeps: {} }}", yaml_list(keeps)));
        problem.details.suggested_keeps.clone_from(keeps);
        problem.about(TopicKind::Path, pattern)
    });
    too_many.into_iter().chain(problems).collect()
}

/// Adds the patterns to the scenario's own, less those inside a folder that another declares whole.
fn keeps_with(expect: &Expect, patterns: BTreeSet<&String>) -> Vec<String> {
    let is_covered = |pattern: &String| {
        let others = patterns.iter().filter(|other| **other != pattern);
        others.filter_map(|other| other.strip_suffix("**")).any(|folder| pattern.starts_with(folder))
    };
    let needed = patterns.iter().copied().filter(|pattern| !is_covered(pattern));
    expect.keeps.iter().chain(needed).cloned().collect()
}

/// A code, a message and a glob for the files that were added in one folder.
fn added_files(folder: &str, is_new: bool, members: &[&FileChange]) -> Vec<(Code, String, String)> {
    let code = if folder.starts_with(TEMPORARY_ROOT) { Code::ResidueTemporary } else { Code::ResidueFile };
    let (Some(first), Some(last)) = (members.first(), members.last()) else { return Vec::new() };
    let shared: String =
        first.path.chars().zip(last.path.chars()).take_while(|(a, b)| a == b).map(|(letter, _)| letter).collect();
    let whole_folder = format!("{}/**", glob(parent(&shared)));
    let stage = |change: &FileChange| change.seen.as_ref().map_or("", |seen| seen.first_seen.as_str());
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
        let pattern = if is_new { whole_folder.clone() } else { glob(&change.path) };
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

pub fn writes_in_package(Used { stored }: &Used, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let message = format!(
        "the plugin writes {} inside its own package, where an update or a reinstall destroys it",
        inside_package(stored.iter())
    );
    Vec::from_iter((!stored.is_empty()).then(|| Code::StateInsidePackage.because(message)))
}

pub fn lost_state(Overwritten { lost }: &Overwritten, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let message = format!(
        "the update destroyed {}, which the old version kept inside its own package",
        inside_package(lost.iter())
    );
    Vec::from_iter((!lost.is_empty()).then(|| Code::UpdateStateLost.because(message)))
}

fn inside_package<'a>(state: impl Iterator<Item = &'a (String, Option<u64>)>) -> String {
    list(state.map(|(path, _)| path.trim_start_matches(PLUGIN_ROOT).trim_start_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lifecycle::control::Control;
    use crate::sandbox::observe::{Files, HostFiles};
    use crate::scenario::Scenario;

    fn residue(paths: &[(&str, u64)], keeps: &[String]) -> Vec<Diagnostic> {
        let bare = Files::sample(&[("~/.bashrc", 1), ("$WORKSPACE/README.md", 1)]);
        let before = bare.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect();
        let control = Control { files: HostFiles::learn(&before, &bare), ..Control::default() };
        let mut scenario = Scenario::new("n".into(), ".".into(), crate::scenario::Dsh::latest());
        scenario.expect.keeps = keeps.to_vec();
        let criteria = Criteria { scenario: &scenario, control: &control, contract: None, is_subject: true };
        file_residue(&FileChanges::between(&control.files, &Files::sample(paths), ""), &criteria)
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

    fn suggested(problem: &Diagnostic) -> Vec<String> {
        assert!(problem.fix.contains(&yaml_list(&problem.details.suggested_keeps)));
        problem.details.suggested_keeps.clone()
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
