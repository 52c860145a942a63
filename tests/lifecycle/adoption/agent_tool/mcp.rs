//! `dsh-test mcp serve`, driven by the official SDK's client.

use serde_json::json;

use super::{Folders, await_container, read_json};
use crate::support::{BINARY, Client, HOST, assert_contains, containers_of, eventually, repository, tool_names};

fn connect(folders: &Folders) -> Client {
    let workspace = folders.workspace();
    Client::connect("legacy", &[BINARY, "mcp", "serve", "--dsh", HOST, "--workspace", workspace.to_str().unwrap()])
}

fn begin_stuck_run(client: &mut Client) {
    client.begin_call("dsh_test", json!({ "confirm": true, "config": "stuck/dsh-testkit.yaml" }));
    await_container(client.server_pid());
}

#[test]
fn the_client_lists_the_bundles_tools_and_gets_refusals_as_results() {
    let folders = Folders::new();
    let mut client = connect(&folders);
    assert_eq!(client.greeting["server"], json!({ "name": "dsh-test", "version": env!("CARGO_PKG_VERSION") }));
    let (tools, bundled) = (client.greeting["tools"].clone(), read_json(repository().join("npm/bundle/tools.json")));
    let inline = vec!["action_parity_manifest_inspect", "action_parity_observations_verify"];
    assert_eq!(tool_names(&tools), [tool_names(&bundled), inline].concat());
    let manifest =
        std::fs::read_to_string(crate::support::scenario("parity-ok").join("action-parity.manifest.json")).unwrap();
    let unobserved =
        client.call("action_parity_observations_verify", json!({ "manifestJson": manifest, "observationsJsonl": "" }));
    assert_eq!(unobserved["result"]["structuredContent"]["status"], "failed", "{unobserved:#}");
    for (index, tool) in bundled.as_array().unwrap().iter().enumerate() {
        tool.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&tools[index][key], value, "{key}"));
    }
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["confirm"]));

    for (arguments, cause) in [
        (json!({}), "confirm is not true"),
        (json!({ "confirm": true, "source": "link" }), "leads outside the workspace"),
        (json!({ "confirm": true, "args": ["--unsafe-local"] }), "unknown field `args`"),
    ] {
        let result = &client.call("dsh_test", arguments)["result"];
        assert_eq!(result["isError"], true);
        assert_contains(result["content"][0]["text"].as_str().unwrap(), cause);
    }
    assert_eq!(client.call("other", json!({ "confirm": true }))["error"]["code"], -32602);
    assert!(!folders.workspace().join(".dsh-testkit").exists());
}

#[test]
fn the_client_cancels_a_call_and_sees_the_next_one_progress_to_a_pass() {
    let folders = Folders::new();
    let mut client = connect(&folders);
    begin_stuck_run(&mut client);
    while client.peer.receive()["progress"]["message"] != "boot" {}
    client.peer.send(json!({ "do": "cancel" }));
    assert_contains(&client.outcome()["error"].to_string(), "the user cancelled");
    eventually("the cancelled run has ended", || folders.interrupted_runs() == 1);
    assert_eq!(containers_of(client.server_pid()), [""; 0]);

    let outcome = client.call("dsh_test", json!({ "confirm": true, "source": "healthy", "lifecycleCase": "assemble" }));
    let (updates, result) = (outcome["progress"].as_array().unwrap(), &outcome["result"]);
    assert_eq!(result["isError"], false, "{result:#}");
    let report = folders.assert_passed(&result["structuredContent"]);
    assert_eq!(report["scenario"]["case"], "assemble");
    assert_contains(result["content"][0]["text"].as_str().unwrap(), "PASSED");
    assert!(updates.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()), "{updates:#?}");
    let packing = updates.iter().find(|update| update["message"] == "package").unwrap();
    assert_eq!(["progress", "total"].map(|key| packing[key].as_f64().unwrap()), [2.0, 13.0]);
}

#[test]
#[ignore = "long tier"]
fn a_client_that_dies_leaves_no_container() {
    let folders = Folders::new();
    let mut client = connect(&folders);
    begin_stuck_run(&mut client);
    let pid = client.server_pid();
    drop(client.peer);
    eventually("the orphaned run has ended", || folders.interrupted_runs() == 1);
    assert_eq!(containers_of(pid), [""; 0]);
}
