//! Puts harmless values in the place of secrets, in files that a program must still be able to read.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::bytes::{Captures, Regex};

use super::credentials;
use super::names::is_word;

/// A shorter secret could be in a file by chance.
const SHORTEST_KNOWN: usize = 6;
/// Of the start of a key, such as `sk-`, which says what kind it is.
const LONGEST_KIND: usize = 5;

/// Replaces the secrets that are known by their values.
#[derive(Clone, Default)]
pub struct StandIns(Option<Regex>);

impl StandIns {
    /// Short secrets and everyday words are left out, since replacing those would damage other text.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Result<Self, regex::Error> {
        let fit: BTreeSet<_> = secrets.into_iter().filter(|it| it.len() >= SHORTEST_KNOWN && !is_word(it)).collect();
        // Backwards, so that a secret comes before another that it starts with.
        let patterns: Vec<_> = fit.into_iter().rev().map(|secret| regex::escape(secret)).collect();
        (!patterns.is_empty()).then(|| Regex::new(&patterns.join("|"))).transpose().map(Self)
    }

    pub fn replace_known(&self, bytes: &[u8]) -> Vec<u8> {
        let replace = |found: &Captures<'_>| stand_in(&String::from_utf8_lossy(&found[0]));
        self.0.as_ref().map_or_else(|| bytes.to_vec(), |known| known.replace_all(bytes, replace).into_owned())
    }

    /// Also replaces what shows as a secret by its shape or its name.
    pub fn replace_all(&self, bytes: &[u8]) -> Vec<u8> {
        let mut replaced = Vec::new();
        for chunk in self.replace_known(bytes).utf8_chunks() {
            replaced.extend(with_stand_ins(chunk.valid(), credentials(chunk.valid())).bytes());
            replaced.extend(chunk.invalid());
        }
        replaced
    }
}

/// Has the secret's form and none of its content, so that a check of the form still passes.
pub fn stand_in(secret: &str) -> String {
    let is_kind = |start: &&str| start.bytes().all(|byte| byte.is_ascii_lowercase());
    let scheme = secret.split_once("://").map(|(scheme, _)| scheme);
    let kind = secret.split_once(['-', '_']).map(|(kind, _)| kind).filter(|kind| kind.len() < LONGEST_KIND);
    let kept = scheme.filter(is_kind).or(kind.filter(is_kind)).unwrap_or_default();
    let mut is_escaped = false;
    let rest = secret.chars().skip(kept.len()).map(|letter| {
        let was_escaped = std::mem::replace(&mut is_escaped, letter == '\\');
        match letter {
            _ if was_escaped || !letter.is_alphanumeric() => letter,
            '0'..='9' => '1',
            'A'..='Z' => 'A',
            _ => 'a',
        }
    });
    kept.chars().chain(rest).collect()
}

/// The ranges may overlap.
pub fn with_stand_ins(text: &str, secrets: impl Iterator<Item = Range<usize>>) -> String {
    let mut secrets: Vec<_> = secrets.collect();
    secrets.sort_by_key(|range| range.start);
    let (mut replaced, mut done) = (String::new(), 0);
    for Range { start, end } in secrets {
        let (start, end) = (start.max(done), end.max(done));
        replaced += text.get(done..start).unwrap_or_default();
        replaced += &stand_in(text.get(start..end).unwrap_or_default());
        done = end;
    }
    replaced + text.get(done..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_keeps_only_the_form() {
        let secrets = ["sk-9fB7", "https://h.invalid/k3y", r"Zm9v\nYmFy", "hunter-2", "密码7"];
        assert_eq!(secrets.map(stand_in), ["sk-1aA1", "https://a.aaaaaaa/a1a", r"Aa1a\nAaAa", "aaaaaa-1", "aa1"]);
    }

    #[test]
    fn secrets_are_replaced_among_bytes_that_are_no_text() {
        let known = ["open-sesame", "open-sesame-77", "postgres", "x1"].map(String::from);
        let file = b"\xff open-sesame-77 postgres x1 \xfe token=9f8e7d6c5b";
        let stand_ins = StandIns::new(&known).unwrap();
        assert_eq!(stand_ins.replace_known(file), b"\xff open-aaaaaa-11 postgres x1 \xfe token=9f8e7d6c5b");
        assert_eq!(stand_ins.replace_all(file), b"\xff open-aaaaaa-11 postgres x1 \xfe token=1a1a1a1a1a");
    }
}
