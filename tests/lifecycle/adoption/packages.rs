//! The npm packages and their launcher. `scripts/check-packages` takes each package to a verdict.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use chrono::TimeDelta;
use serde_json::Value;

use crate::support::{BINARY, Package, Plugin, Registry, assert_contains, repository, stdout_of};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PNPM: &str = "pnpm@11.1.3";
/// The launcher has one way for a Node that can replace itself, and one for a Node that cannot.
const NODE_FLAGS: [&[&str]; 2] = [&[], &["--import", "data:text/javascript,delete process.execve"]];

fn with_new_node(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let folders = ["DSH_TEST_NODE_BIN", "PATH"].into_iter().filter_map(|name| std::env::var(name).ok());
    let mut command = Command::new(program);
    command.env("PATH", folders.collect::<Vec<_>>().join(":")).env_remove("DSH_TEST_BINARY");
    command
}

fn script(folder: &Path, text: &str) -> PathBuf {
    let path = folder.join("stand-in");
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

fn launcher(binary: &Path, node_flags: &[&str]) -> Command {
    let mut command = with_new_node("node");
    command.args(node_flags).arg(repository().join("npm/bin/dsh-test.mjs")).env("DSH_TEST_BINARY", binary);
    command
}

#[track_caller]
fn assert_fails(output: &Output, code: i32, cause: &str) {
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    assert_contains(&String::from_utf8_lossy(&output.stderr), cause);
}

fn installed_pnpm() -> PathBuf {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join(PNPM);
    let pnpm = prefix.join("node_modules/.bin/pnpm");
    if !pnpm.exists() {
        stdout_of(with_new_node("npm").args(["install", "--ignore-scripts", PNPM, "--prefix"]).arg(&prefix));
    }
    pnpm
}

/// A user's project, whose package manager knows only this registry.
struct Project<'a>(Plugin, &'a Registry);

impl<'a> Project<'a> {
    fn new(registry: &'a Registry) -> Self {
        Self(Package::library("a-project", "").write(), registry)
    }

    fn run(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
        let mut command = with_new_node(program);
        command.args(args).current_dir(self.0.path());
        for manager in ["npm", "pnpm"] {
            command.env(format!("{manager}_config_registry"), self.1.url());
            command.env(format!("{manager}_config_update_notifier"), "false");
            command.env(format!("{manager}_config_audit"), "false");
        }
        for folder in ["npm_config_cache", "pnpm_config_store_dir", "pnpm_config_cache_dir"] {
            command.env(folder, self.0.path().join(".caches").join(folder));
        }
        command
    }
}

#[test]
#[ignore = "long tier"]
fn the_tarballs_install_from_a_file_and_from_a_registry() {
    let (out, registry, pnpm) = (tempfile::tempdir().unwrap(), Registry::start(), installed_pnpm());
    // Compressing the real binary would take most of the test's time.
    let binary = script(out.path(), &format!("#!/bin/sh\nexec '{BINARY}' \"$@\"\n"));
    let file = stdout_of(with_new_node(repository().join("scripts/pack-npm")).args([&binary, out.path()]));
    let version_line = format!("dsh-test {VERSION}");

    let project = Project::new(&registry);
    stdout_of(&mut project.run(&pnpm, &["add", "-D", &file]));
    assert_contains(&stdout_of(&mut project.run(&pnpm, &["dsh-test", "--version"])), &version_line);
    assert_fails(&project.run(&pnpm, &["dsh-test", "--repeat", "1"]).output().unwrap(), 2, "--repeat");
    assert!(project.0.path().join("node_modules/dsh-test/schemas/scenario-v1.json").is_file());

    let project = Project::new(&registry);
    stdout_of(&mut project.run("npm", &["install", "-D", &file]));
    stdout_of(&mut project.run("npm", &["ci"]));
    assert_eq!(stdout_of(&mut project.run("npm", &["exec", "--no", "--", "dsh-test", "--version"])), version_line);
    assert!(registry.requests().is_empty(), "a file needs no registry: {:?}", registry.requests());

    for tarball in out.path().join("registry").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let manifest = stdout_of(Command::new("tar").arg("-xzOf").arg(&tarball).arg("package/package.json"));
        let manifest: Value = serde_json::from_str(&manifest).unwrap();
        assert_eq!(manifest["scripts"], Value::Null);
        registry.publish_tarball(&manifest, fs::read(tarball).unwrap(), TimeDelta::days(30));
    }
    let project = Project::new(&registry);
    stdout_of(&mut project.run(&pnpm, &["add", "-D", "dsh-test"]));
    assert_contains(&stdout_of(&mut project.run(&pnpm, &["dsh-test", "--version"])), &version_line);

    let project = Project::new(&registry);
    stdout_of(&mut project.run("npm", &["install", "-D", "--omit=optional", "dsh-test"]));
    let output = project.run("node", &["node_modules/.bin/dsh-test"]).output().unwrap();
    assert_fails(&output, 3, "which holds the binary, is not installed\n  fix: ");
}

#[test]
fn packing_refuses_another_version_and_an_unknown_platform() {
    let out = tempfile::tempdir().unwrap();
    let binary = script(out.path(), "#!/bin/sh\necho dsh-test 0.0.0\n");
    let pack = |platform: &[&str]| {
        with_new_node(repository().join("scripts/pack-npm"))
            .args([&binary, out.path()])
            .args(platform)
            .output()
            .unwrap()
    };
    assert_fails(&pack(&[]), 1, &format!("does not run as dsh-test {VERSION}"));
    assert_fails(&pack(&["plan9-x64"]), 1, "there is no package dsh-test-plan9-x64");
}

#[test]
fn the_launcher_passes_on_arguments_input_and_the_way_of_ending() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input");
    fs::write(&input, "typed").unwrap();
    for flags in NODE_FLAGS {
        let shell = |line: &str| {
            let mut command = launcher(Path::new("/bin/sh"), flags);
            command.args(["-c", line, "sh", "a b", "", "$HOME"]).stdin(fs::File::open(&input).unwrap());
            command.output().unwrap()
        };
        let output = shell(r#"printf '[%s]' "$@"; cat; exit 5"#);
        assert_eq!((output.status.code(), &*output.stdout), (Some(5), &b"[a b][][$HOME]typed"[..]));
        assert_eq!(output.stderr, b"");
        assert_eq!(shell("kill -s TERM $$").status.signal(), Some(15));
        assert_fails(&launcher(&input, flags).output().unwrap(), 3, "is not executable");
        assert_fails(&launcher(&folder.path().join("absent"), flags).output().unwrap(), 3, "which is not a file");
    }
}

#[test]
fn a_signal_to_the_launcher_or_its_group_arrives_once() {
    let listener = "
        setTimeout(() => {}, 60000)
        for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => {
            console.log(name)
            setTimeout(() => process.exit(3), 200)
        })
        console.log('ready')";
    let node = stdout_of(with_new_node("node").args(["-p", "process.execPath"]));
    for flags in NODE_FLAGS {
        for (signal, group) in [("INT", "-"), ("INT", ""), ("TERM", ""), ("HUP", "-")] {
            let mut command = launcher(Path::new(&node), flags);
            command.args(["-e", listener]).process_group(0);
            let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            let (mut stdout, mut said) = (BufReader::new(child.stdout.take().unwrap()), String::new());
            stdout.read_line(&mut said).unwrap();
            stdout_of(Command::new("bash").args(["-c", &format!("kill -s {signal} -- {group}{}", child.id())]));
            stdout.read_to_string(&mut said).unwrap();
            assert_eq!((child.wait().unwrap().code(), said), (Some(3), format!("ready\nSIG{signal}\n")), "{flags:?}");
        }
    }
}
