//! `dsh-test mcp serve`, driven by the official SDK's client.

use std::sync::Once;

use serde_json::{Value, json};

use super::peer::{Peer, script, with_node};
use super::{Folders, await_container, read_json};
use crate::faults::eventually;
use crate::support::{BINARY, HOST, assert_contains, containers_of, repository, stdout_of};

fn install_sdk() {
    let (lockfile, installed) = (script("package-lock.json"), script("node_modules/.installed-lock.json"));
    if std::fs::read(&installed).ok() != std::fs::read(&lockfile).ok() {
        let flags = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
        stdout_of(with_node("npm").args(flags).current_dir(script("")));
        std::fs::copy(lockfile, installed).unwrap();
    }
}

struct Client {
    peer: Peer,
    /// The server's pid, identity and tools.
    greeting: Value,
    folders: Folders,
}

impl Client {
    fn connect() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(install_sdk);
        let folders = Folders::new();
        let mut command = with_node("node");
        command.arg(script("mcp-client.mjs")).args([BINARY, "mcp", "serve", "--dsh", HOST, "--workspace"]);
        let mut peer = Peer::start(command.arg(folders.workspace()));
        Self { greeting: peer.receive(), peer, folders }
    }

    fn pid(&self) -> u32 {
        serde_json::from_value(self.greeting["pid"].clone()).unwrap()
    }

    /// The progress that comes before the next other event, and that event.
    fn next_outcome(&mut self) -> (Vec<Value>, Value) {
        let mut updates = Vec::new();
        loop {
            let event = self.peer.receive();
            let Some(update) = event.get("progress") else { return (updates, event) };
            updates.push(update.clone());
        }
    }

    fn call(&mut self, arguments: Value) -> (Vec<Value>, Value) {
        self.peer.send(json!({ "do": "call", "args": arguments }));
        let (updates, mut outcome) = self.next_outcome();
        assert!(outcome["result"].is_object(), "{outcome}");
        (updates, outcome["result"].take())
    }

    fn begin_stuck_run(&mut self) {
        self.peer.send(json!({ "do": "call", "args": { "confirm": true, "config": "stuck/dsh-testkit.yaml" } }));
        await_container(self.pid());
    }
}

#[test]
fn the_client_lists_the_bundles_tool_and_gets_refusals_as_results() {
    let mut client = Client::connect();
    assert_eq!(client.greeting["server"], json!({ "name": "dsh-test", "version": env!("CARGO_PKG_VERSION") }));
    let [tool] = client.greeting["tools"].as_array().unwrap().as_slice() else { panic!("{}", client.greeting) };
    for (key, value) in read_json(repository().join("npm/bundle/tool.json")).as_object().unwrap() {
        assert_eq!(&tool[key], value, "{key}");
    }
    assert_eq!(tool["inputSchema"]["required"], json!(["confirm"]));

    for (arguments, cause) in [
        (json!({}), "confirm is not true"),
        (json!({ "confirm": true, "source": "link" }), "leads outside the workspace"),
        (json!({ "confirm": true, "args": ["--unsafe-local"] }), "unknown field `args`"),
    ] {
        let (_, result) = client.call(arguments);
        assert_eq!(result["isError"], true);
        assert_contains(result["content"][0]["text"].as_str().unwrap(), cause);
    }
    client.peer.send(json!({ "do": "call", "name": "other", "args": { "confirm": true } }));
    assert_contains(&client.peer.receive()["error"].to_string(), "-32602");
    assert!(!client.folders.workspace().join(".dsh-testkit").exists());
}

#[test]
fn the_client_cancels_a_call_and_sees_the_next_one_progress_to_a_pass() {
    let mut client = Client::connect();
    client.begin_stuck_run();
    while client.peer.receive()["progress"]["message"] != "boot" {}
    client.peer.send(json!({ "do": "cancel" }));
    assert_contains(&client.next_outcome().1["error"].to_string(), "the user cancelled");
    eventually("the cancelled run has ended", || client.folders.interrupted_runs() == 1);
    assert_eq!(containers_of(client.pid()), [""; 0]);

    let (updates, result) = client.call(json!({ "confirm": true, "source": "healthy", "lifecycleCase": "assemble" }));
    assert_eq!(result["isError"], false, "{result:#}");
    let report = client.folders.assert_passed(&result["structuredContent"]);
    assert_eq!(report["scenario"]["case"], "assemble");
    assert_contains(result["content"][0]["text"].as_str().unwrap(), "PASSED");
    assert!(updates.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()), "{updates:#?}");
    let packing = updates.iter().find(|update| update["message"] == "package").unwrap();
    assert_eq!(["progress", "total"].map(|key| packing[key].as_f64().unwrap()), [2.0, 13.0]);
}

#[test]
fn a_client_that_dies_leaves_no_container() {
    let mut client = Client::connect();
    client.begin_stuck_run();
    let pid = client.pid();
    drop(client.peer);
    eventually("the orphaned run has ended", || client.folders.interrupted_runs() == 1);
    assert_eq!(containers_of(pid), [""; 0]);
}
