//! What reading a manifest and reading an observation share.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Invalid;

/// Reports are published, so their inputs may hold nothing that looks like a secret or a conversation.
const FORBIDDEN_IN_KEYS: [&str; 15] = [
    "authorization",
    "secret",
    "token",
    "password",
    "credential",
    "chat",
    "prompt",
    "message",
    "content",
    "text",
    "input",
    "output",
    "stdout",
    "stderr",
    "argv",
];

/// A SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Hash(pub String);

impl TryFrom<String> for Hash {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hash = text.len() == 64 && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        is_hash.then_some(Self(text)).ok_or("expected a SHA-256, as 64 lower-case hex digits")
    }
}

/// `code` is that of text which is not JSON. Errors call the text `place`.
pub fn json(bytes: &[u8], place: &str, code: &'static str) -> Result<Value, Invalid> {
    serde_json::from_str(&text(bytes, place, code)?)
        .map_err(|error| Invalid::new(code, format!("{place} is not JSON: {error}"), "correct it"))
}

pub fn text<'a>(bytes: &'a [u8], place: &str, code: &'static str) -> Result<std::borrow::Cow<'a, str>, Invalid> {
    let (text, is_whole) = crate::support::text::decode_and_check(bytes);
    is_whole
        .then_some(text)
        .ok_or_else(|| Invalid::new(code, format!("{place} is not JSON: it is not UTF-8"), "save it as UTF-8"))
}

/// `code` is that of a value of the wrong shape.
pub fn typed<T: DeserializeOwned>(json: Value, place: &str, code: &'static str) -> Result<T, Invalid> {
    let misshapen =
        |cause: &dyn std::fmt::Display| Invalid::new(code, format!("{place}: {cause}"), "correct that field");
    if !json.is_object() {
        return Err(misshapen(&"expected an object"));
    }
    serde_path_to_error::deserialize(json).map_err(|error| misshapen(&error))
}

pub fn refuse_forbidden(json: &Value, place: &str) -> Result<(), Invalid> {
    let Some((path, word)) = first_forbidden(json) else { return Ok(()) };
    let fix = format!("remove or rename it: no key may hold `{word}`");
    Err(Invalid::new("FORBIDDEN_FIELD", format!("{place} has the forbidden field ${path}"), fix))
}

fn first_forbidden(json: &Value) -> Option<(String, &'static str)> {
    match json {
        Value::Array(items) => (0..).zip(items).find_map(|(index, item): (usize, _)| {
            first_forbidden(item).map(|(path, word)| (format!("[{index}]{path}"), word))
        }),
        Value::Object(members) => members.iter().find_map(|(key, value)| {
            let lowered = key.to_ascii_lowercase();
            let own =
                FORBIDDEN_IN_KEYS.into_iter().find(|word| lowered.contains(word)).map(|word| (String::new(), word));
            own.or_else(|| first_forbidden(value)).map(|(path, word)| (format!(".{key}{path}"), word))
        }),
        _ => None,
    }
}
