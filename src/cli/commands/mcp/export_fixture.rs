//! `dsh-test mcp export-fixture`.

use std::path::PathBuf;

use super::redaction::RedactionFlags;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::say;

#[derive(clap::Args)]
pub struct Options {
    /// The cassette
    cassette: PathBuf,
    /// The directory of fixtures, which the copy may not leave
    #[arg(long, value_name = "DIR")]
    root: PathBuf,
    /// The copy's path in it
    #[arg(long, value_name = "NAME")]
    out: PathBuf,
    /// Replace a fixture of that name
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    redaction: RedactionFlags,
}

impl Options {
    pub fn run(self) -> Result<(), Diagnostic> {
        let written =
            crate::mcp::export_fixture(&self.cassette, &self.root, &self.out, self.force, self.redaction.redaction()?)?;
        say(format!("wrote {}", written.display()));
        Ok(())
    }
}
