//! `dsh-test compare`.

use std::path::PathBuf;

use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{print_json, say, warn};
use crate::survey::compare::{self, Results, output};

const EXAMPLES: &str = "\
Examples:
  dsh-test compare old-run new-run             two runs, on the same host or on two
  dsh-test compare old/report.json new/report.json
  dsh-test compare last-week this-week         two surveys

Exit codes: 0 nothing regressed, 1 something regressed, 2 invalid input, 4 everything is inconclusive.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The earlier results: the folder of a run, a host matrix or a survey, or a report
    a: PathBuf,
    /// The later results
    b: PathBuf,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        let read = |path| Results::read(path);
        let (before, after) = (read(&self.a)?, read(&self.b)?);
        before.damage.iter().chain(&after.damage).for_each(warn);
        let pairs = compare::compare(&before, &after);
        if self.json {
            print_json(&output::json(&pairs));
        } else {
            say(format!("A: {}\nB: {}\n\n{}", self.a.display(), self.b.display(), output::text(&pairs)));
        }
        Ok(compare::verdict(&pairs))
    }
}
