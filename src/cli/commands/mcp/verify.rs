//! `dsh-test mcp verify`.

use std::path::PathBuf;

use serde_json::json;

use super::peer::ServerFlags;
use super::redaction::RedactionFlags;
use crate::mcp::verify::{Tolerance, greeting, verify};
use crate::mcp::{output, read_cassette};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{print_json, say};

const AFTER_HELP: &str = "\
Every recorded call is really made, with its side effects.

Exit codes: 0 nothing drifted, 1 something did, 2 error.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The cassette
    cassette: PathBuf,
    /// Compare nothing at or below this JSON Pointer into a result; repeatable
    #[arg(long, value_name = "POINTER", value_parser = pointer)]
    ignore: Vec<String>,
    /// List changes there, and do not fail on them; repeatable
    #[arg(long, value_name = "POINTER", value_parser = pointer)]
    allow_changed_paths: Vec<String>,
    /// Fail only where an answer is missing, or has turned into an error or out of one
    #[arg(long)]
    allow_all_changes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    redaction: RedactionFlags,
    #[command(flatten)]
    server: ServerFlags,
}

fn pointer(text: &str) -> Result<String, &'static str> {
    text.starts_with('/').then(|| text.to_owned()).ok_or("write a JSON Pointer, such as /content/0/text")
}

impl Options {
    /// Returns whether something drifted.
    pub fn run(self) -> Result<bool, Diagnostic> {
        let cassette = read_cassette(&self.cassette)?;
        let tolerance =
            Tolerance { ignored: self.ignore, allowed: self.allow_changed_paths, allows_all: self.allow_all_changes };
        let (peer, mut redaction) = (self.server.peer()?, cassette.taught(self.redaction.redaction()?));
        peer.target.teach(&mut redaction);
        let sending = async |client: &mut _| Ok(verify(&cassette, client, &tolerance, redaction).await);
        let results = peer.session(Some(cassette.era()), greeting(&cassette), sending)?;
        if results.is_empty() {
            let cause = format!("{} holds no answered request to send", self.cassette.display());
            return Err(Diagnostic::input(cause, "record a session that lists or calls something"));
        }
        let has_failed = results.iter().any(|result| result.fails);
        if self.json {
            print_json(&json!({ "ok": !has_failed, "results": results }));
        } else {
            say(output::verified(&results));
        }
        Ok(has_failed)
    }
}
