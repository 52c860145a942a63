//! `--watch` and `--shell-on-failure`.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::process::{Command, Stdio};

use crate::support::{BINARY, DshTest, HOST, Package, assert_contains, containers_of, eventually, scenario, tool};

#[test]
fn watch_runs_again_after_each_edit_and_outlives_a_broken_file() {
    let plugin = Package::plugin("watched", "export function apply() {}").scenario("").write();
    let manifest = fs::read_to_string(plugin.path().join("package.json")).unwrap();
    let mut running = plugin.dsh_test().cwd(plugin.path()).default_output().case("resolve").arg("--watch").spawn();
    running.await_line("watched@1.0.0");

    fs::write(plugin.path().join("package.json"), "{").unwrap();
    running.await_complaint("package.json:1");
    fs::write(plugin.path().join("package.json"), manifest.replace("1.0.0", "1.0.10")).unwrap();
    running.await_line("watched@1.0.10");
    running.await_complaint("Watching");
    running.await_complaint("Watching");
    running.signal("INT");

    running.finish().assert_exit(0);
    // Its own reports, which are inside the plugin, are no change.
    assert_eq!(plugin.path().join(".dsh-testkit/runs").read_dir().unwrap().count(), 2);
}

#[test]
#[ignore = "long tier"]
fn watch_previews_an_edit_in_the_sandbox_that_it_kept_and_does_only_what_a_change_calls_for() {
    let source = |answer: &str| tool("", &format!("return {answer}"));
    let tests = "tests:
  - { name: is called, steps: [{ tool: fixture_tool }] }
  - { name: greets, steps: [{ tool: fixture_tool, expect: { equals: hello } }] }";
    let plugin =
        Package::plugin("watched", &source("'hello'")).manifest(serde_json::json!({ "files": ["*.js", "*.yml"] }));
    let plugin = plugin.scenario(tests).file("notes.txt", "").write();
    let write = |file: &str, text: &str| fs::write(plugin.path().join(file), text).unwrap();
    let scenario = fs::read_to_string(plugin.path().join("dsh-testkit.yaml")).unwrap();
    let command = plugin.dsh_test().cwd(plugin.path()).default_output().args(["--skip", "linger,restart,toggle"]);
    let mut running = command.no_copies().case("exercise").arg("--watch").spawn();
    running.await_line("PASSED");
    running.await_complaint("Watching");

    for (file, text) in [("dsh-testkit.yaml", format!("{scenario}# a comment")), ("notes.txt", "not packed".to_owned())]
    {
        write(file, &text);
        running.await_complaint("the verdict stands");
    }
    eventually("two sandboxes wait", || containers_of(running.pid()).len() == 2);
    let kept = containers_of(running.pid());

    write("index.js", &source("missing.word"));
    running.await_line("Preview of fixture");
    running.await_line("--> index.js:");
    running.await_line("The preview failed");
    running.await_line("  install-dsh  ");
    write("index.js", &source("'goodbye'"));
    running.await_complaint("out of date");
    running.await_line("FAILED");
    running.await_complaint("Watching");

    write("index.js", &source("'hel' + 'lo'"));
    running.await_line("Preview of fixture");
    assert_contains(&running.await_line("ok"), "greets");
    running.await_line("The preview passed");
    running.await_line("PASSED");
    running.await_complaint("Watching");
    // The one for tests is replaced after a failure.
    assert!(containers_of(running.pid()).iter().any(|container| kept.contains(container)));
    running.signal("INT");

    running.finish().assert_exit(0);
    assert_eq!(plugin.path().join(".dsh-testkit/runs").read_dir().unwrap().count(), 3, "the cancelled run left none");
}

#[test]
fn flags_that_cannot_work_together_are_refused() {
    let refused = |flags: &[&str], says| {
        DshTest::scenario("echo-tool").args(flags).run().assert_exit(2).assert_says(says);
    };
    refused(&["--watch"], "--output");
    refused(&["--shell-on-failure", "--suite", "full"], "one attempt");
    refused(&["--shell-on-failure", "--runner", "local", "--unsafe-local"], "Docker runner");
    let remote = DshTest::new().args(["a-plugin@1.0.0", "--dsh", HOST, "--watch"]).default_output().run();
    remote.assert_exit(2).assert_says("no file to watch");
}

#[test]
fn the_shell_finds_the_sandbox_as_the_failed_stage_left_it() {
    let output = tempfile::tempdir().unwrap();
    // Python gives it a terminal.
    let mut child = Command::new("python3")
        .args(["-c", "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))", BINARY])
        .arg(scenario("wrong-tool-name"))
        .args(["--shell-on-failure", "--skip", "linger", "--output"])
        .arg(output.path())
        .env("CI", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut keys, mut screen) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).bytes());
    let mut read_until = |part: &str| {
        let mut seen = Vec::new();
        while !seen.ends_with(part.as_bytes()) {
            seen.push(screen.next().unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&seen))).unwrap());
        }
        String::from_utf8_lossy(&seen).into_owned()
    };

    assert_contains(&read_until("sandbox:"), "as it stood when register failed");
    let script =
        "id -u; tty; ls $DSH_HOME/profiles/*/node_modules; grep -al 'boot.patch.ym[l]' /proc/*/cmdline; exit\n";
    keys.write_all(script.as_bytes()).unwrap();
    let session = read_until("report.md");
    for part in ["10001", "/dev/pts/", "case-wrong-tool-name"] {
        assert_contains(&session, part);
    }
    assert!(regex::Regex::new(r"/proc/\d+/cmdline").unwrap().is_match(&session), "the host has gone:\n{session}");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(output.path().join("report.json").is_file());
}

#[test]
fn with_no_input_the_shell_ends_at_once() {
    let run = DshTest::scenario("no-bundle-field").arg("--shell-on-failure").run();
    run.assert_exit(1).assert_says("as it stood when package failed");
    assert_eq!(containers_of(run.pid), [""; 0]);
}
