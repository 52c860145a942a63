//! The command line, as far as it goes without a container.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{DshTest, HOST, Package, Plugin, Run, assert_contains, files_under, scenario};

fn plugin(yaml: &str) -> Plugin {
    Package::plugin("fixture", "export function apply() {}").scenario(yaml).write()
}

fn write_scenario(file: &Path, name: &str, source: &str, version: &str) {
    let text = format!("schemaVersion: 1\nname: {name}\nsubject:\n  source: {source}\ndsh:\n  version: {version}\n");
    fs::write(file, text).unwrap();
}

fn without_engine(command: DshTest) -> Run {
    let socket = command.scratch().join("absent.sock");
    command.env("DOCKER_HOST", format!("unix://{}", socket.display())).run()
}

#[track_caller]
fn assert_refused(command: DshTest, parts: &[&str]) -> Run {
    let run = without_engine(command);
    run.assert_exit(2);
    assert_eq!(run.stdout, "");
    parts.iter().for_each(|part| assert_contains(&run.stderr, part));
    let made: Vec<_> = walkdir::WalkDir::new(run.scratch.path()).min_depth(1).into_iter().map(Result::unwrap).collect();
    assert!(made.iter().all(|entry| entry.file_name() == "cwd"), "a refused run made {made:?}");
    run
}

#[test]
fn a_missing_source_is_refused_with_the_nearest_name() {
    let folder = Package::library("outer", "").file("widgets/package.json", "{}").write();
    let command = DshTest::new().cwd(folder.path()).args(["./widgest", "--dsh", HOST]);
    assert_refused(command, &["widgest does not exist", "fix: ", "widgets"]);
}

#[test]
fn a_scenarios_missing_source_is_refused_at_its_line() {
    let folder = tempfile::tempdir().unwrap();
    write_scenario(&folder.path().join("dsh-testkit.yaml"), "lost", "./gone", HOST);
    assert_refused(DshTest::new().cwd(folder.path()), &["dsh-testkit.yaml:4:", "gone does not exist", "fix: "]);
}

#[test]
fn a_directory_without_a_manifest_is_refused() {
    assert_refused(DshTest::new().args([".", "--dsh", HOST]).default_output(), &["has no package.json", "fix: "]);
}

#[test]
fn a_missing_scenario_file_is_refused() {
    assert_refused(DshTest::new().args(["--config", "absent.yaml"]), &["absent.yaml", "fix: "]);
}

#[test]
fn an_unknown_key_is_refused_with_the_known_ones() {
    let plugin = plugin("zzzzz: 1");
    assert_refused(plugin.dsh_test(), &["dsh-testkit.yaml:7:1", "unknown key `zzzzz`", "fix: ", "observers"]);
}

#[test]
fn a_misspelt_key_is_refused_with_the_right_spelling() {
    let plugin = plugin("expect:\n  tols: [a]");
    assert_refused(plugin.dsh_test(), &["dsh-testkit.yaml:8:3", "unknown key `tols`", "did you mean `tools`?"]);
}

#[test]
fn a_version_range_is_refused() {
    let plugin = plugin("");
    assert_refused(plugin.dsh_test().args(["--dsh", "^0.1.0"]), &["`^0.1.0` is not an exact version", "dist-tag"]);
    write_scenario(&plugin.path().join("dsh-testkit.yaml"), "ranged", ".", "^0.1.0");
    assert_refused(DshTest::new().arg(plugin.path()), &["dsh-testkit.yaml:6:12", "`^0.1.0`", "fix: give one version"]);
}

#[test]
fn a_case_that_cannot_run_is_refused() {
    assert_refused(DshTest::scenario("echo-tool").case("bot"), &["'bot'", "similar value exists: 'boot'"]);
    assert_refused(DshTest::scenario("echo-tool").case("update"), &["no version to update from", "--update-from"]);
    for case in ["register", "exercise", "uninstall", "reboot"] {
        assert_refused(DshTest::scenario("expected-boot-failure").case(case), &[&format!("--case {case}"), "fix: "]);
    }
}

#[test]
fn a_bad_number_of_attempts_is_refused() {
    for count in ["1", "21"] {
        assert_refused(DshTest::scenario("echo-tool").args(["--repeat", count]), &["2..=20"]);
    }
    assert_refused(DshTest::scenario("echo-tool").args(["--suite", "full", "--repeat", "4"]), &["5 attempts or more"]);
}

#[test]
fn an_output_directory_that_holds_files_is_refused_and_kept() {
    let folder = plugin("");
    let before = files_under(folder.path());
    assert_refused(DshTest::scenario("echo-tool").output(folder.path()), &["is not empty", "fix: "]);
    assert_eq!(files_under(folder.path()), before);
}

#[test]
fn an_output_symlink_is_refused_and_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let target = folder.path().join("target");
    fs::create_dir(&target).unwrap();
    std::os::unix::fs::symlink(&target, folder.path().join("link")).unwrap();
    for name in ["link", "link/"] {
        assert_refused(DshTest::scenario("echo-tool").output(folder.path().join(name)), &["is a symlink", "fix: "]);
    }
    assert_eq!(target.read_dir().unwrap().count(), 0);
}

#[test]
fn the_local_runner_needs_consent() {
    assert_refused(DshTest::scenario("echo-tool").args(["--runner", "local"]), &["no sandbox", "--unsafe-local"]);
}

#[test]
fn credentials_in_a_url_are_refused_and_not_repeated() {
    let url = format!("git+https://user:open-sesame@git.invalid/plugin.git#{}", "a".repeat(40));
    for args in [vec![url.as_str()], vec!["--update-from", &url]] {
        let run = assert_refused(DshTest::scenario("echo-tool").args(args), &["holds credentials", "fix: "]);
        assert!(!run.stderr.contains("open-sesame"), "{}", run.stderr);
    }
}

#[test]
fn a_mutable_source_needs_consent() {
    for source in ["fixture", "fixture@latest", "fixture@^1.0.0", "git+https://git.invalid/plugin.git#main"] {
        let command = DshTest::new().args([source, "--dsh", HOST]);
        assert_refused(command, &[&format!("{source} is mutable"), "--allow-mutable-source"]);
    }
}

#[test]
fn no_engine_is_unsupported_and_leaves_a_report_in_the_default_place() {
    let run = without_engine(DshTest::scenario("echo-tool").default_output());
    run.assert_exit(4).assert_says("fix: start Docker");
    assert_contains(&run.finding("engine.unavailable").message, "absent.sock");
    assert_eq!(run.stages_that("unsupported"), ["install-dsh"]);
    let place = Path::new("cwd/.dsh-testkit/runs").join(run.report()["runId"].as_str().unwrap());
    assert_eq!(run.output, run.scratch.path().join(place));
}

#[test]
fn the_scenario_is_the_named_one_or_the_working_directorys_or_the_sources() {
    let (cwd, source) = (tempfile::tempdir().unwrap(), scenario("echo-tool"));
    let chosen = |args: &[&str]| {
        let report = without_engine(DshTest::new().cwd(cwd.path()).arg(&source).args(args)).report();
        assert_eq!(report["subject"]["packageName"], "case-echo-tool");
        report["scenario"]["name"].clone()
    };
    assert_eq!(chosen(&[]), "echo-tool");
    write_scenario(&cwd.path().join("dsh-testkit.yaml"), "here", ".", HOST);
    assert_eq!(chosen(&[]), "here");
    let named =
        json!({ "schemaVersion": 1, "name": "named", "subject": { "source": "." }, "dsh": { "version": HOST } });
    fs::write(cwd.path().join("named.json"), named.to_string()).unwrap();
    assert_eq!(chosen(&["--config", "named.json"]), "named");
}

#[test]
fn flags_win_over_the_scenario() {
    let plugin = plugin("suite: full\nprofile: theirs\nexpect: { rows: [r], services: [s], tools: [t] }");
    let flags = "--dsh 1.2.3 --suite quick --profile ours --expect-row a --expect-row b --expect-tool c";
    let command = DshTest::new().cwd(plugin.path()).arg(scenario("echo-tool")).args(flags.split(' '));
    let run = without_engine(command);
    let (report, expect) = (run.report(), &run.json("evidence/scenario.json")["expect"]);
    assert_eq!(report["subject"]["packageName"], "case-echo-tool");
    assert_eq!(report["dsh"]["version"], "1.2.3");
    assert_eq!([&report["scenario"]["suite"], &report["scenario"]["profile"]], ["quick", "ours"]);
    assert_eq!(json!([expect["rows"], expect["services"], expect["tools"]]), json!([["a", "b"], ["s"], ["c"]]));
}
