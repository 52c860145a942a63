//! What makes two requests the same.

use serde_json::{Value, json};

use crate::mcp::cassette::{Cassette, Frame, Redaction, write_canonical};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;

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
/// As JSON.
const CALL_MEMBERS: [&str; 4] = [r#""name""#, r#""arguments""#, r#""inputResponses""#, r#""requestState""#];
const UNMATCHED_MEMBERS: [&str; 2] = [r#""_meta""#, r#""cursor""#];

pub fn is_repeatable(method: &str) -> bool {
    REPEATABLE.contains(&method)
}

pub struct Matcher {
    redacts: bool,
    volatile: Vec<Volatile>,
}

impl Matcher {
    /// `more` adds to the header's volatile fields.
    pub fn new(cassette: &Cassette, more: &[Volatile]) -> Result<Self, Diagnostic> {
        let parse = |text: &String| {
            Volatile::parse(text)
                .map_err(|fix| Diagnostic::input(format!("the cassette's volatile field {text:?} is refused"), fix))
        };
        let mut volatile = cassette.header.volatile.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        volatile.extend_from_slice(more);
        Ok(Self { redacts: cassette.header.redaction.applied, volatile })
    }

    /// Equal for requests that match, and for no others.
    pub fn key(&self, request: &Frame) -> String {
        let mut key = String::with_capacity(256);
        self.write_essence(request, self.redacts, &mut key);
        // The essence is on one line.
        key + "\n" + request.method()
    }

    /// The part of the params that has to match, fit to be shown.
    pub fn shown(&self, request: &Frame) -> Value {
        let mut text = String::new();
        self.write_essence(request, true, &mut text);
        let mut shown = serde_json::from_str(&text).unwrap_or(Value::String(text));
        if let Some(members) = shown.as_object_mut().filter(|_| request.method() == "tools/call") {
            members.entry("arguments").or_insert(json!({}));
        }
        shown
    }

    /// Recordings pass through here too, since another recorder redacts less than we do.
    fn write_essence(&self, request: &Frame, redacts: bool, out: &mut String) {
        let (method, text) = (request.method(), request.params().unwrap_or("{}"));
        if is_repeatable(method) {
            // Later pages come in their recorded order, and never in the place of a first one.
            let is_later = request.at(&["params", "cursor"]).is_some_and(|cursor| cursor != "null");
            return out.push_str(if is_later { "true" } else { "false" });
        }
        let mut text = if redacts { Redaction::default().json(text) } else { text.into() };
        if !self.volatile.is_empty()
            && let Ok(mut params) = serde_json::from_str::<Value>(&text)
        {
            self.volatile.iter().for_each(|volatile| volatile.strip(method, &mut params));
            text = params.to_string().into();
        }
        let keeps = |key: &str, value: &str| match method {
            "tools/call" => CALL_MEMBERS.contains(&key) && value != "null" && (key, value) != (CALL_MEMBERS[1], "{}"),
            _ => !UNMATCHED_MEMBERS.contains(&key),
        };
        write_canonical(&text, &keeps, out);
    }
}
