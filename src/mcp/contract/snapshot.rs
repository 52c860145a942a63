//! The file that a contract is kept in.

use std::cmp::Ordering;
use std::path::Path;

use chrono::{SecondsFormat, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Catalog, Change, diff};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::well_formed_json;

pub const DEFAULT_FILE: &str = "mcp-contract.snapshot.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    mcp_cassette_contract: u32,
    #[serde(default)]
    captured_at: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    server: Value,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    protocol_version: String,
    /// Whether a tool that lacks `title`, `outputSchema` or `execution` here had none. Earlier recorders left them out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_all_members: bool,
    pub tools: Vec<Tool>,
}

/// A member that the server left out is `Null`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub title: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub description: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub input_schema: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub output_schema: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub annotations: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub execution: Value,
}

impl Snapshot {
    pub fn new(server: Value, mut tools: Vec<Tool>) -> Self {
        tools.sort_by(|first, second| collate(&first.name, &second.name));
        let captured_at = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        Self {
            mcp_cassette_contract: 1,
            captured_at,
            server,
            protocol_version: String::new(),
            has_all_members: false,
            tools,
        }
    }

    /// A tool that has no name cannot be called, and is left out.
    pub fn of(catalog: &Catalog) -> Result<Self, Diagnostic> {
        let unknown = |cause: &str, fix: &str| Diagnostic::input(format!("the tools are not known: {cause}"), fix);
        let tools = match (catalog.lists.get("tools"), catalog.unreadable.first()) {
            (_, Some(cause)) => return Err(unknown(cause, "flatten what the server sends")),
            (Some(Ok(tools)), None) => tools.iter().filter_map(|tool| Tool::deserialize(tool).ok()),
            (Some(Err(cause)), None) => return Err(unknown(cause, "record a session that lists them all")),
            (None, None) => return Err(unknown("there is no recorded tools/list", "record a session that lists them")),
        };
        Ok(Self {
            protocol_version: catalog.protocol_version.clone(),
            has_all_members: true,
            ..Self::new(catalog.server.clone(), tools.collect())
        })
    }

    /// Also returns a warning, if this snapshot is too old to show some kinds of change.
    pub fn changes_to(&self, catalog: &Catalog) -> Result<(Vec<Change>, Option<&'static str>), Diagnostic> {
        const OLD: &str = "the snapshot has no titles, output schemas or task support, so those are not compared; save it again to add them";
        let (mut tools, mut is_partial) = (Self::of(catalog)?.tools, false);
        let lacks_them = |tool: &Tool| tool.title.is_null() && tool.output_schema.is_null() && tool.execution.is_null();
        if !self.has_all_members && self.tools.iter().all(lacks_them) {
            is_partial = !tools.iter().all(lacks_them);
            tools.iter_mut().for_each(|tool| (tool.title, tool.output_schema, tool.execution) = Default::default());
        }
        Ok((diff(&self.tools, &tools), is_partial.then_some(OLD)))
    }

    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let refuse = |cause: String, fix: &str| Diagnostic::input(format!("{} {cause}", path.display()), fix);
        let damaged = |cause: &dyn std::fmt::Display| {
            refuse(format!("is not a contract snapshot: {cause}"), "restore it from version control, or take it again")
        };
        if !path.exists() {
            return Err(refuse("does not exist".to_owned(), "save a contract there with `dsh-test mcp snapshot`"));
        }
        let text = crate::support::files::read_text(path)?;
        let json: Value = serde_json::from_str(&well_formed_json(&text)).map_err(|error| damaged(&error))?;
        match json.get("mcpCassetteContract").filter(|version| **version != 1) {
            Some(version) => {
                Err(refuse(format!("has format {version}, and this dsh-test reads 1"), "use a later dsh-test"))
            }
            None => serde_path_to_error::deserialize(json).map_err(|error| damaged(&error)),
        }
    }

    /// The line of a snapshot's text that names this tool, counted from 1. The server's name is indented less.
    pub fn line_of(text: &str, tool: &str) -> Option<usize> {
        let member = format!("      \"name\": {}", Value::from(tool));
        text.lines().position(|line| line.starts_with(&member)).map(|index| index + 1)
    }
}

/// The order of a dictionary, which mcp-cassette's files have: punctuation, digits, letters, and case last.
fn collate(first: &str, second: &str) -> Ordering {
    let weight = |letter: char| ("_-,;:./".find(letter).unwrap_or(usize::MAX), letter.to_ascii_lowercase());
    first.chars().map(weight).cmp(second.chars().map(weight)).then_with(|| second.cmp(first))
}
