//! Ctrl-C, SIGTERM and SIGKILL. Each fixture blocks in one stage, so the signal lands there.

use serde_json::json;

use super::engine_proxy::EngineProxy;
use super::{NEVER_STARTS, await_stage, never_starts};
use crate::support::{DshTest, Fault, HOST, Package, Registry, containers_of, docker, eventually, scenario, tool};

const IDLE: &str = "export function apply() {}";
const PATIENT: &str = "timeouts: { bootMs: 300000, cleanupMs: 120000 }\n";

/// Writes a file into the profile as the host ends, for whatever runs there next.
fn leaves_in_profile(name: &str, content: &str, then: &str) -> String {
    format!(
        "import {{ writeFileSync }} from 'node:fs'
        export function apply(ctx) {{
          const file = new URL('{name}', ctx.root.baseUrl)
          process.on('exit', () => writeFileSync(file, {content}))
          {then}
        }}"
    )
}

const BLOCKS_PNPM: (&str, &str) = (".pnpmfile.cjs", "'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)'");

/// `after` is the stage whose line is printed just before `stage` begins.
#[track_caller]
fn assert_interrupted(test: DshTest, after: &str, stage: &str, signal: &str) {
    let mut running = test.cheap().spawn();
    await_stage(&mut running, after);
    running.signal(signal);
    let run = running.finish();
    run.assert_exit(3);
    assert_eq!(run.finding("run.interrupted").stage, stage);
    assert_eq!(run.stage(stage)["failureKind"], "infrastructure");
    assert!(run.read("evidence/scenario.json").contains("schemaVersion"), "the evidence so far is kept");
}

#[track_caller]
fn assert_plugin_interrupted(package: Package, after: &str, stage: &str, signal: &str) {
    let plugin = package.write();
    assert_interrupted(plugin.dsh_test(), after, stage, signal);
}

#[test]
fn in_resolve_and_install_dsh() {
    let registry = Registry::start();
    registry.script(|_| Some(Fault::Stall));
    let from_registry = DshTest::new().arg(format!("{}@1.0.0", registry.name("slow"))).args(["--dsh", HOST]);
    let new_host = DshTest::scenario("echo-tool").args(["--dsh", "0.0.1"]).env("npm_config_registry", registry.url());
    for (test, stage) in [(from_registry.registry(&registry), "resolve"), (new_host.own_cache(), "install-dsh")] {
        let (earlier, running) = (registry.requests().len(), test.spawn());
        eventually("the registry is asked", || registry.requests().len() > earlier);
        running.signal("INT");
        assert_eq!(running.finish().assert_exit(3).finding("run.interrupted").stage, stage);
    }
}

#[test]
fn in_package() {
    let package = Package::plugin("fixture", IDLE).manifest(json!({ "scripts": { "prepack": "sleep 600" } }));
    assert_plugin_interrupted(package, "install-dsh", "package", "TERM");
}

#[test]
fn in_install_plugin() {
    let package = Package::plugin("fixture", IDLE).manifest(json!({ "scripts": { "postinstall": "sleep 600" } }));
    assert_plugin_interrupted(package, "package", "install-plugin", "INT");
}

#[test]
#[ignore = "long tier"]
fn in_assemble() {
    let scripts = json!({ "scripts": { "postinstall": "mkfifo \"$HOME/.dsh/cordis.patch.yml\"" } });
    assert_plugin_interrupted(Package::plugin("fixture", IDLE).manifest(scripts), "install-plugin", "assemble", "TERM");
}

#[test]
fn in_boot() {
    let plugin = never_starts();
    assert_interrupted(plugin.dsh_test(), "assemble", "boot", "INT");
}

#[test]
#[ignore = "long tier"]
fn in_register() {
    let waits = "expect: { tools: [never_comes] }\ntimeouts: { bootMs: 300000, lingerMs: 120000 }";
    assert_plugin_interrupted(Package::plugin("fixture", IDLE).scenario(waits), "boot", "register", "TERM");
}

#[test]
fn in_exercise() {
    let package = Package::plugin("fixture", &tool("", "await new Promise(() => {})"));
    let package = package.scenario(&format!("{PATIENT}exercise: [{{ tool: fixture_tool }}]"));
    assert_plugin_interrupted(package, "register", "exercise", "INT");
}

#[test]
#[ignore = "long tier"]
fn in_update() {
    let previous = Package::plugin("fixture", IDLE).write();
    let subject =
        Package::plugin("fixture", NEVER_STARTS).manifest(json!({ "version": "2.0.0" })).scenario(PATIENT).write();
    assert_interrupted(subject.dsh_test().arg("--update-from").arg(previous.path()), "exercise", "update", "TERM");
}

#[test]
#[ignore = "long tier"]
fn in_uninstall() {
    let package = Package::plugin("fixture", &leaves_in_profile(BLOCKS_PNPM.0, BLOCKS_PNPM.1, ""));
    assert_plugin_interrupted(package, "exercise", "uninstall", "INT");
}

#[test]
#[ignore = "long tier"]
fn in_reboot() {
    let row = format!(
        "JSON.stringify([{{ insert: [{{ name: 'data:text/javascript,' + encodeURIComponent({NEVER_STARTS:?}) }}] }}])"
    );
    let package = Package::plugin("fixture", &leaves_in_profile("cordis.patch.yml", &row, "")).scenario(PATIENT);
    assert_plugin_interrupted(package, "uninstall", "reboot", "TERM");
}

#[test]
#[ignore = "long tier"]
fn in_recover() {
    let package = Package::plugin("fixture", &leaves_in_profile(BLOCKS_PNPM.0, BLOCKS_PNPM.1, "throw new Error('no')"));
    assert_plugin_interrupted(package, "boot", "recover", "INT");
}

#[test]
fn in_cleanup() {
    let blocks = "export const apply = ctx => ctx.effect(() => () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0))";
    let plugin = Package::plugin("fixture", blocks).scenario(PATIENT).write();
    assert_interrupted(plugin.dsh_test().case("boot"), "recover", "cleanup", "TERM");
}

#[test]
fn repeated_attempts_are_interrupted_together() {
    let plugin = never_starts();
    let running = plugin.dsh_test().args(["--repeat", "6", "--jobs", "2"]).spawn();
    eventually("an attempt boots", || running.output().join("attempts/02/evidence/assemble-config.yml").exists());
    running.signal("INT");
    let run = running.finish();
    assert_eq!(run.assert_exit(3).report()["repeatability"]["requestedRuns"], 6);
    assert_eq!(run.json("attempts/02/report.json")["verdict"], "infrastructure_error");
}

#[test]
fn a_second_ctrl_c_leaves_at_once_and_the_container_follows() {
    let (plugin, proxy) = (never_starts(), EngineProxy::start());
    let mut running = plugin.dsh_test().no_copies().env("DOCKER_HOST", proxy.address()).spawn();
    await_stage(&mut running, "assemble");
    proxy.ignore_removals();
    running.signal("INT");
    eventually("the first signal is acted on", || proxy.has_ignored_a_removal());
    running.signal("INT");
    let run = running.finish_unchecked();
    assert!(!run.assert_exit(3).has_report(), "it did not wait for the engine");
    eventually("the container is gone", || containers_of(run.pid).is_empty());
}

#[test]
fn after_sigkill_the_container_ends_and_the_next_run_sweeps_what_never_started() {
    let plugin = never_starts();
    let mut running = plugin.dsh_test().no_copies().spawn();
    await_stage(&mut running, "assemble");
    eventually("the control's container is gone", || containers_of(running.pid()).len() == 1);
    let facts = docker(&[
        "inspect",
        "--format",
        r#"{{.Image}} {{index .Config.Labels "dsh-test.owner"}}"#,
        &containers_of(running.pid())[0],
    ]);
    running.signal("KILL");
    let killed = running.finish_unchecked();
    assert_eq!(killed.code, None);
    eventually("the container is gone", || containers_of(killed.pid).is_empty());

    let (image, owner) = facts.split_once(' ').unwrap();
    let name = format!("dsh-test-{}-0", killed.pid);
    docker(&["create", "--network", "none", "--name", &name, "--label", &format!("dsh-test.owner={owner}"), image]);
    DshTest::new().arg(scenario("echo-tool")).case("install-dsh").run().assert_exit(0);
    eventually("the orphan is gone", || containers_of(killed.pid).is_empty());
}
