//! The Echo tab: each bound cassette, and what one session has done with it. All of it is redacted again here.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::binding::{Binding, Bindings, File};
use super::calls::{Call, tie};
use crate::mcp::cassette::log::{Event, Log};
use crate::mcp::cassette::{Cassette, Difference, Redaction};
use crate::mcp::contract::{Catalog, Snapshot};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::text::{excerpt, pretty_json};

/// Of calls, of recordings and of changes.
const ITEMS_SHOWN: usize = 200;
const CHARACTERS_SHOWN: usize = 4000;

/// A row of DSH's MCP client, as it is configured.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct McpServer {
    server_name: Value,
    #[serde(default)]
    args: Value,
    #[serde(default)]
    url: Value,
}

pub fn view(bindings: &Bindings, session: &str, servers: &[McpServer]) -> Value {
    let describe = |binding: &Binding| {
        let mut view = cassette_view(binding, session).unwrap_or_else(|error| json!({ "error": problem(&error) }));
        (view["id"], view["serverName"]) = (json!(binding.id), json!(binding.server_name()));
        (view["file"], view["mode"]) = (json!(binding.name_of(File::Cassette)), json!(mode(binding, servers)));
        view
    };
    json!({ "cassettes": bindings.0.iter().map(describe).collect::<Vec<_>>() })
}

pub fn save_snapshot(binding: &Binding, replaces: bool) -> Result<Value, Diagnostic> {
    let (cassette, path) = (binding.path_of(File::Cassette)?, binding.path_of(File::Snapshot)?);
    files::keep_apart(&path, &cassette)?;
    if path.exists() && !replaces {
        return Err(Diagnostic::input(format!("{} already exists", path.display()), "refresh the tab, and replace it"));
    }
    let snapshot = Snapshot::of(&Catalog::of_cassette(&Cassette::read(&cassette)?))?;
    files::write(&path, &pretty_json(&snapshot)).map(|()| json!({ "toolCount": snapshot.tools.len() }))
}

fn cassette_view(binding: &Binding, session: &str) -> Result<Value, Diagnostic> {
    let (cassette, log) = (Cassette::read(&binding.path_of(File::Cassette)?)?, binding.path_of(File::Log)?);
    let (header, mut redaction) = (&cassette.header, cassette.taught(Redaction::default()));
    let server = header.command.as_ref().map(|words| redaction.command(words).join(" "));
    let server = server.or_else(|| header.url.as_ref().map(|url| redaction.argument(url)));

    // A replay logs what it serves. A recorder has only the cassette, and a passthrough is in both.
    let mut events = if log.exists() { Log::read(&log)?.events } else { Vec::new() };
    let logged = events.len();
    events.extend(Event::recorded(&cassette, &mut redaction));
    events
        .iter_mut()
        .skip(logged)
        .zip(cassette.calls())
        .filter(|(_, (it, _))| it.is_live)
        .for_each(|(it, _)| it.at = None);
    Event::redact_all(&mut events, &mut redaction);

    let calls = Call::read_all(binding)?;
    let own: Vec<_> =
        calls.iter().zip(tie(&calls, &events, binding.server_name())).filter(|(it, _)| it.session == session).collect();
    let shown_calls = own.iter().zip(1..).skip(own.len().saturating_sub(ITEMS_SHOWN)).map(|((call, tied), number): (_, usize)| {
        json!({ "number": number, "callId": call.call_id, "tool": call.tool, "interaction": tied.map(|it| interaction(&events[it])) })
    });
    let recording = |event: &Event| {
        let users = own
            .iter()
            .zip(1..)
            .filter(|((_, tied), _): &(_, usize)| tied.is_some_and(|it| events[it].line == event.line));
        json!({ "interaction": interaction(event), "calls": users.map(|(_, number)| number).collect::<Vec<_>>() })
    };
    let catalog = Catalog::of_cassette(&cassette);
    Ok(json!({
        "server": server.map(|text| excerpt(&text, CHARACTERS_SHOWN)),
        "transport": header.transport,
        "protocol": excerpt(&catalog.protocol_version, 80),
        "format": header.cassette_version,
        "recordedAt": excerpt(&header.started_at, 80),
        "isRedacted": header.redaction.applied,
        "hasOwnRules": header.redaction.config_hash.is_some(),
        "callCount": own.len(),
        "calls": shown_calls.collect::<Vec<_>>(),
        "recordingCount": events.len() - logged,
        "recordings": events.iter().skip(logged).take(ITEMS_SHOWN).map(recording).collect::<Vec<_>>(),
        "contract": contract(binding, &catalog, &mut redaction),
    }))
}

fn interaction(event: &Event) -> Value {
    let pretty = |value: &Value| (!value.is_null()).then(|| excerpt(&format!("{value:#}"), CHARACTERS_SHOWN));
    let difference = |Difference { path, recorded, live }: &Difference| {
        let [recorded, live] =
            [recorded, live].map(|side| side.as_ref().and_then(|it| pretty(it).or(Some("null".into()))));
        json!({ "path": path, "recorded": recorded, "live": live })
    };
    let miss = event.miss.as_ref().map(|miss| {
        let differences: Vec<_> = miss.differences.iter().map(difference).collect();
        json!({ "reason": miss.reason, "message": miss.message, "nearestLine": miss.nearest_line, "differences": differences })
    });
    json!({
        "state": event.state,
        "method": event.method,
        "name": excerpt(event.name(), 200),
        "arguments": pretty(if event.method == "tools/call" { &event.params["arguments"] } else { &event.params }),
        "result": pretty(event.answer.get("result").unwrap_or(&event.answer)),
        "hasError": event.has_error(),
        "durationMs": event.duration_ms,
        "line": event.line,
        "miss": miss,
    })
}

/// How the cassette's tools differ from its snapshot.
fn contract(binding: &Binding, catalog: &Catalog, redaction: &mut Redaction) -> Value {
    let path = binding.path_of(File::Snapshot);
    let mut view =
        json!({ "file": binding.name_of(File::Snapshot), "exists": path.as_ref().is_ok_and(|it| it.exists()) });
    let compare = |path: &Path| match path.exists() {
        true => Snapshot::read(path)?.changes_to(catalog),
        false => Snapshot::of(catalog).map(|_| (Vec::new(), None)),
    };
    match path.and_then(|path| compare(&path)) {
        Ok((changes, warning)) => {
            (view["changeCount"], view["isPartial"]) = (changes.len().into(), warning.is_some().into());
            view["changes"] = redaction.value(&json!(changes.iter().take(ITEMS_SHOWN).collect::<Vec<_>>()));
        }
        Err(error) => view["error"] = problem(&error),
    }
    view
}

/// What the server's row does with this cassette. Over HTTP only another process knows.
fn mode(binding: &Binding, servers: &[McpServer]) -> &'static str {
    let Some(server) = servers.iter().find(|it| it.server_name == binding.server_name()) else { return "absent" };
    let words = server.args.as_array().into_iter().flatten().filter_map(Value::as_str).take_while(|word| *word != "--");
    let words: Vec<_> = words
        .map(|word| word.split_once('=').filter(|_| word.starts_with("--")).map_or(word, |(_, value)| value))
        .collect();
    let place = |path: &Path| files::destination(&files::absolute(path).ok()?);
    let cassette = binding.path_of(File::Cassette).ok().and_then(|path| place(&path));
    match words.iter().any(|word| cassette.is_some() && place(Path::new(word)) == cassette) {
        false if server.url.is_null() => "live",
        false => "http",
        true if words.contains(&"record") => "record",
        true if words.contains(&"passthrough") => "passthrough",
        true => "replay",
    }
}

fn problem(error: &Diagnostic) -> Value {
    json!(Redaction::default().argument(&error.to_string()))
}
