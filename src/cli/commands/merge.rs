//! `dsh-test merge`.

use std::fs;
use std::path::{Path, PathBuf};

use super::printing::{say, warn};
use super::survey::{publish, refusal};
use crate::cli::Refusal;
use crate::report::Verdict;
use crate::survey::{self, DEFINITION_FILE, Gap, Survey};

const EXAMPLES: &str = "\
Examples:
  dsh-test merge shard-1 shard-2 shard-3 --output whole
  dsh-test merge downloads --output whole      every survey directly inside that folder

Exit codes: 0 the survey is complete, 2 invalid input, 3 a shard is missing or unfinished.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The shards' folders, or a folder that holds them
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// An empty or absent directory for the whole survey
    #[arg(long, value_name = "DIR", default_value = ".dsh-testkit/surveys/merged")]
    output: PathBuf,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        let folders = self.shards.iter().map(|path| surveys_in(path)).collect::<Result<Vec<_>, _>>()?.concat();
        let parts =
            folders.iter().map(|folder| Survey::read(folder)).collect::<Result<Vec<_>, _>>().map_err(refusal)?;
        parts.iter().filter_map(Survey::damage).for_each(warn);
        let (folder, gaps) = survey::merge(&parts, &self.output).map_err(refusal)?;
        let tally = publish(&folder)?;
        for Gap { shard, was_given, unanswered } in &gaps {
            let state = if *was_given { "unfinished" } else { "missing" };
            say(format!("shard {shard} is {state}, which leaves {unanswered} without an answer"));
        }
        if gaps.is_empty() && tally.unanswered() == 0 {
            return Ok(Verdict::Passed);
        }
        Err(Refusal::machine(format!(
            "the merged survey is incomplete\n\
             fix: run what is lacking and merge again, or finish it here with `dsh-test survey LIST --output {}`",
            self.output.display()
        )))
    }
}

fn surveys_in(path: &Path) -> Result<Vec<PathBuf>, Refusal> {
    let is_survey = |folder: &Path| folder.join(DEFINITION_FILE).exists();
    if is_survey(path) {
        return Ok(vec![path.to_owned()]);
    }
    let fix = "name the folders that `dsh-test survey --shard` wrote";
    let entries =
        fs::read_dir(path).map_err(|error| Refusal::input(format!("cannot read {}: {error}", path.display()), fix))?;
    let mut inside: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|folder| is_survey(folder)).collect();
    inside.sort();
    if inside.is_empty() {
        return Err(Refusal::input(format!("{} holds no survey", path.display()), fix));
    }
    Ok(inside)
}
