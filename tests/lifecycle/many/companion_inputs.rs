//! How companions are named. No test here gets as far as a container.

use std::fs;

use serde_json::{Value, json};

use crate::support::{DshTest, Package, Plugin, Registry, assert_contains};

fn plugin(name: &str) -> Package {
    Package::plugin(name, "export function apply() {}")
}

/// A subject whose scenario names the companion `inner`, which lies in its folder.
fn subject() -> Plugin {
    let subject = plugin("subject").scenario("with: ./inner.tgz").write();
    fs::write(subject.path().join("inner.tgz"), plugin("inner").tarball()).unwrap();
    subject
}

fn companions(report: &Value) -> Vec<Value> {
    let listed = report["environment"]["companions"].as_array().unwrap();
    listed.iter().map(|it| json!([it["packageName"], it["kind"]])).collect()
}

#[test]
fn the_flag_adds_to_the_scenario_and_the_reproduction_works_from_elsewhere() {
    let (subject, outer) = (subject(), plugin("outer").write());
    let run = subject.dsh_test().cwd(outer.path()).args(["--with", "."]).case("resolve").run();
    let report = run.assert_exit(0).assert_says("inner@1.0.0, outer@1.0.0").report();
    assert_eq!(companions(&report), [json!(["inner", "tarball"]), json!(["outer", "local-directory"])]);
    for file in ["report.md", "report.html"] {
        assert_contains(&run.read(file), "outer@1.0.0");
    }

    let words = shlex::split(report["reproductionCommand"].as_str().unwrap()).unwrap();
    assert_eq!(companions(&DshTest::new().args(&words[1..]).run().assert_exit(0).report()), companions(&report));
}

#[test]
fn a_companion_is_another_plugin_named_once() {
    let subject = subject();
    for (companion, fault) in [
        (plugin("subject"), "is the plugin under test"),
        (plugin("inner"), "is named twice"),
        (Package::library("library", ""), "declares no dsh.bundle"),
    ] {
        let companion = companion.write();
        let run = subject.dsh_test().arg("--with").arg(companion.path()).case("resolve").run();
        assert_contains(&run.assert_exit(2).finding("source.invalid").message, fault);
    }
}

#[test]
fn a_missing_companion_is_refused_at_its_line() {
    let subject = plugin("subject").scenario("with:\n  - other@1.0.0\n  - ./gone").write();
    let run = subject.dsh_test().case("resolve").run();
    run.assert_exit(2).assert_says("dsh-testkit.yaml:9:").assert_says("gone does not exist");
}

#[test]
fn a_remote_companion_needs_consent_if_mutable_and_the_cache_if_offline() {
    let (subject, registry) = (subject(), Registry::start());
    let name = registry.name("store");
    registry.publish(&plugin(&name));
    let run = |flags: &[&str]| subject.dsh_test().registry(&registry).own_cache().args(flags).case("resolve").run();

    run(&["--with", &name]).assert_exit(2).assert_says("--allow-mutable-source");
    let consented = run(&["--with", &name, "--allow-mutable-source"]);
    assert_contains(&consented.assert_exit(4).finding("source.mutable").message, &name);

    let pinned = format!("{name}@1.0.0");
    assert_eq!(companions(&run(&["--with", &pinned]).assert_exit(0).report())[1], json!([name, "npm"]));
    run(&["--with", &pinned, "--offline"]).assert_exit(3).finding("registry.offline");
    let repository = format!("git+https://git.invalid/store.git#{}", "a".repeat(40));
    run(&["--with", &repository, "--offline"]).assert_exit(2).assert_says("cannot be fetched under --offline");
}

#[test]
fn watch_runs_again_when_a_companion_changes() {
    let (subject, outer) = (subject(), plugin("outer").write());
    let command = subject.dsh_test().default_output().case("resolve").arg("--watch");
    let mut running = command.arg("--with").arg(outer.path()).spawn();
    running.await_complaint("Watching");
    let manifest = outer.path().join("package.json");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace("1.0.0", "1.0.10")).unwrap();
    running.await_line("outer@1.0.10");
    running.await_complaint("Watching");
    running.signal("INT");
    running.finish().assert_exit(0);
}
