//! `dsh-test mcp check` and `dsh-test mcp lint`: the same rules, on a server and on a cassette.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::peer::ServerFlags;
use crate::mcp::contract::lint::{self, Remark, Waiver};
use crate::mcp::contract::{DEFAULT_FILE, FailOn};
use crate::mcp::{output, read_cassette};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{print, print_json, say, warn};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 passed, 1 a finding at or above --fail-on, 2 error.")]
pub struct Server {
    #[command(flatten)]
    reporting: Reporting,
    /// The file that SARIF results point at: a snapshot, or else the server's source
    #[arg(long, value_name = "FILE", default_value = DEFAULT_FILE)]
    sarif_location: PathBuf,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 passed, 1 a finding at or above --fail-on, or an error.")]
pub struct Recording {
    /// The cassette
    cassette: PathBuf,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Args)]
struct Reporting {
    #[arg(long, default_value = "text")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The mildest finding that fails
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: FailOn,
    /// The same for the CAS-L rules alone [default: as --fail-on]
    #[arg(long, value_name = "LEVEL")]
    lint_fail_on: Option<FailOn>,
    /// Let one rule pass for one tool, and say why; repeatable
    #[arg(long, value_name = "RULE:TOOL=REASON", value_parser = Waiver::parse)]
    waive: Vec<Waiver>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

impl Server {
    /// Returns whether it failed.
    pub fn run(self) -> Result<bool, Diagnostic> {
        let peer = self.server.peer()?;
        let (target, catalog) = (peer.target.to_string(), peer.catalog(true)?);
        let mut facts =
            json!({ "target": target, "server": catalog.server, "protocolVersion": catalog.protocol_version });
        for (field, key) in [("tools", "toolCount"), ("resources", "resourceCount"), ("prompts", "promptCount")] {
            catalog.list(field).into_iter().for_each(|items| facts[key] = items.len().into());
        }
        Ok(self.reporting.report(&output::catalog(&catalog), facts, lint::of_catalog(&catalog), &self.sarif_location))
    }
}

impl Recording {
    /// Returns whether it failed.
    pub fn run(self) -> Result<bool, Diagnostic> {
        let (remarks, target) =
            (lint::of_cassette(&read_cassette(&self.cassette)?), self.cassette.display().to_string());
        Ok(self.reporting.report(&target, json!({ "target": target }), remarks, &self.cassette))
    }
}

impl Reporting {
    fn report(&self, heading: &str, mut facts: Value, mut remarks: Vec<Remark>, location: &Path) -> bool {
        Waiver::apply_all(&self.waive, &mut remarks).into_iter().for_each(warn);
        let remarks = &remarks;
        let lint_fail_on = self.lint_fail_on.unwrap_or(self.fail_on);
        let has_failed = self.fail_on.stops(lint_fail_on, remarks);
        match if self.json { Format::Json } else { self.format } {
            Format::Text => say(output::remarks(heading, remarks, has_failed)),
            Format::Sarif => print(&output::sarif_at(remarks, location)),
            Format::Json => {
                (facts["findings"], facts["ok"]) = (json!(remarks), json!(!has_failed));
                (facts["failOn"], facts["lintFailOn"]) = (json!(self.fail_on), json!(lint_fail_on));
                print_json(&facts);
            }
        }
        has_failed
    }
}
