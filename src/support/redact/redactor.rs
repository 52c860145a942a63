//! Replaces secrets in text and in JSON.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{encoding, shapes};

const MARKER: &str = "[redacted]";
/// A shorter secret would match ordinary words.
const MIN_SECRET_CHARS: usize = 6;
/// A replacement can uncover a credential that touched the replaced one. The cap keeps the work linear.
const MAX_PASSES: usize = 4;

/// Replaces known secrets in any [`Encoding`](super::Encoding), and well-known credential shapes, with `[redacted]`.
#[derive(Clone)]
pub struct Redactor {
    needles: Arc<[String]>,
}

impl Redactor {
    /// Secrets under six characters are ignored.
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let mut needles: Vec<String> = secrets
            .into_iter()
            .filter(|secret| secret.chars().count() >= MIN_SECRET_CHARS)
            .flat_map(|secret| encoding::spellings(&secret))
            .map(|(_, needle)| needle)
            .collect();
        needles.sort_unstable();
        needles.dedup();
        Self { needles: needles.into() }
    }

    /// Call this after [`sanitise`](super::sanitise), which can join a secret that a colour code had split, and
    /// before [`excerpt`](super::excerpt), which can cut one in two.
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

    /// Redacts every string and every key. Numbers stay, so that the value still fits its schema.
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
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
    }

    fn redact_members(&self, members: Map<String, Value>) -> Map<String, Value> {
        let mut redacted = Map::new();
        for (key, mut value) in members {
            if value.is_string() && shapes::names_credential(&key) {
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
            .chain(shapes::credentials(text))
            .collect()
    }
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
