//! `dsh-test mcp bridge`.

use std::path::Path;

use serde_json::json;

use super::*;
use crate::support::{BINARY, DshTest, HOST, PYPI_HOST, StandIn, containers_of, scenario};

fn bridge(source: &Path) -> DshTest {
    DshTest::new().args(["mcp", "bridge", "--dsh", HOST]).arg(source)
}

fn serves_echo_tool_on_stdio(generation: &str, host: &str) {
    let (output, source) = (tempfile::tempdir().unwrap(), scenario("echo-tool"));
    let [source, folder] = [&source, output.path()].map(|path| path.to_str().unwrap());
    let words = [BINARY, "mcp", "bridge", source, "--dsh", host, "--allow", "read,bash,write", "--output", folder];
    let mut client = Client::connect(generation, &words);
    assert_echoes_and_hides_the_denied(&mut client);
    // The client gives the server only seconds to end, and then kills it.
    client.peer.finish();
    eventually("the sandbox has gone", || containers_of(client.server_pid()).is_empty());
}

#[test]
fn a_client_with_the_handshake_calls_echo_tool_on_stdio() {
    serves_echo_tool_on_stdio("legacy", HOST);
}

#[test]
#[ignore = "long tier"]
fn a_stateless_client_calls_echo_tool_on_stdio_on_both_hosts() {
    [HOST, PYPI_HOST].iter().for_each(|host| serves_echo_tool_on_stdio("modern", host));
}

#[test]
#[ignore = "long tier"]
fn a_call_answers_on_the_stand_in() {
    let (running, url) = bridge(&scenario("echo-tool")).args(["--allow", "read"]).on(StandIn::NEWEST).listen();
    assert_echoes_and_hides_the_denied(&mut Client::connect("modern", &[&url]));
    running.stop().assert_exit(0);
}

#[test]
fn over_http_both_generations_get_pages_changes_and_cancellation() {
    let plugin = fixture().scenario("expect: { keeps: [$DSH_HOME/attachments] }").write();
    let (running, url) = bridge(plugin.path()).arg("--prefix=").listen();
    for generation in GENERATIONS {
        let mut client = Client::connect(generation, &[&url]);
        let names = tool_names(&client.greeting["tools"]);
        assert_eq!(names.iter().filter(|name| name.starts_with("many_")).count(), 120);
        assert!(["read", "glob", "grep"].iter().all(|name| names.contains(name)) && !names.contains(&"todo_write"));
        assert_fails_with(&client.call("guarded", json!({})), "needs approval");
        assert_eq!(client.call("test_image_content", json!({}))["result"]["content"][0]["mimeType"], "image/png");
    }
    assert_changes_and_cancellations_arrive(&url, "");
    assert_strangers_are_refused(&url);
    assert_eq!(post(&url.replace("/mcp", "/other"), &[], PING).0, 404);
    let run = running.stop();
    assert_eq!(run.assert_exit(0).stdout, "");
    assert_eq!(run.stage("exercise")["summary"], "served over MCP, with no exercise");
}

#[test]
#[ignore = "long tier"]
fn the_conformance_scenarios_pass_and_approve_lifts_no_denial() {
    let plugin = fixture().write();
    let (running, url) = bridge(plugin.path()).args(["--prefix=", "--approve"]).listen();
    let mut client = Client::connect("legacy", &[&url]);
    assert_eq!(client.text_of("guarded", json!({})), "approved");
    assert_fails_with(&client.call("forbidden", json!({})), "the hook says no");
    assert_conforms(&url, &PLAIN_SCENARIOS);
    assert_conforms(&url, &["tools-call-simple-text", "tools-call-error", "tools-call-image", "json-schema-2020-12"]);
    running.stop().assert_exit(0);
}

#[test]
#[ignore = "long tier"]
fn a_plugin_that_does_not_boot_gives_the_client_its_cause_and_only_with_the_token() {
    let (running, url) = bridge(&scenario("throws-at-boot")).env("DSH_TEST_BRIDGE_TOKEN", TOKEN).listen();
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": { "_meta": meta } }).to_string();
    let with = |token: &str| {
        let bearer = format!("Bearer {token}");
        post(
            &url,
            &[("Authorization", &bearer), ("Mcp-Method", "tools/list"), ("Mcp-Protocol-Version", "2026-07-28")],
            &list,
        )
    };
    assert_eq!([post(&url, &[], &list).0, with("another-token-0000000").0], [401, 401]);
    assert_contains(&with(TOKEN).1, "the host is not running");
    running.finish().assert_exit(1).finding("boot.row-failed");
}

#[test]
fn an_open_address_needs_a_token_and_no_flag_leaves_the_sandbox() {
    let refused = |command: DshTest| command.env("DOCKER_HOST", "unix:///absent.sock").run();
    let open = || bridge(&scenario("echo-tool")).args(["--listen", "0.0.0.0:0"]);
    assert!(!refused(open()).assert_exit(2).assert_says("needs a bearer token").has_report());
    refused(open().env("DSH_TEST_BRIDGE_TOKEN", "short")).assert_exit(2).assert_says("too short");
    let local = bridge(&scenario("echo-tool")).default_output().args(["--", "--runner=local", "--unsafe-local"]);
    refused(local).assert_exit(2).assert_says("takes none of --unsafe-local");
}
