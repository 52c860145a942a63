//! `dsh-test mcp check` and `dsh-test mcp lint`: the same rules, on a server and on a cassette.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Peer, read_cassette};
use crate::cli::commands::printing::{print, print_json, say};
use crate::contract::lint::{self, Level, Remark};
use crate::contract::{DEFAULT_FILE, Snapshot};
use crate::finding::Trouble;
use crate::render::mcp as render;

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 passed, 1 a finding at or above --fail-on, 2 error.")]
pub struct Server {
    #[command(flatten)]
    reporting: Reporting,
    /// The file that SARIF results point at: a snapshot, or else the server's source
    #[arg(long, value_name = "FILE", default_value = DEFAULT_FILE)]
    sarif_location: PathBuf,
    #[command(flatten)]
    peer: Peer,
}

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 passed, 1 a finding at or above --fail-on, or an error.")]
pub struct Recording {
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Clone, Copy, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    Error,
    Warn,
    Never,
}

impl Server {
    /// Returns whether it failed.
    pub fn run(self) -> Result<bool, Trouble> {
        let (target, catalog) = (self.peer.target()?.to_string(), self.peer.catalog(true)?);
        let mut facts =
            json!({ "target": target, "server": catalog.server, "protocolVersion": catalog.protocol_version });
        for (field, key) in [("tools", "toolCount"), ("resources", "resourceCount"), ("prompts", "promptCount")] {
            catalog.list(field).into_iter().for_each(|items| facts[key] = items.len().into());
        }
        Ok(self.reporting.report(&render::catalog(&catalog), facts, &lint::of_catalog(&catalog), &self.sarif_location))
    }
}

impl Recording {
    /// Returns whether it failed.
    pub fn run(self) -> Result<bool, Trouble> {
        let (remarks, target) =
            (lint::of_cassette(&read_cassette(&self.cassette)?), self.cassette.display().to_string());
        Ok(self.reporting.report(&target, json!({ "target": target }), &remarks, &self.cassette))
    }
}

impl Reporting {
    fn report(&self, heading: &str, mut facts: Value, remarks: &[Remark], location: &Path) -> bool {
        let lint_fail_on = self.lint_fail_on.unwrap_or(self.fail_on);
        let has_failed = self.fail_on.stops(lint_fail_on, remarks);
        match if self.json { Format::Json } else { self.format } {
            Format::Text => say(render::remarks(heading, remarks, has_failed)),
            Format::Sarif => print(&sarif(remarks, location)),
            Format::Json => {
                (facts["findings"], facts["ok"]) = (json!(remarks), json!(!has_failed));
                (facts["failOn"], facts["lintFailOn"]) = (json!(self.fail_on), json!(lint_fail_on));
                print_json(&facts);
            }
        }
        has_failed
    }
}

impl FailOn {
    /// `for_text` is the level for the rules over text, and `self` that for the others.
    pub fn stops(self, for_text: Self, remarks: &[Remark]) -> bool {
        remarks.iter().any(|remark| match if remark.owasp.is_empty() { self } else { for_text } {
            Self::Error => remark.level == Level::Error,
            Self::Warn => true,
            Self::Never => false,
        })
    }
}

/// GitHub drops a result that has no place, so each points at its tool's line in `location`, or else at the first.
pub fn sarif(remarks: &[Remark], location: &Path) -> String {
    let needs_text = remarks.iter().any(|remark| remark.line.is_none());
    let text = needs_text.then(|| crate::files::read_text(location).ok()).flatten().unwrap_or_default();
    let relative = std::env::current_dir().ok().and_then(|cwd| location.strip_prefix(cwd).ok()).unwrap_or(location);
    let file = relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let line = |remark: &Remark| remark.line.or_else(|| Snapshot::line_of(&text, &remark.subject));
    render::sarif(remarks, file.trim_start_matches("./"), &line)
}
