//! The bundle's row, in a real host on this machine.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use super::*;
use crate::runners::installed_host;
use crate::support::{BINARY, DshTest, Peer, Plugin, StandIn, closed_url, repository, request, scenario, with_node};

struct Host {
    _process: Peer,
    address: Url,
    _folders: (TempDir, Plugin),
}

impl Host {
    /// The web profile with the bundle, echo-tool and the fixture. `settings` is the user's patch for the row.
    fn start(settings: Value) -> Self {
        Self::start_with(settings, "")
    }

    fn start_with(settings: Value, preload: &str) -> Self {
        let (top, plugin, address) =
            (tempfile::tempdir().unwrap(), fixture().write(), Url::parse(&closed_url()).unwrap());
        let profile = top.path().join("dsh-home/profiles/web");
        fs::create_dir_all(profile.join("node_modules")).unwrap();
        stdout_of(
            Command::new("cp").arg("-R").arg(repository().join("npm")).arg(profile.join("node_modules/dsh-test")),
        );
        let bundles = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app", "dsh-test"];
        let manifest = json!({ "private": true, "dependencies": { "dsh-test": "*" }, "dsh": { "profile": { "bundles": bundles } } });
        fs::write(profile.join("package.json"), manifest.to_string()).unwrap();
        let rows = [("echo", scenario("echo-tool")), ("fixture", plugin.path().to_owned())].map(
            |(id, folder)| json!({ "id": id, "name": Url::from_file_path(folder.join("index.js")).unwrap().as_str() }),
        );
        fs::write(top.path().join("patch.yml"), json!([{ "insert": rows }, settings]).to_string()).unwrap();
        fs::write(top.path().join("README.md"), "This file belongs to the user.").unwrap();
        fs::write(top.path().join("preload.cjs"), preload).unwrap();

        let mut command = with_node(installed_host().join("dsh"));
        command.env("NODE_OPTIONS", format!("--require {}", top.path().join("preload.cjs").display()));
        command.args(["--profile", "web", "--patch", "patch.yml", "--no-open", "--host", "127.0.0.1", "--port"]);
        command.arg(address.port().unwrap().to_string()).current_dir(&top).env("DSH_TEST_BINARY", BINARY);
        let mut process =
            Peer::start(command.env("DSH_HOME", top.path().join("dsh-home")).env("DSH_TELEMETRY_DISABLED", "1"));
        while !process.line().contains(address.authority()) {}
        Self { _process: process, address, _folders: (top, plugin) }
    }

    fn url(&self, path: &str) -> String {
        self.address.join(path).unwrap().into()
    }
}

#[test]
fn the_row_serves_both_generations_what_its_allowlist_names_and_the_denylist_leaves() {
    let allowlist = "read grep bash write case_echo count wait grow grown_1 grown_2 guarded dsh_action_parity_inspect";
    let server = json!({ "name": "mine", "version": "9" });
    let config = json!({ "path": "/tools", "allowlist": allowlist.split(' ').collect::<Vec<_>>(), "denylist": ["grep"], "serverInfo": server });
    let host = Host::start(json!({ "id": "dsh-test-bridge", "disabled": false, "config": config }));
    let url = host.url("/tools");
    for generation in GENERATIONS {
        let mut client = Client::connect(generation, &[&url]);
        assert_echoes_and_hides_the_denied(&mut client);
        assert_eq!(client.greeting["server"], server);
        assert_contains(&client.call("dsh_grep", json!({}))["error"].to_string(), "is on the denylist");
        assert_fails_with(&client.call("dsh_guarded", json!({})), "needs approval");
        assert_fails_with(
            &client.call("dsh_dsh_action_parity_inspect", json!({ "manifestPath": "README.md" })),
            "INVALID_JSON",
        );
    }
    assert_changes_and_cancellations_arrive(&url, "dsh_");
    assert_strangers_are_refused(&url);

    let client = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": server });
    let welcome =
        post(&url, &[], json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client }).to_string()).1;
    let session = welcome.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).unwrap();
    assert_eq!(request("DELETE", &url, &[("Mcp-Session-Id", session)], "").0, 200);
}

#[test]
#[ignore = "long tier"]
fn with_an_unknown_setting_the_row_serves_nothing_and_names_it() {
    let host = Host::start(json!({ "id": "dsh-test-bridge", "disabled": false, "config": { "denyList": ["grep"] } }));
    let (status, response) = post(&host.url("/mcp"), &[], PING);
    assert!(status == 503 && response.contains("unknown field `denyList`"), "{response}");
}

#[test]
fn on_the_stand_in_the_row_needs_no_login() {
    let row = json!({ "id": "dsh-test-bridge", "disabled": false, "config": { "allowlist": ["read", "case_echo"] } });
    let host = Host::start_with(row, &StandIn::NEWEST.script());
    assert_eq!(post(&host.url("/"), &[], PING).0, 401);
    assert_echoes_and_hides_the_denied(&mut Client::connect("modern", &[host.url("/mcp")]));
}

#[test]
fn behind_a_host_on_an_open_address_the_relay_needs_a_token() {
    let run = DshTest::new().default_output().args(["mcp", "relay", "--behind=0.0.0.0"]).run();
    run.assert_exit(2).assert_says("needs a bearer token");
}

#[test]
#[ignore = "long tier"]
fn the_row_is_off_until_it_is_enabled_and_then_conforms_with_only_the_default_tools() {
    let host = Host::start(json!({ "id": "dsh-test-bridge" }));
    assert!(!post(&host.url("/mcp"), &[], PING).1.contains("jsonrpc"));

    let host = Host::start(json!({ "id": "dsh-test-bridge", "disabled": false }));
    let client = Client::connect("modern", &[host.url("/mcp")]);
    assert_eq!(tool_names(&client.greeting["tools"]), ["dsh_glob", "dsh_grep", "dsh_read", "dsh_web_search"]);
    assert_conforms(&host.url("/mcp"), &PLAIN_SCENARIOS);
}
