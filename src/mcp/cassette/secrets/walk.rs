//! Changes single strings and numbers of a JSON text, and leaves every other byte as it is.

use std::borrow::Cow;

use super::keys;
use crate::mcp::cassette::tokens::{decode, tokens};
use crate::mcp::cassette::value::member;
use crate::support::redact::names::Naming;

/// Content blocks lie near the top. The bound keeps the search for their `mimeType` linear.
const DEEPEST_MEDIA: usize = 16;
const DEEPEST_NAMED: usize = 32;

/// Where a string or a number stands.
pub struct Place<'a> {
    json: &'a str,
    levels: Vec<Level<'a>>,
    pub is_key: bool,
}

/// An object or an array that the walk is inside.
struct Level<'a> {
    start: usize,
    /// The key of the current value. An array has the key that it is itself kept under.
    key: Cow<'a, str>,
    /// `None` in an object.
    index: Option<usize>,
    guard: Naming,
    is_structure: bool,
}

/// `json` must be valid. `guard` says what a key tells of the objects below it. `change` gives a token's new JSON.
pub fn rewrite<'a>(
    json: &'a str,
    guard: &dyn Fn(&str) -> Naming,
    mut change: impl FnMut(&str, &Place<'_>) -> Option<String>,
) -> Cow<'a, str> {
    let mut place = Place { json, levels: Vec::new(), is_key: false };
    let (mut changed, mut copied) = (String::new(), 0);
    for range in tokens(json) {
        match json.get(range.clone()).unwrap_or_default() {
            opening @ ("{" | "[") => place.enter(range.start, opening == "{", guard),
            "}" | "]" => drop(place.levels.pop()),
            ":" => place.is_key = false,
            "," => place.advance(),
            "true" | "false" | "null" => {}
            token => {
                if let Some(level) = place.levels.last_mut().filter(|_| place.is_key) {
                    level.key = decode(token);
                }
                if let Some(other) = change(token, &place) {
                    changed.extend([json.get(copied..range.start).unwrap_or_default(), &other]);
                    copied = range.end;
                }
            }
        }
    }
    if copied == 0 { json.into() } else { (changed + json.get(copied..).unwrap_or_default()).into() }
}

impl Place<'_> {
    pub fn key(&self) -> &str {
        self.levels.last().map_or("", |level| &level.key)
    }

    pub fn parent(&self) -> &str {
        self.levels.iter().nth_back(1).map_or("", |level| &level.key)
    }

    /// The most that any key of an object around it says.
    pub fn guard(&self) -> Naming {
        self.levels.last().map_or(Naming::Plain, |level| level.guard)
    }

    /// It is part of a schema, or of a list of capabilities.
    pub fn is_structure(&self) -> bool {
        self.levels.last().is_some_and(|level| level.is_structure)
    }

    pub fn is_in_params(&self) -> bool {
        self.levels.iter().take(4).any(|level| level.key == "params")
    }

    /// It pairs a frame with another, or says when it was sent.
    pub fn is_envelope(&self) -> bool {
        (self.levels.len() == 1 || self.parent() == "frame") && ["jsonrpc", "id", "method", "t"].contains(&self.key())
    }

    /// It holds the bytes of an image, a sound or a resource.
    pub fn is_binary(&self, text: &str) -> bool {
        let sibling = match self.key() {
            _ if self.is_key || self.levels.len() > DEEPEST_MEDIA => return false,
            "data" => "mimeType",
            "blob" => "uri",
            _ => return false,
        };
        let object = self.levels.last().and_then(|level| self.json.get(level.start..)).unwrap_or_default();
        text.bytes().all(|byte| is_base64(byte) || byte.is_ascii_whitespace()) && member(object, sibling).is_some()
    }

    /// Dotted. A key is named by its object, since it may be the secret.
    pub fn path(&self) -> String {
        let step = |level: &Level<'_>| level.index.map_or_else(|| level.key.to_string(), |index| index.to_string());
        let depth = self.levels.len().saturating_sub(self.is_key.into()).min(DEEPEST_NAMED);
        self.levels.iter().take(depth).map(step).collect::<Vec<_>>().join(".")
    }

    fn enter(&mut self, start: usize, is_object: bool, guard: &dyn Fn(&str) -> Naming) {
        let is_structure = self.is_structure() || keys::opens_structure(self.key());
        let own_guard = if is_object && !is_structure { guard(self.key()) } else { Naming::Plain };
        let key = self.levels.last().filter(|_| !is_object).map(|outer| outer.key.clone()).unwrap_or_default();
        let (index, guard) = ((!is_object).then_some(0), self.guard().max(own_guard));
        self.levels.push(Level { start, key, index, guard, is_structure });
        self.is_key = is_object;
    }

    fn advance(&mut self) {
        if let Some(level) = self.levels.last_mut() {
            level.index = level.index.map(|index| index + 1);
            self.is_key = level.index.is_none();
        }
    }
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}
