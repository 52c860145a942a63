use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::mcp::cassette::testing::{call, exchange, text_of};

fn ask(request: Value) -> Result<Value, String> {
    Request::deserialize(request).unwrap().answer().map_err(|error| error.message)
}

/// With a cassette `a` that was recorded at the start of 1970.
fn root() -> (TempDir, Value) {
    let (top, listing) =
        (tempfile::tempdir().unwrap(), exchange(1, "tools/list", "{}", r#"{"tools":[{"name":"add"}]}"#));
    let calls = [listing, call(2, "add", r#"{"n":1}"#, "one"), call(3, "add", r#"{"n":2}"#, "two")].concat();
    let cassette = text_of(&calls).replacen('{', r#"{"startedAt":"1970-01-01T00:00:00Z","#, 1);
    fs::create_dir(top.path().join("root")).unwrap();
    fs::write(top.path().join("root/a.cassette.jsonl"), cassette).unwrap();
    let settings = json!({ "root": top.path().join("root"), "bindings": [{ "id": "a" }] });
    (top, settings)
}

fn view(settings: &Value, session: &str, servers: Value) -> Value {
    ask(json!({ "op": "echo", "settings": settings, "session": session, "servers": servers })).unwrap()["cassettes"][0]
        .take()
}

#[test]
fn calls_that_end_together_are_tied_by_their_arguments_and_a_denied_one_to_nothing() {
    let (top, settings) = root();
    for (session, tool, n, at) in
        [("s", "a", 2, 1), ("other", "a", 1, 2), ("s", "a", 1, 60_000), ("s", "unbound", 1, 3)]
    {
        let call = json!({ "session": session, "callId": "c", "tool": format!("mcp__{tool}__add"), "at": at });
        ask(json!({ "op": "noteCall", "settings": settings, "call": call, "arguments": { "n": n } })).unwrap();
    }
    let view = view(&settings, "s", json!([]));
    let lines: Vec<_> =
        view["calls"].as_array().unwrap().iter().map(|call| call["interaction"]["line"].as_u64()).collect();
    assert_eq!((lines, &view["recordings"][2]["calls"]), (vec![Some(6), None], &json!([1])));
    assert!(!fs::read_to_string(top.path().join("root/a.calls.jsonl")).unwrap().contains(r#""n""#));
}

#[test]
fn the_mode_is_what_the_servers_row_does() {
    let (top, settings) = root();
    let cassette = top.path().join("root/a.cassette.jsonl");
    for (row, mode) in [
        (json!({ "serverName": "b" }), "absent"),
        (json!({ "serverName": "a", "args": ["mcp", "replay", "other.jsonl"] }), "live"),
        (json!({ "serverName": "a", "url": "http://127.0.0.1:1" }), "http"),
        (json!({ "serverName": "a", "args": ["mcp", "replay", cassette] }), "replay"),
        (
            json!({ "serverName": "a", "args": ["mcp", "replay", cassette, "--on-miss=passthrough", "--", "record"] }),
            "passthrough",
        ),
        (json!({ "serverName": "a", "args": ["mcp", "record", "-o", cassette] }), "record"),
    ] {
        assert_eq!(view(&settings, "s", json!([row]))["mode"], mode);
    }
}

#[test]
fn a_snapshot_is_saved_by_id_and_replaced_only_when_told() {
    let (_top, settings) = root();
    let save =
        |id, replaces| ask(json!({ "op": "saveSnapshot", "settings": settings, "id": id, "replaces": replaces }));
    assert!(save("a.cassette.jsonl", true).unwrap_err().starts_with("no cassette has the id"));
    assert_eq!([save("a", false), save("a", true)], [(); 2].map(|()| Ok(json!({ "toolCount": 1 }))));
    assert!(save("a", false).unwrap_err().ends_with("already exists"));
    assert_eq!(view(&settings, "s", json!([]))["contract"]["changes"], json!([]));
}

#[cfg(unix)]
#[test]
fn no_file_outside_the_root_is_read_or_written() {
    for name in ["a.cassette.jsonl", "a.replay.jsonl", "a.calls.jsonl", "a.snapshot.json"] {
        let (top, settings) = root();
        let (link, outside) = (top.path().join("root").join(name), top.path().join("outside"));
        fs::copy(top.path().join("root/a.cassette.jsonl"), &outside).unwrap();
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(&outside, link).unwrap();
        assert!(view(&settings, "s", json!([])).to_string().contains("leads outside"), "{name}");
        let _ = ask(json!({ "op": "saveSnapshot", "settings": settings, "id": "a", "replaces": true }));
        assert!(fs::read_to_string(outside).unwrap().contains("cassetteVersion"));
    }
}

#[test]
fn a_setting_that_is_unknown_or_unusable_is_named() {
    for (settings, cause) in [
        (json!({ "binding": [] }), "unknown field `binding`"),
        (json!({ "bindings": [{ "id": "a" }] }), "has bindings, and no root"),
        (json!({ "root": ".", "bindings": ["a"] }), "bindings[0]: invalid type"),
        (json!({ "root": ".", "bindings": [{ "id": "../a" }] }), "has the cassette id"),
        (json!({ "root": ".", "bindings": [{ "id": "a" }, { "id": "a" }] }), "binds a twice"),
    ] {
        let error = ask(json!({ "op": "echo", "settings": settings, "session": "s", "servers": [] })).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    for (settings, cause) in [
        (json!({ "denyList": [] }), "unknown field `denyList`"),
        (json!({ "denylist": "grep" }), "denylist: invalid type"),
    ] {
        let error =
            ask(json!({ "op": "bridge", "settings": settings, "address": "", "boundHost": "::1", "tools": [] }))
                .unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
