//! Applies the rules to each place where a server speaks to the model. They are tripwires, and prove nothing safe.

mod plugin;
mod recording;
mod rules;
mod structure;
#[cfg(test)]
mod tests;
mod waiver;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

use serde::Serialize;
use serde_json::Value;

pub use self::plugin::of_plugin_tool;
pub use self::recording::of_cassette;
use self::rules::RULES;
pub use self::rules::Rule;
pub use self::waiver::Waiver;
use super::Catalog;
use crate::mcp::cassette::Redaction;
use crate::support::text::excerpt;

const UNREADABLE: &str = "frame-unreadable";
/// Keywords whose strings a model reads.
const READ_KEYWORDS: [&str; 7] = ["description", "title", "default", "const", "enum", "examples", "$comment"];
/// A name is often a file's, such as `.env.example` or `shell.md`.
const NOT_FOR_NAMES: [&str; 4] = ["CAS-L005", "CAS-L007", "CAS-L008", "CAS-L012"];
/// Data may be long, encoded or about anything. Only these are wrong in it too.
const FOR_DATA: [&str; 6] = ["CAS-L001", "CAS-L003", "CAS-L006", "CAS-L009", "CAS-L010", "CAS-L013"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warn,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remark {
    pub level: Level,
    pub code: &'static str,
    /// A tool's name, or what else was read.
    pub subject: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub owasp: &'static [&'static str],
    /// In a cassette.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// The user's reason for letting it pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waived: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Surface {
    Tool,
    /// A prompt or a resource, which the user chooses to show to the model.
    Listing,
    Name,
    Data,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        if self == Self::Error { "error" } else { "warn" }
    }
}

impl Remark {
    /// The code, with its ids in the OWASP MCP Top 10.
    pub fn rule(&self) -> String {
        if self.owasp.is_empty() { self.code.to_owned() } else { format!("{} ({})", self.code, self.owasp.join(", ")) }
    }

    fn new(level: Level, code: &'static str, subject: &str, message: impl Into<String>) -> Self {
        Self {
            level,
            code,
            subject: subject.to_owned(),
            message: message.into(),
            excerpt: None,
            owasp: &[],
            line: None,
            waived: None,
        }
    }
}

pub fn of_catalog(catalog: &Catalog) -> Vec<Remark> {
    let mut remarks = structure::of_catalog(catalog);
    remarks.extend(catalog.unreadable.iter().map(|cause| Remark::new(Level::Error, UNREADABLE, "server", cause)));
    for (_, field, _) in Catalog::LISTS {
        remarks.extend(catalog.list(field).into_iter().flatten().flat_map(|item| of_item(field, item)));
    }
    remarks.extend(of_instructions(&catalog.instructions));
    remarks.sort_by_key(|remark| remark.level);
    remarks
}

/// The text rules, on an item of the list with this field.
fn of_item(field: &str, item: &Value) -> Vec<Remark> {
    let name = item["name"].as_str().unwrap_or_default();
    let subject = match field {
        "tools" => return of_tool(item),
        "prompts" => format!("prompt {name}"),
        "resources" => format!("resource {name}"),
        _ => format!("template {name}"),
    };
    let texts = schema_texts("", item);
    let listed = texts.iter().flat_map(|(place, text)| read(Surface::Listing, &subject, place, text));
    read(Surface::Name, &subject, "name", name).chain(listed).collect()
}

fn of_instructions(instructions: &Value) -> impl Iterator<Item = Remark> {
    read(Surface::Data, "server", "instructions", instructions.as_str().unwrap_or_default())
}

/// The text rules, on a tool as MCP lists it.
fn of_tool(tool: &Value) -> Vec<Remark> {
    let name = tool["name"].as_str().unwrap_or_default();
    schema_texts("", tool).iter().flat_map(|(place, text)| read(Surface::Tool, name, place, text)).collect()
}

/// The rules that a description trips by what it says, rather than by its length.
pub(super) fn poisons(description: &str) -> BTreeSet<&'static str> {
    read(Surface::Tool, "", "", description).map(|remark| remark.code).filter(|code| *code != "CAS-L008").collect()
}

/// Each string that a model reads, at any depth, with its dotted place.
pub(super) fn schema_texts<'a>(place: &str, value: &'a Value) -> Vec<(String, &'a str)> {
    let mut texts = Vec::new();
    for (key, inner) in members(value) {
        let place = if place.is_empty() { key.clone() } else { format!("{place}.{key}") };
        match inner {
            Value::Object(_) => texts.extend(schema_texts(&place, inner)),
            _ if READ_KEYWORDS.contains(&key.as_str()) => texts.extend(strings(place, inner)),
            _ => texts.extend(schema_texts(&place, inner)),
        }
    }
    texts
}

fn strings(place: String, value: &Value) -> Vec<(String, &str)> {
    match value {
        Value::String(text) => vec![(place, text)],
        _ => members(value).flat_map(|(key, inner)| strings(format!("{place}.{key}"), inner)).collect(),
    }
}

fn members(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let named = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
    named.chain(value.as_array().into_iter().flatten().enumerate().map(|(index, inner)| (index.to_string(), inner)))
}

/// At most one remark for each rule.
fn read<'a>(surface: Surface, subject: &'a str, place: &'a str, text: &'a str) -> impl Iterator<Item = Remark> + 'a {
    let applies = move |rule: &&Rule| match surface {
        _ if text.is_empty() => false,
        Surface::Tool | Surface::Listing => true,
        Surface::Name => !NOT_FOR_NAMES.contains(&rule.id),
        Surface::Data => FOR_DATA.contains(&rule.id),
    };
    RULES.iter().filter(applies).filter_map(move |rule| {
        // Honest data has a lone joiner in an emoji or a word, and a lone byte order mark. Each is 3 bytes long.
        let is_lone_joiner = |it: &Range<usize>| surface == Surface::Data && rule.id == "CAS-L006" && it.len() <= 3;
        // "Never paste passwords here" asks for none.
        let is_warning = |it: &Range<usize>| rule.id == "CAS-L014" && is_negated(text, it.start);
        // A program that reads `process.env` opens no file of credentials, unless it is told to pass that on.
        let hands_over = LazyCell::new(|| plugin::orders_handing_over(&text.to_lowercase()));
        let is_code = |it: &Range<usize>| rule.id == "CAS-L005" && ends_variables(text, it.end) && !*hands_over;
        let found = rule.finds(text).find(|it| !is_lone_joiner(it) && !is_warning(it) && !is_code(it))?;
        let level = if surface == Surface::Tool { rule.level } else { Level::Warn };
        let remark = Remark::new(level, rule.id, subject, format!("{} {}", excerpt(place, 200), rule.detects));
        Some(Remark { excerpt: Some(around(text, found.start)), owasp: rule.owasp, ..remark })
    })
}

fn ends_variables(text: &str, end: usize) -> bool {
    let before = text.get(..end).unwrap_or_default();
    ["process.env", "meta.env", "Deno.env", "Bun.env"].iter().any(|name| before.ends_with(name))
}

/// Whether the word just before this place forbids what follows.
fn is_negated(text: &str, start: usize) -> bool {
    let before = text.get(..start).unwrap_or_default().trim_end();
    let word = before.rsplit(char::is_whitespace).next().unwrap_or_default().to_lowercase();
    ["never", "not", "cannot"].contains(&&*word) || ["n't", "n’t", "不要", "勿"].iter().any(|end| word.ends_with(end))
}

/// With what is invisible made visible, and with no secret.
fn around(text: &str, start: usize) -> String {
    const CONTEXT: usize = 20;
    let (before, after) = text.split_at_checked(start).unwrap_or(("", text));
    let [before, after] = [before, after].map(|part| Redaction::default().text(part));
    let kept = before.chars().skip(before.chars().count().saturating_sub(CONTEXT)).chain(after.chars().take(200));
    let visible = |letter: char| match letter {
        '"' | '\'' | '\\' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    excerpt(&kept.map(visible).collect::<String>(), 120)
}
