//! The user's own rules, from `--redact-config`.

use std::path::Path;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::redact::names::words;
use crate::support::text::sha256;

#[derive(Debug)]
pub struct RedactConfig {
    /// Each with its rule's name.
    pub(super) patterns: Vec<(String, Regex)>,
    /// Each as its words.
    keys: Vec<Vec<String>>,
    allowed: Vec<(String, Option<Regex>)>,
    /// Of the rules, however the file spells them.
    pub hash: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
struct File {
    patterns: Vec<Pattern>,
    keys: Vec<String>,
    allow: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with name and regex")]
struct Pattern {
    name: String,
    regex: String,
}

impl RedactConfig {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        const FIX: &str = r#"write JSON such as {"patterns": [{"name": "badge", "regex": "EMP-\\d{6}"}], "keys": ["handle"], "allow": ["token_id"]}"#;
        Self::parse(&files::read_text(path)?)
            .map_err(|cause| Diagnostic::input(format!("{}: {cause}", path.display()), FIX))
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        // As a struct, a list would be read too. Read as a value first, a key that is given twice would be lost.
        serde_json::from_str::<serde_json::Map<_, _>>(text).map_err(|error| error.to_string())?;
        let file: File = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
            .map_err(|error| error.to_string())?;
        let keys: Vec<_> = file.keys.iter().map(|key| words(key)).collect();
        if keys.iter().any(Vec::is_empty) {
            return Err("keys has an empty name".to_owned());
        }
        let allowed = |entry: &String| (entry.clone(), Regex::new(&format!("^(?:{entry})$")).ok());
        Ok(Self {
            patterns: file.patterns.iter().map(Pattern::compile).collect::<Result<_, _>>()?,
            allowed: file.allow.iter().map(allowed).collect(),
            hash: sha256(serde_json::json!(file).to_string()),
            keys,
        })
    }

    /// Whether one of its keys is this one, or some of its words in a row.
    pub(super) fn hides(&self, key: &str) -> bool {
        let own = words(key);
        self.keys.iter().any(|key| own.concat() == key.concat() || own.windows(key.len()).any(|part| part == key))
    }

    /// Takes a key or a value.
    pub(super) fn allows(&self, text: &str) -> bool {
        self.allowed.iter().any(|(entry, regex)| entry == text || regex.as_ref().is_some_and(|it| it.is_match(text)))
    }
}

impl Pattern {
    fn compile(&self) -> Result<(String, Regex), String> {
        let (name, rule) = (&self.name, self.name.to_ascii_lowercase());
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        if !rule.starts_with(|first: char| first.is_ascii_alphabetic()) || !rule.chars().all(is_in_name) {
            return Err(format!("the pattern name {name:?} is not a letter followed by letters, digits, `_` or `-`"));
        }
        let fault = |cause: &dyn std::fmt::Display| Err(format!("the regex of {name} {cause}"));
        match Regex::new(&self.regex) {
            // JSON reads `\b` as a backspace, so the pattern would never match.
            _ if self.regex.contains('\u{8}') => fault(&r"has \b with one backslash, and JSON needs \\b"),
            Ok(regex) if regex.is_match("") => fault(&"matches the empty text"),
            Ok(regex) => Ok((rule, regex)),
            Err(error) => fault(&format!("does not compile: {error}")),
        }
    }
}
