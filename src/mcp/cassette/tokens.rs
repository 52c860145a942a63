//! Walks JSON that is known to be valid, without recursion and without decoding it.

use std::borrow::Cow;
use std::ops::Range;

/// The place of each string, number, literal and punctuation mark.
pub fn tokens(json: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (json.as_bytes(), 0);
    let is_punctuation = |byte: &u8| b"{}[]:,".contains(byte);
    std::iter::from_fn(move || {
        let start = end + bytes.get(end..)?.iter().position(|byte| !byte.is_ascii_whitespace())?;
        let first = bytes.get(start)?;
        end = start + 1;
        if *first == b'"' {
            while *bytes.get(end)? != b'"' {
                end += if bytes.get(end) == Some(&b'\\') { 2 } else { 1 };
            }
            end += 1;
        } else if !is_punctuation(first) {
            end += bytes.get(end..)?.iter().take_while(|it| !is_punctuation(it) && !it.is_ascii_whitespace()).count();
        }
        Some(start..end)
    })
}

pub fn compact(json: &str) -> String {
    tokens(json).filter_map(|place| json.get(place)).collect()
}

/// The text of a string token. Half a surrogate pair becomes replacement characters.
pub fn decode(token: &str) -> Cow<'_, str> {
    let inner = token.get(1..token.len().saturating_sub(1)).unwrap_or_default();
    if !inner.as_bytes().contains(&b'\\') {
        return inner.into();
    }
    let mut reader = serde_json::Deserializer::from_str(token);
    serde::Deserializer::deserialize_bytes(&mut reader, Lossy).map_or(inner.into(), Cow::Owned)
}

struct Lossy;

impl serde::de::Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
