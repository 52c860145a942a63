//! The embedded sandbox, as a user with no engine. `scripts/test-embedded` runs the corpus and the faults there too.

#![cfg(target_os = "linux")]

use serde_json::json;

use crate::faults::{FORGER, NEVER_STARTS, await_stage};
use crate::support::{DshTest, Package, Plugin, assert_contains, eventually, ordinary_home, signal, tool};

const CALL: &str = "exercise: [{ tool: fixture_tool }]";

fn healthy() -> Plugin {
    Package::plugin("fixture", &tool("", "return 'hello'")).scenario(CALL).write()
}

#[test]
fn with_no_engine_it_stands_in_and_says_so_unless_docker_is_named() {
    let plugin = healthy();
    let run = plugin.on_changed_machine("true").run();
    let report =
        run.assert_clean().assert_says("no Docker engine was found, so the plugin runs in the embedded").report();
    assert_eq!(report["environment"]["runner"], "namespaces");
    assert_eq!(report["environment"]["runnerReason"], "no Docker engine was found");
    assert_eq!(report["environment"]["agentShielded"], true);
    assert!(report["observerCoverage"].as_object().unwrap().values().all(|observer| observer["available"] == true));
    assert_contains(report["reproductionCommand"].as_str().unwrap(), "--runner namespaces");

    let named = plugin.on_changed_machine("true").args(["--runner", "docker"]);
    for command in [named, plugin.on_changed_machine("true").env("DOCKER_HOST", "unix:///absent.sock")] {
        command.run().assert_exit(4).finding("engine.unavailable");
    }
}

#[test]
fn plugin_code_sees_nothing_of_the_user_and_can_change_nothing_of_the_machine() {
    let body = format!(
        "const works = action => {{ try {{ action(); return true }} catch {{ return false }} }}
        const shell = script => works(() => execSync(script, {{ stdio: 'ignore' }}))
        return JSON.stringify({{
          home: fs.existsSync({home:?}),
          logins: fs.existsSync('/etc/shadow'),
          writes: ['/', '/usr', '/etc', '/dev', '/opt/node', '/opt/dsh-test'].filter(it => shell(`touch ${{it}}/new`)),
          hasUnshare: shell('unshare --version'),
          namespaces: shell('unshare --user true'),
          interfaces: Object.keys(os.networkInterfaces()),
          capabilities: /CapEff:\\s+(\\w+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1],
          user: os.userInfo().uid,
          variables: 'PRIVATE_WORDS' in process.env,
        }})",
        home = ordinary_home()
    );
    let expected = json!({
        "home": false, "logins": false, "writes": [], "hasUnshare": true, "namespaces": false, "interfaces": ["lo"],
        "capabilities": "0000000000000000", "user": 10001, "variables": false,
    });
    let imports = "import fs from 'node:fs'; import os from 'node:os'; import { execSync } from 'node:child_process'";
    let scenario = format!("exercise: [{{ tool: fixture_tool, expect: {{ equals: '{expected}' }} }}]");
    let plugin = Package::plugin("fixture", &tool(imports, &body)).scenario(&scenario).write();
    plugin.embedded().cheap().case("exercise").env("PRIVATE_WORDS", "1").run().assert_exit(0);

    let forger = Package::plugin("fixture", &tool("import fs from 'node:fs'", FORGER)).scenario(CALL).write();
    let run = forger.embedded().cheap().case("exercise").run();
    assert_contains(&run.assert_exit(1).finding("exercise.failed").message, "reached []");
}

#[test]
fn memory_pids_and_disk_are_bounded() {
    // No process alone reaches the limit.
    let children =
        "for (let i = 0; i < 6; i++) cp.spawn('node', ['-e', 'k = Buffer.alloc(2e8, 1); setInterval(() => k, 1e3)'])
        .on('exit', () => process.exit(1)); await new Promise(() => {})";
    let forks = "try { cp.execSync('while :; do sleep 600 & done', { stdio: 'ignore' }) } catch {}";
    let fills = "for (;;) fs.appendFileSync('/tmp/filler', Buffer.alloc(8 << 20))";
    for (body, code) in [(children, "resource.memory"), (forks, "resource.pids"), (fills, "resource.disk")] {
        let imports = "import fs from 'node:fs'; import cp from 'node:child_process'";
        let plugin =
            Package::plugin("fixture", &format!("{imports}\nexport async function apply() {{ {body} }}")).write();
        let run = plugin.embedded().cheap().case("boot").args(["--memory", "768"]).run();
        assert_eq!(run.assert_exit(1).codes()[0], code, "{}", run.terminal());
    }
}

fn descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|it| std::fs::read_to_string(it.path().join("children")).ok()).collect();
    let children = lists.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

#[test]
#[ignore = "long tier"]
fn it_ends_with_the_run_and_its_end_from_outside_blames_no_plugin() {
    let plugin = Package::plugin("fixture", NEVER_STARTS).scenario("timeouts: { bootMs: 300000 }").write();
    let booting = || {
        let mut running = plugin.embedded().cheap().spawn();
        await_stage(&mut running, "assemble");
        // The first process, the keeper, the agent and the host.
        eventually("the host starts", || descendants(running.pid()).len() == 4);
        let processes = descendants(running.pid());
        (running, processes)
    };
    let has_ended =
        |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |it| it.contains(") Z "));

    let (running, processes) = booting();
    running.signal("KILL");
    eventually("the sandbox is gone", || processes.iter().all(has_ended));

    let (running, processes) = booting();
    signal(processes[0], "KILL");
    assert_contains(&running.finish().assert_exit(3).finding("engine.failed").message, "stopped from outside");
    assert!(processes.iter().all(has_ended));
}

#[test]
fn a_system_that_forbids_namespaces_is_told_the_remedy() {
    // The wrapper itself makes the one that is left.
    let run = healthy().on_changed_machine("echo 1 >/proc/sys/user/max_user_namespaces").own_cache().run();
    assert_contains(&run.assert_exit(4).finding("sandbox.unavailable").message, "forbids the namespaces");
    assert!(!run.terminal().contains("fetching Node"), "it is said before the download");
}

fn without(programs: &str) -> String {
    format!(
        "for it in {programs}; do for at in /usr/local/bin /usr/bin; do [ ! -e $at/$it ] || mount --bind /dev/null $at/$it; done; done"
    )
}

#[test]
#[ignore = "long tier"]
fn a_missing_compiler_blames_no_plugin() {
    let addon = Package::plugin("fixture", "export function apply() {}")
        .manifest(json!({ "scripts": { "install": "node-gyp rebuild" } }))
        .file("binding.gyp", r#"{ "targets": [{ "target_name": "addon", "sources": ["addon.c"] }] }"#)
        .file("addon.c", "int answer = 42;");
    let run = addon.write().on_changed_machine(&without("make")).cheap().run();
    assert_contains(&run.assert_exit(4).finding("sandbox.missing-program").fix, "apt install make");
}

#[test]
#[ignore = "long tier"]
fn without_chromium_the_page_is_unsupported_and_the_rest_is_checked() {
    let plugin = Package::plugin("fixture", &tool("", "return ''"))
        .scenario("browser: { expect: [{ selector: body }] }")
        .write();
    let run = plugin.on_changed_machine(&without("chromium google-chrome chromium-browser")).cheap().run();
    assert_contains(&run.assert_exit(4).finding("sandbox.missing-program").fix, "apt install chromium");
    assert_eq!(run.stage("reboot")["status"], "passed");
}

#[test]
#[ignore = "long tier"]
fn a_damaged_host_or_node_is_installed_again() {
    let (plugin, cache) = (healthy(), ordinary_home().join("damaged"));
    let _ = std::fs::remove_dir_all(&cache);
    let run = || plugin.embedded().cheap().case("boot").env("DSH_TEST_CACHE_DIR", &cache).run();
    run().assert_exit(0);
    for (section, file, remedy) in
        [("runtimes", "bin/node", "fetching Node"), ("hosts", "dsh/package.json", "installing DSH")]
    {
        let mut files = walkdir::WalkDir::new(cache.join(section)).into_iter().map(|it| it.unwrap().into_path());
        std::fs::write(files.find(|path| path.ends_with(file)).unwrap(), "damaged").unwrap();
        run().assert_exit(0).assert_says(remedy);
    }
    std::fs::remove_dir_all(cache).unwrap();
}

/// Under root the sandbox is made in another way.
#[test]
#[ignore = "long tier"]
fn the_user_of_these_tests_is_confined_too_and_a_new_node_on_path_is_used() {
    let body = "return String(fs.existsSync('/root') || fs.statSync('/proc/sys/kernel/core_pattern').uid === process.getuid())";
    let scenario = "exercise: [{ tool: fixture_tool, expect: { equals: 'false' } }]";
    let plugin = Package::plugin("fixture", &tool("import fs from 'node:fs'", body)).scenario(scenario).write();
    let command: DshTest = crate::runners::with_new_node(plugin.dsh_test()).args(["--runner", "namespaces"]);
    let run = command.cheap().own_cache().run();
    assert_eq!(run.assert_clean().report()["environment"]["nodeFrom"], "this machine");
}
