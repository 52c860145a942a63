//! What of the user's files enters the sandbox, and what a killed run leaves of them.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;

use serde_json::json;

use crate::support::{BINARY, DshTest, NOBODY, Package, assert_contains};

fn with_env_file(manifest: serde_json::Value) -> Package {
    let package = Package::plugin("fixture", "export function apply() {}\n").manifest(manifest);
    package.file(".gitignore", ".env\npgdata\n").file(".env", "API_KEY=ask-the-team\n")
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_build_does_not_see_an_ignored_env_file() {
    let plugin = with_env_file(json!({ "scripts": { "prepack": "test ! -e .env" } })).write();
    plugin.dsh_test().case("package").run().assert_clean().assert_says("stay out of the sandbox: .env;");
}

#[test]
fn an_ignored_env_file_that_would_be_published_is_caught() {
    let run = with_env_file(json!({})).file(".npmignore", "test\n").write().dsh_test().case("package").run();
    assert_contains(&run.assert_exit(1).finding("tarball.credential").message, ".env:1");
}

#[test]
fn an_unreadable_ignored_folder_does_not_block_a_run() {
    let (plugin, home) = (with_env_file(json!({})).file("pgdata/base", "").write(), tempfile::tempdir().unwrap());
    let allow = |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    allow(plugin.path(), 0o755);
    allow(home.path(), 0o777);
    allow(&plugin.path().join("pgdata"), 0);
    // Root can read anything, and another user may not reach the binary where it was built.
    let binary = home.path().join("dsh-test");
    fs::copy(BINARY, &binary).unwrap();
    let mut command = std::process::Command::new(binary);
    if home.path().metadata().unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.arg(plugin.path()).args(["--dsh", "0.0.1", "--case", "resolve"]).current_dir(&home).env_clear();

    let output = command.env("HOME", home.path()).env("DOCKER_HOST", "unix:///absent.sock").output().unwrap();

    allow(&plugin.path().join("pgdata"), 0o755);
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_contains(&said, "unreadable files that Git ignores stay out of the sandbox: pgdata");
    assert!(output.status.success(), "{said}");
}

#[test]
fn a_killed_run_leaves_no_source_and_the_next_run_sweeps_the_rest() {
    let temporary = tempfile::tempdir().unwrap();
    let plugin = with_env_file(json!({ "scripts": { "postinstall": "sleep 600" } })).write();
    let sweep = || DshTest::scenario("echo-tool").env("TMPDIR", temporary.path()).case("resolve").run();
    let mut running = plugin.dsh_test().env("TMPDIR", temporary.path()).spawn();
    running.await_line(" package ");

    sweep().assert_exit(0);
    let has_tarball = |folder: &String| temporary.path().join(folder).join("plugin.tgz").is_file();
    assert!(names_in(temporary.path()).iter().any(has_tarball), "a live run keeps its files");

    running.signal("KILL");
    running.finish_unchecked();
    sweep().assert_exit(0);
    assert_eq!(names_in(temporary.path()), [""; 0]);
}
