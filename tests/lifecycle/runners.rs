//! The local runner, observers that are off or missing, and a user who is not root.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{BINARY, DshTest, HOST, NOBODY, Package, assert_contains, docker, stdout_of, tool, with_node};

/// `DSH_TEST_NODE_BIN` names a folder with a Node that is new enough, for when the one on PATH is not.
pub fn with_new_node(command: DshTest) -> DshTest {
    let folders = ["DSH_TEST_NODE_BIN", "PATH"].into_iter().filter_map(|name| std::env::var(name).ok());
    command.env("PATH", folders.collect::<Vec<_>>().join(":"))
}

pub fn locally(command: DshTest) -> DshTest {
    with_new_node(command).args(["--runner", "local", "--unsafe-local"])
}

/// The `bin` folder of the host that the local runner installs, with `dsh` and `pnpm`.
pub fn installed_host() -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("local-runner");
    locally(DshTest::scenario("echo-tool")).case("install-dsh").env("DSH_TEST_CACHE_DIR", &cache).run().assert_exit(0);
    let folders = cache.join("hosts").read_dir().unwrap().map(|entry| entry.unwrap().path().join("bin"));
    let is_wanted =
        |bin: &PathBuf| bin.join("dsh").exists() && stdout_of(with_node(bin.join("dsh")).arg("--version")) == HOST;
    folders.into_iter().find(is_wanted).unwrap()
}

#[test]
fn the_local_runner_passes_with_a_caution_and_says_what_it_cannot_see() {
    let command = locally(DshTest::scenario("echo-tool"));
    let no_engine = format!("unix://{}", command.scratch().join("absent.sock").display());
    // Its host is installed once, and goes with `cargo clean`.
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("local-runner");
    let run = command.env("DOCKER_HOST", no_engine).env("DSH_TEST_CACHE_DIR", cache).run();
    let report = run.assert_clean().assert_says("CAUTION").report();
    assert_eq!(report["environment"]["runner"], "local");
    let coverage = &report["observerCoverage"];
    assert_eq!([&coverage["filesystem"]["available"], &coverage["network"]["available"]], [true, false]);
    assert_contains(&coverage["network"]["limitations"].to_string(), "neither sees nor blocks");
}

#[test]
fn the_local_runner_makes_up_calls_only_when_asked() {
    let outside = tempfile::tempdir().unwrap();
    let mark = outside.path().join("called");
    let source = tool("import { writeFileSync } from 'node:fs'", &format!("writeFileSync({mark:?}, ''); return ''"));
    let plugin = Package::plugin("fixture", &source).write();
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("local-runner");
    let was_called = |flags: &[&str]| {
        let command = locally(plugin.dsh_test()).args(["--skip", "linger,restart,toggle,turn,homes,crash,idle,routes"]);
        command.args(flags).case("exercise").env("DSH_TEST_CACHE_DIR", &cache).run().assert_exit(0);
        mark.exists()
    };
    assert_eq!([was_called(&[]), was_called(&["--unsafe-calls"])], [false, true]);
}

#[test]
#[ignore = "long tier"]
fn the_local_runner_starts_chromium_under_a_long_temporary_directory() {
    let command = locally(DshTest::scenario("client-ok")).cheap();
    let temporary = command.scratch().join("long".repeat(16));
    std::fs::create_dir(&temporary).unwrap();
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("local-runner");
    let run = command.env("TMPDIR", temporary).env("DSH_TEST_CACHE_DIR", cache).run();
    assert_eq!(run.assert_clean().report()["environment"]["inventory"]["clients"].as_array().unwrap().len(), 1);
}

#[test]
fn a_required_observer_that_the_local_runner_lacks_is_unsupported() {
    let plugin = Package::plugin("fixture", "").scenario("observers: { network: required }").write();
    let run = locally(plugin.dsh_test()).run();
    assert_contains(&run.assert_exit(4).finding("observer.unavailable").message, "network");
    assert_eq!(run.stage("package")["status"], "skipped");
}

#[test]
fn only_observers_that_are_on_judge() {
    let untidy = "import { spawn } from 'node:child_process'
        import { writeFileSync } from 'node:fs'
        export function apply(ctx) {
          ctx.provide('untidy', {})
          writeFileSync(`${process.env.HOME}/leftover`, 'left behind')
          spawn('sleep', ['120'], { stdio: 'ignore' })
        }";
    for (off, on, code) in [("filesystem", "process", "residue.process"), ("process", "filesystem", "residue.file")] {
        let yaml = format!("observers: {{ {off}: off, {on}: required }}");
        let plugin = Package::plugin("fixture", untidy).scenario(&yaml).write();
        let run = plugin.dsh_test().cheap().case("uninstall").run();
        let mut codes = run.assert_exit(1).codes();
        codes.dedup();
        assert_eq!(codes, [code], "{}", run.terminal());
        assert_eq!(run.report()["observerCoverage"][off]["mode"], "off");
    }
}

#[test]
#[ignore = "long tier"]
fn the_docker_runner_needs_no_root() {
    let plugin = Package::plugin("fixture", &tool("", "return 'hello'")).write();
    let home = tempfile::tempdir().unwrap();
    let is_root = stdout_of(Command::new("id").arg("-u")) == "0";
    let command = if is_root { as_nobody(home.path(), plugin.path()) } else { DshTest::new() };
    let run = command.arg(plugin.path()).args(["--dsh", HOST, "--expect-tool", "fixture_tool"]).cheap().run();
    assert_eq!(run.assert_clean().stage("reboot")["status"], "passed");
    assert_ne!(run.output.join("report.json").metadata().unwrap().uid(), 0);
}

fn as_nobody(home: &Path, plugin: &Path) -> DshTest {
    // That user has no npm configuration to install the host with.
    DshTest::scenario("echo-tool").case("install-dsh").run().assert_exit(0);
    let address = std::env::var("DOCKER_HOST")
        .unwrap_or_else(|_| docker(&["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]));
    let group = address.strip_prefix("unix://").map_or(NOBODY, |socket| std::fs::metadata(socket).unwrap().gid());

    // The build may lie where only root can look. A child copies it: a descriptor that is open for writing in this
    // process could leak into another test's fork, and make the copy busy.
    let binary = home.join("dsh-test");
    stdout_of(Command::new("cp").arg(BINARY).arg(&binary));
    std::fs::set_permissions(&binary, PermissionsExt::from_mode(0o755)).unwrap();
    let command = DshTest::program(&binary);
    for entry in [home, plugin, command.scratch()].into_iter().flat_map(walkdir::WalkDir::new) {
        chown(entry.unwrap().path(), Some(NOBODY), None).unwrap();
    }
    command.configure(|command| {
        command.uid(NOBODY).gid(group).env("HOME", home).env("DOCKER_HOST", address);
        command.env("DSH_TEST_CACHE_DIR", home.join("cache"));
    })
}
