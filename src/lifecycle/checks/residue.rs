//! Files that outlive the plugin, less the host's own and those that the scenario keeps.

use std::collections::{BTreeMap, BTreeSet};

use crate::lifecycle::checks::Criteria;
use crate::lifecycle::stages::{Difference, FileChange, FileChanges, Overwritten, Used};
use crate::sandbox::observe::{FileKind, PLUGIN_ROOT, TEMPORARY_ROOT, mask_ids};
use crate::scenario::{Expect, keeps_matcher};
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind};
use crate::support::text::{counted, list, yaml_list};

/// More files than this in one place are reported together.
const LISTED_ALONE: usize = 5;
const PATTERNS_SUGGESTED: usize = 50;

/// The changes that can be held against the plugin.
pub fn undeclared<'a>(changes: &'a [FileChange], expect: &Expect) -> impl Iterator<Item = &'a FileChange> + use<'a> {
    let keeps = keeps_matcher(&expect.keeps);
    changes.iter().filter(move |change| !keeps.is_match(&change.path) && !change.was_cut_short())
}

pub fn file_residue(FileChanges { changes, overflow, .. }: &FileChanges, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let expect = &criteria.scenario.expect;
    let is_directory = |change: &FileChange| change.seen.as_ref().is_some_and(|seen| seen.kind == FileKind::Directory);
    let new_folders: BTreeSet<&str> =
        changes.iter().filter(|change| is_directory(change)).map(|change| change.path.as_str()).collect();
    let occupied: BTreeSet<&str> = changes.iter().map(|change| parent(&change.path)).collect();

    let mut groups = BTreeMap::<&str, Vec<&FileChange>>::new();
    let mut found = Vec::new();
    for change in undeclared(changes, expect) {
        let (path, stage) = (change.path.as_str(), change.seen.as_ref().map_or("", |seen| seen.last_changed.as_str()));
        match change.difference {
            Difference::Changed => found.push((
                Code::ResidueChanged,
                format!("{path} stays changed, last written during {stage}"),
                vec![glob(path)],
                path,
            )),
            Difference::Removed => {
                found.push((Code::ResidueChanged, format!("{path} was removed"), vec![glob(path)], path));
            }
            Difference::Added if !is_directory(change) => {
                groups.entry(outermost(path, &new_folders).unwrap_or(parent(path))).or_default().push(change)
            }
            Difference::Added if occupied.contains(path) => {}
            Difference::Added => found.push((
                Code::ResidueDirectory,
                format!("the empty directory {path} outlives the plugin"),
                vec![format!("{}/**", glob(path))],
                path,
            )),
        }
    }
    for (folder, members) in groups {
        found.extend(added_files(folder, &members));
    }

    // A scenario has one such line, so a warning's declares the errors' files too: whichever is pasted, no error remains.
    let patterns = |severity: Severity| {
        let alike = found.iter().filter(move |(code, ..)| code.entry().severity == severity);
        alike.flat_map(|(.., patterns, _)| patterns).collect::<BTreeSet<_>>().into_iter().take(PATTERNS_SUGGESTED)
    };
    let errors = keeps_with(expect, patterns(Severity::Error).collect());
    let warnings = keeps_with(expect, patterns(Severity::Error).chain(patterns(Severity::Warning)).collect());
    let too_many = overflow.as_ref().map(|folder| {
        Code::ResidueTooMany.because(format!("there are too many files to follow; the count ran out in {folder}"))
    });
    let problems = found.iter().map(|(code, message, patterns, path)| {
        let problem = code.because(message).with_stack(&criteria.trace.file(path));
        let keeps = if problem.is_error() { &errors } else { &warnings };
        let line = format!("expect: {{ keeps: {} }}", yaml_list(keeps));
        // Dispose also runs whenever DSH quits, so removing data there would lose it.
        let mut problem = problem.with_fix(match code {
            Code::ResidueChanged => format!("leave it alone; if users want that change, declare it:  {line}"),
            Code::ResidueTemporary => format!("remove it once it has served, or declare it:  {line}"),
            _ => format!("if it is meant to stay, as users' data is, declare it:  {line}\notherwise do not create it"),
        });
        problem.details.suggested_keeps.clone_from(keeps);
        problem.about_each(TopicKind::Path, patterns)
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

/// A code, a message, the globs and the first path, for the files that were added in one folder.
fn added_files<'a>(folder: &str, members: &[&'a FileChange]) -> Vec<(Code, String, Vec<String>, &'a str)> {
    let code = if folder.starts_with(TEMPORARY_ROOT) { Code::ResidueTemporary } else { Code::ResidueFile };
    let stage = |change: &FileChange| change.seen.as_ref().map_or("", |seen| seen.first_seen.as_str());
    let Some(first) = members.first().filter(|_| members.len() > LISTED_ALONE) else {
        let one = |change: &&'a FileChange| {
            let message = format!("{} outlives the plugin, first seen during {}", change.path, stage(change));
            (code, message, vec![glob(&change.path)], change.path.as_str())
        };
        return members.iter().map(one).collect();
    };
    let paths: Vec<_> = members.iter().map(|change| change.path.as_str()).collect();
    let place = parent(shared_start(&paths));
    let names = list(paths.iter().map(|path| path.get(place.len() + 1..).unwrap_or_default()));
    let count = counted(paths.len(), "file");
    let message = format!("{count} in {place} outlive the plugin, first seen during {}: {names}", stage(first));
    vec![(code, message, narrowest_globs(&paths), &first.path)]
}

/// A few globs that match these sorted paths and little else.
fn narrowest_globs(paths: &[&str]) -> Vec<String> {
    let exact: BTreeSet<_> = paths.iter().map(|path| glob(path)).collect();
    if exact.len() <= LISTED_ALONE {
        return exact.into_iter().collect();
    }
    let start = shared_start(paths);
    let branch = |path: &str| path.split('/').nth(start.matches('/').count()).map(str::to_owned);
    let branches: Vec<_> = paths.chunk_by(|first, second| branch(first) == branch(second)).collect();
    if (2..=LISTED_ALONE).contains(&branches.len()) {
        return branches.into_iter().flat_map(narrowest_globs).collect();
    }
    vec![format!("{}*", glob(start).trim_end_matches('*'))]
}

/// Of sorted paths.
fn shared_start<'a>(paths: &[&'a str]) -> &'a str {
    let (Some(first), Some(last)) = (paths.first(), paths.last()) else { return "" };
    let length = first.chars().zip(last.chars()).take_while(|(a, b)| a == b).map(|(letter, _)| letter.len_utf8()).sum();
    first.get(..length).unwrap_or_default()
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

pub fn writes_in_package(Used { stored }: &Used, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let message = format!(
        "the plugin writes {} inside its own package, where an update or a reinstall destroys it",
        inside_package(stored.iter())
    );
    let problem =
        |(path, _): &(String, _)| Code::StateInsidePackage.because(message).with_stack(&criteria.trace.file(path));
    Vec::from_iter(stored.first().map(problem))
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
    use crate::sandbox::observe::{Ending, Files, HostFiles};
    use crate::scenario::Scenario;

    fn residue(paths: &[(&str, u64)], keeps: &[String]) -> Vec<Diagnostic> {
        let bare = Files::sample(&[("~/.bashrc", 1), ("$WORKSPACE/README.md", 1)]);
        let before = bare.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect();
        judged(&HostFiles::learn(&before, &bare), &Files::sample(paths), keeps)
    }

    fn judged(bare: &HostFiles, files: &Files, keeps: &[String]) -> Vec<Diagnostic> {
        let control = Control::default();
        let mut scenario = Scenario::new("n".into(), ".".into(), crate::scenario::Dsh::latest());
        scenario.expect.keeps = keeps.to_vec();
        let criteria = Criteria {
            scenario: &scenario,
            control: &control,
            contract: None,
            trace: &Default::default(),
            is_subject: true,
            side: crate::scenario::Phase::AfterUpdate,
        };
        file_residue(&FileChanges::between(bare, files, ""), &criteria)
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
            assert!(keeps.contains(&"~/.config/notes/index.db".to_owned()), "{keeps:?}");
            assert!(residue(MESSY, &keeps).iter().all(|left| problem.is_error() && !left.is_error()), "{keeps:?}");
        }
    }

    #[test]
    fn the_suggested_line_is_the_narrowest_that_stays_short() {
        let line = |names: Vec<String>| {
            let mut paths = vec![("~/.bashrc", 1), ("$WORKSPACE/README.md", 1), ("~/Desktop/", 0)];
            paths.extend(names.iter().map(|name| (name.as_str(), 1)));
            let found = residue(&paths, &[]);
            assert!(!found[0].fix.contains("dispose") && residue(&paths, &suggested(&found[0])).is_empty());
            suggested(&found[0])
        };
        let six = |start: &'static str| (1..7).map(move |number| format!("~/Desktop/{start}{number}"));
        assert_eq!(line(vec!["~/Desktop/a.desktop".into()]), ["~/Desktop/a.desktop"]);
        assert_eq!(line(six("note-").collect()), ["~/Desktop/note-*"]);
        let mixed = six("notes/").chain(["~/Desktop/notes/".into(), "~/Desktop/a".into()]).collect();
        assert_eq!(line(mixed), ["~/Desktop/a", "~/Desktop/notes/*"]);
    }

    #[test]
    fn what_a_killed_host_left_is_not_judged_unless_a_later_one_wrote_it_too() {
        let mut files = Files::sample(&[("~/lock", 1), ("~/notes/", 0), ("~/notes/a", 1), ("~/data", 1)]);
        files.host_ended(Ending::CutShort);
        files.entries.extend(Files::sample(&[("~/data", 2)]).entries);
        files.host_ended(Ending::Orderly);
        let found = judged(&HostFiles::default(), &files, &[]);
        assert_eq!(found.iter().flat_map(|it| it.names(TopicKind::Path)).collect::<Vec<_>>(), ["~/data"]);
    }
}
