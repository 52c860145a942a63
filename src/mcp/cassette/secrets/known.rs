//! The values that have been judged secret so far, to be found wherever else they stand.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::placeholder::{KEY_RULE, NUMBER_RULE, Placeholder, hash};
use crate::support::redact::{names, spellings};

/// A shorter value would be found in too much other text.
const SHORTEST: usize = 4;
const SHORTEST_WORD: usize = 8;
const BETWEEN_WORDS: &str = "\"'`=:,;&?()<>[]{}\\";

/// It grows with each frame, so it is a table of prefixes and not an automaton, which would be built again each time.
#[derive(Clone, Default)]
pub struct Known {
    by_spelling: HashMap<Box<[u8]>, Entry>,
    /// By the first two bytes of a spelling, which most places in a text do not have.
    lengths: Vec<BTreeSet<usize>>,
    /// Secrets of which a cassette has only the placeholder.
    by_hash: HashMap<u32, Placeholder>,
}

#[derive(Clone)]
struct Entry {
    placeholder: Placeholder,
    /// It could be an everyday word or number, so it counts only where it stands alone in data.
    is_common: bool,
}

impl Known {
    pub fn len(&self) -> usize {
        self.by_spelling.len() + self.by_hash.len()
    }

    pub fn learn(&mut self, rule: &str, secret: &str) {
        let is_word = names::is_word(secret) || secret.bytes().all(|byte| byte.is_ascii_digit());
        if secret.len() < if is_word { SHORTEST_WORD } else { SHORTEST }
            || names::is_secret_word(secret)
            || self.by_spelling.contains_key(secret.as_bytes())
        {
            return;
        }
        let is_common = is_word || secret.len() < SHORTEST_WORD;
        self.lengths.resize(1 << 16, BTreeSet::new());
        for (_, spelling) in spellings(secret).into_iter().take(if is_common { 1 } else { usize::MAX }) {
            let entry = Entry { placeholder: Placeholder::new(in_text(rule), &spelling), is_common };
            self.lengths[prefix(spelling.as_bytes())].insert(spelling.len());
            self.by_spelling.entry(spelling.into_bytes().into()).or_insert(entry);
        }
    }

    pub fn learn_hash(&mut self, Placeholder { rule, hash }: Placeholder) {
        self.by_hash.entry(hash).or_insert_with(|| Placeholder { rule: in_text(&rule).to_owned(), hash });
    }

    /// In their order in the text. `is_data` is false for the protocol's own words.
    pub fn find(&self, text: &str, is_data: bool) -> Vec<(Range<usize>, Placeholder)> {
        let (bytes, mut found) = (text.as_bytes(), Vec::new());
        let is_apart =
            |index: Option<usize>| !index.and_then(|it| bytes.get(it)).is_some_and(u8::is_ascii_alphanumeric);
        for (start, pair) in bytes.windows(2).enumerate().filter(|_| !self.by_spelling.is_empty()) {
            found.extend(self.lengths[prefix(pair)].iter().rev().find_map(|length| {
                let entry = self.by_spelling.get(bytes.get(start..start + length)?)?;
                let stands_alone = is_data && is_apart(start.checked_sub(1)) && is_apart(Some(start + length));
                (stands_alone || !entry.is_common).then(|| (start..start + length, entry.placeholder.clone()))
            }));
        }
        if is_data && !self.by_hash.is_empty() {
            let hashed = |part: &str| {
                let start = part.as_ptr().addr() - text.as_ptr().addr();
                Some((start..start + part.len(), self.by_hash.get(&hash(part))?.clone()))
            };
            found.extend(parts(text).filter(|part| part.len() >= SHORTEST_WORD).filter_map(hashed));
        }
        found.sort_by_key(|(place, _)| (place.start, usize::MAX - place.end));
        found
    }
}

/// A hash says nothing of where its secret starts or ends, so the whole text and each word are tried.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_whitespace() || BETWEEN_WORDS.contains(letter));
    let segments = words.clone().flat_map(|word| word.split(['/', '@'])).map(|word| word.trim_end_matches(['.', '!']));
    [text].into_iter().chain(text.split_whitespace()).chain(words).chain(segments)
}

fn prefix(bytes: &[u8]) -> usize {
    bytes.iter().take(2).fold(0, |prefix, byte| (prefix << 8) | usize::from(*byte))
}

fn in_text(rule: &str) -> &str {
    if rule == NUMBER_RULE { KEY_RULE } else { rule }
}
