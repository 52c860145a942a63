//! `doctor`, `explain`, `clean` and `completions`.
//!
//! `clean` only ever meets a mock engine and a cache of the test's own, since other tests share the real ones.

mod engine_mock;
mod images;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use engine_mock::{EngineMock, STALLING_IMAGE};
use serde_json::{Value, json};

use crate::support::{
    BINARY, DshTest, Fault, HOST, Package, Registry, assert_contains, containers_of, docker, files_under, stdout_of,
};

const TOKEN: &str = "hunter2-correct-horse";

/// An engine, a registry and a cache that belong to one test.
struct Machine {
    engine: EngineMock,
    registry: Registry,
    home: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let machine =
            Self { engine: EngineMock::start(), registry: Registry::start(), home: tempfile::tempdir().unwrap() };
        machine.registry.publish(&Package::library("@deepseek-ai/dsh", ""));
        machine
    }

    fn cache(&self) -> PathBuf {
        self.home.path().join("cache")
    }

    fn no_engine(&self) -> String {
        format!("unix://{}", self.home.path().join("absent").display())
    }

    fn put_in_cache(&self, path: &str) {
        let path = self.cache().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, [0; 2000]).unwrap();
    }

    fn dsh_test(&self, args: &[&str]) -> DshTest {
        subcommand(args)
            .configure(|command| _ = command.env_clear())
            .env("HOME", self.home.path())
            .env("DOCKER_HOST", self.engine.address())
            .env("DSH_TEST_CACHE_DIR", self.cache())
            .env("npm_config_registry", self.registry.url())
            .env("PIP_INDEX_URL", self.registry.url())
    }
}

fn subcommand(args: &[&str]) -> DshTest {
    DshTest::new().default_output().args(args)
}

fn host_label() -> Value {
    json!({ "dsh-test.host": "{}" })
}

fn owned_by_a_dead_run() -> Value {
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    let machine = format!("{} {}", sysinfo::System::host_name().unwrap(), namespace.display());
    json!({ "dsh-test.owner": format!("{machine}/4194000/1") })
}

#[test]
fn each_command_has_examples() {
    for name in ["init", "doctor", "explain", "clean", "completions"] {
        subcommand(&[name, "--help"]).run().assert_exit(0).assert_says("Examples:\n");
    }
}

#[test]
fn explain_knows_codes_families_and_slips() {
    let explain = |code: &str| subcommand(&["explain", code]).run();
    let one = explain("Residue.File");
    one.assert_exit(0).assert_says("A file outlives the plugin.").assert_says("fix: if it is meant to stay");
    assert!(!one.stdout.contains("residue.port"));
    explain("residue").assert_exit(0).assert_says("residue.file\n").assert_says("residue.port\n");
    explain("residue.fiel").assert_exit(2).assert_says("did you mean residue.file");
    assert!(!explain("\x1b[2J").assert_exit(2).assert_says("to list the codes").stderr.contains('\x1b'));
    subcommand(&["explain"]).run().assert_exit(0).assert_says("engine.unavailable").assert_says("run.flaky");
}

#[test]
fn bash_completes_commands_flags_and_codes() {
    let complete = |words: &[&str]| {
        let script = r#"eval "$("$0" completions bash)"
            COMP_WORDS=(dsh-test "$@") COMP_CWORD=$#
            _dsh__test dsh-test "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
            echo "${COMPREPLY[*]}""#;
        stdout_of(Command::new("bash").args(["-c", script, BINARY]).args(words))
    };
    assert_eq!(complete(&["doc"]), "doctor");
    assert_eq!(complete(&["act"]), "", "a hidden command");
    assert_eq!(complete(&["--suite", "f"]), "full");
    assert_eq!(complete(&["init", "--ob"]), "--observe");
    assert_eq!(complete(&["explain", "residue.fi"]), "residue.file");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        subcommand(&["completions", shell]).run().assert_exit(0).assert_says("dry-run");
    }
    subcommand(&["completions", "csh"]).run().assert_exit(2).assert_says("bash");
}

#[test]
fn doctor_starts_a_real_sandbox_and_leaves_nothing() {
    let machine = Machine::new();
    let doctor = subcommand(&["doctor"]).env("DSH_TEST_CACHE_DIR", machine.cache());
    let run = (doctor.env("npm_config_userconfig", machine.home.path().join("npmrc")))
        .env("npm_config_registry", machine.registry.url())
        .env("PIP_INDEX_URL", machine.registry.url())
        .run();
    run.assert_exit(0).assert_says("starts a sandbox, with Node 2").assert_says("lists @deepseek-ai/dsh");
    run.assert_says("ok    network").assert_says("ok    host builds");
    assert_eq!(docker(&["images", "--quiet", "dsh-test-host:doctor-*"]), "");
    assert!(containers_of(run.pid).is_empty() && !machine.cache().exists());
}

#[test]
fn doctor_only_warns_of_what_a_run_may_not_need() {
    let machine = Machine::new();
    machine.engine.add_image(&["dsh-test-host:npm-1"], host_label());
    machine.put_in_cache("default-registry/pip");
    let run = machine.dsh_test(&["doctor", "--base-image", "absent:1"]).run();
    run.assert_exit(0).assert_says("ok    engine        version 99.1").assert_says("1 built, 250.0 MB");
    run.assert_says("warn  base image").assert_says("fix: add --pull").assert_says("skip  sandbox");
    run.assert_says("warn  wheel index").assert_says("holds 2.0 kB");
}

#[test]
fn doctor_gives_each_fault_a_fix_and_prints_no_credential() {
    let machine = Machine::new();
    let without_engine = || machine.dsh_test(&["doctor"]).env("DOCKER_HOST", machine.no_engine());
    without_engine().run().assert_exit(4).assert_says("fix: start Docker").assert_says("skip  base image");

    machine.put_in_cache("a-file");
    machine.registry.script(|_| Some(Fault::Status(401)));
    let with_token = machine.registry.url().replace("://", &format!("://user:{TOKEN}@"));
    let run = (without_engine().env("DOCKER_HOST", with_token.replace("http:", "ssh:")))
        .env("npm_config_registry", format!("{with_token}{TOKEN}/"))
        .env("PIP_INDEX_URL", &with_token)
        .env("DSH_TEST_CACHE_DIR", machine.cache().join("a-file/below"))
        .run();
    run.assert_exit(3).assert_says("FAIL  npm registry").assert_says("fix: check the token");
    run.assert_says("FAIL  cache").assert_says("set DSH_TEST_CACHE_DIR");
    assert!(machine.registry.requests().last().unwrap().authorization.is_some());
    assert!(!run.terminal().contains(TOKEN), "{}", run.terminal());
}

#[test]
fn clean_removes_what_is_ours_and_nothing_else() {
    let machine = Machine::new();
    let (engine, cache) = (&machine.engine, machine.cache());
    engine.add_image(&["node:24-bookworm"], json!({}));
    engine.add_image(&["dsh-test-host:unlabelled"], json!({}));
    engine.add_image(&["dsh-test-host:npm-1", "my-copy:1"], host_label());
    engine.add_image(&["dsh-test-host:chromium"], host_label());
    engine.add_image(&["built-on-a-host:1"], host_label());
    engine.add_container("orphan", "created", owned_by_a_dead_run());
    engine.add_container("from-a-host-image", "running", json!({ "dsh-test.owner": "" }));
    engine.add_container("database", "running", json!({}));

    for path in ["notes.txt", "files/thesis.pdf", "hosts/production/keys", "elsewhere/0123456789abcdef.json"] {
        machine.put_in_cache(path);
    }
    std::os::unix::fs::symlink("elsewhere", cache.join("controls")).unwrap();
    let mut foreign = files_under(&cache);
    foreign.insert("dsh-test.lock".to_owned(), Vec::new());
    machine.put_in_cache("hosts/0123456789abcdef/host/index.js");
    machine.put_in_cache("hosts/0123456789abcdef.json");
    machine.registry.publish(&Package::plugin("fixture", ""));
    machine.dsh_test(&["npm:fixture@1.0.0", "--dsh", HOST]).case("resolve").run().assert_exit(0);

    let before = files_under(&cache);
    let run = machine.dsh_test(&["clean", "--dry-run"]).run();
    run.assert_exit(0).assert_says("would remove  250.0 MB  image dsh-test-host:npm-1");
    run.assert_says("4.0 kB  hosts and build locks")
        .assert_says("tarballs and wheels")
        .assert_says("would free 500.0 MB");
    assert!(engine.deletions().is_empty() && files_under(&cache) == before);

    machine.dsh_test(&["clean"]).run().assert_exit(0).assert_says("freed 500.0 MB");
    assert_eq!(
        engine.deletions(),
        ["containers/orphan", "images/dsh-test-host:chromium", "images/dsh-test-host:npm-1"]
    );
    assert_eq!(files_under(&cache), foreign);
}

#[test]
fn clean_says_what_it_could_not_do() {
    let machine = Machine::new();
    machine.dsh_test(&["clean", "--dry-run"]).run().assert_exit(0).assert_says("nothing to remove");
    assert!(!machine.cache().exists());

    machine.put_in_cache("default-registry/npm");
    let run = machine.dsh_test(&["clean"]).env("DOCKER_HOST", machine.no_engine()).run();
    run.assert_exit(4).assert_says("freed 2.0 kB").assert_says("images and containers were not looked at");

    machine.engine.add_image(&["dsh-test-host:free"], host_label());
    machine.engine.add_image(&["dsh-test-host:needed"], host_label());
    machine.engine.refuse_to_remove("dsh-test-host:needed");
    machine.dsh_test(&["clean"]).run().assert_exit(3).assert_says("a container is using it").assert_says("freed 250");
    assert_eq!(machine.engine.deletions(), ["images/dsh-test-host:free"]);
}

#[test]
fn clean_spares_a_run_in_progress() {
    let machine = Machine::new();
    machine.engine.add_image(&["dsh-test-host:npm-1"], host_label());
    machine.put_in_cache("default-registry/npm");
    let plugin = Package::plugin("fixture", "").write();
    let running = machine.dsh_test(&["--dsh", HOST, "--base-image", STALLING_IMAGE]).arg(plugin.path()).spawn();
    let has_started = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        machine.engine.is_stalling()
    });
    assert!(has_started);
    let run = machine.dsh_test(&["clean"]).run();
    assert_contains(&run.assert_exit(3).stderr, "a run is using the cache");
    assert!(machine.cache().join("default-registry/npm").exists());
    machine.dsh_test(&["clean", "--dry-run"]).run().assert_exit(0).assert_says("a run is using the cache");

    // The killed run's lock goes with it. One with another cache shows only in the engine.
    drop(running);
    machine.engine.add_container("theirs", "running", json!({ "dsh-test.owner": "elsewhere.invalid/1/1" }));
    machine.dsh_test(&["clean"]).run().assert_exit(3).assert_says("a run is using the engine").assert_says("freed 2.0");
    assert!(machine.engine.deletions().is_empty());
}
