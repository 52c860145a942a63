//! The run is suspended, or its container paused or starved. None of that is the plugin's fault.

use std::thread::sleep;
use std::time::Duration;

use super::{NEVER_STARTS, await_stage};
use crate::support::{
    BINARY, DshTest, Fault, HOST, Package, Plugin, Registry, Running, assert_contains, containers_of, docker,
    eventually, scenario,
};

const SLOW_START: &str = "export const apply = () => new Promise(done => setTimeout(done, 2000))";
const STAGES: [&str; 8] =
    ["install-dsh", "package", "install-plugin", "assemble", "boot", "register", "exercise", "uninstall"];

fn with_boot_limit(code: &str) -> Plugin {
    Package::plugin("fixture", code).scenario("timeouts: { bootMs: 15000 }").write()
}

/// Returns as the stage after this one starts, with the id of the plugin's container.
fn container_after(running: &mut Running, stage: &str) -> String {
    await_stage(running, stage);
    eventually("the control's container is gone", || containers_of(running.pid()).len() == 1);
    containers_of(running.pid()).remove(0)
}

fn suspend(running: &Running, _: &str, seconds: u64) {
    running.signal("STOP");
    sleep(Duration::from_secs(seconds));
    running.signal("CONT");
}

fn pause(_: &Running, container: &str, seconds: u64) {
    docker(&["pause", container]);
    sleep(Duration::from_secs(seconds));
    docker(&["unpause", container]);
}

fn starve(container: &str) {
    docker(&["update", "--cpus", "0.03", container]);
}

#[test]
#[ignore = "long tier"]
fn a_pause_longer_than_the_deadline_is_ridden_out() {
    let plugin = with_boot_limit(SLOW_START);
    let mut running = plugin.dsh_test().case("boot").spawn();
    let container = container_after(&mut running, "assemble");
    pause(&running, &container, 16);
    assert!(!running.finish().assert_exit(0).terminal().contains("starting again"));
}

#[test]
#[ignore = "long tier"]
fn a_healthy_plugin_passes_whichever_stage_stands_still() {
    // Two runs at a time, since more would starve each other and the tests beside this one.
    std::thread::scope(|scope| {
        for (disturb, seconds) in [(suspend as fn(&Running, &str, u64), 30), (pause, 20)] {
            scope.spawn(move || {
                for stage in STAGES {
                    let mut running = DshTest::scenario("echo-tool").no_copies().spawn();
                    let container = container_after(&mut running, stage);
                    disturb(&running, &container, seconds);
                    running.finish().assert_exit(0);
                }
            });
        }
    });
}

#[test]
#[ignore = "long tier"]
fn a_plugin_that_hangs_still_fails_after_a_suspension() {
    let plugin = with_boot_limit(NEVER_STARTS);
    let mut running = plugin.dsh_test().case("boot").spawn();
    let container = container_after(&mut running, "assemble");
    suspend(&running, &container, 5);
    assert_eq!(running.finish().assert_exit(1).assert_says("starting again").codes(), ["boot.timeout"]);
}

#[test]
#[ignore = "long tier"]
fn a_container_that_stays_paused_is_the_machines_fault() {
    let plugin = with_boot_limit(SLOW_START);
    let mut running = plugin.dsh_test().case("boot").spawn();
    docker(&["pause", &container_after(&mut running, "assemble")]);
    assert_contains(&running.await_line("machine.stalled"), "paused from outside");
    running.finish().assert_exit(0).assert_says("starting again");
}

#[test]
#[ignore = "long tier"]
fn a_starved_container_is_the_machines_fault() {
    let plugin = with_boot_limit(SLOW_START);
    let mut running = plugin.dsh_test().no_copies().spawn();
    starve(&container_after(&mut running, "assemble"));
    let run = running.finish();
    assert_eq!(run.assert_exit(3).codes(), ["machine.starved"]);
    assert_contains(&run.finding("machine.starved").message, "the boot timed out");
}

#[test]
#[ignore = "long tier"]
fn a_plugin_that_keeps_every_processor_busy_is_still_blamed() {
    let spins = "import { Worker } from 'node:worker_threads'
        export function apply() { for (let i = 0; i < 30; i++) new Worker('for (;;);', { eval: true }) }";
    let plugin =
        Package::plugin("fixture", spins).scenario("expect: { tools: [absent] }\ntimeouts: { bootMs: 120000 }");
    plugin.write().dsh_test().case("register").run().assert_exit(1).finding("expect.missing");
}

#[test]
#[ignore = "long tier"]
fn a_survey_tests_again_what_was_starved() {
    let test = DshTest::new().args(["survey", "../list.txt", "--acknowledge-untrusted-code"]);
    std::fs::write(test.scratch().join("list.txt"), scenario("echo-tool").display().to_string()).unwrap();
    let running = test.args(["--dsh", HOST, "--case", "boot"]).spawn();
    let runs = running.output().join("runs");
    let has_assembled = |run: std::fs::DirEntry| run.path().join("evidence/assemble-config.yml").exists();
    eventually("the boot starts", || runs.read_dir().into_iter().flatten().flatten().any(has_assembled));
    containers_of(running.pid()).iter().for_each(|container| starve(container));
    running.finish_unchecked().assert_exit(0).assert_says("will be tested again").assert_says("1 passed");
}

#[test]
fn under_nohup_a_hang_up_ends_nothing() {
    let registry = Registry::start();
    registry.script(|_| Some(Fault::Stall));
    let source = format!("{}@1.0.0", registry.name("slow"));
    let hung_up = |test: DshTest| {
        let (earlier, running) =
            (registry.requests().len(), test.args([&source, "--dsh", HOST]).registry(&registry).spawn());
        eventually("the registry is asked", || registry.requests().len() > earlier);
        sleep(Duration::from_secs(1));
        running.signal("HUP");
        running
    };
    hung_up(DshTest::new()).finish().assert_exit(3).finding("run.interrupted");

    let running = hung_up(DshTest::program("nohup").arg(BINARY));
    registry.script(|_| None);
    running.finish().assert_exit(2).finding("source.invalid");
}
