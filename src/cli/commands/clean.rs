//! `dsh-test clean`.

use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{block_on, environment};

const EXAMPLES: &str = "\
Removes the host images, the containers of runs that have died, and the cache's entries. \
The base image and your reports stay. While a run uses the cache, nothing is removed.

Examples:
  dsh-test clean --dry-run    show what there is, and its size
  dsh-test clean              remove it";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        block_on(crate::upkeep::clean(&environment(), self.dry_run)).map(|()| Verdict::Passed)
    }
}
