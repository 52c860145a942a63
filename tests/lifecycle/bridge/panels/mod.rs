//! The Echo tab and the bridge's panel, in Chromium on a real host. The pictures go to `target/tmp/panels/`.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{BINARY, DshTest, HOST, PYPI_HOST, assert_contains, run_in_host_image};

const SECRET: &str = "not-a-real-value-0000";
const FOLDER: &str = "tests/lifecycle/bridge/panels";

fn tool(name: &str) -> Value {
    let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
    json!({ "name": name, "description": "Works on the notes.", "inputSchema": schema })
}

/// It is not redacted, so only the tab can hide its secret.
fn cassette() -> String {
    let text = |text: &str| json!({ "content": [{ "type": "text", "text": text }] });
    let server = json!({ "name": "notes", "version": "1.0.0" });
    let exchanges = [
        (
            "initialize",
            json!({}),
            json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": server }),
        ),
        ("tools/list", json!({}), json!({ "tools": [tool("add"), tool("read")] })),
        (
            "tools/call",
            json!({ "name": "add", "arguments": { "text": "milk" } }),
            text(&format!("Saved <b>milk</b> as {SECRET}")),
        ),
        ("tools/call", json!({ "name": "read", "arguments": {} }), text("1. milk")),
    ];
    let entries = (0..).zip(exchanges).flat_map(|(id, (method, params, result))| {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let frames = [("c2s", 0, request), ("s2c", 42, json!({ "jsonrpc": "2.0", "id": id, "result": result }))];
        frames.map(|(direction, delay, frame)| json!({ "type": "frame", "t": id * 100 + delay, "dir": direction, "frame": frame }))
    });
    let command = ["notes-server", "--token", SECRET];
    let header =
        json!({ "type": "header", "cassetteVersion": 2, "startedAt": "2026-01-02T03:04:05Z", "command": command });
    [header].into_iter().chain(entries).map(|line| format!("{line}\n")).collect()
}

fn visit(host: &str) -> Value {
    let calls = json!([["mcp__notes__add", { "text": "milk" }], ["mcp__notes__add", { "text": "silk" }]]);
    let plan = json!({
        "sessions": { "session-shown": calls, "session-other": [["mcp__notes__read", {}]] },
        "bridge": { "allowlist": ["read", "glob", "grep", "write", "mcp__notes__read"], "denylist": ["grep"] },
    });
    let snapshot = json!({ "mcpCassetteContract": 1, "tools": [tool("add"), tool("read"), tool("delete")] });
    let files = [
        ("plan.json", plan.to_string().into_bytes()),
        ("cassettes/notes.cassette.jsonl", cassette().into_bytes()),
        ("cassettes/notes.snapshot.json", snapshot.to_string().into_bytes()),
        ("dsh-test", fs::read(BINARY).unwrap()),
    ];
    let run = DshTest::scenario("client-ok").args(["--dsh", host]).case("install-dsh").run();
    let sources = [FOLDER, "docker", "npm", "tests/agents/scripted-model.mjs"];
    let mut seen = run_in_host_image(run.assert_exit(0), &format!("{FOLDER}/visit.mjs"), &sources, &files);

    let pictures = Path::new(env!("CARGO_TARGET_TMPDIR")).join("panels").join(host.replace(':', "-"));
    fs::create_dir_all(&pictures).unwrap();
    for (name, view) in seen["views"].as_object_mut().unwrap() {
        let picture = BASE64_STANDARD.decode(view["screenshot"].take().as_str().unwrap()).unwrap();
        fs::write(pictures.join(format!("{name}.png")), picture).unwrap();
    }
    seen
}

#[track_caller]
fn assert_shows(seen: &Value, view: &str, parts: &[&str]) {
    let text = seen["views"][view]["text"].as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().for_each(|part| assert_contains(&text, part));
}

fn assert_the_tab_shows_a_hit_and_a_miss_and_no_secret(seen: &Value) {
    let hit = ["Hit 1. mcp__notes__add line 6 · 42 ms", "Saved <b>milk</b> as [REDACTED:keyctx:58da4e64]", "call_1"];
    let miss = ["Miss 2. mcp__notes__add", r#"at line 6 Path Recorded This call /arguments/text "milk" "silk""#];
    let cassettes = ["notes Replaying File not redacted", "Breaking delete the tool is gone", "leads outside"];
    assert_shows(seen, "echo-light", &[&hit[..], &miss, &cassettes].concat());
    assert_shows(seen, "echo-dark", &["命中 1. mcp__notes__add", "未命中 2.", "录制的工具与 notes.snapshot.json 一致"]);
    assert!(!seen.to_string().contains(SECRET) && !seen["views"].to_string().contains("<b>milk</b></pre>"));

    assert_eq!(seen["answer"]["value"]["cassettes"][0]["callCount"], 2, "another session's call is left out");
    assert_eq!(seen["snapshot"]["tools"], json!([tool("add"), tool("read")]));
    assert_contains(seen["pathAsId"]["error"].as_str().unwrap(), r#"no cassette has the id "../notes""#);
    assert_eq!(seen["stranger"], 403);
}

fn assert_the_bridge_passes_its_self_test(seen: &Value) {
    let status = ["Status On Address http://127.0.0.1:3080/mcp", "2025-11-25, 2026-07-28"];
    let tools = ["Allowed 3", "read → dsh_read", "Denied by your denylist 1 grep", "Always denied"];
    let steps = [
        "Passed A client with a handshake lists the tools 2025-11-25, tools: 3",
        "Passed A stateless client lists the tools 2026-07-28, tools: 3",
        "Passed A denied tool is refused",
        "Passed A page of another site is refused",
    ];
    assert_shows(seen, "bridge-light", &[&status[..], &tools, &steps].concat());
    assert_shows(seen, "bridge-dark", &["已开启", "通过 被禁止的工具遭到拒绝"]);
}

fn assert_both_work_on(host: &str) {
    let seen = visit(host);
    assert_the_tab_shows_a_hit_and_a_miss_and_no_secret(&seen);
    assert_the_bridge_passes_its_self_test(&seen);
    assert_eq!(seen["exceptions"], json!([]));
    assert_ne!(seen["views"]["echo-light"]["color"], seen["views"]["echo-dark"]["color"]);
}

#[test]
fn both_panels_work_on_the_npm_host() {
    assert_both_work_on(HOST);
}

#[test]
#[ignore = "long tier"]
fn both_panels_work_on_the_pypi_host() {
    assert_both_work_on(PYPI_HOST);
}
