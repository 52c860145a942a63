//! `dsh-test init`.

use std::path::PathBuf;

use crate::scenario::Dsh;
use crate::support::diagnostic::{Diagnostic, Verdict};

const EXAMPLES: &str = "\
Beside the plugin it writes dsh-testkit.yaml, its schema for editors, and a .gitignore for the reports. At the root of \
the repository it writes a GitHub workflow and an agent skill. It writes all of them or none.

Examples:
  dsh-test init              for the plugin in this directory
  dsh-test init --observe    also expect what it is seen to register and keep, and draft tests
  dsh-test init packages/notes --dsh pypi:0.2.1-rc.2";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The directory of the plugin's package.json
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    /// The host to test on [default: the existing scenario's, or the newest release that the plugin declares]
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    dsh: Option<Dsh>,
    /// Where the workflow and the skill go [default: the Git repository around DIR, or its workspace]
    #[arg(long, value_name = "DIR")]
    repo_root: Option<PathBuf>,
    /// Run the plugin in a sandbox, expect what it registers and keeps, and draft a test for each tool and command
    #[arg(long)]
    observe: bool,
    /// Choose the host from the cache, and do not ask the registry
    #[arg(long, conflicts_with = "observe")]
    offline: bool,
    /// Replace files that differ
    #[arg(long)]
    force: bool,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        let Self { directory, dsh, repo_root, observe, offline, force } = self;
        crate::integrations::init::Init { directory, dsh, repo_root, observe, offline, force }
            .run()
            .map(|()| Verdict::Passed)
    }
}
