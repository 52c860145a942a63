//! Small cassettes for tests.

use std::path::Path;

use serde_json::json;

use super::Cassette;

pub const HEADER: &str = r#"{"type":"header","cassetteVersion":2,"transport":"stdio","redaction":{"applied":true}}"#;

/// An entry whose frame has these members besides `jsonrpc`.
pub fn entry(direction: &str, members: &str) -> String {
    format!(r#"{{"type":"frame","t":0,"dir":"{direction}","frame":{{"jsonrpc":"2.0",{members}}}}}"#)
}

pub fn exchange(id: u32, method: &str, params: &str, result: &str) -> [String; 2] {
    [
        entry("c2s", &format!(r#""id":{id},"method":"{method}","params":{params}"#)),
        entry("s2c", &format!(r#""id":{id},"result":{result}"#)),
    ]
}

pub fn call(id: u32, tool: &str, arguments: &str, answer: &str) -> [String; 2] {
    let result = json!({ "content": [{ "type": "text", "text": answer }] });
    exchange(id, "tools/call", &format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#), &result.to_string())
}

pub fn text_of(entries: &[String]) -> String {
    format!("{HEADER}\n{}\n", entries.join("\n"))
}

pub fn cassette(entries: &[String]) -> Cassette {
    Cassette::read_from(text_of(entries).as_bytes(), Path::new("test.cassette.jsonl")).unwrap()
}
