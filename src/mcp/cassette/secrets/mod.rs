//! Replaces secrets with placeholders. Rules judge what is secret, and a value that they have judged so is then replaced
//! wherever it stands.
//!
//! Redacting twice changes nothing. The rules of mcp-cassette come first, so that its placeholders and ours are the same.

mod command;
mod config;
mod keys;
mod known;
pub mod placeholder;
mod rules;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod value_tests;
pub mod walk;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

pub use config::RedactConfig;
use known::Known;
use placeholder::{KEY_RULE, NUMBER_RULE, Placeholder};
use serde::de::IgnoredAny;
use serde_json::Value;
use walk::{Place, rewrite};

use super::tokens::decode;
use super::value;
use crate::support::redact::names::{Naming, names_secret};
use crate::support::redact::shapes;

const SHORTEST_SECRET: usize = 8;
/// JSON in a string, in JSON in a string, and so on.
const MAX_NESTING: usize = 4;

/// Remembers what it has replaced.
#[derive(Clone, Default)]
pub struct Redaction {
    /// Filled only for a scan.
    pub found: Option<Vec<Secret>>,
    config: Option<Arc<RedactConfig>>,
    known: Known,
    /// Values that a schema offers as choices. They are no secrets, whatever key they are under.
    choices: HashSet<String>,
    is_forgetful: bool,
    nesting: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub rule: String,
    /// Dotted, and empty outside JSON.
    pub path: String,
    /// Enough to recognise it, and too little to use it.
    pub mask: String,
}

impl Redaction {
    pub fn new(config: Option<RedactConfig>) -> Self {
        Self { config: config.map(Arc::new), ..Self::default() }
    }

    /// The built-in rules alone, which give the same for a text wherever in a session it comes.
    pub fn forgetful() -> Self {
        Self { is_forgetful: true, ..Self::default() }
    }

    pub fn config_hash(&self) -> Option<&str> {
        self.config.as_deref().map(|config| config.hash.as_str())
    }

    /// It grows whenever a secret is new.
    pub fn known_count(&self) -> usize {
        self.known.len()
    }

    /// For a secret that a request or a recording's placeholder has given away.
    pub fn learn(&mut self, rule: &str, secret: &str) {
        if self.is_forgetful || holds_placeholder(secret) || self.is_allowed(secret) {
            return;
        }
        self.known.learn(rule, secret);
        let scheme = secret.split_once(' ').filter(|(scheme, _)| keys::is_login_scheme(scheme));
        scheme.into_iter().for_each(|(_, token)| self.known.learn(rule, token.trim()));
    }

    /// For a header or a variable, which no cassette holds but a server may repeat.
    pub fn learn_named(&mut self, name: &str, value: &str) {
        let is_secret = names_secret(name) || self.is_own_key(name);
        if is_secret && could_be_secret(value) && !self.is_allowed(name) && !value.starts_with('/') {
            self.learn(KEY_RULE, value);
        }
    }

    pub fn learn_headers(&mut self, headers: &hyper::HeaderMap) {
        headers.iter().for_each(|(name, value)| self.learn_named(name.as_str(), value.to_str().unwrap_or_default()));
    }

    /// From now on, the secrets that these placeholders stand for are replaced where they are whole words.
    pub fn learn_placeholders(&mut self, text: &str) {
        Placeholder::find_all(text).for_each(|(_, placeholder)| self.known.learn_hash(placeholder));
    }

    /// Changes only the strings and numbers that hold a secret. `json` must be valid.
    pub fn json<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        let judged = self.judge_json(json);
        changed(self.known_json(&judged)).map_or(judged, Cow::Owned)
    }

    pub fn value(&mut self, value: &Value) -> Value {
        value::read(&self.json(&value.to_string())).value
    }

    /// A line that may or may not be JSON.
    pub fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if is_json(line) { self.json(line) } else { self.argument(line).into() }
    }

    /// Applies the rules that go by shape.
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let text = self.shapes(&shapes::ORIGINAL, text.into());
        self.shapes(&shapes::ADDED, text)
    }

    /// Replaces only the secrets that are known already.
    pub fn known_line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if is_json(line) { self.known_json(line) } else { self.known_in(line, true).map_or(line.into(), Cow::Owned) }
    }

    /// The same for JSON that is valid.
    pub fn known_json<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        if self.known_count() == 0 {
            return json.into();
        }
        rewrite(json, &|_| Naming::Plain, |token, place| self.placed(place, |it| it.known_token(token, place)))
    }

    /// Notes where the work finds secrets, and makes JSON of the text that it gives.
    fn placed(&mut self, place: &Place<'_>, work: impl FnOnce(&mut Self) -> Option<String>) -> Option<String> {
        let before = self.found.as_ref().map_or(0, Vec::len);
        let text = work(self)?;
        self.found.iter_mut().flatten().skip(before).for_each(|secret| secret.path = place.path());
        Some(Value::from(text).to_string())
    }

    fn known_token(&mut self, token: &str, place: &Place<'_>) -> Option<String> {
        if token.len() < 6 || (place.is_envelope() && self.nesting == 0) {
            return None;
        }
        if !token.starts_with('"') {
            let is_known = self.known.find(token, !place.is_structure()).iter().any(|it| it.0.len() == token.len());
            return is_known.then(|| self.placeholder(number_rule(place), 0, token))?;
        }
        let text = decode(token);
        if place.is_binary(&text) {
            return None;
        }
        let is_word_of_protocol = place.is_key || place.is_structure() || keys::is_vocabulary(place.key());
        let is_data = !is_word_of_protocol && !self.choices.contains(&*text);
        self.nested(&text, |it| changed(it.known_json(&text))).unwrap_or_else(|| self.known_in(&text, is_data))
    }

    /// `None` unless the text is an object or a list in JSON.
    fn nested<T>(&mut self, text: &str, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.nesting == MAX_NESTING || !text.trim_ascii_start().starts_with(['{', '[']) || !is_json(text) {
            return None;
        }
        self.nesting += 1;
        let outcome = work(self);
        self.nesting -= 1;
        Some(outcome)
    }

    fn known_in(&mut self, text: &str, is_data: bool) -> Option<String> {
        let found = self.known.find(text, is_data);
        splice(text, found, |secret, placeholder| {
            (!self.is_allowed(secret)).then(|| self.note(&placeholder, 0, secret))
        })
    }

    /// `None` if nothing was left to replace.
    fn replace(
        &mut self,
        text: &str,
        rule: &str,
        shown: usize,
        secrets: impl IntoIterator<Item = Range<usize>>,
    ) -> Option<String> {
        splice(text, secrets.into_iter().map(|place| (place, ())), |secret, ()| self.placeholder(rule, shown, secret))
    }

    /// `None` if the user allows this value.
    fn placeholder(&mut self, rule: &str, shown: usize, secret: &str) -> Option<String> {
        self.learn(rule, secret);
        (!self.is_allowed(secret)).then(|| self.note(&Placeholder::new(rule, secret), shown, secret))
    }

    /// Returns the placeholder's text. The mask shows the first `shown` characters.
    fn note(&mut self, placeholder: &Placeholder, shown: usize, secret: &str) -> String {
        if let Some(found) = &mut self.found {
            let (start, length) = (secret.chars().take(shown).collect::<String>(), secret.chars().count());
            let mask = format!("{start}{} ({length} characters)", "*".repeat(length.saturating_sub(shown).min(16)));
            found.push(Secret { rule: placeholder.rule.clone(), path: String::new(), mask });
        }
        placeholder.to_string()
    }

    fn is_own_key(&self, key: &str) -> bool {
        self.config.as_ref().is_some_and(|config| config.hides(key))
    }

    fn is_allowed(&self, text: &str) -> bool {
        self.config.as_ref().is_some_and(|config| config.allows(text))
    }
}

/// Puts other text in these places, which are in order. `None` if it put none.
fn splice<T>(
    text: &str,
    places: impl IntoIterator<Item = (Range<usize>, T)>,
    mut other: impl FnMut(&str, T) -> Option<String>,
) -> Option<String> {
    let (mut changed, mut copied) = (String::new(), 0);
    // A placeholder has colons, so a part of one can look like the password in a URL.
    let placeholders = LazyCell::new(|| Placeholder::find_all(text).map(|(place, _)| place).collect::<Vec<_>>());
    let touches_placeholder = |place: &Range<usize>| {
        let next = placeholders.get(placeholders.partition_point(|it| it.end <= place.start));
        next.is_some_and(|it| it.start < place.end)
    };
    for (place, detail) in places {
        if let (Some(before), Some(secret)) = (text.get(copied..place.start), text.get(place.clone()))
            && !secret.is_empty()
            && !touches_placeholder(&place)
            && let Some(other) = other(secret, detail)
        {
            changed.extend([before, &other]);
            copied = place.end;
        }
    }
    (copied > 0).then(|| changed + text.get(copied..).unwrap_or_default())
}

/// In a request, a number has the placeholder that mcp-cassette gives it.
fn number_rule(place: &Place<'_>) -> &'static str {
    if place.is_in_params() { KEY_RULE } else { NUMBER_RULE }
}

fn changed(text: Cow<'_, str>) -> Option<String> {
    if let Cow::Owned(text) = text { Some(text) } else { None }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn could_be_secret(text: &str) -> bool {
    text.encode_utf16().nth(SHORTEST_SECRET - 1).is_some() && !holds_placeholder(text)
}

fn holds_placeholder(text: &str) -> bool {
    Placeholder::find_all(text).next().is_some()
}
