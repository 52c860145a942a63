//! Replaces secrets in text and in JSON.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::names::{self, Naming};
use super::shapes::{self, Start};
use super::{cut, encoding};

const MARKER: &str = "[redacted]";
/// A shorter secret would match ordinary words.
const MIN_SECRET_CHARS: usize = 6;
/// A replacement can uncover a credential that touched the replaced one. The cap keeps the work linear.
const MAX_PASSES: usize = 4;
/// How far before a secret its name or scheme may start.
const CONTEXT_BYTES: usize = 200;
/// The most that is waited for, or given up, to keep a secret in one piece. The largest private keys fit.
const LONGEST_SECRET_BYTES: usize = 16 * 1024;

/// Replaces known secrets in any [`Encoding`](super::Encoding), and well-known credential shapes, with `[redacted]`.
#[derive(Clone)]
pub struct Redactor {
    needles: Arc<[String]>,
}

impl Redactor {
    /// Secrets under six characters are ignored. Each line of one counts by itself too, as logs take lines apart.
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let mut needles: Vec<String> = secrets
            .into_iter()
            .flat_map(|secret| secret.lines().map(str::trim).chain([&*secret]).map(str::to_owned).collect::<Vec<_>>())
            .filter(|secret| secret.chars().count() >= MIN_SECRET_CHARS)
            .flat_map(|secret| encoding::spellings(&secret))
            .map(|(_, needle)| needle)
            .collect();
        needles.sort_unstable();
        needles.dedup();
        Self { needles: needles.into() }
    }

    /// Call this after [`sanitise`](crate::support::text::sanitise), which can join a secret that a colour code had
    /// split. Text that was cut already must have `…` at the cut.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_PASSES {
            let redacted = replace_with_marker(&text, self.ranges_to_hide(&text));
            if redacted == text {
                break;
            }
            text = redacted;
        }
        text
    }

    /// The last place, up to `wanted`, at which `text` can be parted without parting a secret.
    pub fn boundary(&self, text: &str, wanted: usize) -> usize {
        let [start, wanted, end] =
            [wanted.saturating_sub(2 * LONGEST_SECRET_BYTES), wanted, wanted + LONGEST_SECRET_BYTES]
                .map(|place| text.floor_char_boundary(place));
        let (text, wanted) = (&text[start..end], wanted - start);
        let mut ranges = self.ranges_to_hide(text);
        ranges.sort_by_key(|range| range.start);
        // What gives a secret away, such as its name, comes before it on its line.
        let with_context = |secret: usize| {
            let earliest = text.floor_char_boundary(secret.saturating_sub(CONTEXT_BYTES));
            text[earliest..secret].rfind('\n').map_or(earliest, |end| earliest + end + 1)
        };
        let step_back =
            |at: usize, range: &Range<usize>| if at < range.end { at.min(with_context(range.start)) } else { at };
        let boundary = ranges.iter().rev().fold(wanted, step_back);
        start + if wanted - boundary <= LONGEST_SECRET_BYTES { boundary } else { wanted }
    }

    /// How much of the start of a stream can be redacted before more of it is known.
    pub fn settled(&self, text: &str) -> usize {
        let recent = text.floor_char_boundary(text.len().saturating_sub(LONGEST_SECRET_BYTES));
        if !text.ends_with('\n') {
            return self.boundary(text, recent);
        }
        let open_key =
            text.rfind("-----BEGIN ").filter(|start| *start >= recent && !text[*start..].contains("-----END "));
        open_key.unwrap_or(text.len())
    }

    /// Redacts every string and every key, and whatever is kept under a secret's name.
    pub fn redact_json(&self, value: &mut Value) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => *text = self.redact(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => {
                    *members = self.redact_members(std::mem::take(members));
                    pending.extend(members.values_mut());
                }
                Value::Number(number) if self.needles.binary_search(&number.to_string()).is_ok() => {
                    *value = MARKER.into()
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
    }

    fn redact_members(&self, members: Map<String, Value>) -> Map<String, Value> {
        let mut redacted = Map::new();
        for (key, mut value) in members {
            if (value.is_string() || value.is_number()) && names::naming(&key) == Naming::Secret {
                value = MARKER.into();
            }
            let mut key = self.redact(&key);
            // Two keys may differ only in their secrets, and neither value should be lost.
            while redacted.contains_key(&key) {
                key = format!("{key} ({})", redacted.len() + 1);
            }
            redacted.insert(key, value);
        }
        redacted
    }

    fn ranges_to_hide(&self, text: &str) -> Vec<Range<usize>> {
        // Earlier markers count too, so that a secret which is part of the marker does not make it grow.
        self.needles
            .iter()
            .map(String::as_str)
            .chain([MARKER])
            .filter(|needle| needle.len() <= text.len())
            .flat_map(|needle| text.match_indices(needle))
            .map(|(start, found)| start..start + found.len())
            .chain(credentials(text))
            .chain(cut::remains(text, &self.needles))
            .collect()
    }
}

/// Where `text` holds secrets that show by their shape or their name.
pub fn credentials(text: &str) -> impl Iterator<Item = Range<usize>> {
    let shaped = shapes::all().flat_map(move |shape| {
        // As in `sk-some-long-package-name`, or "Bearer authentication".
        let is_prose = move |range: &Range<usize>| {
            (shape.start == Start::WordPrefix || shape.id == "bearer")
                && text[range.clone()].bytes().all(|byte| byte.is_ascii_lowercase() || b"-.".contains(&byte))
        };
        shape.find(text).filter(move |range| !is_prose(range))
    });
    shaped.chain(names::assigned_values(text))
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// Ranges that overlap share one marker.
fn replace_with_marker(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    // The stable sort only has to merge the runs, which are already in order.
    ranges.sort_by_key(|range| range.start);
    let mut redacted = String::with_capacity(text.len());
    let mut hidden_to = 0;
    for range in ranges {
        if range.start >= hidden_to {
            redacted.push_str(text.get(hidden_to..range.start).unwrap_or_default());
            redacted.push_str(MARKER);
        }
        hidden_to = hidden_to.max(range.end);
    }
    redacted.push_str(text.get(hidden_to..).unwrap_or_default());
    redacted
}
