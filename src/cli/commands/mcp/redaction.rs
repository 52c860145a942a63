//! The flag that adds the user's own rules of redaction.

use std::path::PathBuf;

use crate::mcp::cassette::{RedactConfig, Redaction};
use crate::support::diagnostic::Diagnostic;

#[derive(clap::Args)]
pub struct RedactionFlags {
    /// A JSON file with further patterns and keys to redact, and what to allow
    #[arg(long, value_name = "FILE")]
    redact_config: Option<PathBuf>,
}

impl RedactionFlags {
    pub fn redaction(&self) -> Result<Redaction, Diagnostic> {
        self.redact_config.as_deref().map(RedactConfig::read).transpose().map(Redaction::new)
    }
}
