//! `dsh-test clean`.

use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{block_on, environment};

const AFTER_HELP: &str = "\
Removes the host images, the containers of runs that have died, and the cache's entries. \
The base image and your reports stay. While a run uses the cache, nothing is removed.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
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
