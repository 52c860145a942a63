//! `dsh-test selftest`.

use std::path::PathBuf;

use crate::cli::sandbox_flags::ImageFlag;
use crate::scenario::Dsh;
use crate::support::diagnostic::{Diagnostic, Verdict};

const EXAMPLES: &str = "\
Examples:
  dsh-test selftest --dsh latest
  dsh-test selftest --dsh pypi:0.2.1-rc.2

Exit codes: 0 every verdict is right, 4 some are not, 2 invalid input, 3 the host could not be set up.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The host: an exact version, a dist-tag, or pypi:VERSION
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse, default_value = "latest")]
    dsh: Dsh,
    #[command(flatten)]
    image: ImageFlag,
    /// An empty or absent directory for the plugins and their reports [default: .dsh-testkit/selftest/<run id>]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        crate::upkeep::selftest(self.dsh, self.image.base_image, self.output)
    }
}
