//! What becomes of a request that was not recorded.

use serde_json::json;

use crate::desk::{CASSETTE, Desk, echo_call, json_lines};
use crate::support::{Client, assert_contains, post};

#[test]
fn a_miss_fails_closed_with_the_difference_and_the_session_goes_on() {
    let desk = Desk::with_echoes(&["milk"]);
    let calls = echo_call(1, "silk") + &echo_call(2, "milk");
    let run = desk.command(&format!("replay {CASSETTE} -- {}", desk.notes_server())).input(&calls).run();
    let answers = json_lines(&run.assert_exit(1).stdout);
    assert_eq!(answers[0]["error"]["code"], -32601);
    let difference = json!([{ "path": "/arguments/text", "recorded": "milk", "live": "silk" }]);
    assert_eq!(answers[0]["error"]["data"], json!({ "reason": "arguments-differ", "differences": difference }));
    assert_contains(&run.stderr, answers[0]["error"]["message"].as_str().unwrap());
    assert_eq!(answers[1]["result"]["content"][0]["text"], "echo: milk");
    assert_eq!(desk.starts(), 0);

    let (server, url) = desk.listen(&format!("replay {CASSETTE}"));
    let (status, response) = post(&url, &[], echo_call(1, "silk"));
    assert!(status == 200 && response.contains("-32601"), "{response}");
    server.stop().assert_exit(1);
}

#[test]
fn warn_borrows_an_answer_and_a_volatile_field_needs_none() {
    let desk = Desk::with_echoes(&["milk"]);
    for (flag, complains) in [("--on-miss warn", true), ("--volatile tools/call:/arguments/text", false)] {
        let run = desk.command(&format!("replay {CASSETTE} {flag}")).input(echo_call(1, "silk")).run();
        assert_contains(&run.assert_exit(0).stdout, "echo: milk");
        assert_eq!(run.stderr.contains("miss"), complains, "{}", run.stderr);
    }
}

#[test]
fn a_passthrough_starts_the_server_at_the_first_miss_and_keeps_its_answer() {
    let desk = Desk::with_echoes(&["milk"]);
    let line = format!("replay {CASSETTE} --on-miss passthrough -- {}", desk.notes_server());
    for starts_before in [0, 1] {
        let mut client = Client::connect("legacy", &desk.words(&line));
        assert_eq!(client.text_of("echo", json!({ "text": "milk" })), "echo: milk");
        assert_eq!(desk.starts(), starts_before);
        assert_eq!(client.text_of("add", json!({ "text": "eggs" })), "note 1: eggs");
        client.peer.finish();
        assert_eq!(desk.starts(), 1);
    }
    let added = json_lines(&desk.read(CASSETTE)).pop().unwrap();
    assert_eq!([&added["origin"], &added["frame"]["id"]], ["live", "live-1"]);

    let run = desk.command(&format!("replay {CASSETTE} --on-miss passthrough -- false")).input(echo_call(1, "a")).run();
    assert_contains(&run.assert_exit(1).stdout, "-32603");
    desk.run(&format!("replay {CASSETTE} --on-miss passthrough")).assert_exit(1).assert_says("needs the real server");
}
