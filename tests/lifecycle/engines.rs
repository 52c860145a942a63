//! Podman, and engines that cannot apply every limit.

use serde_json::json;

use crate::faults::EngineProxy;
use crate::support::{BINARY, DshTest, HOST, Package, assert_contains, repository, scenario, tool};

/// Says what the plugin's process is allowed.
const SURVEYOR: &str = r#"
    const can = action => { try { action(); return true } catch { return false } }
    const status = fs.readFileSync('/proc/self/status', 'utf8')
    const pids = fs.readdirSync('/proc').filter(name => /^\d+$/.test(name) && name != process.pid)
    const folders = ['/', '/etc', '/kit', '/kit/docker/agent', '/opt/dsh-test', '/run', '/var/tmp', '/tmp', '/work']
    throw new Error([
      ...status.match(/^(Uid|CapEff|CapBnd|NoNewPrivs|Seccomp):.*/gm),
      fs.readFileSync('/proc/self/limits', 'utf8').match(/core file size +\S+ +\S+/)[0],
      `writes ${folders.filter(folder => can(() => fs.rmdirSync(fs.mkdtempSync(`${folder}/try`))))}`,
      `reads [${pids.filter(pid => can(() => fs.openSync(`/proc/${pid}/mem`)))}]`,
      `links ${fs.readFileSync('/proc/net/dev', 'utf8').match(/\w+(?=:)/g)}`,
      `proxy ${process.env.ftp_proxy || 'none'}`,
    ].join('; ').replace(/\s+/g, ' '))"#;

/// The script has a Podman service running for as long as the command does.
fn on_podman() -> DshTest {
    DshTest::program(repository().join("scripts/with-podman")).arg(BINARY).env("ftp_proxy", "http://proxy.invalid/")
}

#[test]
fn an_engine_that_refuses_the_cpu_limit_runs_the_plugin_and_each_gap_is_disclosed() {
    // A simulation: the real engine is asked for a CPU limit that it refuses, and for no limit on processes.
    let proxy = EngineProxy::start();
    proxy.rewrite(r#""NanoCpus":\d+"#, r#""NanoCpus":-1"#);
    proxy.rewrite(r#""PidsLimit":\d+"#, r#""PidsLimit":-1"#);
    proxy.rewrite(r#""Id":"\w+","Warnings":\[\]"#, r#""Id":"","Warnings":["an old kernel"]"#);
    let command = DshTest::scenario("echo-tool").case("install-dsh").args(["--strict", "--repeat", "2"]);
    let run = command.env("DOCKER_HOST", proxy.address()).run();

    let warnings =
        ["the engine warns: an old kernel", "the engine did not apply the sandbox's limit on: CPU, processes"];
    assert_eq!(run.assert_clean().report()["environment"]["engineWarnings"], json!(warnings));
    for warning in warnings {
        assert_eq!(run.terminal().matches(warning).count(), 1, "{}", run.terminal());
    }
    assert_contains(&run.read("report.md"), "CPU, processes");
}

#[test]
#[ignore = "long tier"]
fn podman_passes_a_healthy_plugin_and_catches_one_that_phones_home() {
    let run_of = |name| on_podman().arg("--config").arg(scenario(name).join("dsh-testkit.yaml")).run();
    let environment = &run_of("echo-tool").assert_clean().report()["environment"];
    assert_contains(environment["engine"].as_str().unwrap(), "Podman");
    assert_eq!(environment["agentShielded"], true);
    assert_contains(&run_of("phones-home").assert_exit(1).finding("network.blocked").message, "telemetry.invalid");
    on_podman().arg("doctor").default_output().run().assert_says("ok    network").assert_says("ok    host builds");
}

#[test]
#[ignore = "long tier"]
fn podman_confines_a_plugin_as_docker_does() {
    let plugin = Package::plugin("fixture", &tool("import fs from 'node:fs'", SURVEYOR));
    let plugin = plugin.scenario("exercise: [{ tool: fixture_tool }]").write();
    for command in [DshTest::new(), on_podman()] {
        let run = command.arg(plugin.path()).args(["--dsh", HOST]).cheap().case("exercise").run();
        assert_contains(
            &run.assert_exit(1).finding("exercise.failed").message,
            "Uid: 10001 10001 10001 10001; CapEff: 0000000000000000; CapBnd: 0000000000000000; NoNewPrivs: 1; \
             Seccomp: 2; core file size 0 0; writes /tmp,/work; reads []; links lo; proxy none",
        );
    }
}

#[test]
#[ignore = "long tier"]
fn podman_moves_the_home_to_an_upgraded_host() {
    let command = on_podman().arg(scenario("echo-tool")).args(["--dsh", HOST, "--upgrade-host-from", "0.1.0-rc.6"]);
    assert_eq!(command.cheap().case("update").run().assert_exit(0).stage("update")["status"], "passed");
}
