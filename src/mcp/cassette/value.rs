//! Reads the JSON of a frame as a client in JavaScript would, which accepts more than `serde_json` does.

use serde_json::Value;

use super::tokens::{decode, tokens};
use crate::support::text::well_formed_json;

/// Less than `serde_json`'s own limit, so that the value can be put inside another and read again.
pub const MAX_DEPTH: usize = 100;

pub struct Read {
    pub value: Value,
    /// Otherwise, what lies deeper than `MAX_DEPTH` is kept as a string of JSON.
    pub is_whole: bool,
}

/// `json` must be valid. Half a surrogate pair becomes a replacement character, and a number out of range a string.
pub fn read(json: &str) -> Read {
    let (mut plain, mut depth, mut deep_from, mut is_whole) = (String::with_capacity(json.len()), 0_usize, 0, true);
    for place in tokens(json) {
        let token = json.get(place.clone()).unwrap_or_default();
        let (opens, closes) = (matches!(token, "{" | "["), matches!(token, "}" | "]"));
        depth += usize::from(opens);
        let is_huge = || token.parse::<f64>().is_ok_and(f64::is_infinite);
        match depth.saturating_sub(MAX_DEPTH) {
            0 if token.contains("\\u") => plain += &well_formed_json(token),
            0 if is_huge() => plain += &Value::from(token).to_string(),
            0 => plain += token,
            1 if opens => (deep_from, is_whole) = (place.start, false),
            1 if closes => plain += &Value::from(json.get(deep_from..place.end)).to_string(),
            _ => {}
        }
        depth = depth.saturating_sub(usize::from(closes));
    }
    serde_json::from_str(&plain).map_or(Read { value: json.into(), is_whole: false }, |value| Read { value, is_whole })
}

/// The JSON of one member of the object that `json` starts with. Of two with one key, the last counts.
pub fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    let (mut depth, mut found, mut start, mut previous) = (0_usize, None, None, "");
    for place in tokens(json.starts_with('{').then_some(json)?) {
        let token = json.get(place.clone())?;
        match (depth, token) {
            (1, ":") if decode(previous) == key => start = Some(place.end),
            (1, "," | "}") => found = start.take().and_then(|start| json.get(start..place.start)).or(found),
            _ => {}
        }
        depth = (depth + usize::from(matches!(token, "{" | "["))).checked_sub(matches!(token, "}" | "]").into())?;
        if depth == 0 {
            break;
        }
        previous = token;
    }
    found.map(str::trim_ascii)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_part_hides_none_of_the_others() {
        let deep = format!("{}1{}", "[".repeat(50_000), "]".repeat(50_000));
        for (odd, is_whole) in [(r#""\ud83d""#, true), (r#"{"\udc00":1}"#, true), ("-1e999", true), (&deep, false)] {
            let json = format!(r#"{{"\ud800": 0, "odd": {odd}, "n\u0061me": "x", "name" : ["é\u00e9"] }} rest"#);
            assert_eq!([member(&json, "name"), member(&json, "odd")], [Some(r#"["é\u00e9"]"#), Some(odd)]);
            let read = read(json.trim_end_matches("rest"));
            assert_eq!((read.value["name"][0].as_str(), read.is_whole), (Some("éé"), is_whole));
        }
        assert_eq!([member(r#"{"a":{"b":1}}"#, "b"), member(r#"["b"]"#, "b")], [None, None]);
    }
}
