//! Joins the shards of a survey, and says what is lacking.

use std::fs;
use std::path::{Path, PathBuf};

use super::publish;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{say, warn};
use crate::survey::{DEFINITION_FILE, Gap, Survey, merge};

/// Each path is a shard's folder, or a folder that holds some. An incomplete survey is written too, and is an error.
pub fn merge_shards(paths: &[PathBuf], output: &Path) -> Result<(), Diagnostic> {
    let folders = paths.iter().map(|path| surveys_in(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let parts = folders.iter().map(|folder| Survey::read(folder)).collect::<Result<Vec<_>, _>>()?;
    parts.iter().filter_map(Survey::damage).for_each(warn);
    let (folder, gaps) = merge(&parts, output)?;
    let tally = publish(&folder)?;

    for Gap { shard, was_given, unanswered } in &gaps {
        let state = if *was_given { "unfinished" } else { "missing" };
        say(format!("shard {shard} is {state}, which leaves {unanswered} without an answer"));
    }
    if gaps.is_empty() && tally.unanswered() == 0 {
        return Ok(());
    }
    Err(Diagnostic::machine("the merged survey is incomplete").with_fix(format!(
        "run what is lacking and merge again, or finish it here with `dsh-test survey LIST --output {}`",
        output.display()
    )))
}

fn surveys_in(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let is_survey = |folder: &Path| folder.join(DEFINITION_FILE).exists();
    if is_survey(path) {
        return Ok(vec![path.to_owned()]);
    }
    let fix = "name the folders that `dsh-test survey --shard` wrote";
    let entries = fs::read_dir(path)
        .map_err(|error| Diagnostic::input(format!("cannot read {}: {error}", path.display()), fix))?;
    let mut inside: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|folder| is_survey(folder)).collect();
    inside.sort();
    if inside.is_empty() {
        return Err(Diagnostic::input(format!("{} holds no survey", path.display()), fix));
    }
    Ok(inside)
}
