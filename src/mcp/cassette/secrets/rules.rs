//! Judges which values are secrets: by the user's patterns, by their shape, and by the key that they are under.

use std::borrow::Cow;
use std::ops::Range;

use super::placeholder::KEY_RULE;
use super::walk::{Place, is_base64, rewrite};
use super::{Redaction, SHORTEST_SECRET, changed, could_be_secret, holds_placeholder, keys, number_rule};
use crate::mcp::cassette::tokens::decode;
use crate::support::redact::names::{Naming, holds_original_word, names_secret};
use crate::support::redact::shapes::{self, Shape, Start};

/// A token's shape turns up by chance in a run of Base64 that is this much longer than the token.
const BASE64_AROUND: usize = 200;

impl Redaction {
    pub(super) fn judge_json<'a>(&mut self, json: &'a str) -> Cow<'a, str> {
        let config = self.config.clone();
        let guard = |key: &str| match &config {
            Some(config) if config.allows(key) => Naming::Plain,
            Some(config) if config.hides(key) => Naming::Secret,
            _ if holds_original_word(key) => keys::sensitivity(key),
            _ => Naming::Plain,
        };
        rewrite(json, &guard, |token, place| {
            let is_judged = !place.is_key && (token.len() >= SHORTEST_SECRET || config.is_some());
            is_judged.then(|| self.placed(place, |it| it.judge_token(token, place))).flatten()
        })
    }

    /// The text to put in the place of a string or a number.
    fn judge_token(&mut self, token: &str, place: &Place<'_>) -> Option<String> {
        let key = place.key();
        if self.is_allowed(key) || (place.is_envelope() && self.nesting == 0) {
            return None;
        }
        let is_own_key = self.is_own_key(key) && !place.is_structure();
        if !token.starts_with('"') {
            let is_long = token.bytes().filter(u8::is_ascii_digit).count() >= SHORTEST_SECRET;
            let is_secret = is_own_key || (is_long && keys::hides(place, token) == Naming::Secret);
            return is_secret.then(|| self.placeholder(number_rule(place), 0, token))?;
        }
        let text = decode(token);
        if place.is_binary(&text) {
            return None;
        }
        if place.is_structure() && ["enum", "const"].contains(&key) && !self.is_forgetful {
            self.choices.insert(text.to_string());
        }
        let is_hidden =
            could_be_secret(&text) && !self.choices.contains(&*text) && keys::hides(place, &text) > Naming::Plain;
        if (is_own_key && !text.is_empty() && !holds_placeholder(&text)) || (is_hidden && holds_original_word(key)) {
            return self.placeholder(KEY_RULE, 0, &text);
        }
        if let Some(inner) = self.nested(&text, |it| changed(it.judge_json(&text))).filter(|_| !is_hidden) {
            return inner;
        }
        // Shapes come first here, since they are all that mcp-cassette applies to a nested value.
        let text = self.own_patterns(Cow::Borrowed(&*text));
        let text = self.shapes(&shapes::ORIGINAL, text);
        if is_hidden && matches!(text, Cow::Borrowed(_)) {
            return self.placeholder(KEY_RULE, 0, &text);
        }
        let text = self.shapes(&shapes::ADDED, text);
        let assigned = if place.is_structure() { Vec::new() } else { self.assigned_in(&text) };
        self.replace(&text, KEY_RULE, 0, assigned).or(changed(text))
    }

    fn assigned_in(&self, text: &str) -> Vec<Range<usize>> {
        keys::assigned_in(text, &|name| !self.is_allowed(name) && (self.is_own_key(name) || names_secret(name)))
    }

    pub(super) fn own_patterns<'a>(&mut self, mut text: Cow<'a, str>) -> Cow<'a, str> {
        for (rule, regex) in self.config.clone().iter().flat_map(|config| &config.patterns) {
            if let Some(changed) = self.replace(&text, rule, 0, regex.find_iter(&text).map(|found| found.range())) {
                text = changed.into();
            }
        }
        text
    }

    pub(super) fn shapes<'a>(&mut self, shapes: &[Shape], mut text: Cow<'a, str>) -> Cow<'a, str> {
        let is_long = text.len() >= shapes::SHORTEST;
        for shape in shapes.iter().filter(|_| is_long) {
            // A token's prefix is public.
            let shown = if shape.start == Start::Context { 0 } else { 4 };
            let found = shape.find_words(&text).filter(|place| !is_amid_base64(&text, place));
            if let Some(changed) = self.replace(&text, shape.id, shown, found) {
                text = changed.into();
            }
        }
        text
    }
}

fn is_amid_base64(text: &str, place: &Range<usize>) -> bool {
    let (before, after) = (text.bytes().take(place.start).rev(), text.bytes().skip(place.end));
    let around = before.take_while(|it| is_base64(*it)).chain(after.take_while(|it| is_base64(*it)));
    let is_base64_itself = text.get(place.clone()).is_some_and(|it| it.bytes().all(is_base64));
    is_base64_itself && around.take(BASE64_AROUND).count() == BASE64_AROUND
}
