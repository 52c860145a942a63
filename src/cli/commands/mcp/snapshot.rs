//! `dsh-test mcp snapshot`.

use std::path::PathBuf;

use serde_json::{Map, json};

use super::Peer;
use crate::cli::commands::printing::{print_json, say};
use crate::cli::output;
use crate::contract::{DEFAULT_FILE, Snapshot, Tier, diff};
use crate::files;
use crate::finding::Trouble;
use crate::render::mcp as render;

const EXAMPLES: &str = "\
Examples:
  dsh-test mcp snapshot --stdio 'node server.js'              save the contract, and commit the file
  dsh-test mcp snapshot --stdio 'node server.js' --check

Exit codes: 0 passed, 1 a change at or above --fail-on, 2 error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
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
    peer: Peer,
}

impl Options {
    /// Returns whether it failed.
    pub fn run(self) -> Result<bool, Trouble> {
        if self.check { self.compare() } else { self.save().map(|()| false) }
    }

    fn compare(&self) -> Result<bool, Trouble> {
        let saved = Snapshot::read(&self.file)?;
        let changes = diff(&saved.tools, &Snapshot::of(&self.peer.catalog(false)?).tools);
        let has_failed = self.fail_on.stops(&changes);
        if self.json {
            let counts = Map::from_iter(Tier::ALL.map(|tier| (tier.as_str().to_owned(), tier.count(&changes).into())));
            print_json(&json!({ "ok": !has_failed, "failOn": self.fail_on, "counts": counts, "changes": changes }));
        } else {
            say(render::changes(&changes, has_failed));
        }
        Ok(has_failed)
    }

    fn save(&self) -> Result<(), Trouble> {
        let file = self.file.display();
        if self.file.exists() && !self.update {
            return Err(Trouble::new(
                format!("{file} already exists"),
                "pass --check to compare, or --update to replace it",
            ));
        }
        let snapshot = Snapshot::of(&self.peer.catalog(false)?);
        files::write(&self.file, &output::json(&snapshot))?;
        if self.json {
            print_json(&json!({ "ok": true, "file": file.to_string(), "toolCount": snapshot.tools.len() }));
        } else {
            say(format!("wrote {file}, with {}", crate::render::counted(snapshot.tools.len(), "tool")));
        }
        Ok(())
    }
}
