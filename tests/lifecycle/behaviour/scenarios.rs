//! Several scenarios in one command, and the two sides of an update.

use serde_json::Value;

use super::tests_of;
use crate::support::{DshTest, PYPI_HOST, Package, Plugin, assert_contains, tool};

fn with_test(name: &str, expected: &str) -> String {
    format!(
        "extends: ../dsh-testkit.yaml\ntests: [{{ name: {name}, steps: [{{ tool: fixture_tool, expect: {{ equals: {expected} }} }}] }}]"
    )
}

fn plugin() -> Plugin {
    (Package::plugin("fixture", &tool("", "return 'hi'")).scenario(""))
        .file("test/a.dsh-test.yaml", &with_test("greets", "hi"))
        .file("test/b.dsh-test.yaml", &with_test("parts", "bye"))
        .write()
}

#[test]
#[ignore = "long tier"]
fn all_runs_each_scenario_and_ends_with_the_worst_verdict() {
    let plugin = plugin();
    let command = || DshTest::new().cwd(plugin.path()).cheap().case("exercise").arg("--json");
    let verdicts = |stdout: &str| {
        let reports: Vec<Value> = serde_json::from_str(stdout).unwrap();
        Vec::from_iter(reports.iter().map(|report| report["verdict"].as_str().unwrap().to_owned()))
    };
    let run = command().arg("--all").run();
    assert_eq!(
        verdicts(&run.assert_exit(1).assert_says("2 of 3 scenarios passed").stdout),
        ["passed", "passed", "failed"]
    );
    assert_eq!(run.json("b/report.json")["environment"]["tests"][0]["name"], "parts");

    let both = ["--config", "test/a.dsh-test.yaml", "--config", "test/b.dsh-test.yaml"];
    assert_eq!(verdicts(&command().args(both).args(["--test", "gree"]).run().assert_exit(0).stdout), ["passed"]);
}

#[test]
fn bad_input_in_any_scenario_is_refused_before_the_first_runs() {
    let plugin = plugin();
    let all = || DshTest::new().cwd(plugin.path()).arg("--all");
    all().args(["--test", "greetz"]).run().assert_exit(2).assert_says("greets");
    std::fs::write(plugin.path().join("test/c.dsh-test.yaml"), "extends: a.dsh-test.yaml\ntest: []").unwrap();
    let run = all().run();
    run.assert_exit(2).assert_says("c.dsh-test.yaml:2:1").assert_says("did you mean `tests`?");
    assert!(!run.terminal().contains("Testing"));
}

#[test]
#[ignore = "long tier"]
fn a_failure_on_the_old_side_says_so_and_when_excuses_it() {
    let old = Package::plugin("fixture", "export function apply(ctx) { ctx.provide('fixtureOld', {}) }").write();
    let new = |expected: &str| {
        let tests = "tests: [{ name: greets, steps: [{ tool: fixture_tool }] }]";
        let plugin =
            Package::plugin("fixture", &tool("", "return 'hi'")).scenario(&format!("expect: {expected}\n{tests}"));
        let plugin = plugin.manifest(serde_json::json!({ "version": "2.0.0" })).write();
        plugin.dsh_test().arg("--update-from").arg(old.path()).cheap().run()
    };
    let run = new("{ tools: [fixture_tool] }");
    assert_contains(
        &run.assert_exit(1).finding("expect.missing").message,
        "before the update, in the old version 1.0.0",
    );

    let run = new(
        "{ tools: [{ name: fixture_tool, when: after-update }], services: [{ name: fixtureOld, when: before-update }] }",
    );
    assert_eq!(tests_of(run.assert_exit(0)), ["passed greets"]);
}

#[test]
#[ignore = "long tier"]
fn tests_run_on_the_new_host_after_an_upgrade() {
    let plugin = plugin();
    let command = DshTest::new().cwd(plugin.path()).args(["--config", "test/a.dsh-test.yaml", "--dsh", PYPI_HOST]);
    let run = command.args(["--upgrade-host-from", crate::support::HOST]).cheap().run();
    assert_eq!(tests_of(run.assert_exit(0)), ["passed greets"]);
}
