//! The commands that turn one file into another.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::desk::{CASSETTE, Desk, echo_call, echo_tool, json_lines, recording, replayer};
use crate::support::{Client, assert_contains};

const SECRET: &str = "sk-0000000000000000";

#[test]
fn only_a_redacted_cassette_is_exported_and_only_inside_the_root() {
    let desk = Desk::with_echoes(&[SECRET]);
    let export = |name: &str| desk.run(&format!("export-fixture {CASSETTE} --root fixtures --out {name}"));
    for (run, code) in [(desk.run(&format!("redact {CASSETTE} --scan")), 1), (export("a.jsonl"), 2)] {
        assert!(!run.assert_exit(code).assert_says("params.arguments.text").terminal().contains(SECRET));
    }
    assert!(!desk.path("fixtures").exists());

    desk.run(&format!("redact {CASSETTE} -o {CASSETTE}")).assert_exit(0);
    desk.run(&format!("redact {CASSETTE} --scan")).assert_exit(0);
    export("a.jsonl").assert_exit(0);
    export("a.jsonl").assert_exit(2).assert_says("--force");
    symlink(desk.folder(), desk.path("fixtures/link")).unwrap();
    for name in ["../b.jsonl", "link/b.jsonl"] {
        export(name).assert_exit(2).assert_says("leads outside");
    }
    let run = desk.command("replay fixtures/a.jsonl").input(echo_call(1, SECRET)).run();
    assert_contains(&run.assert_exit(0).stdout, "echo: [REDACTED:openai:37391204]");
}

#[test]
fn the_page_of_a_replay_shows_hits_misses_and_drift_as_text_and_without_secrets() {
    let desk = Desk::with_echoes(&["<script>milk</script>", SECRET]);
    let mut old_tool = echo_tool();
    old_tool["name"] = "shout".into();
    desk.write("old.jsonl", recording(json!([old_tool]), &[]));
    desk.run(&format!("snapshot -f contract.json -- {}", replayer("old.jsonl"))).assert_exit(0);
    let calls = echo_call(1, SECRET) + &echo_call(2, "<b>silk</b>");
    desk.command(&format!("replay {CASSETTE} --log replay.jsonl")).input(calls).run().assert_exit(1);

    for (file, parts) in [
        ("replay.jsonl", ["1 hit, 1 missed", "/arguments/text", "&lt;b&gt;silk"]),
        (CASSETTE, ["4 requests", "not redacted", "echo: &lt;script&gt;milk"]),
    ] {
        desk.run(&format!("inspect {file} --snapshot contract.json")).assert_exit(0);
        let page = desk.read(&format!("{file}.html"));
        parts
            .iter()
            .chain(&["tool-removed", "[REDACTED:openai:37391204]"])
            .for_each(|part| assert_contains(&page, part));
        assert!([SECRET, "<script", "<b>silk", "src=\"http"].iter().all(|part| !page.contains(part)), "{page}");
    }
    desk.run(&format!("inspect {CASSETTE} -o {CASSETTE}")).assert_exit(2).assert_says("would replace");
}

#[test]
fn a_patched_row_replays_and_the_source_comes_back_byte_for_byte() {
    let desk = Desk::with_echoes(&["milk"]);
    let source = "# mine\r\n- insert:\r\n    - id: echoes\r\n      config:\r\n        serverName: echoes\r\n        \
                  command: real-server\r\n        env: { KEY: !!js process.env.KEY }\r\n";
    desk.write("cordis.yml", source);
    let patch = |out: &str| {
        let files = format!("--source cordis.yml --out {out} --recovery recovery.json --cassette {CASSETTE}");
        desk.run(&format!("profile patch {files} --root . --server-row echoes --cassette-id demo --mode replay"))
    };
    patch("cordis.yml").assert_exit(2).assert_says("would replace");
    patch("patched.yml").assert_exit(0);
    assert_eq!(desk.read("cordis.yml"), source);
    assert!(!desk.read("patched.yml").contains("real-server"));
    assert_eq!(desk.path("recovery.json").metadata().unwrap().permissions().mode() & 0o077, 0);

    let patched: Value = serde_yaml::from_str(&desk.read("patched.yml")).unwrap();
    let config = &patched[0]["insert"][0]["config"];
    let words = [&config["command"]].into_iter().chain(config["args"].as_array().unwrap());
    let mut client = Client::connect("legacy", &words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>());
    assert_eq!(client.text_of("echo", json!({ "text": "milk" })), "echo: milk");
    assert_eq!(json_lines(&desk.read("demo.replay.jsonl")).pop().unwrap()["state"], "hit");

    desk.run("profile restore --recovery recovery.json --out restored.yml").assert_exit(0);
    assert_eq!(desk.read("restored.yml"), source);
}
