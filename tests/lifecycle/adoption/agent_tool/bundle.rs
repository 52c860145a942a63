//! The bundle in `npm/`, tested as any other plugin.

use serde_json::json;

use crate::support::{DshTest, HOST, PYPI_HOST, assert_contains, repository};

fn passes_on(host: &str) {
    let run = DshTest::new().arg(repository().join("npm")).args(["--dsh", host]).run();
    let added = &run.assert_clean().report()["environment"]["inventory"];
    assert_eq!(
        (&added["tools"], &added["skills"]),
        (&json!(["dsh_action_parity_inspect", "dsh_action_parity_verify", "dsh_test"]), &json!(["dsh-testkit"]))
    );
    assert_contains(&run.read("evidence/register-inventory.json"), &format!("The default host is {host}."));
}

#[test]
#[ignore = "long tier"]
fn the_bundle_passes_on_the_npm_host_and_knows_its_version() {
    passes_on(HOST);
}

#[test]
#[ignore = "long tier"]
fn the_bundle_passes_on_the_pypi_host_and_knows_its_version() {
    passes_on(PYPI_HOST);
}
