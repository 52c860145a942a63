//! `dsh-test mcp inspect`.

use std::path::PathBuf;

use super::redaction::RedactionFlags;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::say;

#[derive(clap::Args)]
pub struct Options {
    /// A cassette, or the file of `mcp replay --log`
    file: PathBuf,
    /// Show how the cassette's tools differ from this contract
    #[arg(long, value_name = "FILE")]
    snapshot: Option<PathBuf>,
    /// The page [default: FILE with .html added]
    #[arg(short, long, visible_alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    redaction: RedactionFlags,
}

impl Options {
    pub fn run(self) -> Result<(), Diagnostic> {
        let out = self.out.unwrap_or_else(|| self.file.with_added_extension("html"));
        crate::mcp::inspect::write_page(&self.file, self.snapshot.as_deref(), &out, self.redaction.redaction()?)?;
        say(format!("wrote {}", out.display()));
        Ok(())
    }
}
