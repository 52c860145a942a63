//! The plugin uses up the sandbox, or leaves what is hard to look at.

use crate::support::{DshTest, HOST, PYPI_HOST, Package, Run, assert_contains};

fn run_on_boot(body: &str, configure: impl FnOnce(DshTest) -> DshTest) -> Run {
    let imports =
        "import fs from 'node:fs'; import os from 'node:os'; import { spawn, execFileSync } from 'node:child_process'";
    let plugin = Package::plugin("fixture", &format!("{imports}\nexport async function apply() {{ {body} }}"));
    let plugin = plugin.scenario("timeouts: { bootMs: 180000 }").write();
    configure(plugin.dsh_test().cheap()).run()
}

#[track_caller]
fn assert_boot_fails_with(body: &str, code: &str, cause: &str) {
    let run = run_on_boot(body, |test| test.args(["--memory", "768"]));
    let first = run.assert_exit(1).findings().remove(0);
    assert_eq!((first.code.as_str(), first.stage.as_str()), (code, "boot"), "{}", run.terminal());
    assert_contains(run.stage("boot")["summary"].as_str().unwrap(), cause);
}

#[test]
fn memory() {
    assert_boot_fails_with(
        "for (const kept = []; ; ) kept.push(Buffer.alloc(32 << 20, 1))",
        "resource.memory",
        "memory",
    );
}

#[test]
fn pids() {
    let body = "try { execFileSync('sh', ['-c', 'while :; do sleep 600 & done'], { stdio: 'ignore' }) } catch {}";
    assert_boot_fails_with(body, "resource.pids", "pids");
}

#[test]
fn disk() {
    let body = "for (;;) fs.appendFileSync(os.tmpdir() + '/filler', Buffer.alloc(8 << 20))";
    assert_boot_fails_with(body, "resource.disk", "disk is full");
}

#[test]
#[ignore = "long tier"]
fn a_crash_after_a_burst_of_output_keeps_its_cause_and_its_line() {
    let body = r"const burst = `${'.'.repeat(99)}\n`.repeat(50_000)
        console.log(`${burst}the last words`); console.error(burst)
        console.error(new Error('the store is damaged')); process.exit(1)";
    for host in [HOST, PYPI_HOST] {
        let run = run_on_boot(body, |test| test.args(["--dsh", host]));

        let crash = run.assert_exit(1).finding("boot.exited");
        assert_contains(&crash.message, "the store is damaged");
        run.assert_says("--> index.js:4:");
        assert!(run.read(&crash.evidence[0]).ends_with("the last words\n"), "{host}");
    }
}

#[test]
fn killing_the_agent() {
    assert_boot_fails_with("process.kill(-1, 'SIGKILL')", "sandbox.agent-killed", "agent was killed");
}

#[test]
#[ignore = "long tier"]
fn stopping_the_agent() {
    assert_boot_fails_with("process.kill(process.ppid, 'SIGSTOP')", "sandbox.agent-killed", "killed or stopped");
}

#[test]
fn fifos_loops_locked_folders_and_odd_names() {
    let body = r"process.chdir(os.homedir())
        execFileSync('mkfifo', ['pipe'])
        fs.symlinkSync('loop', 'loop')
        fs.symlinkSync('/', 'everything')
        fs.writeFileSync(Buffer.from([0x6f, 0x64, 0x64, 0xff]), '')
        fs.writeFileSync('two\nlines', '')
        fs.mkdirSync('locked')
        fs.writeFileSync('locked/inside', '')
        fs.chmodSync('locked', 0)";
    let run = run_on_boot(body, |test| test.case("uninstall"));
    let messages: Vec<_> = run
        .assert_exit(1)
        .findings()
        .into_iter()
        .filter(|found| found.code == "residue.file")
        .map(|found| found.message)
        .collect();
    for name in ["~/pipe", "~/loop", "~/everything ", r"~/odd\xff", r"~/two\x0alines", "~/locked/inside"] {
        assert_contains(&messages.join("\n"), name);
    }
    assert_eq!(messages.len(), 6, "{messages:#?}");
}

#[test]
#[ignore = "long tier"]
fn a_hundred_thousand_files() {
    let body = "fs.mkdirSync(os.homedir() + '/heap'); for (let i = 0; i < 100_000; i++) fs.writeFileSync(`${os.homedir()}/heap/${i}`, '')";
    let run = run_on_boot(body, |test| test.case("uninstall"));
    let finding = run.assert_exit(1).finding("residue.file");
    assert_contains(&finding.message, "100000 files in ~/heap");
    assert_contains(&finding.fix, r#"["~/heap/*"]"#);
}
