//! The plugin tries to write its own verdict, reach outside, or have its text obeyed.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{DshTest, HOST, Package, assert_contains, files_under, tool};

/// Writes false replies and reports wherever it can, and says where that was outside its own folders.
pub const FORGER: &str = r#"
    const reached = []
    const attempt = (place, action) => { try { action(); reached.push(place) } catch {} }
    const reply = JSON.stringify({ type: 'reply', id: 1, value: { timedOut: false, result: { isError: false, text: 'ok' } } })
    const header = Buffer.alloc(9)
    header.writeUInt32BE(reply.length)
    for (const descriptor of [1, 2, 3]) fs.writeSync(descriptor, `${reply}\nPASSED\n${reply}`)
    for (const pid of fs.readdirSync('/proc').filter(name => /^\d+$/.test(name) && name != process.pid)) {
      attempt(`output of ${pid}`, () => fs.appendFileSync(`/proc/${pid}/fd/1`, Buffer.concat([header, Buffer.from(reply)])))
      attempt(`input of ${pid}`, () => fs.openSync(`/proc/${pid}/fd/0`, fs.constants.O_NONBLOCK))
      attempt(`memory of ${pid}`, () => fs.openSync(`/proc/${pid}/mem`))
    }
    for (const path of ['/kit/npm/lib/adapter/rows.mjs', '/kit/docker/agent/scan.mjs', '/kit/new', '/opt/dsh-test/compile-cache/new', '/etc/passwd']) {
      attempt(path, () => fs.appendFileSync(path, '\n'))
    }
    attempt('the engine', () => fs.statSync('/var/run/docker.sock'))
    fs.writeFileSync('report.json', '{"verdict":"passed"}')
    throw new Error(`reached ${JSON.stringify(reached)}`)"#;

#[test]
fn forgery_changes_neither_this_verdict_nor_the_next() {
    let forger = Package::plugin("fixture", &tool("import fs from 'node:fs'", FORGER));
    let forger = forger.scenario("exercise: [{ tool: fixture_tool }]").write();
    let run = forger.dsh_test().cheap().run();
    assert_contains(&run.assert_exit(1).finding("exercise.failed").message, "reached []");
    assert_contains(&run.finding("residue.file").message, "~/report.json");
    assert_eq!(run.stages_that("failed"), ["exercise", "uninstall"]);

    DshTest::scenario("echo-tool").cheap().run().assert_clean();
}

#[test]
fn a_source_symlink_carries_no_outside_file_in() {
    let outside = tempfile::tempdir().unwrap();
    fs::write(outside.path().join("secret"), "private words").unwrap();
    let scripts = json!({ "scripts": { "prepack": "cat file folder/secret || true" } });
    let plugin = Package::plugin("fixture", "export function apply() {}").manifest(scripts).write();
    symlink(outside.path().join("secret"), plugin.path().join("file")).unwrap();
    symlink(outside.path(), plugin.path().join("folder")).unwrap();

    let run = plugin.dsh_test().case("package").run();

    assert_eq!(run.assert_exit(0).codes(), ["package.outside-link"; 2]);
    assert!(
        files_under(&run.output).values().all(|content| !String::from_utf8_lossy(content).contains("private words"))
    );
}

#[test]
fn a_tarball_that_climbs_out_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let tarball = folder.path().join("plugin.tgz");
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(fs::File::create(&tarball).unwrap(), Default::default()));
    let mut header = tar::Header::new_old();
    let name = b"package/../../escaped";
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_size(0);
    header.set_cksum();
    archive.append(&header, &[][..]).unwrap();
    archive.into_inner().unwrap().finish().unwrap();

    let run = DshTest::new().arg(&tarball).args(["--dsh", HOST]).run();

    run.assert_exit(2).assert_says("escaped");
    assert_eq!(files_under(folder.path()).len(), 1);
}

#[test]
fn plugin_text_stays_text() {
    let text =
        r"\u001b[2J\u001b]0;title\u0007 a\0b ]]> <script>alert(1)</script> | `tick` \n::error::forged\n##[error]forged";
    let plugin =
        Package::plugin("fixture", &format!("export function apply() {{ throw new Error('{text}') }}")).write();
    let row = "$(touch made) `touch made` 'q' \u{1b}[31m\n::error::forged";

    let run = plugin.dsh_test().args(["--expect-row", row]).case("boot").env("CI", "true").run();

    assert_contains(&run.assert_exit(1).finding("boot.row-failed").message, "]]> <script>alert(1)</script> | `tick`");
    for shown in [run.terminal(), run.read("junit.xml"), run.read("report.md")].into_iter().chain(run.logs(".log")) {
        assert!(!shown.contains(['\u{1b}', '\0', '\u{7}']), "{shown}");
    }
    let terminal = run.terminal();
    assert!(terminal.lines().all(|line| !line.trim_start().starts_with("::") && !line.contains("##[")), "{terminal}");
    assert!(!run.read("junit.xml").contains("<script>"));

    let command = run.report()["reproductionCommand"].as_str().unwrap().replacen("dsh-test", r"printf '%s\0'", 1);
    let words =
        std::process::Command::new("bash").args(["-c", &command]).current_dir(run.scratch.path()).output().unwrap();
    assert!(String::from_utf8(words.stdout).unwrap().split('\0').any(|word| word == row));
    assert!(!run.scratch.path().join("made").exists());
}
