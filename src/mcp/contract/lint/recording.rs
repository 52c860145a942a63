//! Lints a cassette: whether it agrees with itself, what its server listed, and what that server handed back.

use std::collections::HashSet;

use serde_json::Value;

use super::{Level, Remark, Surface, members, of_tool, read};
use crate::mcp::cassette::{Cassette, Era, Stream, Transport};
use crate::mcp::contract::Catalog;

const DATA_METHODS: [&str; 5] = ["tools/call", "tasks/get", "tasks/result", "resources/read", "prompts/get"];

pub fn of_cassette(cassette: &Cassette) -> Vec<Remark> {
    let (mut remarks, mut listed) = (contradictions(cassette), Vec::new());
    for (request, response) in cassette.calls() {
        let (method, Some(response)) = (request.frame.method(), response) else { continue };
        let line = Some(response.line);
        if method == "tools/list" {
            let tools = response.frame.value_at(&["result", "tools"]);
            listed.extend(members(&tools).flat_map(|(_, tool)| of_tool(tool)).map(|it| Remark { line, ..it }));
        } else if DATA_METHODS.contains(&method) {
            let params = request.frame.value_at(&["params"]);
            let name = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str()).unwrap_or_default();
            let (subject, key) =
                (format!("{method} {name}"), if response.frame.is_error() { "error" } else { "result" });
            for (place, text) in data_texts(key.to_owned(), &response.frame.value_at(&[key])) {
                remarks.extend(read(Surface::Data, &subject, &place, text).map(|it| Remark { line, ..it }));
            }
        }
    }
    // Every listing of the tools counts, since a server may show a harmless one first or last.
    listed.extend(super::of_catalog(&Catalog::of_cassette(cassette)).into_iter().filter(|it| !it.owasp.is_empty()));
    let mut seen = HashSet::new();
    remarks.extend(listed.into_iter().filter(|it| seen.insert((it.code, it.subject.clone(), it.message.clone()))));
    remarks.sort_by_key(|remark| remark.level);
    remarks
}

/// Less images, sounds and other bytes.
fn data_texts(place: String, value: &Value) -> Vec<(String, &str)> {
    if let Value::String(text) = value {
        return vec![(place, text)];
    }
    let is_media = value["type"] == "image" || value["type"] == "audio";
    let read = members(value).filter(|(key, _)| key != "blob" && !(is_media && key == "data"));
    read.flat_map(|(key, inner)| data_texts(format!("{place}.{key}"), inner)).collect()
}

fn contradictions(cassette: &Cassette) -> Vec<Remark> {
    let (header, messages) = (&cassette.header, &cassette.messages);
    let (is_modern, is_stdio) = (header.era == Some(Era::Modern), header.transport == Transport::Stdio);
    let handshake = cassette.calls().map(|(it, _)| it).find(|it| it.frame.method() == "initialize");
    let standalone = messages.iter().find(|it| it.stream == Some(Stream::Standalone));
    let streamed = messages.iter().find(|it| it.stream.is_some());
    let in_header = |holds: bool| holds.then_some(1);
    let faults = [
        ("era-handshake", is_modern, handshake.map(|it| it.line), "the header says modern, and there is an initialize"),
        ("era-sessioned", is_modern, in_header(header.sessioned), "the header says modern, which has no sessions"),
        ("era-get-stream", is_modern, standalone.map(|it| it.line), "the header says modern, which has no GET stream"),
        ("transport-url", is_stdio, in_header(header.url.is_some()), "the header says stdio, and has a url"),
        (
            "transport-chunks",
            is_stdio,
            streamed.map(|it| it.line),
            "the header says stdio, and there is an event stream",
        ),
        (
            "transport-command",
            !is_stdio,
            in_header(header.command.is_some()),
            "the header says http, and has a command",
        ),
    ];
    let found = faults.into_iter().filter(|(_, applies, line, _)| *applies && line.is_some());
    found
        .map(|(code, _, line, message)| Remark { line, ..Remark::new(Level::Error, code, "cassette", message) })
        .collect()
}
