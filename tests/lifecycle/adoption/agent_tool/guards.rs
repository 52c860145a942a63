//! The guards that look at what a run has resolved. These tests have no engine.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::Folders;
use crate::support::{BINARY, DshTest, HOST, Package, assert_contains};

fn no_engine(folders: &Folders) -> String {
    format!("unix://{}", folders.top().join("absent.sock").display())
}

/// The answer of `dsh-test tool`, or its refusal.
fn call(folders: &Folders, arguments: Value) -> Result<Value, String> {
    let mut command = Command::new(BINARY);
    command.args(["tool", "--dsh", HOST]).current_dir(folders.workspace()).env("DOCKER_HOST", no_engine(folders));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut held_open = child.stdin.take().unwrap();
    writeln!(held_open, "{arguments}").unwrap();
    let output = child.wait_with_output().unwrap();
    serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn without_an_engine_nothing_runs_and_the_answer_says_why() {
    let folders = Folders::new();
    let answer = call(&folders, json!({ "confirm": true, "source": "healthy" })).unwrap();
    assert_eq!((&answer["verdict"], &answer["exitCode"]), (&json!("unsupported"), &json!(4)));
    assert_contains(answer["diagnostics"].as_str().unwrap(), "no Docker engine answers");
    for scenario in ["ignored:     dsh-testkit.yaml", "ignored:     healthy/dsh-testkit.yaml"] {
        assert_contains(answer["summary"].as_str().unwrap(), scenario);
    }

    // The command that repeats the run must ignore the scenarios too.
    let report = &folders.reports()[0];
    let words = shlex::split(report["reproductionCommand"].as_str().unwrap()).unwrap();
    let again = DshTest::new().args(&words[1..]).cwd(folders.workspace()).env("DOCKER_HOST", no_engine(&folders));
    let again = again.spawn().finish_unchecked();
    assert_eq!(again.assert_exit(4).report()["scenario"]["name"], "fixture");
}

#[test]
fn a_scenario_is_read_only_when_it_is_named() {
    let folders = Folders::new();
    let refusal = call(&folders, json!({ "confirm": true, "config": "dsh-testkit.yaml" })).unwrap_err();
    assert_contains(&refusal, "dsh-testkit.yaml:");
    call(&folders, json!({ "confirm": true, "config": "stuck/dsh-testkit.yaml", "dshVersion": "1.2.3" })).unwrap();
    let report = &folders.reports()[0];
    assert_eq!([&report["scenario"]["name"], &report["dsh"]["version"]], ["fixture", "1.2.3"]);
}

#[test]
fn no_report_is_written_through_a_link_that_leads_outside() {
    let folders = Folders::new();
    std::os::unix::fs::symlink("../outside", folders.workspace().join(".dsh-testkit")).unwrap();
    let refusal = call(&folders, json!({ "confirm": true, "source": "healthy" })).unwrap_err();
    assert_contains(&refusal, "leads outside the workspace");
    assert!(!folders.top().join("outside/runs").exists());
}

#[test]
fn a_monorepo_above_the_workspace_is_not_uploaded() {
    let folders = Folders::new();
    folders.put("workspace/member", &Package::plugin("fixture", ""));
    std::fs::write(folders.top().join("pnpm-workspace.yaml"), "packages: [workspace/member]").unwrap();
    for arguments in [
        json!({ "confirm": true, "source": "member" }),
        json!({ "confirm": true, "source": "healthy", "updateFrom": "member" }),
    ] {
        assert_contains(&call(&folders, arguments).unwrap_err(), "member is packed with the whole monorepo");
    }
    assert!(!folders.workspace().join(".dsh-testkit").exists());
}
