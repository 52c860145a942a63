//! Secrets through the recorder, the scan and `verify`.

use serde_json::{Value, json};

use crate::desk::{CASSETTE, Desk, echo_call, json_lines};
use crate::support::assert_contains;

fn text(text: &str) -> Value {
    json!({ "result": { "content": [{ "type": "text", "text": text }] } })
}

fn call(id: usize, tool: &str, text: &str) -> String {
    echo_call(id, text).replace("echo", tool)
}

#[test]
fn a_secret_leaves_earlier_lines_too_and_a_scan_finds_what_an_older_recorder_left() {
    let desk = Desk::new();
    let login = json!({ "result": { "content": [], "structuredContent": { "token": "made-up-value-1" } } });
    let server = desk.canned(&json!({ "hint": text("try made-up-value-1 or made-up-value-2"), "login": login }));
    let session = call(1, "hint", "made-up-value-1") + &call(2, "login", "");
    let recorder = desk.command(&format!("record -o {CASSETTE} {server}")).env("NOTES_API_KEY", "made-up-value-2");
    assert_contains(&recorder.input(&session).run().assert_exit(0).stdout, "made-up-value-2");
    assert!(!desk.read(CASSETTE).contains("made-up"));
    desk.command(&format!("replay {CASSETTE}")).input(&session).run().assert_exit(0);
    desk.run(&format!("redact --scan {CASSETTE}")).assert_exit(0);

    desk.write("older.jsonl", desk.read(CASSETTE).replace("try ", "try made-up-value-1, "));
    desk.run("redact --scan older.jsonl").assert_exit(1).assert_says("result.content.0.text");
    desk.run("export-fixture older.jsonl --root . --out e.jsonl").assert_exit(2);
}

#[test]
fn the_users_rules_are_needed_to_add_to_a_cassette_and_not_to_replay_it() {
    let desk = Desk::new();
    desk.write("rules.json", "\u{feff}{\"patterns\": [{\"name\": \"badge\", \"regex\": \"E-\\\\d+\"}]}\r\n");
    let (server, session) = (desk.canned(&json!({ "echo": text("found E-123") })), echo_call(1, "find E-123"));
    desk.command(&format!("record --redact-config rules.json -o {CASSETTE} {server}"))
        .input(&session)
        .run()
        .assert_exit(0);
    assert!(
        !desk.read(CASSETTE).contains("E-123")
            && json_lines(&desk.read(CASSETTE))[0]["redaction"]["configHash"].is_string()
    );

    let replay = |session: &str| desk.command(&format!("replay {CASSETTE} --log log.jsonl")).input(session).run();
    replay(&session).assert_exit(0).assert_says("found [REDACTED:badge:");
    assert!(!desk.read("log.jsonl").contains("E-123"));
    replay(&session.replace("123", "124")).assert_exit(1);
    desk.run(&format!("verify {CASSETTE} {server}")).assert_exit(0);
    for command in [format!("record --mode append -o {CASSETTE}"), format!("replay {CASSETTE} --on-miss passthrough")] {
        desk.run(&format!("{command} {server}")).assert_exit(1).assert_says("another --redact-config");
    }
}

#[test]
fn verify_waits_for_a_task_and_gives_back_what_the_server_has_issued_this_time() {
    let desk = Desk::new();
    let task = |id: &str, status: &str| json!({ "taskId": id, "status": status });
    let server = |id: &str, polls_at_work: usize| {
        let polls = std::iter::repeat_n("working", polls_at_work)
            .chain(["completed"])
            .map(|it| json!({ "result": task(id, it) }));
        desk.canned(
            &json!({ "job": { "result": { "task": task(id, "working") } }, "tasks/get": polls.collect::<Vec<_>>() }),
        )
    };
    let poll = |id: u32| {
        format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": "tasks/get", "params": { "taskId": "old" } }))
    };
    let session = [crate::desk::HELLO, "\n", &call(1, "job", ""), &poll(2), &poll(3)].concat();
    desk.command(&format!("record -o {CASSETTE} {}", server("old", 1))).input(session).run().assert_exit(0);
    for polls_at_work in [0, 3] {
        desk.run(&format!("verify {CASSETTE} {}", server("new", polls_at_work)))
            .assert_exit(0)
            .assert_says("0 of 2 answers");
    }
}
