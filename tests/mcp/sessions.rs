//! Sessions in which more happens than question and answer, with the official client and server.

use serde_json::json;

use crate::desk::{CASSETTE, Desk, HELLO, echo_call, json_lines, script_line};
use crate::support::{Client, Peer, agent, assert_contains, post, request};

const SERVER: &str = "asking-server.mjs";

/// Returns the answer's text, or its error.
fn wipe(client: &mut Client, action: &str) -> String {
    client.order(json!({ "do": "reply", "action": action }));
    client.call("wipe", json!({})).to_string()
}

fn cancel_and_wipe(server: &[String]) {
    let mut client = Client::connect("legacy", server);
    client.begin_call("wait", json!({}));
    client.peer.receive();
    client.peer.send(json!({ "do": "cancel" }));
    assert_contains(&client.outcome().to_string(), "the user cancelled");
    assert_contains(&wipe(&mut client, "accept"), "deleted");
    client.peer.finish();
}

fn assert_replays_on_both_transports(desk: &Desk) {
    cancel_and_wipe(&desk.words(&format!("replay {CASSETTE} --log log.jsonl")));
    assert!(!desk.read("log.jsonl").contains(r#""state":"miss""#));
    let (replayer, url) = desk.listen(&format!("replay {CASSETTE}"));
    (0..2).for_each(|_| cancel_and_wipe(std::slice::from_ref(&url)));
    replayer.stop().assert_exit(0);
    let mut client = Client::connect("legacy", &desk.words(&format!("replay {CASSETTE}")));
    assert_contains(&wipe(&mut client, "decline"), "reply-differs");
}

fn http_server() -> (Peer, String) {
    let mut server = Peer::start(agent(SERVER).arg("http"));
    let origin = server.receive().as_str().unwrap().to_owned();
    (server, origin)
}

fn session_of(response: &str) -> &str {
    response.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).unwrap()
}

#[test]
fn a_cancelled_call_and_a_question_replay_and_verify_and_pass_through() {
    let (desk, server) = (Desk::new(), script_line(SERVER));
    cancel_and_wipe(&desk.words(&format!("record -o {CASSETTE} {server}")));
    assert_replays_on_both_transports(&desk);
    desk.run(&format!("verify {CASSETTE} {server}")).assert_exit(0).assert_says("0 of 2 answers");

    let opening: Vec<_> =
        desk.read(CASSETTE).lines().take_while(|line| !line.contains("tools/call")).map(str::to_owned).collect();
    desk.write(CASSETTE, opening.join("\n"));
    cancel_and_wipe(&desk.words(&format!("replay {CASSETTE} --on-miss passthrough {server}")));
    assert_replays_on_both_transports(&desk);
}

#[test]
fn a_stream_that_the_server_closes_is_resumed_by_each_command() {
    let (desk, (_server, origin)) = (Desk::new(), http_server());
    let (recorder, url) = desk.listen(&format!("record -o {CASSETTE} --http {origin}/mcp"));
    cancel_and_wipe(&[url]);
    recorder.stop().assert_exit(0);
    desk.run(&format!("lint {CASSETTE}")).assert_exit(0);
    assert_replays_on_both_transports(&desk);
    desk.run(&format!("check --url {origin}/mcp")).assert_exit(0).assert_says("2 tools");
    desk.run(&format!("verify {CASSETTE} --url {origin}/mcp")).assert_exit(0).assert_says("0 of 2 answers");
}

#[test]
fn a_client_signs_in_through_the_recorder_and_a_replay_needs_no_login() {
    let (desk, (_server, origin)) = (Desk::new(), http_server());
    let (recorder, url) = desk.listen(&format!("record -o {CASSETTE} --http {origin}/guarded"));
    let (own, (status, challenge)) = (url.trim_end_matches("/mcp"), post(&url, &[], HELLO));
    assert!(status == 401 && challenge.contains(&format!(r#"resource_metadata="{own}/.well-known/"#)), "{challenge}");
    for path in ["mcp", "guarded"] {
        let metadata = request("GET", &format!("{own}/.well-known/oauth-protected-resource/{path}"), &[], "").1;
        assert_contains(&metadata, &format!(r#"{{"resource":"{own}"}}"#));
    }
    assert_contains(&post(&format!("{own}/token"), &[], "code=made-up").1, "access_token");
    assert_eq!(post(&url, &[("Authorization", "Bearer not-a-real-value-0000")], HELLO).0, 200);
    recorder.stop().assert_exit(0);
    assert_eq!(json_lines(&desk.read(CASSETTE)).len(), 5);
    desk.command(&format!("replay {CASSETTE}")).input(HELLO).run().assert_exit(0).assert_says("protocolVersion");

    let (recorder, url) =
        desk.listen(&format!("record -o other.jsonl --http {origin}/guarded --header 'Authorization: x'"));
    assert_eq!(post(&url, &[], HELLO).0, 200);
    recorder.stop().assert_exit(0);
}

#[test]
fn each_http_session_has_its_own_tape_until_it_ends() {
    let desk = Desk::with_echoes(&["milk"]);
    desk.write(
        CASSETTE,
        desk.read(CASSETTE).replace(r#""transport":"stdio""#, r#""transport":"http","sessioned":true"#),
    );
    let (replayer, url) = desk.listen(&format!("replay {CASSETTE}"));
    for welcome in [(); 2].map(|()| post(&url, &[], HELLO).1) {
        let session = ("Mcp-Session-Id", session_of(&welcome));
        assert_eq!(post(&url, &[], echo_call(1, "milk")).0, 400);
        assert_eq!(post(&url, &[session, ("Mcp-Protocol-Version", "1900-01-01")], echo_call(1, "milk")).0, 400);
        assert_contains(&post(&url, &[session], echo_call(1, "milk")).1, "echo: milk");
        assert_eq!(
            [request("DELETE", &url, &[session], "").0, post(&url, &[session], echo_call(2, "milk")).0],
            [200, 404]
        );
    }
    replayer.stop().assert_exit(0);
}

#[test]
fn a_stateless_replay_has_the_status_codes_of_the_specification() {
    const VERSION: &str = "2026-07-28";
    let desk = Desk::new();
    let cassette = crate::support::scenario("mcp-stateless-cassette").join("notes.cassette.jsonl");
    let (replayer, url) = desk.listen(&format!("replay {}", cassette.display()));
    for (method, stated, headers, status, part) in [
        ("tools/list", VERSION, [VERSION, "tools/list", ""], 200, "Reads."),
        ("tools/list", VERSION, [VERSION, "ping", ""], 400, "-32020"),
        ("tools/list", VERSION, ["", "tools/list", ""], 400, "-32020"),
        ("tools/call", VERSION, [VERSION, "tools/call", "other"], 400, "-32020"),
        ("tools/call", VERSION, [VERSION, "tools/call", "=?base64?cmVhZA==?="], 200, "milk"),
        ("tools/list", "1900-01-01", ["1900-01-01", "tools/list", ""], 400, r#""supported":["2026-07-28"]"#),
        ("no/such", VERSION, [VERSION, "no/such", ""], 404, "-32601"),
        ("initialize", VERSION, ["", "", ""], 400, "the stateless MCP 2026-07-28"),
    ] {
        let meta = json!({ "io.modelcontextprotocol/protocolVersion": stated, "io.modelcontextprotocol/clientCapabilities": {} });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "name": "read", "_meta": meta } });
        let headers =
            ["Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name"].into_iter().zip(headers).filter(|it| !it.1.is_empty());
        let response = post(&url, &headers.collect::<Vec<_>>(), body.to_string());
        assert!(response.0 == status && response.1.contains(part), "{method}: {}", response.1);
    }
    assert_eq!(["GET", "DELETE"].map(|method| request(method, &url, &[], "").0), [405; 2]);
    replayer.stop().assert_says("the header mcp-method differs");

    let run = desk.command(&format!("replay {}", cassette.display())).input("{broken\n[]\n").run();
    assert_eq!(
        json_lines(&run.stdout).iter().map(|it| it["error"]["code"].as_i64()).collect::<Vec<_>>(),
        [Some(-32700), Some(-32600)]
    );
}
