//! What makes two requests the same.

use std::io::Write;

use serde_json::{Map, Value};

use crate::cassette::{Cassette, Frame, Redaction, Volatile};
use crate::finding::Trouble;

/// Asking these again changes nothing on a server, and their params say only who asks, or for which page.
const REPEATABLE: [&str; 7] = [
    "initialize",
    "server/discover",
    "ping",
    "tools/list",
    "resources/list",
    "resources/templates/list",
    "prompts/list",
];
const CALL_MEMBERS: [&str; 4] = ["name", "arguments", "inputResponses", "requestState"];

pub fn is_repeatable(method: &str) -> bool {
    REPEATABLE.contains(&method)
}

pub struct Matcher {
    redacts: bool,
    volatile: Vec<Volatile>,
}

impl Matcher {
    /// `more` adds to the header's volatile fields.
    pub fn new(cassette: &Cassette, more: &[Volatile]) -> Result<Self, Trouble> {
        let parse = |text: &String| {
            Volatile::parse(text)
                .map_err(|fix| Trouble::new(format!("the cassette's volatile field {text:?} is refused"), fix))
        };
        let mut volatile = cassette.header.volatile.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        volatile.extend_from_slice(more);
        Ok(Self { redacts: cassette.header.redaction.applied, volatile })
    }

    /// Equal for requests that match, and for no others.
    pub fn key(&self, request: &Frame) -> Vec<u8> {
        let mut key = Vec::with_capacity(128);
        write_text(request.method(), &mut key);
        write_canonical(&self.essence(request, self.redacts), &mut key);
        key
    }

    /// The part of the params that has to match, fit to be shown.
    pub fn shown(&self, request: &Frame) -> Value {
        self.essence(request, true)
    }

    /// Recordings pass through here too, since another recorder redacts less than we do.
    fn essence(&self, request: &Frame, redacts: bool) -> Value {
        let (method, text) = (request.method(), request.params().unwrap_or("{}"));
        if is_repeatable(method) {
            // Later pages come in their recorded order, and never in the place of a first one.
            return Value::Bool(request.at(&["params", "cursor"]).is_some_and(|cursor| cursor != "null"));
        }
        let text = if redacts { Redaction::default().json(text) } else { text.into() };
        // What a `Value` cannot hold, such as half a surrogate pair, has to match letter for letter.
        let mut params = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text));
        self.volatile.iter().for_each(|volatile| volatile.strip(method, &mut params));
        match params.as_object_mut() {
            Some(members) if method == "tools/call" => {
                members.retain(|key, value| CALL_MEMBERS.contains(&key.as_str()) && !value.is_null());
                if !members.contains_key("arguments") {
                    members.insert("arguments".to_owned(), Map::new().into());
                }
            }
            Some(members) => members.retain(|key, _| key != "_meta" && key != "cursor"),
            None => {}
        }
        params
    }
}

/// The order of keys makes no difference, and nor does `1.0` for `1`.
fn write_canonical(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            out.push(b'{');
            for (key, value) in members {
                write_text(key, out);
                write_canonical(value, out);
            }
            out.push(b'}');
        }
        Value::Array(items) => {
            out.push(b'[');
            items.iter().for_each(|item| write_canonical(item, out));
            out.push(b']');
        }
        Value::String(text) => write_text(text, out),
        // Adding zero makes -0 into 0.
        Value::Number(number) if number.is_f64() => drop(write!(out, "{},", number.as_f64().unwrap_or_default() + 0.0)),
        scalar => drop(write!(out, "{scalar},")),
    }
}

/// No text holds the byte that ends it here.
fn write_text(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(0xff);
}
