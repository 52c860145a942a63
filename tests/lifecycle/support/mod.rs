//! What the integration tests share.

// Each test binary uses a part of it.
#![allow(dead_code, unused_imports)]

mod client;
mod fresh_base;
mod golden;
mod http;
mod image;
mod invariants;
mod ordinary_user;
mod peer;
mod plugin;
mod registry;
mod run;
mod runner;
mod stand_in;
mod user_home;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use client::{Client, GENERATIONS, tool_names};
pub use fresh_base::FreshBase;
pub use golden::assert_golden;
pub use http::{post, request};
pub use image::run_in_host_image;
pub use ordinary_user::ordinary_home;
pub use peer::{Peer, agent, node, script, with_node};
pub use plugin::{Package, Plugin, tool};
pub use registry::{Fault, Registry, Request};
pub use run::{Finding, Run};
pub use runner::{DshTest, Running};
pub use stand_in::StandIn;
pub use user_home::UserHome;

/// The id of the user and the group that own nothing.
pub const NOBODY: u32 = 65534;
pub const BINARY: &str = env!("CARGO_BIN_EXE_dsh-test");
pub const HOST: &str = "0.1.0-rc.8";
pub const PYPI_HOST: &str = "pypi:0.2.1-rc.2";
/// Only keeps a test from waiting for ever.
const PATIENCE: Duration = Duration::from_secs(180);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Whether `scripts/test-embedded` has started the tests. Then there is no engine.
pub fn is_embedded() -> bool {
    std::env::var_os("DSH_TEST_EMBEDDED").is_some()
}

/// The folder of a plugin in `scenarios/`.
pub fn scenario(name: &str) -> PathBuf {
    repository().join("scenarios").join(name)
}

/// The trimmed standard output of a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout.trim().to_owned()
}

#[track_caller]
pub fn docker(args: &[&str]) -> String {
    stdout_of(Command::new("docker").args(args))
}

/// The ids of the containers, running or not, of the dsh-test process with this pid.
pub fn containers_of(pid: u32) -> Vec<String> {
    let listed = docker(&["ps", "--all", "--quiet", "--filter", &format!("name=^/?dsh-test-{pid}-")]);
    listed.lines().map(str::to_owned).collect()
}

/// Every file under a folder, by relative path, with its content.
pub fn files_under(folder: &Path) -> std::collections::BTreeMap<String, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    let read = |path: &Path| (path.strip_prefix(folder).unwrap().display().to_string(), std::fs::read(path).unwrap());
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.path())).collect()
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// `name` is such as `INT`.
pub fn signal(pid: u32, name: &str) {
    stdout_of(Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]));
}

/// A loopback URL at which nothing listens.
pub fn closed_url() -> String {
    format!("http://{}/", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
