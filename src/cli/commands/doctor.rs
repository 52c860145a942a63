//! `dsh-test doctor`.

use crate::cli::sandbox_flags::ImageFlag;
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{block_on, environment};

const EXAMPLES: &str = "\
It installs nothing and prints no credential.

Examples:
  dsh-test doctor
  dsh-test doctor --pull
  dsh-test doctor --base-image mirror.example/node:24-bookworm

Exit codes: 0 no check failed, 3 something needs mending, 4 only a way to make a sandbox is missing.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    image: ImageFlag,
    /// Pull the base image if the engine lacks it
    #[arg(long)]
    pull: bool,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        block_on(crate::upkeep::doctor(&environment(), &self.image.base_image, self.pull))
    }
}
