//! `dsh-test explain`.

use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::say;

const EXAMPLES: &str = "\
Examples:
  dsh-test explain residue.file    one code
  dsh-test explain residue         every code of a family
  dsh-test explain                 list all codes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A finding's code, or the part before its dot [default: list all]
    code: Option<String>,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        say(crate::upkeep::explain(self.code.as_deref())?);
        Ok(Verdict::Passed)
    }
}
