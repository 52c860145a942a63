//! Joins the shards of a survey into a folder like that of the whole.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

use super::definition::difference;
use super::{Cell, Definition, Folder, Record, Shard, Survey, bad_input};
use crate::report::evidence::RunDir;
use crate::support::diagnostic::Diagnostic;

/// A shard that the merged survey lacks, in whole or in part.
#[derive(Debug, PartialEq)]
pub struct Gap {
    pub shard: Shard,
    pub was_given: bool,
    pub unanswered: usize,
}

/// The parts are only read.
pub fn merge(parts: &[Survey], output: &Path) -> Result<(Folder, Vec<Gap>), Diagnostic> {
    let first = parts.first().ok_or_else(|| bad_input("there is no survey to merge", "name the shards' folders"))?;
    let split = parts.iter().find(|part| part.definition.shard.is_some()).unwrap_or(first);
    parts.iter().try_for_each(|part| check_same_survey(split, part))?;
    RunDir::check(output)?;

    let whole = Definition { shard: None, ..first.definition.clone() };
    let mut folder = Folder::claim(output, whole.clone())?;
    let mut unanswered: HashMap<Shard, usize> = HashMap::new();
    let records = whole.cells().map(|cell| {
        let best = best_result(parts, cell)?;
        if let Some(shard) = split.definition.shard.filter(|_| !best.as_ref().is_some_and(|(_, it)| it.is_answer())) {
            *unanswered.entry(shard.of(cell.source)).or_default() += 1;
        }
        let Some((part, record)) = best else { return Ok(None) };
        // Named by the cell and not by the record, which came from another machine.
        let run = cell.run_directory();
        copy_run(&part.path, output, &run).map_err(|error| Diagnostic::no_storage(&output.join(&run), &error))?;
        Ok(Some(record))
    });
    folder.record(records.filter_map(Result::transpose))?;

    // A survey without a shard, such as an earlier merge, stands in for the shards that it answers.
    let has_whole = parts.iter().any(|part| part.definition.shard.is_none());
    let gaps = split.definition.shard.into_iter().flat_map(Shard::all).map(|shard| Gap {
        shard,
        was_given: parts.iter().any(|part| part.definition.shard == Some(shard)),
        unanswered: unanswered.get(&shard).copied().unwrap_or(0),
    });
    Ok((folder, gaps.filter(|gap| gap.unanswered > 0 || !(gap.was_given || has_whole)).collect()))
}

fn check_same_survey(first: &Survey, other: &Survey) -> Result<(), Diagnostic> {
    fn set(names: &[String]) -> BTreeSet<&String> {
        names.iter().collect()
    }
    let (ours, theirs) = (&first.definition, &other.definition);
    let mut changes = ours.settings.differences(&theirs.settings);
    if set(&ours.hosts) != set(&theirs.hosts) {
        changes.push(difference("--dsh", Some(ours.hosts.join(", ")), Some(theirs.hosts.join(", "))));
    }
    if ours.shard.zip(theirs.shard).is_some_and(|(ours, theirs)| ours.count() != theirs.count()) {
        changes.push(difference("--shard", ours.shard.map(String::from), theirs.shard.map(String::from)));
    }
    if let Some(source) = set(&ours.sources).symmetric_difference(&set(&theirs.sources)).next() {
        changes.push(format!("only one of the lists has {source}"));
    }
    if changes.is_empty() {
        return Ok(());
    }
    Err(bad_input(
        format!(
            "{} is not of the same survey as {}: {}",
            other.path.display(),
            first.path.display(),
            changes.join("; ")
        ),
        "give every shard the same list, hosts, settings and number of shards",
    ))
}

/// A shard that was run twice has two. An answer wins, and then the later one.
fn best_result<'a>(parts: &'a [Survey], cell: Cell<'_>) -> Result<Option<(&'a Survey, Record)>, Diagnostic> {
    let mut found = Vec::new();
    for part in parts {
        found.extend(part.get(cell)?.map(|record| (part, record)));
    }
    Ok(found.into_iter().max_by_key(|(_, record)| (record.is_answer(), record.started_at)))
}

/// Follows no link. A shard may have been uploaded without its runs.
fn copy_run(from: &Path, to: &Path, run: &str) -> io::Result<()> {
    let is_folder = |relative: &Path| from.join(relative).symlink_metadata().is_ok_and(|it| it.is_dir());
    if !Path::new(run).ancestors().filter(|relative| *relative != Path::new("")).all(is_folder) {
        return Ok(());
    }
    for entry in WalkDir::new(from.join(run)) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
