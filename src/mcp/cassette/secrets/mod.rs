//! Replaces secrets with placeholders. Equal secrets get equal placeholders, so a redacted request still matches.
//!
//! Redacting twice changes nothing, and redacting what mcp-cassette has redacted gives what redacting the original
//! does. A replay can therefore redact both sides, whoever made the recording. For that to hold, mcp-cassette's rules
//! come first, and the shapes and names that were added since apply only to what those leave.

mod keys;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::tokens::{decode, tokens};
use crate::support::redact::names::{Naming, holds_original_word, naming};
use crate::support::redact::shapes::{self, Shape, Start};

const KEY_RULE: &str = "keyctx";
const SHORTEST_SECRET: usize = 8;

#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[REDACTED:[a-z]+:[0-9a-f]{8}\]").expect("valid pattern"));

/// What may stand between a name and its value: `--name value`, `name=value` or `Name: value`.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:(--?[A-Za-z][A-Za-z0-9_.-]*)[ \t]+|([A-Za-z0-9_.-]+)(?:=|"?:[ \t]*))["']?(?:(?:Basic|Bearer|[Tt]oken) +)?"#)
        .expect("valid pattern")
});

/// Remembers what it has replaced.
#[derive(Default)]
pub struct Redaction {
    pub found: Vec<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub rule: &'static str,
    /// Dotted, and empty outside JSON.
    pub path: String,
    /// Enough to recognise it, and too little to use it.
    pub mask: String,
}

/// An object or an array that the walk is inside.
#[derive(Default)]
struct Level<'a> {
    /// The key of the current value. An array has the key that it is itself kept under.
    key: Cow<'a, str>,
    /// `None` in an object.
    index: Option<usize>,
    /// It lies in an object that is kept under a sensitive key.
    is_guarded: bool,
    is_structure: bool,
}

impl Redaction {
    /// Changes only the strings and numbers that hold a secret. `json` must be valid.
    pub fn json<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        let (mut levels, mut expects_key) = (Vec::<Level<'_>>::new(), false);
        let (mut changed, mut copied) = (String::new(), 0);
        for place in tokens(json) {
            let token = json.get(place.clone()).unwrap_or_default();
            match (token, levels.last_mut()) {
                ("{" | "[", outer) => {
                    expects_key = token == "{";
                    let inner = Level::inside(outer.map(|it| &*it), expects_key);
                    levels.push(inner);
                }
                ("}" | "]", _) => drop(levels.pop()),
                (":", _) => expects_key = false,
                (",", Some(level)) => {
                    level.index = level.index.map(|index| index + 1);
                    expects_key = level.index.is_none();
                }
                (_, Some(level)) if expects_key => level.key = decode(token),
                _ if token.len() < SHORTEST_SECRET => {}
                _ => {
                    let known = self.found.len();
                    let Some(text) = self.scalar(token, &levels) else { continue };
                    self.found.iter_mut().skip(known).for_each(|secret| secret.path = path(&levels));
                    changed.extend([json.get(copied..place.start).unwrap_or_default(), &Value::from(text).to_string()]);
                    copied = place.end;
                }
            }
        }
        if copied == 0 { json.into() } else { (changed + json.get(copied..).unwrap_or_default()).into() }
    }

    /// A line that may or may not be JSON.
    pub fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if serde_json::from_str::<IgnoredAny>(line).is_ok() { self.json(line) } else { self.argument(line).into() }
    }

    /// Applies the rules that go by shape.
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        let text = self.shapes(&shapes::ORIGINAL, text.into());
        self.shapes(&shapes::ADDED, text)
    }

    pub fn command(&mut self, words: &[String]) -> Vec<String> {
        let before = [""].into_iter().chain(words.iter().map(String::as_str));
        let redact = |(previous, word): (&str, &String)| {
            let word = self.original_argument(word);
            let is_flag = previous.starts_with('-') && !previous.contains(['=', ' ']);
            let is_sensitive = holds_original_word(previous) || names_secret(previous);
            let is_secret = is_flag && is_sensitive && !word.starts_with("--") && could_be_secret(&word);
            if is_secret { self.placeholder(KEY_RULE, 0, &word) } else { self.added_argument(&word) }
        };
        before.zip(words).map(redact).collect()
    }

    /// One word of a command, or an address. Either may assign a secret to a name.
    pub fn argument(&mut self, word: &str) -> String {
        let word = self.original_argument(word);
        self.added_argument(&word)
    }

    fn original_argument(&mut self, word: &str) -> String {
        let word = self.shapes(&shapes::ORIGINAL, word.into());
        self.assignments(holds_original_word, &word)
    }

    fn added_argument(&mut self, word: &str) -> String {
        let word = self.assignments(names_secret, word);
        self.shapes(&shapes::ADDED, word.into()).into_owned()
    }

    fn shapes<'a>(&mut self, shapes: &[Shape], mut text: Cow<'a, str>) -> Cow<'a, str> {
        for shape in shapes {
            // A token's prefix is public.
            let shown = if shape.start == Start::Context { 0 } else { 4 };
            if let Some(changed) = self.replace(&text, shape.id, shown, shape.find_words(&text)) {
                text = changed.into();
            }
        }
        text
    }

    fn assignments(&mut self, is_sensitive: fn(&str) -> bool, word: &str) -> String {
        let values = ASSIGNMENT.captures_iter(word).filter_map(|found| {
            let start = found
                .get(0)
                .filter(|_| found.get(1).or(found.get(2)).is_some_and(|it| is_sensitive(it.as_str())))?
                .end();
            let value =
                word.get(start..)?.split(|letter: char| letter.is_whitespace() || "&\"'".contains(letter)).next()?;
            (could_be_secret(value) && !value.starts_with("--")).then_some(start..start + value.len())
        });
        self.replace(word, KEY_RULE, 0, values).unwrap_or_else(|| word.to_owned())
    }

    /// The text to put in the place of a string or a number.
    fn scalar(&mut self, token: &str, levels: &[Level<'_>]) -> Option<String> {
        let mut outwards = levels.iter().rev();
        let (level, parent) = (outwards.next(), outwards.next().map_or("", |it| &it.key));
        let (key, is_guarded) = level.map_or(("", false), |level| (&level.key, level.is_guarded));
        let is_named = |rule: fn(&str) -> bool| rule(key) && !keys::is_progress_token(parent, key);
        if !token.starts_with('"') {
            let is_long = token.bytes().filter(u8::is_ascii_digit).count() >= SHORTEST_SECRET;
            let is_secret = is_long && (is_guarded || is_named(holds_original_word) || is_named(names_secret));
            return is_secret.then(|| self.placeholder(KEY_RULE, 0, token));
        }
        let text = decode(token);
        let is_whole_secret = |text: &str| could_be_secret(text) && !keys::is_public_endpoint(key, text);
        if is_named(holds_original_word) && is_whole_secret(&text) {
            return Some(self.placeholder(KEY_RULE, 0, &text));
        }
        // Shapes come first here, since they are all that mcp-cassette applies to a nested value.
        let text = Some(&*text).filter(|text| text.len() >= shapes::SHORTEST)?;
        let text = self.shapes(&shapes::ORIGINAL, text.into());
        if (is_guarded || is_named(names_secret)) && is_whole_secret(&text) {
            return Some(self.placeholder(KEY_RULE, 0, &text));
        }
        match self.shapes(&shapes::ADDED, text) {
            Cow::Owned(changed) => Some(changed),
            Cow::Borrowed(_) => None,
        }
    }

    /// `None` if nothing was left to replace.
    fn replace(
        &mut self,
        text: &str,
        rule: &'static str,
        shown: usize,
        secrets: impl Iterator<Item = Range<usize>>,
    ) -> Option<String> {
        let (mut changed, mut copied) = (String::new(), 0);
        // A placeholder has colons, so a part of one can look like the password in a URL.
        let placeholders = LazyCell::new(|| PLACEHOLDER.find_iter(text).map(|it| it.range()).collect::<Vec<_>>());
        let touches_placeholder = |place: &Range<usize>| {
            let next = placeholders.get(placeholders.partition_point(|it| it.end <= place.start));
            next.is_some_and(|it| it.start < place.end)
        };
        for place in secrets {
            if let (Some(before), Some(secret)) = (text.get(copied..place.start), text.get(place.clone()))
                && !touches_placeholder(&place)
            {
                changed.extend([before, &self.placeholder(rule, shown, secret)]);
                copied = place.end;
            }
        }
        (copied > 0).then(|| changed + text.get(copied..).unwrap_or_default())
    }

    /// The mask shows the first `shown` characters.
    fn placeholder(&mut self, rule: &'static str, shown: usize, secret: &str) -> String {
        let (start, length) = (secret.chars().take(shown).collect::<String>(), secret.chars().count());
        let mask = format!("{start}{} ({length} characters)", "*".repeat(length.saturating_sub(shown).min(16)));
        self.found.push(Secret { rule, path: String::new(), mask });
        format!("[REDACTED:{rule}:{:.8}]", hex::encode(Sha256::digest(secret)))
    }
}

impl<'a> Level<'a> {
    fn inside(outer: Option<&Self>, is_object: bool) -> Self {
        let index = (!is_object).then_some(0);
        let Some(outer) = outer else { return Self { index, ..Self::default() } };
        let is_structure = outer.is_structure || keys::opens_structure(&outer.key);
        Self {
            key: if is_object { Cow::default() } else { outer.key.clone() },
            is_guarded: outer.is_guarded || (is_object && !is_structure && holds_original_word(&outer.key)),
            index,
            is_structure,
        }
    }
}

fn path(levels: &[Level<'_>]) -> String {
    const DEEPEST: usize = 32;
    let step = |level: &Level<'_>| level.index.map_or_else(|| level.key.to_string(), |index| index.to_string());
    levels.iter().take(DEEPEST).map(step).collect::<Vec<_>>().join(".")
}

fn names_secret(name: &str) -> bool {
    naming(name) == Naming::Secret
}

fn could_be_secret(text: &str) -> bool {
    text.encode_utf16().nth(SHORTEST_SECRET - 1).is_some() && !holds_placeholder(text)
}

fn holds_placeholder(text: &str) -> bool {
    text.contains("[REDACTED:") && PLACEHOLDER.is_match(text)
}
