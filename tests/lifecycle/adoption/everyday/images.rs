//! Pulling the base image and evicting hosts, on the mock engine.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Machine, host_label};
use crate::support::{Package, Run};

/// Its base64 differs between the standard alphabet and the URL-safe one.
const PASSWORD: &str = "hunter2~~~???";
const IMAGE: &str = "mirror.invalid:5000/node:24";

impl Machine {
    /// The mock starts no container, so this ends in `install-dsh`.
    fn run_on(&self, base_image: &str) -> Run {
        let plugin = Package::plugin("fixture", "").write();
        let command = self.dsh_test(&["--dsh", "1.0.0", "--base-image", base_image]).arg(plugin.path());
        command.env("PATH", self.home.path()).run()
    }

    fn configure_docker(&self, config: &Value, helper: &str) {
        let (folder, program) = (self.home.path().join(".docker"), self.home.path().join("docker-credential-mock"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("config.json"), config.to_string()).unwrap();
        fs::write(&program, format!("#!/bin/sh\nread -r server\n{helper}\n")).unwrap();
        fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_pull_sends_the_helpers_login_and_shows_progress() {
    let machine = Machine::new();
    let helper = format!(r#"echo '{{"Username": "'"$server"'", "Secret": "{PASSWORD}"}}'"#);
    machine.configure_docker(&json!({ "credHelpers": { "mirror.invalid:5000": "mock" } }), &helper);

    let run = machine.run_on(IMAGE);
    run.assert_exit(3).assert_says(&format!("pulling {IMAGE}: 1 of 2 layers, 5.0 MB received"));
    run.assert_says(&format!("{IMAGE}: the registry hung up")).assert_says("login for its registry was sent");
    assert!(!run.terminal().contains(PASSWORD));
    machine.run_on("other.invalid/node").assert_says("Docker has none for its registry");

    let [login, elsewhere] = machine.engine.logins().try_into().unwrap();
    assert_eq!([&login["username"], &login["password"]], ["mirror.invalid:5000", PASSWORD]);
    assert_eq!(elsewhere, Value::Null);
}

#[test]
fn a_pull_goes_on_without_a_login_and_says_why() {
    let machine = Machine::new();
    for (store, helper, reason) in [
        ("mock", "echo credentials not found in native keychain; exit 1", "Docker has none"),
        ("mock", &format!("echo '{PASSWORD}'; exit 1"), "docker-credential-mock failed"),
        ("absent", "", "is missing or broken"),
    ] {
        machine.configure_docker(&json!({ "credsStore": store }), helper);
        let run = machine.dsh_test(&["doctor", "--pull", "--base-image", IMAGE]).env("PATH", machine.home.path()).run();
        assert!(!run.assert_exit(3).assert_says(reason).terminal().contains(PASSWORD));
    }
    assert_eq!(machine.engine.logins(), [const { Value::Null }; 3]);
}

#[test]
fn a_build_evicts_only_our_hosts_that_are_long_unused() {
    let machine = Machine::new();
    let engine = &machine.engine;
    engine.add_image(&["base:1"], json!({}));
    for tag in ["dsh-test-host:npm-1-old", "docker.io/library/dsh-test-host:npm-2-old", "dsh-test-host:npm-3-unknown"] {
        engine.add_image(&[tag], host_label());
    }
    engine.add_image(&["my-copy:npm-1-old"], host_label());
    // As Podman lists one that is on its way out.
    engine.add_container("ending", "stopped", json!({ "dsh-test.owner": "elsewhere.invalid/1/1" }));
    let (digest, days) = (|text: &str| hex::encode(&Sha256::digest(text)[..8]), r#"{"old":1}"#);
    let record = format!("hosts/{}.json", digest("last use"));
    machine.put_in_cache(&record);
    fs::write(machine.cache().join(record), format!("{}\n{days}", digest(days))).unwrap();

    machine.run_on("base:1").assert_says("removed cached hosts that were long unused, or past the size limit: 2");
    let evicted = ["images/docker.io/library/dsh-test-host:npm-2-old", "images/dsh-test-host:npm-1-old"];
    assert_eq!(engine.deletions().iter().filter(|path| path.starts_with("images/")).collect::<Vec<_>>(), evicted);

    engine.add_container("theirs", "running", json!({ "dsh-test.owner": "elsewhere.invalid/1/1" }));
    assert!(!machine.run_on("base:1").assert_says("installing DSH").terminal().contains("removed cached hosts"));
}
