//! The parts of a request that 2026-07-28 repeats in HTTP headers.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::mcp::cassette::Frame;
use crate::support::text::as_text;

const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// Each header's name and its plain value. `schema_of` gives a tool's `inputSchema`.
pub fn mirrored(request: &Frame, schema_of: impl FnOnce(&str) -> Option<Value>) -> Vec<(String, String)> {
    let (method, params) = (request.method(), request.value_at(&["params"]));
    let name = match method {
        "tools/call" | "prompts/get" => params["name"].as_str(),
        "resources/read" => params["uri"].as_str(),
        _ => params["taskId"].as_str(),
    };
    let mut headers = vec![("mcp-method".to_owned(), method.to_owned())];
    headers.extend(name.map(|name| ("mcp-name".to_owned(), name.to_owned())));
    if let Some(schema) = name.filter(|_| method == "tools/call").and_then(schema_of) {
        marked_arguments(&schema, &params["arguments"], &mut headers);
    }
    headers
}

fn marked_arguments(schema: &Value, argument: &Value, headers: &mut Vec<(String, String)>) {
    if let Some(name) = schema["x-mcp-header"].as_str().filter(|_| !argument.is_null()) {
        headers.push((format!("mcp-param-{name}"), as_text(argument)));
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        marked_arguments(property, &argument[key], headers);
    }
}

pub fn encode(value: &str) -> String {
    let is_plain = value.trim() == value && value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_plain && !value.starts_with(ENCODED.0) {
        return value.to_owned();
    }
    [ENCODED.0, &BASE64_STANDARD.encode(value), ENCODED.1].concat()
}

pub fn decode(header: &str) -> Option<String> {
    match header.strip_prefix(ENCODED.0).and_then(|rest| rest.strip_suffix(ENCODED.1)) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(header.to_owned()),
    }
}
