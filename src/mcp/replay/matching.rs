//! What makes two requests the same.

use serde_json::{Value, json};

use crate::mcp::cassette::{Cassette, Frame, Redaction, value, write_canonical};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;

/// Asking these again changes nothing on a server, and their params say only who asks, and for which page.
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

pub fn is_repeatable(method: &str) -> bool {
    REPEATABLE.contains(&method)
}

pub struct Matcher {
    volatile: Vec<Volatile>,
}

impl Matcher {
    /// `more` adds to the header's volatile fields.
    pub fn new(cassette: &Cassette, more: &[Volatile]) -> Result<Self, Diagnostic> {
        let mut volatile = cassette.header.volatile_fields().collect::<Result<Vec<_>, _>>()?;
        volatile.extend_from_slice(more);
        Ok(Self { volatile })
    }

    /// Equal for requests that match as they are written.
    pub fn key(&self, request: &Frame) -> String {
        self.key_of(request.method(), request.params().unwrap_or("{}"))
    }

    /// Equal for requests that match once the built-in rules have redacted them, however far they were before.
    pub fn redacted_key(&self, request: &Frame) -> String {
        self.key_of(request.method(), &Redaction::forgetful().json(request.params().unwrap_or("{}")))
    }

    fn key_of(&self, method: &str, params: &str) -> String {
        let mut key = String::with_capacity(256);
        self.write_essence(method, params, &mut key);
        // The essence is on one line.
        key + "\n" + method
    }

    /// The part of a request's params, or of a reply's result, that has to match. It is not redacted.
    pub fn essence(&self, method: &str, json: Option<&str>) -> String {
        let mut essence = String::new();
        self.write_essence(method, json.unwrap_or("{}"), &mut essence);
        essence
    }

    /// The same for a request, fit to be shown.
    pub fn shown(&self, request: &Frame, redaction: &mut Redaction) -> Value {
        let text = format!(r#"{{"params":{}}}"#, self.essence(request.method(), request.params()));
        let mut shown =
            value::read(&redaction.json(&text)).value.get_mut("params").map(Value::take).unwrap_or_default();
        if let Some(members) = shown.as_object_mut().filter(|_| request.method() == "tools/call") {
            members.entry("arguments").or_insert(json!({}));
        }
        shown
    }

    fn write_essence(&self, method: &str, json: &str, out: &mut String) {
        let stripped = (!self.volatile.is_empty()).then(|| {
            let mut params = value::read(json).value;
            self.volatile.iter().for_each(|volatile| volatile.strip(method, &mut params));
            params.to_string()
        });
        let keeps = |key: &str, value: &str| match method {
            "tools/call" => CALL_MEMBERS.contains(&key) && value != "null" && (key, value) != (CALL_MEMBERS[1], "{}"),
            _ if key == r#""cursor""# => value != "null",
            _ => key != r#""_meta""# && !is_repeatable(method),
        };
        write_canonical(stripped.as_deref().unwrap_or(json), &keeps, out);
    }
}
