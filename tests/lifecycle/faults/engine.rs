//! The machine fails under a run.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::engine_proxy::EngineProxy;
use super::{await_stage, never_starts};
use crate::support::{Package, assert_contains, containers_of, docker, eventually};

#[test]
fn a_container_that_dies_is_not_the_plugins_fault() {
    let plugin = never_starts();
    let mut running = plugin.dsh_test().no_copies().spawn();
    await_stage(&mut running, "assemble");
    eventually("the control's container is gone", || containers_of(running.pid()).len() == 1);
    docker(&["kill", &containers_of(running.pid())[0]]);

    let run = running.finish();
    let finding = run.assert_exit(3).finding("engine.failed");
    assert_eq!(finding.stage, "boot");
    assert_contains(&finding.message, "stopped from outside");
    assert_contains(&run.read("evidence/assemble-config.yml"), "fixture");
}

#[test]
fn an_engine_that_dies_leaves_a_report_and_the_container_ends_by_itself() {
    let (plugin, proxy) = (never_starts(), EngineProxy::start());
    let mut running = plugin.dsh_test().no_copies().env("DOCKER_HOST", proxy.address()).spawn();
    await_stage(&mut running, "assemble");
    proxy.cut();
    let pid = running.pid();
    eventually("the container is gone", || containers_of(pid).is_empty());

    let run = running.finish();
    let finding = run.assert_exit(3).finding("engine.failed");
    assert_eq!(finding.stage, "boot");
    assert_contains(&finding.message, "could not be reached");
    assert_eq!(run.stages_that("passed").len(), 5);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_output_disk_still_gets_its_report() {
    // A small disk in a mount namespace of its own, which lasts while `holder` does.
    let mount = tempfile::tempdir().unwrap();
    let mut holder = Command::new("unshare")
        .args([
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            r#"mount -t tmpfs -o size=1m disk "$0"; echo ready; exec cat"#,
        ])
        .arg(mount.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(BufReader::new(holder.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
    let talks =
        "export const apply = () => new Promise(done => process.stdout.write('some words\\n'.repeat(300_000), done))";
    let plugin = Package::plugin("fixture", talks).write();

    let run =
        plugin.dsh_test().cheap().output(format!("/proc/{}/root{}/out", holder.id(), mount.path().display())).run();

    assert_contains(&run.assert_exit(3).finding("run.storage").message, "No space left");
    assert_eq!(run.stage("assemble")["status"], "passed");
    drop(holder.stdin.take());
    holder.wait().unwrap();
}
