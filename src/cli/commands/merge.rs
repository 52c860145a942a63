//! `dsh-test merge`.

use std::path::PathBuf;

use crate::support::diagnostic::{Diagnostic, Verdict};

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
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        crate::survey::merge_shards(&self.shards, &self.output).map(|()| Verdict::Passed)
    }
}
