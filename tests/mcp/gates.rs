//! What could not be read is never a pass, a good file is never lost, and no server is left running.

use serde_json::{Value, json};

use crate::desk::{CASSETTE, Desk, HELLO, echo_call, echo_tool, json_lines};
use crate::support::{Peer, eventually};

fn page(tool: Value, next: Value) -> Value {
    json!({ "result": { "tools": [tool], "nextCursor": next } })
}

fn saying(description: &str) -> Value {
    json!({ "name": "b", "description": description, "inputSchema": {} })
}

#[test]
fn a_list_that_fails_is_an_error_and_leaves_the_snapshot_as_it_was() {
    let (desk, failure) = (Desk::new(), json!({ "error": { "code": -32603, "message": "broken" } }));
    desk.write("s.json", "the old one");
    let deep = (0..120).fold(json!(1), |inner, _| json!([inner]));
    for answers in [
        json!({ "tools/list": "exit" }),
        json!({ "tools/list": failure }),
        json!({ "tools/list": page(echo_tool(), json!("next")), "tools/list next": { "error": { "code": -32601 } } }),
        json!({ "tools/list": { "jsonrpc": "2.1", "result": { "tools": [] } } }),
        json!({ "tools/list": page(json!({ "name": "a", "_meta": deep }), Value::Null) }),
    ] {
        let server = desk.canned(&answers);
        desk.run(&format!("snapshot --update -f s.json {server}")).assert_exit(2);
        assert!(!desk.run(&format!("check {server}")).terminal().contains("passed"), "{answers}");
    }
    assert_eq!(desk.read("s.json"), "the old one");
    desk.run(&format!("check {}", desk.canned(&json!({})))).assert_exit(0).assert_says("0 tools");
    let dying = json!({ "capabilities": { "prompts": {} }, "prompts/list": "exit" });
    desk.run(&format!("check {}", desk.canned(&dying))).assert_exit(2);
}

#[test]
fn an_empty_cursor_leads_to_a_page_unless_the_server_starts_again() {
    let (desk, first) = (Desk::new(), page(echo_tool(), json!("")));
    let answers = json!({ "tools/list": first, "tools/list ": page(saying("<system>"), Value::Null) });
    desk.run(&format!("check {}", desk.canned(&answers))).assert_exit(1).assert_says("2 tools");
    desk.run(&format!("check {}", desk.canned(&json!({ "tools/list": first })))).assert_exit(0).assert_says("1 tool");
}

#[test]
fn a_waiver_needs_a_reason_and_covers_one_rule_of_one_tool() {
    let desk = Desk::new();
    let server = desk.canned(&json!({ "tools/list": page(saying("Lists the names in .env"), Value::Null) }));
    let check = |flags: &str| desk.run(&format!("check {flags} {server}"));
    check("--waive 'CAS-L005:b=that is its job'").assert_exit(0).assert_says("waived: that is its job");
    check("--format sarif --waive 'CAS-L005:b=why'").assert_exit(0).assert_says(r#""justification": "why""#);
    check("--waive CAS-L005:a=why --waive CAS-L001:b=why").assert_exit(1).assert_says("matches no finding");
    check("--waive CAS-L005:b").assert_exit(2).assert_says("RULE:TOOL=REASON");
    check("--waive L005:b=why").assert_exit(2).assert_says("there is no rule");
}

#[test]
fn a_cassette_is_replaced_only_by_a_session_that_went_well() {
    let desk = Desk::with_echoes(&["milk"]);
    let (before, session) = (desk.read(CASSETTE), format!("{HELLO}\n{}", echo_call(1, "eggs")));
    let record =
        |server: &str| desk.command(&format!("record --mode all -o {CASSETTE} {server}")).input(&session).run();
    record("false").assert_exit(1).assert_says("is left as it was");
    assert!(!desk.path("session.jsonl.partial").exists());
    record(&desk.canned(&json!({ "echo": "exit" })))
        .assert_exit(3)
        .assert_says("This session is in session.jsonl.partial");
    assert_eq!(desk.read(CASSETTE), before);

    record(&desk.canned(&json!({ "echo": { "result": {} } }))).assert_exit(0);
    assert!(json_lines(&desk.read(CASSETTE)).len() == 5 && !desk.path("session.jsonl.partial").exists());
}

#[test]
fn no_server_outlives_its_command_however_that_ends() {
    let desk = Desk::new();
    let server = format!("-- sh -c \"{}; true\"", desk.canned(&json!({ "lingers": true })));
    let is_running = || {
        let (pid, mut system) = (desk.read("pid").parse().unwrap(), sysinfo::System::new().unwrap());
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), false);
        system.process(pid).is_some_and(|process| process.status() != sysinfo::ProcessStatus::Zombie)
    };
    for command in ["check".to_owned(), format!("record -o {CASSETTE}")] {
        desk.command(&format!("{command} {server}")).input(HELLO.to_owned() + "\n").run().assert_exit(0);
        assert!(!is_running(), "{command}");
        std::fs::remove_file(desk.path("pid")).unwrap();
    }
    let words = desk.words(&format!("record -o killed.jsonl {server}"));
    let recorder = Peer::start(std::process::Command::new(&words[0]).args(&words[1..]));
    eventually("the server has started", || desk.path("pid").metadata().is_ok_and(|it| it.len() > 0));
    drop(recorder);
    eventually("the server has ended", || !is_running());
}

#[test]
fn a_file_with_no_line_end_is_refused_at_the_limit() {
    let desk = Desk::new();
    desk.run("lint /dev/zero").assert_exit(1).assert_says("the line is over the limit of 4 MiB");
    desk.run("redact --scan /dev/zero").assert_exit(2).assert_says("over the limit");
}
