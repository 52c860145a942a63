//! `dsh-test mcp snapshot`.

use std::path::PathBuf;

use serde_json::{Map, json};

use super::peer::ServerFlags;
use crate::mcp::contract::{DEFAULT_FILE, Snapshot, Tier};
use crate::mcp::output;
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::process::{print_json, say, warn};
use crate::support::text::pretty_json;

const EXAMPLES: &str = "\
Examples:
  dsh-test mcp snapshot --stdio 'node server.js'              save the contract, and commit the file
  dsh-test mcp snapshot --stdio 'node server.js' --check

Exit codes: 0 passed, 1 a change at or above --fail-on, 2 error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The contract
    #[arg(short, long, default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// Compare the server with the file, and write nothing
    #[arg(long)]
    check: bool,
    /// Replace the file
    #[arg(long, conflicts_with = "check")]
    update: bool,
    /// The mildest change that fails
    #[arg(long, value_name = "TIER", default_value = "breaking")]
    fail_on: Tier,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

impl Options {
    /// Returns whether it failed.
    pub fn run(self) -> Result<bool, Diagnostic> {
        if self.check { self.compare() } else { self.save().map(|()| false) }
    }

    fn compare(&self) -> Result<bool, Diagnostic> {
        let saved = Snapshot::read(&self.file)?;
        let (changes, warning) = saved.changes_to(&self.server.peer()?.catalog(false)?)?;
        warning.into_iter().for_each(warn);
        let has_failed = self.fail_on.stops(&changes);
        if self.json {
            let counts = Map::from_iter(Tier::ALL.map(|tier| (tier.as_str().to_owned(), tier.count(&changes).into())));
            print_json(&json!({ "ok": !has_failed, "failOn": self.fail_on, "counts": counts, "changes": changes }));
        } else {
            say(output::changes(&changes, has_failed));
        }
        Ok(has_failed)
    }

    fn save(&self) -> Result<(), Diagnostic> {
        let file = self.file.display();
        if self.file.exists() && !self.update {
            return Err(Diagnostic::input(
                format!("{file} already exists"),
                "pass --check to compare, or --update to replace it",
            ));
        }
        let snapshot = Snapshot::of(&self.server.peer()?.catalog(false)?)?;
        files::write(&self.file, &pretty_json(&snapshot))?;
        if self.json {
            print_json(&json!({ "ok": true, "file": file.to_string(), "toolCount": snapshot.tools.len() }));
        } else {
            say(format!("wrote {file}, with {}", crate::support::text::counted(snapshot.tools.len(), "tool")));
        }
        Ok(())
    }
}
