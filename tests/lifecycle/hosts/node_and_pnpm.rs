//! The Node that a host needs, and the pnpm that `dsh plugin` runs.

use serde_json::json;

use super::registry_of_hosts;
use crate::faults::EngineProxy;
use crate::support::{DshTest, FreshBase, PYPI_HOST, Package, Registry, assert_contains, docker};

const DEFAULT_BASE: &str = "node:24-bookworm";

fn on_host_that_needs(node: &str) -> (DshTest, Registry) {
    let manifest = json!({ "engines": { "node": node }, "dependencies": { "@deepseek-ai/dsh-absent": "1.0.0" } });
    let registry = registry_of_hosts([manifest]);
    (DshTest::scenario("echo-tool").args(["--dsh", "1.0.0"]).registry(&registry).own_cache(), registry)
}

fn base_image() -> String {
    std::env::var("DSH_TEST_BASE_IMAGE").unwrap_or_else(|_| DEFAULT_BASE.to_owned())
}

#[test]
fn a_named_image_with_too_old_a_node_runs_no_plugin_code() {
    let (command, _registry) = on_host_that_needs(">=98");
    let run = command.args(["--base-image", &docker(&["inspect", "--format", "{{.Id}}", &base_image()])]).run();
    let finding = run.assert_exit(3).finding("host.node");
    assert_contains(&finding.message, "needs Node >=98, and the base image has v");
    assert_contains(&finding.fix, "docker pull node:98-bookworm");
    assert_eq!(run.stage("package")["status"], "skipped");
}

#[test]
fn the_default_image_is_pulled_again_when_its_node_is_too_old() {
    let pretends = "data:text/javascript,Object.defineProperty(process,%27version%27,{value:%27v20.0.0%27})";
    let container = docker(&["create", "--network", "none", &base_image(), "true"]);
    let old = docker(&["commit", "--change", &format!("ENV NODE_OPTIONS=--import={pretends}"), &container]);
    docker(&["rm", &container]);
    let proxy = EngineProxy::start();
    proxy.pretend_to_pull(DEFAULT_BASE, [old.clone(), base_image()]);

    let (command, _registry) = on_host_that_needs(">=22");
    let run = command.args(["--base-image", DEFAULT_BASE]).env("DOCKER_HOST", proxy.address()).run();
    docker(&["rmi", &old]);

    run.assert_says("the base image has v20.0.0, so node:24-bookworm is pulled again");
    // This host is not whole, and only its installation can find that out.
    assert_eq!(run.codes(), ["host.install-failed"]);
}

#[test]
#[ignore = "long tier"]
fn a_wheel_gets_the_pnpm_that_it_names() {
    let run = DshTest::scenario("echo-tool").args(["--dsh", PYPI_HOST]).case("install-dsh").run();
    assert_eq!(run.assert_exit(0).report()["environment"]["pnpm"], "11.28.5");
}

fn understands(pnpm: &str) {
    let registry = Registry::start();
    let (built, absent) = (registry.name("built"), registry.name("absent"));
    registry.publish(&Package::library(&built, "").manifest(json!({ "scripts": { "postinstall": "true" } })));
    let needing = |name: &str| {
        let plugin = Package::plugin("fixture", "export function apply() {}");
        plugin.manifest(json!({ "dependencies": { name: "1.0.0" } })).write()
    };
    let run = |command: DshTest| command.registry(&registry).env("DSH_TEST_HOST_PNPM", pnpm).run();

    assert_eq!(run(DshTest::scenario("echo-tool")).assert_clean().report()["environment"]["pnpm"], pnpm);
    let approved = run(needing(&built).dsh_test().case("install-plugin"));
    assert_eq!(approved.assert_exit(0).codes(), ["install.needs-approval"]);
    let missing = run(needing(&absent).dsh_test().case("install-plugin"));
    assert_contains(&missing.assert_exit(1).finding("install.missing-dependency").message, &absent);
    let failed = run(DshTest::scenario("postinstall-fails").case("install-plugin"));
    assert_contains(&failed.assert_exit(1).finding("install.script-failed").message, "libwidget");
}

#[test]
#[ignore = "long tier"]
fn pnpm_10_is_understood() {
    understands("10.34.10");
}

#[test]
#[ignore = "long tier"]
fn pnpm_12_is_understood() {
    understands("12.31.0");
}

#[test]
#[ignore = "long tier"]
fn a_mirror_without_chromium_is_named_with_the_ways_out() {
    let (mirror, base) = (Registry::start(), FreshBase::new());
    let command = DshTest::scenario("client-ok").args(["--base-image", &base.0]);
    let run = command.env("DSH_TEST_APT_MIRROR", mirror.url()).run();
    let finding = run.assert_exit(3).finding("host.browser");
    assert_contains(&finding.message, "Chromium cannot be installed");
    assert_contains(&finding.message, "the apt mirror 127.0.0.1");
    assert_contains(&finding.fix, "DSH_TEST_APT_MIRROR; or pass --skip browser");
    assert_contains(&mirror.requests()[0].path, "debian/dists/");
}
