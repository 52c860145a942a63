//! What an official client gets from a replay is what it got from the real server.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::desk::{CASSETTE, Desk, json_lines, script_line};
use crate::support::{Client, Peer, agent, assert_contains, closed_url, eventually, tool_names};

const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";
const SECRET: &str = "not-a-real-value-0000";

type Session = fn(&mut Client) -> Vec<Value>;

fn use_everything(client: &mut Client) -> Vec<Value> {
    let outcomes = vec![
        client.call("echo", json!({ "message": "héllo 世界" })),
        client.call("get-sum", json!({ "a": 2, "b": 3 })),
        client.call("get-sum", json!({ "a": "x", "b": 3 })),
        client.call("get-tiny-image", json!({})),
        client.call("get-structured-content", json!({ "location": "Chicago" })),
        client.call("trigger-long-running-operation", json!({ "duration": 0.6, "steps": 3 })),
    ];
    assert!(outcomes[2]["result"]["isError"] == true && outcomes[5]["progress"][1]["total"] == 3, "{outcomes:#?}");
    outcomes
}

fn use_notes(client: &mut Client) -> Vec<Value> {
    let mut outcomes = ["milk", "milk", "eggs"].map(|text| client.call("add", json!({ "text": text }))).to_vec();
    outcomes.push(client.call("read", json!({})));
    assert_eq!(outcomes[1]["result"]["content"][0]["text"], "note 2: milk");
    assert_eq!(outcomes[3]["progress"][1]["total"], 3);
    outcomes
}

fn transcript(generation: &str, server: &[String], session: Session) -> Vec<Value> {
    let mut client = Client::connect(generation, server);
    let mut seen = session(&mut client);
    // This server sends its last progress with the result, so the client may or may not drop it.
    seen.iter_mut().for_each(|outcome| outcome["progress"].as_array_mut().unwrap().truncate(2));
    seen.extend(["server", "tools"].map(|key| client.greeting[key].clone()));
    client.peer.finish();
    seen
}

/// `more` follows the flags. On a busy machine, only the recorded gaps keep progress apart from its result.
#[track_caller]
fn assert_replays(desk: &Desk, more: &str, generation: &str, session: Session, live: &[Value]) {
    assert_eq!(
        transcript(generation, &desk.words(&format!("replay {CASSETTE} --timing recorded {more}")), session),
        live,
        "on stdio"
    );
    let (server, url) = desk.listen(&format!("replay {CASSETTE} --timing recorded"));
    assert_eq!(transcript(generation, &[url], session), live, "over HTTP");
    server.stop().assert_exit(0);
    desk.run(&format!("lint {CASSETTE}")).assert_exit(0);
}

fn record_over_http(desk: &Desk, upstream: &str, generation: &str, session: Session) -> Vec<Value> {
    let (recorder, url) = desk.listen(&format!("record -o {CASSETTE} --http {upstream}"));
    let live = transcript(generation, &[url], session);
    recorder.stop().assert_exit(0);
    live
}

fn header(desk: &Desk) -> Value {
    json_lines(&desk.read(CASSETTE)).swap_remove(0)
}

#[test]
fn server_everything_on_stdio_replays_and_is_never_started_again() {
    let desk = Desk::new();
    let server = format!(r#"sh -c 'echo started >>tripwire && exec "$@"' - {}"#, script_line(EVERYTHING));
    let live = transcript("legacy", &desk.words(&format!("record -o {CASSETTE} -- {server}")), use_everything);
    assert_eq!(desk.starts(), 1);
    assert_replays(&desk, &format!("-- {server}"), "legacy", use_everything, &live);
    assert_eq!(desk.starts(), 1);

    let mut client = Client::connect("legacy", &desk.words(&format!("replay {CASSETTE}")));
    client.order(json!({ "do": "hear", "method": "notifications/tools/list_changed" }));
    let long_call = desk.read(CASSETTE).lines().rfind(|line| line.contains("tools/call")).map(json_lines).unwrap();
    let run = desk.command(&format!("replay {CASSETTE}")).input(long_call[0]["frame"].to_string()).run();
    let frames = json_lines(&run.assert_exit(0).stdout);
    let steps: Vec<_> = frames.iter().filter_map(|frame| frame["params"]["progress"].as_u64()).collect();
    assert!(steps == [1, 2, 3] && frames.last().unwrap()["result"].is_object(), "{frames:#?}");
    desk.run(&format!("verify {CASSETTE} -- {server}")).assert_exit(0).assert_says("0 of 7 answers drifted");
}

#[test]
fn server_everything_over_http_replays_once_it_has_gone() {
    let (desk, upstream) = (Desk::new(), url::Url::parse(&closed_url()).unwrap());
    let mut command = agent(EVERYTHING);
    command.arg("streamableHttp").env("PORT", upstream.port().unwrap().to_string()).stderr(Stdio::null());
    let server = Peer::start(&mut command);
    eventually("the server listens", || std::net::TcpStream::connect(upstream.authority()).is_ok());
    let live = record_over_http(&desk, &format!("{upstream}mcp"), "legacy", use_everything);
    drop(server);
    let header = header(&desk);
    assert_eq!(
        [&header["transport"], &header["era"], &header["sessioned"]],
        [&json!("http"), &json!("legacy"), &json!(true)]
    );
    assert_replays(&desk, "", "legacy", use_everything, &live);
}

#[test]
fn a_stateless_session_on_stdio_replays() {
    let desk = Desk::new();
    // This client starts its server twice, the first time only to probe it.
    for mode in ["once", "all"] {
        let recorder = desk.words(&format!("record --mode {mode} -o {CASSETTE} -- {}", desk.notes_server()));
        let (live, starts) = (transcript("modern", &recorder, use_notes), desk.starts());
        assert_eq!(header(&desk)["era"], "modern");
        assert_replays(&desk, &format!("-- {}", desk.notes_server()), "modern", use_notes, &live);
        assert_eq!(desk.starts(), starts);
    }
}

#[test]
fn a_stateless_session_over_http_replays() {
    let desk = Desk::new();
    let mut server = Peer::start(agent("notes-server.mjs").arg(desk.path("tripwire")).arg("http"));
    let upstream = server.receive().as_str().unwrap().to_owned();
    let live = record_over_http(&desk, &upstream, "modern", use_notes);
    desk.run(&format!("check --url {upstream}")).assert_exit(0).assert_says("(MCP 2026-07-28): 2 tools");
    // The server remembers its notes, so it numbers them differently now.
    desk.run(&format!("verify {CASSETTE} --url {upstream}")).assert_exit(1).assert_says("note 4: milk");
    desk.run(&format!("verify {CASSETTE} --url {upstream} --allow-changed-paths /content")).assert_exit(0);
    drop(server);
    assert_eq!(header(&desk)["era"], "modern");
    assert_replays(&desk, "", "modern", use_notes, &live);
}

#[test]
fn a_secret_reaches_the_server_and_not_the_disk_and_still_matches() {
    let (desk, note) = (Desk::new(), json!({ "text": format!("Bearer {SECRET}") }));
    let line = format!("record -o {CASSETTE} -- {} --token shapeless-0000", desk.notes_server());
    let mut client = Client::connect("legacy", &desk.words(&line));
    assert_contains(&client.text_of("add", note.clone()), SECRET);
    client.peer.finish();
    assert!(![SECRET, "shapeless"].iter().any(|secret| desk.read(CASSETTE).contains(secret)));

    let mut client = Client::connect("legacy", &desk.words(&format!("replay {CASSETTE}")));
    assert_eq!(client.text_of("add", note), "note 1: Bearer [REDACTED:bearer:58da4e64]");
}

#[test]
fn a_killed_recorder_leaves_a_cassette_that_plays_and_can_be_added_to() {
    let desk = Desk::new();
    let record = |mode: &str| desk.words(&format!("record --mode {mode} -o {CASSETTE} -- {}", desk.notes_server()));
    let mut client = Client::connect("legacy", &record("once"));
    client.text_of("add", json!({ "text": "milk" }));
    crate::support::signal(client.server_pid(), "KILL");
    client.peer.finish();
    let before = desk.read(CASSETTE);
    desk.run(&format!("record -o {CASSETTE} -- true")).assert_exit(1).assert_says("already exists");
    desk.run(&format!("record --mode append -o {CASSETTE} -- true")).assert_exit(1).assert_says("another server");
    desk.run(&format!("record --mode all -o {CASSETTE} -- ./absent")).assert_exit(1).assert_says("cannot start");
    assert_eq!(desk.read(CASSETTE), before);

    let mut client = Client::connect("legacy", &record("append"));
    client.text_of("add", json!({ "text": "eggs" }));
    client.peer.finish();
    assert!(desk.read(CASSETTE).starts_with(&before));
    let mut client = Client::connect("legacy", &desk.words(&format!("replay {CASSETTE}")));
    assert_eq!(tool_names(&client.greeting["tools"]), ["add", "read"]);
    assert_eq!(
        ["eggs", "milk"].map(|text| client.text_of("add", json!({ "text": text }))),
        ["note 1: eggs", "note 1: milk"]
    );
}

#[test]
fn unknown_frames_and_noise_pass_through_and_the_servers_exit_code_too() {
    let desk = Desk::new();
    let request = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"x/unknown\",\"params\":{\"n\":1.50},\"extra\":true}\n";
    let answer = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"n\":123456789012345678901234567890},\"extra\":[]}\n";
    desk.write("server.sh", format!("echo starting; read -r line; printf %s '{answer}'; exit 7"));
    let run = desk.command(&format!("record -o {CASSETTE} -- sh server.sh")).input(request).run();
    assert_eq!(run.assert_exit(7).stdout, format!("starting\n{answer}"));
    assert_eq!(desk.command(&format!("replay {CASSETTE}")).input(request).run().assert_exit(0).stdout, answer);
}
