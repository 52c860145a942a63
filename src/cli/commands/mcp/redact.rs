//! `dsh-test mcp redact`.

use std::path::PathBuf;

use super::warn_of;
use crate::cassette::scrub;
use crate::cli::commands::printing::say;
use crate::files;
use crate::finding::Trouble;
use crate::render::{counted, mcp as render};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 done, 1 --scan found a secret, 2 error.")]
pub struct Options {
    cassette: PathBuf,
    /// Where to write the redacted cassette, which may be the same file
    #[arg(short, long, visible_alias = "output", value_name = "FILE", required_unless_present = "scan")]
    out: Option<PathBuf>,
    /// List the secrets, masked, and write nothing
    #[arg(long, conflicts_with = "out")]
    scan: bool,
}

impl Options {
    /// Returns whether a scan found a secret.
    pub fn run(self) -> Result<bool, Trouble> {
        let scrubbed = scrub(&files::read(&self.cassette)?, &self.cassette)?;
        warn_of(&self.cassette, &scrubbed.warnings);
        let secrets = counted(scrubbed.leaks.len(), "secret");
        match &self.out {
            Some(out) => {
                files::write(out, &scrubbed.text).map(|()| say(format!("wrote {}, less {secrets}", out.display())))?
            }
            None => say(format!("{}found {secrets}", render::leaks(&scrubbed.leaks))),
        }
        Ok(self.scan && !scrubbed.leaks.is_empty())
    }
}
