//! One spelling for equal JSON: the order of keys makes no difference, nor an escape, nor `1.0` for `1`.
//!
//! It works on the text, since to build a `Value` would take most of a replay's time.

use std::fmt::Write;
use std::iter::Peekable;

use super::tokens::tokens;

/// Below this the text stays as it is.
const MAX_DEPTH: usize = 128;

/// Whether a member stays, by the JSON of its key and of its value.
type Keeps<'a> = &'a dyn Fn(&str, &str) -> bool;

/// `json` must be valid. `keeps` applies to the outermost object alone.
pub fn write_canonical(json: &str, keeps: Keeps<'_>, out: &mut String) {
    write_value(&mut tokens(json).filter_map(|place| json.get(place)).peekable(), keeps, 0, out);
}

fn write_value<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    keeps: Keeps<'_>,
    depth: usize,
    out: &mut String,
) {
    match tokens.next().unwrap_or_default() {
        opening @ ("{" | "[") if depth == MAX_DEPTH => {
            out.push_str(opening);
            let mut open = 1;
            while open > 0
                && let Some(token) = tokens.next()
            {
                open += i64::from(matches!(token, "{" | "[")) - i64::from(matches!(token, "}" | "]"));
                out.push_str(token);
            }
        }
        "{" => write_object(tokens, keeps, depth + 1, out),
        "[" => {
            out.push('[');
            while tokens.peek().is_some_and(|token| *token != "]") {
                write_value(tokens, &|_, _| true, depth + 1, out);
                out.extend(tokens.next_if_eq(&","));
            }
            out.extend(tokens.next());
        }
        scalar => write_scalar(scalar, out),
    }
}

fn write_object<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    keeps: Keeps<'_>,
    depth: usize,
    out: &mut String,
) {
    let (start, mut members) = (out.len(), Vec::new());
    while let Some(key) = tokens.next().filter(|token| *token != "}") {
        let begins = out.len();
        write_scalar(key, out);
        let colon = out.len();
        out.extend(tokens.next());
        write_value(tokens, &|_, _| true, depth, out);
        if out.get(begins..colon).zip(out.get(colon + 1..)).is_some_and(|(key, value)| keeps(key, value)) {
            members.push(begins..out.len());
        }
        tokens.next_if_eq(&",");
    }
    // They are written again in order, after the first copy, which then goes.
    let end = out.len();
    members.sort_unstable_by(|first, second| out.get(first.clone()).cmp(&out.get(second.clone())));
    out.push('{');
    for (index, member) in members.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        out.extend_from_within(member);
    }
    out.push('}');
    out.drain(start..end);
}

/// Half a surrogate pair, and a whole number of any length, have to match letter for letter.
fn write_scalar(token: &str, out: &mut String) {
    let _ = match token.as_bytes() {
        [b'"', rest @ ..]
            if rest.contains(&b'\\')
                && let Ok(text) = serde_json::from_str::<serde_json::Value>(token) =>
        {
            write!(out, "{text}")
        }
        // Adding zero makes -0 into 0.
        [b'-' | b'0'..=b'9', ..]
            if (token == "-0" || token.contains(['.', 'e', 'E']))
                && let Some(number) = token.parse::<f64>().ok().filter(|number| number.is_finite()) =>
        {
            write!(out, "{}", number + 0.0)
        }
        _ => out.write_str(token),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(json: &str) -> String {
        let mut out = String::new();
        write_canonical(json, &|key, value| key != r#""gone""# && value != "null", &mut out);
        out
    }

    #[test]
    fn equal_values_have_one_spelling_and_only_the_outermost_members_are_dropped() {
        let json = r#" { "b": [1.0, -0, 1e2, 0.5, [], {}], "gone": {"a": 1}, "\u0061": {"y": null, "gone": "\u00e9\/\n"}, "c": null } "#;
        assert_eq!(canonical(json), r#"{"a":{"gone":"é/\n","y":null},"b":[1,0,100,0.5,[],{}]}"#);
    }

    #[test]
    fn what_a_value_cannot_hold_stays_as_it_is() {
        let deep = format!("{}1{}", r#"[{"a":"#.repeat(50_000), "}]".repeat(50_000));
        for json in [r#"["\ud800",123456789012345678901234567891,1e999]"#, &deep] {
            assert!(canonical(json) == json);
        }
    }
}
