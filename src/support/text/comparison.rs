//! Compares an expected value with JSON text.
//!
//! The text is read only as deep as the expectation goes, and its numbers keep their digits.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::well_formed_json;

#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    /// An object may have more keys than are expected.
    AtLeast,
    Exactly,
}

pub struct Difference {
    pub path: String,
    pub expected: Value,
    /// As JSON. `None` if there is nothing at the path.
    pub actual: Option<String>,
    /// Two numbers agree in all the digits that a scenario keeps, and have more.
    pub is_undecided: bool,
}

pub fn parse_json(text: &str) -> Option<Box<RawValue>> {
    serde_json::from_str(&well_formed_json(text)).ok()
}

pub fn is_structured(json: &RawValue) -> bool {
    json.get().starts_with(['{', '['])
}

/// The member with this key, or the item with this index.
pub fn child<'a>(json: &'a RawValue, key: &str) -> Option<&'a RawValue> {
    members(json)
        .and_then(|mut members| members.remove(key))
        .or_else(|| items(json)?.get(key.parse::<usize>().ok()?).copied())
}

/// Where `actual` departs from `expected`. Lists must match item by item.
pub fn difference(expected: &Value, actual: Option<&RawValue>, keys: Keys, path: &str) -> Option<Difference> {
    let differs = |is_undecided| {
        Some(Difference {
            path: path.to_owned(),
            expected: expected.clone(),
            actual: actual.map(on_one_line),
            is_undecided,
        })
    };
    let Some(actual) = actual else { return differs(false) };
    let inner = |key: &dyn std::fmt::Display, wanted, found| difference(wanted, found, keys, &format!("{path}.{key}"));
    match expected {
        Value::Object(wanted) => match members(actual) {
            Some(found) if keys == Keys::AtLeast || found.len() == wanted.len() => {
                wanted.iter().find_map(|(key, value)| inner(key, value, found.get(key).copied()))
            }
            _ => differs(false),
        },
        Value::Array(wanted) => match items(actual) {
            Some(found) if found.len() == wanted.len() => {
                wanted.iter().zip(found).enumerate().find_map(|(index, (value, item))| inner(&index, value, Some(item)))
            }
            _ => differs(false),
        },
        Value::Number(wanted) => match is_same_number(wanted, actual.get()) {
            Some(true) => None,
            is_same => differs(is_same.is_none()),
        },
        _ if serde_json::from_str::<Value>(actual.get()).is_ok_and(|found| found == *expected) => None,
        _ => differs(false),
    }
}

/// `None` if that cannot be told.
fn is_same_number(wanted: &Number, found: &str) -> Option<bool> {
    let is_whole = found.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    let is_near = found.parse::<f64>().ok() == wanted.as_f64();
    match wanted.as_i128() {
        Some(whole) if is_whole => Some(found.parse() == Ok(whole)),
        None if is_whole && is_near && found.parse::<i64>().is_err() => None,
        _ => Some(is_near),
    }
}

fn members(json: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json.get()).ok()
}

fn items(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}

/// JSON has no line break inside a string.
fn on_one_line(json: &RawValue) -> String {
    json.get().lines().map(str::trim).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The path of the difference, with a question mark if it is undecided.
    fn compare(expected: Value, text: &str) -> Option<String> {
        let found = difference(&expected, parse_json(text).as_deref(), Keys::AtLeast, "$")?;
        Some(found.path + if found.is_undecided { "?" } else { "" })
    }

    #[test]
    fn numbers_are_compared_by_all_their_digits_or_not_at_all() {
        for (expected, text) in
            [(json!(2), "2.0"), (json!(2.0), "2"), (json!(1000), "1e3"), (json!(u64::MAX), "18446744073709551615")]
        {
            assert_eq!(compare(expected, text), None, "{text}");
        }
        assert_eq!(compare(json!(1234567890123456700_u64), "1234567890123456789").unwrap(), "$");
        assert_eq!(compare(json!(1), "\"1\"").unwrap(), "$");
        assert_eq!(compare(json!([1e25]), "[10000000000000000000000001]").unwrap(), "$.0?");
    }

    #[test]
    fn what_no_expectation_looks_at_may_be_anything() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let text = format!(r#"{{ "deep": {deep}, "huge": 1e999, "\ud83d": "\ud83d", "ok": true }}"#);
        assert_eq!(compare(json!({ "ok": true }), &text), None);
        assert_eq!(compare(json!({ "deep": [[1]] }), &text).unwrap(), "$.deep.0.0");
    }
}
