//! What the reports say, and the flags that shape them.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{BINARY, DshTest, Fault, HOST, Package, Registry, assert_contains, repository, scenario};

#[test]
fn json_puts_only_the_report_on_standard_output() {
    let run = DshTest::scenario("echo-tool").case("package").arg("--json").run();
    assert_eq!(serde_json::from_str::<Value>(&run.assert_clean().stdout).unwrap(), run.report());
    assert_contains(&run.stderr, "PASSED");
    assert!(!run.terminal().contains('\x1b'), "a pipe got escape codes");
}

#[test]
fn a_case_stops_after_its_stage_and_still_cleans_up() {
    // Its tool throws, in a stage that is not reached.
    let run = DshTest::scenario("tool-throws").case("assemble").run();
    assert_eq!(run.assert_clean().report()["scenario"]["case"], "assemble");
    assert_eq!(
        run.stages_that("passed"),
        ["resolve", "install-dsh", "package", "install-plugin", "assemble", "cleanup"]
    );
    assert_eq!(
        run.stages_that("skipped"),
        ["boot", "register", "exercise", "update", "uninstall", "reboot", "recover"]
    );
    assert_contains(run.stage("boot")["summary"].as_str().unwrap(), "--case assemble");
}

#[test]
#[ignore = "long tier"]
fn the_reproduction_command_fails_the_same_way_from_another_directory() {
    let plugin = Package::plugin("fixture", "export function apply() {}").write();
    let parent = tempfile::tempdir().unwrap();
    let name = "it's a $plugin";
    std::fs::rename(plugin.path(), parent.path().join(name)).unwrap();
    let flags = ["--dsh", HOST, "--expect-row", "no such row"];
    let first = DshTest::new().cwd(parent.path()).arg(format!("./{name}")).args(flags).case("assemble").run();
    assert_contains(&first.assert_exit(1).finding("expect.missing").message, "no such row");
    let command = first.report()["reproductionCommand"].as_str().unwrap().to_owned();
    first.assert_says(&command);

    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let shell = DshTest::program("bash").args(["-c", &format!("exec {command} \"$@\""), "bash"]).env("PATH", path);
    let second = shell.configure(|shell| _ = shell.env_remove("DSH_TEST_BASE_IMAGE")).run();
    assert_eq!(second.assert_exit(1).findings(), first.findings());
    assert_eq!(second.stages_that("passed"), first.stages_that("passed"));
    assert_eq!(second.report()["subject"]["sourceDigest"], first.report()["subject"]["sourceDigest"]);
}

#[test]
#[ignore = "long tier"]
fn a_warning_fails_the_run_only_when_strict() {
    let command = || DshTest::scenario("patch-targets-missing-row").case("assemble");
    let (lenient, strict) = (command().run(), command().arg("--strict").run());
    let warning = lenient.assert_exit(0).finding("assemble.patch-ignored");
    assert_eq!(warning.severity, "warning");
    assert_eq!(strict.assert_exit(1).finding("assemble.patch-ignored").message, warning.message);
    assert_eq!(strict.stages_that("failed"), ["assemble"]);
    assert_eq!(strict.report()["environment"]["strict"], true);
    assert_contains(&strict.read("junit.xml"), "<failure");
}

#[test]
fn a_skipped_check_does_not_judge_and_is_named() {
    let run = DshTest::scenario("file-not-packed").args(["--skip", "tarball,turn"]).case("package").run();
    run.assert_clean().assert_says("not checked: tarball, turn");
    assert_eq!(
        run.report()["environment"]["skippedChecks"],
        json!(["tarball", "turn", "history", "prompt", "headless"])
    );
    assert_contains(run.read("report.md").split_once("## Skipped checks").unwrap().1, "`tarball`");
}

#[test]
fn repeats_that_agree_pass_with_one_digest() {
    let run = DshTest::scenario("echo-tool").args(["--repeat", "2"]).case("package").run();
    let repeats = &run.assert_clean().report()["repeatability"];
    assert_eq!(json!([repeats["consistent"], repeats["completedRuns"]]), json!([true, 2]));
    assert_eq!(repeats["attempts"][0]["semanticDigest"], repeats["attempts"][1]["semanticDigest"]);
    assert_ne!(repeats["attempts"][0]["runId"], repeats["attempts"][1]["runId"]);
}

#[test]
fn a_flaky_run_keeps_each_attempt_and_names_the_stage_and_the_cause() {
    // No chance is involved: the dependency is missing only for the first attempt.
    let registry = Registry::start();
    let name = registry.name("latecomer");
    registry.publish(&Package::library(&name, ""));
    registry.script(|request| (!request.is_tarball() && request.earlier == 0).then_some(Fault::Status(404)));
    let plugin = Package::plugin("fixture", "").manifest(json!({ "dependencies": { &name: "1.0.0" } })).write();
    let run = plugin.dsh_test().registry(&registry).args(["--repeat", "2", "--jobs", "1"]).case("install-plugin").run();

    let flaky = run.assert_exit(5).finding("run.flaky");
    assert_eq!(flaky.stage, "install-plugin");
    assert_contains(&flaky.message, &format!("failed in 1 of 2 attempts: the registry has no {name}"));
    assert_eq!(run.assert_says(&flaky.message).stages_that("failed"), ["install-plugin"]);
    assert!(run.finding("install.missing-dependency").evidence[0].starts_with("attempts/01/"));

    let repeats = &run.report()["repeatability"];
    let column = |key: &str| -> BTreeSet<_> {
        repeats["attempts"].as_array().unwrap().iter().map(|attempt| attempt[key].as_str().unwrap()).collect()
    };
    assert_eq!(
        json!([repeats["consistent"], repeats["requestedRuns"], repeats["completedRuns"]]),
        json!([false, 2, 2])
    );
    assert_eq!(column("report"), ["attempts/01/report.json", "attempts/02/report.json"].into());
    assert_eq!(column("verdict"), ["failed", "passed"].into());
    assert_eq!(column("semanticDigest").len(), 2);
}

/// Every run is validated against this schema, so no run has a key that a reader of v1 would refuse.
#[test]
fn the_report_schema_allows_new_keys_only_in_the_environment() {
    let schema = std::fs::read_to_string(repository().join("schemas/report-v1.json")).unwrap();
    let schema = jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap();
    let report = DshTest::new().arg(scenario("echo-tool")).args(["--repeat", "2"]).case("resolve").run().report();
    let accepts_key_in = |pointer: &str| {
        let mut report = report.clone();
        report.pointer_mut(pointer).expect(pointer)["novelty"] = json!(1);
        schema.is_valid(&report)
    };
    assert!(accepts_key_in("/environment"));
    let closed = "/subject /dsh /scenario /observerCoverage /observerCoverage/ports /stages/0 /stages/0/assertions/0 \
                  /repeatability /repeatability/attempts/0";
    for pointer in closed.split(' ').chain([""]) {
        assert!(!accepts_key_in(pointer), "`{pointer}` takes any key");
    }
}

#[test]
fn an_update_and_its_residue_have_the_ids_and_values_of_dsh_testkit() {
    let code = "import { writeFileSync } from 'node:fs'
        export function apply() {
          const { HOME, DSH_TEST_WORKSPACE: workspace } = process.env
          for (const file of [`${HOME}/.dsh/left`, `${workspace}/left`, `${workspace}/kept`]) writeFileSync(file, '')
        }";
    let package = Package::plugin("fixture", code);
    let old = package.clone().manifest(json!({ "version": "0.0.1" })).write();
    let new = package.scenario("expect: { rows: [fixture], keeps: [$WORKSPACE/kept] }").write();

    let run = new.dsh_test().cheap().arg("--update-from").arg(old.path()).case("uninstall").run();

    run.assert_exit(1);
    assert_eq!(run.assertion("update", "update.version")["actual"], "1.0.0");
    for id in ["update.config.row.fixture", "config.row.fixture"] {
        assert_eq!(run.assertion("update", id)["status"], "passed");
    }
    let left = json!(["added:dsh-home/left", "added:workspace/left"]);
    assert_eq!(run.assertion("uninstall", "uninstall.filesystem.residue")["actual"], left);
    assert_contains(&run.stage("update")["artifacts"].to_string(), "evidence/effective-config-update.yml");
    assert_eq!(run.read("evidence/effective-config.yml"), run.read("evidence/assemble-config.yml"));
}
