//! A host upgraded under an installed plugin.

use crate::support::{DshTest, HOST, PYPI_HOST, Package, assert_contains, scenario, tool};

#[test]
fn an_api_that_the_new_host_lacks_fails_the_upgrade_with_the_cause() {
    let run = DshTest::scenario("removed-export").args(["--upgrade-host-from", HOST]).cheap().case("update").run();
    assert_eq!(run.assert_exit(1).stages_that("failed"), ["update"]);
    assert_eq!(run.assertion("update", "upgrade.control")["status"], "passed");
    let cause = run.finding("boot.import-failed").message;
    assert_contains(&cause, &format!("after the upgrade from DSH {HOST} to 0.2.1-rc.2"));
    assert_contains(&cause, "installSettingsSection");
    let report = run.report();
    assert_eq!([&report["environment"]["upgradedFrom"], &report["dsh"]["version"]], [HOST, "0.2.1-rc.2"]);
    assert_contains(report["reproductionCommand"].as_str().unwrap(), &format!("--upgrade-host-from {HOST}"));
}

#[test]
#[ignore = "long tier"]
fn a_session_of_the_old_host_opens_on_the_new_one() {
    let flags = ["--upgrade-host-from", "0.1.0-rc.6", "--skip", "linger,restart,toggle"];
    let run = DshTest::scenario("echo-tool").args(flags).case("update").run();
    assert_eq!(run.assert_exit(0).assertion("update", "upgrade.session")["status"], "passed");
}

/// This wheel lacks a file that it needs to read the older host's sessions, which is no fault of the plugin's.
#[test]
#[ignore = "long tier"]
fn data_arrives_on_the_new_host_and_only_the_plugins_files_are_residue() {
    let prelude = "import { appendFileSync, readFileSync } from 'node:fs'\nconst file = `${process.env.HOME}/calls`";
    let code = tool(prelude, "appendFileSync(file, 'x'); return readFileSync(file, 'utf8')");
    let plugin = Package::plugin("fixture", &code);
    let exercises = "[{ tool: fixture_tool }, { tool: fixture_tool, when: after-update, expect: { equals: xxx } }]";
    let plugin = plugin.scenario(&format!("upgradeHostFrom: {HOST}\nexercise: {exercises}")).write();
    let run = DshTest::new()
        .arg(plugin.path())
        .args(["--dsh", PYPI_HOST, "--skip", "linger,restart,toggle"])
        .no_copies()
        .run();
    assert_eq!(run.assert_exit(1).codes(), ["host.upgrade-sessions", "residue.file"], "{}", run.terminal());
    assert_contains(&run.finding("residue.file").message, "~/calls");
    assert_eq!(run.assertion("update", "upgrade.session")["status"], "unsupported");
    assert_eq!(run.assertion("update", "exercise.fixture_tool.1")["actual"]["text"], "xx");
    assert_eq!(run.assertion("update", "exercise.fixture_tool.2")["status"], "passed");
    assert_eq!(run.stage("reboot")["status"], "passed");
}

#[test]
fn the_local_runner_is_refused() {
    let command = DshTest::scenario("removed-export").args(["--upgrade-host-from", HOST]);
    let run = command.args(["--runner", "local", "--unsafe-local"]).run();
    assert!(!run.assert_exit(2).assert_says("a host upgrade needs a sandbox").has_report());
}

#[test]
#[ignore = "long tier"]
fn each_companion_that_the_upgrade_breaks_is_blamed_and_the_plugin_is_not() {
    let on_new_host = "export function apply() { if (process.pkg) process.exit(7) }";
    let companions = [Package::plugin("nameless", on_new_host), Package::plugin("sound", "export function apply() {}")];
    let companions = companions.map(|it| it.write());
    let mut command = DshTest::scenario("echo-tool").args(["--dsh", PYPI_HOST, "--upgrade-host-from", HOST]);
    for path in companions.iter().map(|it| it.path().to_owned()).chain([scenario("removed-export")]) {
        command = command.arg("--with").arg(path);
    }
    let run = command.cheap().run();
    assert_eq!(run.assert_exit(4).codes(), ["companion.failed"; 2], "{}", run.terminal());
    run.assert_says("the companion nameless fails").assert_says("the companion case-removed-export fails");
}

#[test]
#[ignore = "long tier"]
fn what_a_sound_companion_does_on_either_host_is_not_the_plugins() {
    let code = "import { writeFileSync } from 'node:fs'
        export function apply(ctx) { writeFileSync(`${process.env.HOME}/${process.pkg ? 'new' : 'old'}`, ''); ctx.provide('store', {}) }";
    let companion = Package::plugin("store", code).write();
    let command = DshTest::scenario("echo-tool").args(["--dsh", PYPI_HOST, "--upgrade-host-from", HOST]);
    let run = command.arg("--with").arg(companion.path()).cheap().run();
    assert_eq!(run.assert_clean().assertion("update", "upgrade.companions")["status"], "passed");
    assert_eq!(run.assertion("reboot", "reboot.companions")["status"], "passed");
    assert_eq!(run.report()["environment"]["inventory"]["services"], serde_json::json!(["caseEcho"]));
}
