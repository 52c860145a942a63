//! `dsh-test mcp redact`.

use std::path::PathBuf;

use super::redaction::RedactionFlags;
use crate::mcp::cassette::scrub;
use crate::mcp::{output, warn_of};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::process::say;
use crate::support::text::counted;

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 done, 1 --scan found a secret, 2 error.")]
pub struct Options {
    /// The cassette
    cassette: PathBuf,
    /// Where to write the redacted cassette, which may be the same file
    #[arg(short, long, visible_alias = "output", value_name = "FILE", required_unless_present = "scan")]
    out: Option<PathBuf>,
    /// List the secrets, masked, and write nothing
    #[arg(long, conflicts_with = "out")]
    scan: bool,
    #[command(flatten)]
    redaction: RedactionFlags,
}

impl Options {
    /// Returns whether a scan found a secret.
    pub fn run(self) -> Result<bool, Diagnostic> {
        let scrubbed = scrub(&self.cassette, self.redaction.redaction()?)?;
        warn_of(&self.cassette, &scrubbed.warnings);
        let secrets = counted(scrubbed.leaks.len(), "secret");
        match &self.out {
            Some(out) => {
                files::write(out, &scrubbed.text).map(|()| say(format!("wrote {}, less {secrets}", out.display())))?
            }
            None => say(format!("{}found {secrets}", output::leaks(&scrubbed.leaks))),
        }
        Ok(self.scan && !scrubbed.leaks.is_empty())
    }
}
