//! Hosts that are mixed, broken, absent or cached.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{DshTest, Package, Run, assert_contains, closed_url};

/// Mirrors hold different parts of DSH's releases, and the right verdict depends on which.
fn registry_has(spec: &str) -> bool {
    let output = Command::new("npm").args(["view", "--json", spec, "version"]).output().unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    assert!(output.status.success() || answer["error"]["code"] == "E404", "npm view {spec}: {output:?}");
    output.status.success() && !answer.is_null()
}

fn echo_tool_on(host: &str) -> DshTest {
    DshTest::scenario("echo-tool").args(["--dsh", host]).cheap()
}

#[track_caller]
fn assert_host_is_blamed(run: &Run) {
    run.assert_exit(3).assert_says("the host is at fault, not the plugin");
    assert_eq!(run.stage("install-dsh")["failureKind"], "dsh");
    assert_eq!(run.stages_that("failed"), ["install-dsh"]);
    // Plugin code can first run in the package stage.
    assert_eq!(run.stages_that("passed"), ["resolve", "cleanup"]);
    assert_eq!(run.stage("package")["status"], "skipped");
}

#[test]
#[ignore = "long tier"]
fn a_mixed_host_passes_with_a_warning_that_counts_its_packages() {
    let version = "0.1.0-rc.6";
    let run = echo_tool_on(version).run();
    let tree = run.assert_exit(0).json("evidence/host-packages.json");
    let packages = tree["packages"].as_array().unwrap().iter();
    let packages = packages.map(|package| (package["name"].as_str().unwrap(), &package["version"]));
    let family: Vec<_> = packages.filter(|(name, _)| format!("{name}-").starts_with("@deepseek-ai/dsh-")).collect();
    let strays: Vec<_> = family.iter().filter(|(_, installed)| *installed != version).collect();
    assert!(family.len() > 100, "the evidence lists only {family:?}");
    if strays.is_empty() {
        run.assert_clean();
        return;
    }
    let is_forced = strays.iter().any(|(name, _)| !registry_has(&format!("{name}@{version}")));
    assert!(is_forced, "the registry has the whole release, and yet the host drifted");
    let warning = run.finding("host.mixed");
    assert_eq!(run.codes(), ["host.mixed"]);
    assert_eq!(warning.severity, "warning");
    assert_contains(&warning.message, &format!("{} of its {} packages", strays.len(), family.len()));
    run.assert_says(&warning.message);
    println!("{}", warning.message);
}

#[test]
#[ignore = "long tier"]
fn a_real_host_that_the_registry_has_in_part_names_what_is_missing() {
    let run = echo_tool_on("0.1.5-rc.2").case("install-dsh").run();
    if registry_has("@deepseek-ai/dsh-acp-app@^0.1.5-rc.2") && run.code == Some(0) {
        assert_eq!(run.report()["dsh"]["version"], "0.1.5-rc.2");
        return;
    }
    assert_host_is_blamed(&run);
    let message = run.finding("host.install-failed").message;
    let missing = message.split_once("the registry has no ").expect(&message).1.split(',').next().unwrap();
    assert!(!registry_has(missing), "{message}");
    println!("{message}");
}

#[test]
fn a_host_that_cannot_be_installed_runs_no_plugin_code() {
    let registry = super::registry_of_hosts([]);
    let (part, builder) = (registry.name("part"), registry.name("builder"));
    let host = json!({ "version": "0.0.0-incomplete", "dependencies": { &part: "1.0.0" } });
    registry.publish(&Package::library("@deepseek-ai/dsh", "").manifest(host));
    let build = json!({ "scripts": { "prepack": "exit 1" }, "devDependencies": { &builder: "1.0.0" } });
    let plugin = Package::plugin("fixture", "").manifest(build).write();

    let run = DshTest::new().arg(plugin.path()).args(["--dsh", "0.0.0-incomplete"]).registry(&registry).run();
    assert_host_is_blamed(&run);
    assert_contains(&run.finding("host.install-failed").message, &format!("the registry has no {part}"));
    assert!(registry.requests().iter().all(|request| request.path != builder), "the plugin's build began");
}

#[test]
fn a_host_that_does_not_exist_is_unsupported() {
    let run = echo_tool_on("9.9.9").run();
    let finding = run.assert_exit(4).finding("host.not-found");
    assert_contains(&finding.message, "9.9.9");
    assert_contains(&finding.fix, "latest");
    assert_eq!(run.stages_that("unsupported"), ["install-dsh"]);
}

#[test]
fn a_host_that_does_not_boot_is_blamed() {
    let run = echo_tool_on("pypi:0.1.5-rc.1").run();
    assert_host_is_blamed(&run);
    let message = run.finding("host.boot-failed").message;
    assert_contains(&message, "@deepseek-ai/");
    println!("{message}");
}

#[test]
fn a_second_run_installs_no_host_and_needs_no_registry() {
    let first = DshTest::scenario("echo-tool").case("install-dsh").run();
    let image = &first.assert_clean().report()["environment"]["hostImageId"];
    let second = DshTest::scenario("echo-tool").cheap().env("npm_config_registry", closed_url()).run();
    let environment = &second.assert_clean().report()["environment"];
    assert_eq!(environment["hostCached"], true);
    assert!(image.is_string() && environment["hostImageId"] == *image, "{environment} is not of {image}");
    assert_eq!(second.stage("reboot")["status"], "passed");
}
