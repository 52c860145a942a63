//! `dsh-test doctor`.

use crate::sandbox::backend::docker::DEFAULT_BASE_IMAGE;
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{block_on, environment};

const EXAMPLES: &str = "\
It installs nothing and prints no credential.

Examples:
  dsh-test doctor
  dsh-test doctor --pull
  dsh-test doctor --base-image mirror.example/node:24-bookworm

Exit codes: 0 no check failed, 3 something needs mending, 4 only the engine is missing.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The base image to try
    #[arg(long, value_name = "IMAGE", env = "DSH_TEST_BASE_IMAGE", default_value = DEFAULT_BASE_IMAGE)]
    base_image: String,
    /// Pull the base image if the engine lacks it
    #[arg(long)]
    pull: bool,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        block_on(crate::upkeep::doctor(&environment(), &self.base_image, self.pull))
    }
}
