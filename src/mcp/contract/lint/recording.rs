//! Lints a cassette: whether it agrees with itself, what its server listed, and what that server handed back.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Level, Remark, Surface, UNREADABLE, members, of_instructions, of_item, read};
use crate::mcp::cassette::{Cassette, Direction, Era, Kind, Message, Noise, Stream, Transport, resembles_frame};
use crate::mcp::contract::Catalog;
use crate::mcp::record::GAP_MARK;

const DATA_METHODS: [&str; 5] = ["tools/call", "tasks/get", "tasks/result", "resources/read", "prompts/get"];

pub fn of_cassette(cassette: &Cassette) -> Vec<Remark> {
    let (mut remarks, mut seen) = ([contradictions(cassette), gaps(cassette)].concat(), HashSet::new());
    let requests: HashMap<_, _> = cassette.exchanges.iter().filter_map(|it| Some((it.response?, it.request))).collect();
    let responses = (0..)
        .zip(&cassette.messages)
        .filter(|(_, it)| it.direction == Direction::ToClient && it.frame.kind() == Kind::Response);
    for (index, Message { frame, line, .. }) in responses {
        let request = requests.get(&index).map(|request| &cassette.messages[*request].frame);
        let (mut found, answer) = (Vec::new(), frame.value_at(&[if frame.is_error() { "error" } else { "result" }]));
        if let Some(request) = request.filter(|request| DATA_METHODS.contains(&request.method())) {
            let params = request.value_at(&["params"]);
            let name = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str()).unwrap_or_default();
            let (subject, key) =
                (format!("{} {name}", request.method()), if frame.is_error() { "error" } else { "result" });
            for (place, text) in data_texts(key.to_owned(), &answer) {
                found.extend(read(Surface::Data, &subject, &place, text));
            }
        } else {
            // Every listing counts, even a second answer to one request, since a server may show a harmless one too.
            let items =
                Catalog::LISTS.iter().flat_map(|(_, field, _)| members(&answer[field]).map(move |it| (field, it.1)));
            let listed =
                items.flat_map(|(field, item)| of_item(field, item)).chain(of_instructions(&answer["instructions"]));
            found.extend(listed.filter(|it| seen.insert((it.code, it.subject.clone(), it.message.clone()))));
        }
        found.extend(
            frame
                .unreadable()
                .map(|cause| Remark::new(Level::Error, UNREADABLE, "cassette", format!("the answer {cause}"))),
        );
        remarks.extend(found.into_iter().map(|remark| Remark { line: Some(*line), ..remark }));
    }
    remarks.sort_by_key(|remark| remark.level);
    remarks
}

/// What the server said, or would have said, that no rule can read.
fn gaps(cassette: &Cassette) -> Vec<Remark> {
    let is_frame = |it: &&Noise| {
        it.direction == Direction::ToClient && (resembles_frame(&it.text) || it.text.starts_with(GAP_MARK))
    };
    let unreadable = |noise: &Noise| Remark {
        line: Some(noise.line),
        ..Remark::new(Level::Error, UNREADABLE, "cassette", "a frame from the server could not be read or kept")
    };
    let lists = Catalog::of_cassette(cassette).lists;
    let incomplete = Catalog::LISTS.into_iter().filter_map(|(_, field, _)| {
        let level = if field == "tools" { Level::Error } else { Level::Warn };
        Some(Remark::new(level, "list-incomplete", field, lists.get(field)?.as_ref().err()?))
    });
    cassette.noise.iter().filter(is_frame).map(unreadable).chain(incomplete).collect()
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
    let refused = header
        .volatile_fields()
        .filter_map(Result::err)
        .map(|it| ("header-volatile", Some(1), format!("{}: {}", it.message, it.fix)));
    let found = found.map(|(code, _, line, message)| (code, line, message.to_owned())).chain(refused);
    found.map(|(code, line, message)| Remark { line, ..Remark::new(Level::Error, code, "cassette", message) }).collect()
}
