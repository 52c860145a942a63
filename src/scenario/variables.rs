//! `${name}` in a step: a value that an earlier step captured, or a folder of the sandbox.
//!
//! A value is put in once and as text, so nothing in it is read as a pattern, a selector or another name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::Step;

use crate::support::text::as_text;

/// The names that need no capture, each with its folder as paths show it.
pub const FOLDERS: [(&str, &str); 4] =
    [("HOME", "~"), ("DSH_HOME", "$DSH_HOME"), ("WORKSPACE", "$WORKSPACE"), ("TMPDIR", "$TMPDIR")];
const ENCODED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// `$${` is a plain `${`.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$\{|\$\{([^{}]*)\}").expect("a valid pattern"));

pub type Variables = BTreeMap<String, Value>;

/// How the place of a reference reads its text.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Text,
    /// A reference that stands alone keeps its value's type.
    Json,
    Pattern,
    Url,
    Selector,
}

impl Step {
    /// The error is a name with no value, after the key at which it is used.
    pub fn filled_in(&self, variables: &Variables) -> Result<Self, (String, String)> {
        let filled = fill_value(json!(self), &[], variables)?;
        // Only data can change its type, so the step still has its shape.
        Ok(serde_json::from_value(filled).unwrap_or_else(|_| self.clone()))
    }
}

fn fill_value(value: Value, path: &[&str], variables: &Variables) -> Result<Value, (String, String)> {
    let fill = |text: &str, reading| fill_text(text, reading, variables).map_err(|name| (key_of(path), name));
    match value {
        Value::String(text) => fill(&text, reading_at(path)),
        Value::Array(items) => (items.into_iter().enumerate())
            .map(|(index, item)| fill_value(item, &[path, &[&index.to_string()]].concat(), variables))
            .collect(),
        Value::Object(members) => (members.into_iter())
            .map(|(key, member)| {
                let member = fill_value(member, &[path, &[&key]].concat(), variables)?;
                Ok((as_text(&fill(&key, Reading::Text)?), member))
            })
            .collect(),
        other => Ok(other),
    }
}

fn key_of(path: &[&str]) -> String {
    match path {
        ["model", index, rest @ ..] => format!("model[{index}].{}", key_of(rest)),
        [owner, list @ ("contains" | "matches" | "absent"), index] => format!("{owner}.{list}[{index}]"),
        _ => path.join("."),
    }
}

fn reading_at(path: &[&str]) -> Reading {
    match path {
        ["model", _, rest @ ..] => reading_at(rest),
        ["arguments", ..] | ["request", "json", ..] | ["expect", "json" | "equals", ..] => Reading::Json,
        ["expect" | "sent", "matches", _] | ["capture", _, "matches"] => Reading::Pattern,
        ["request", "path"] | ["open"] => Reading::Url,
        ["click" | "see", "selector"] => Reading::Selector,
        _ => Reading::Text,
    }
}

/// The error is a name with no value.
fn fill_text(text: &str, reading: Reading, variables: &Variables) -> Result<Value, String> {
    let names: Vec<_> = REFERENCE.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str())).collect();
    let values = names.iter().map(|name| variables.get(*name).ok_or_else(|| (*name).to_owned()));
    if let ([name], [value]) = (names.as_slice(), values.collect::<Result<Vec<_>, _>>()?.as_slice())
        && reading == Reading::Json
        && text == format!("${{{name}}}")
    {
        return Ok((*value).clone());
    }
    let replacement = |found: &Captures<'_>| match found.get(1).and_then(|name| variables.get(name.as_str())) {
        Some(value) => escaped(&as_text(value), reading),
        None => "${".to_owned(),
    };
    Ok(REFERENCE.replace_all(text, replacement).into())
}

fn escaped(text: &str, reading: Reading) -> String {
    let for_selector =
        |letter: char| if letter.is_alphabetic() { letter.to_string() } else { format!("\\{:x} ", u32::from(letter)) };
    match reading {
        Reading::Text | Reading::Json => text.to_owned(),
        Reading::Pattern => format!("(?:{})", regex::escape(text)),
        Reading::Url => utf8_percent_encode(text, ENCODED_IN_URLS).to_string(),
        Reading::Selector => text.chars().map(for_selector).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a.*/../\"]${n}&b=1";

    fn fill(step: Value) -> Value {
        let variables = Variables::from([("id".to_owned(), HOSTILE.into()), ("n".to_owned(), 7.into())]);
        json!(serde_json::from_value::<Step>(step).unwrap().filled_in(&variables).unwrap())
    }

    #[test]
    fn a_reference_alone_keeps_its_type_only_in_data() {
        let step =
            fill(json!({ "tool": "a${n}", "arguments": { "count": "${n}", "text": "${n} left", "${n}": ["${id}"] } }));
        assert_eq!(step, json!({ "tool": "a7", "arguments": { "count": 7, "text": "7 left", "7": [HOSTILE] } }));
        assert_eq!(fill(json!({ "fill": { "Count": "${n}" } }))["fill"]["Count"], "7");
    }

    #[test]
    fn a_value_stays_text_wherever_it_is_put() {
        let step = fill(json!({ "request": { "path": "/notes/${id}?x=1" }, "expect": { "matches": ["^${id}$"] } }));
        assert_eq!(step["request"]["path"], "/notes/a.%2A%2F..%2F%22%5D%24%7Bn%7D%26b%3D1?x=1");
        let pattern = Regex::new(step["expect"]["matches"][0].as_str().unwrap()).unwrap();
        assert!(pattern.is_match(HOSTILE) && !pattern.is_match(&HOSTILE.replace(".*", "bc")));
        let selector = fill(json!({ "see": { "selector": "[id=\"${id}\"]" } }))["see"]["selector"].clone();
        assert_eq!(selector.as_str().unwrap().matches(['"', ']']).count(), 3, "{selector}");
    }

    #[test]
    fn a_doubled_dollar_is_plain_and_an_unknown_name_has_its_key() {
        assert_eq!(fill(json!({ "say": "echo $${PATH} $5" }))["say"], "echo ${PATH} $5");
        let step: Step = serde_json::from_value(json!({ "model": [{ "expect": { "absent": ["${x}"] } }] })).unwrap();
        assert_eq!(step.filled_in(&Variables::new()), Err(("model[0].expect.absent[0]".into(), "x".into())));
    }
}
