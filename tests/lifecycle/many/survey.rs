//! `survey`, `merge` and `compare`, with no engine.

use std::fs;

use super::survey_desk::Desk;
use crate::support::{Fault, HOST, assert_contains, eventually, files_under, scenario};

/// Packages `p1`, `p2` and so on, which the registry lacks.
fn desk_with(count: usize) -> Desk {
    let desk = Desk::without_engine();
    desk.write("list.txt", (1..=count).map(|number| format!("p{number}@1.0.0\n")).collect::<String>());
    desk
}

fn asked(desk: &Desk) -> Vec<String> {
    desk.registry().requests().into_iter().map(|request| request.path).collect()
}

fn copy_plugin(desk: &Desk, to: &str) {
    for (file, bytes) in files_under(&scenario("echo-tool")) {
        desk.write(&format!("{to}/{file}"), bytes);
    }
}

#[test]
fn bad_flags_and_folders_are_refused_before_anything_is_written() {
    let desk = desk_with(1);
    let unacknowledged = desk.command(&format!("survey list.txt --dsh {HOST}")).run();
    unacknowledged.assert_exit(2).assert_says("--acknowledge-untrusted-code");
    for flags in ["--runner local", "--allow-private-hosts", "--shard 4/3", "--jobs 0", "--case update"] {
        desk.survey(flags).run().assert_exit(2);
    }
    desk.write("mine/notes.txt", "mine");
    desk.survey("--output mine").run().assert_exit(2).assert_says("holds no survey");
    desk.command("merge mine").run().assert_exit(2).assert_says("holds no survey");
    desk.command("compare mine mine").run().assert_exit(2).assert_says("neither a run nor a survey");
    desk.command("compare list.txt list.txt").run().assert_exit(2).assert_says("not the report of a run");
    desk.write("list.txt", "# nothing\n");
    desk.survey("").run().assert_exit(2).assert_says("names no source");
    assert_eq!((files_under(&desk.path("mine")).len(), desk.path(".dsh-testkit").exists()), (1, false));
    assert_eq!(asked(&desk), [""; 0]);
}

#[test]
fn bad_lines_are_results_and_the_rest_go_on() {
    let desk = Desk::without_engine();
    let lines: [&[u8]; 7] = [
        b"./absent",
        b"=cmd|' /c calc'!A0",
        b"caf\xe9@1.0.0",
        b"git+https://me:hunter22@git.invalid/r.git",
        b"git@git.invalid:r.git",
        b"p1",
        b"p2@1.0.0",
    ];
    desk.write("list.txt", lines.join(&b'\n'));
    let run = desk.survey("").run();
    run.assert_exit(0).assert_says("7 invalid input").assert_says("line 5: git@git.invalid:r.git needs an SSH key");

    let folder = ".dsh-testkit/surveys/list";
    assert_eq!(desk.column(folder, "/findings/0/code")[5], "source.mutable");
    assert_eq!(asked(&desk), ["p2"]);
    assert_contains(&desk.read(&format!("{folder}/results.csv")), "\r\n'=cmd|");
    let written = files_under(&desk.path(folder)).into_values().map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(written.chain([run.terminal()]).all(|text| !text.contains("hunter22")));

    desk.survey("--allow-mutable-source").run().assert_exit(0);
    assert_eq!(asked(&desk), ["p2", "p1"]);
}

#[test]
fn an_interrupted_or_killed_survey_resumes_where_it_stopped() {
    for (signal, code) in [("INT", Some(3)), ("KILL", None)] {
        let desk = desk_with(4);
        desk.registry().script(|request| (request.path == "p3" && request.earlier == 0).then_some(Fault::Stall));
        let mut running = desk.survey("--output cut --jobs 1").spawn();
        running.await_line("[2/4]");
        eventually("the third is under way", || asked(&desk).len() == 3);
        desk.survey("--output cut").run().assert_exit(3).assert_says("another survey is using cut");
        running.signal(signal);
        assert_eq!(running.finish().code, code);

        desk.write("cut/journal.jsonl", desk.read("cut/journal.jsonl") + r#"{"source":"p3@1.0.0","ho"#);
        let before = files_under(&desk.path("cut"));
        desk.survey("--output cut --skip turn")
            .run()
            .assert_exit(2)
            .assert_says("--skip is unset there, and turn here");
        assert_eq!(files_under(&desk.path("cut")), before);

        desk.survey("--output cut --jobs 1").run().assert_exit(0).assert_says("2 to test, 2 already done");
        assert_eq!(asked(&desk), ["p1", "p2", "p3", "p3", "p4"]);
        desk.survey("--output whole --jobs 3").run().assert_exit(0);
        desk.assert_equal_surveys("cut", "whole");
    }
}

#[test]
fn no_more_than_the_jobs_run_at_once() {
    let desk = desk_with(5);
    desk.registry().script(|_| Some(Fault::Stall));
    let running = desk.survey("--output out --jobs 2").spawn();
    eventually("two are under way", || asked(&desk).len() >= 2);
    running.signal("TERM");
    running.finish().assert_exit(3).assert_says("5 untested");
    assert!(asked(&desk).iter().all(|path| path == "p1" || path == "p2"), "{:?}", asked(&desk));
}

#[test]
fn only_infrastructure_errors_and_new_lines_are_tested_again() {
    let desk = desk_with(2);
    desk.registry().script(|request| (request.path == "p1" && request.earlier == 0).then_some(Fault::Status(403)));
    desk.survey("--output out --jobs 1").run().assert_exit(3).assert_says("some sources have no answer");
    assert_eq!(desk.column("out", "/verdict"), ["infrastructure_error", "invalid"]);

    desk.write("list.txt", "p1@1.0.0\np3@1.0.0\n");
    desk.survey("--output out --jobs 1").run().assert_exit(0);
    assert_eq!(desk.column("out", "/source"), ["p1@1.0.0", "p3@1.0.0"]);
    desk.write("list.txt", "p1@1.0.0\np2@1.0.0\n");
    desk.survey("--output out").run().assert_exit(0).assert_says("0 to test, 2 already done");
    assert_eq!(asked(&desk), ["p1", "p2", "p3", "p1"]);
}

#[test]
fn a_host_that_cannot_be_had_is_given_up_and_no_scenario_is_read() {
    let desk = Desk::without_engine();
    (1..=5).for_each(|number| copy_plugin(&desk, &format!("lists/p{number}")));
    desk.write("lists/local.txt", (1..=5).map(|number| format!("./p{number}\n")).collect::<String>());
    desk.write("dsh-testkit.yaml", "not a scenario");
    let survey = format!("survey lists/local.txt --dsh {HOST} --acknowledge-untrusted-code --output out");
    desk.command(&survey).run().assert_exit(4).assert_says("gave up on DSH").assert_says("2 untested");
    assert_eq!(desk.column("out", "/findings/0/code"), ["engine.unavailable"; 3]);
    let scenario = desk.read(&format!("out/{}/evidence/scenario.json", desk.column("out", "/run")[0]));
    assert!(scenario.contains("./p1") && !scenario.contains("case_echo"), "{scenario}");
}

#[test]
fn a_local_source_that_changed_is_tested_again() {
    let desk = Desk::without_engine();
    copy_plugin(&desk, "plugin");
    desk.write("list.txt", "./plugin\n");
    desk.survey("--output plugin/out").run().assert_exit(4);
    // As if it had found an engine.
    let mut result = desk.results("plugin/out").remove(0);
    (result["verdict"], result["findings"]) = ("passed".into(), serde_json::json!([]));
    desk.write("plugin/out/journal.jsonl", format!("{result}\n"));

    desk.survey("--output plugin/out").run().assert_exit(0).assert_says("0 to test");
    desk.write("plugin/index.js", "export function apply() {}");
    desk.survey("--output plugin/out").run().assert_exit(4).assert_says("1 to test");
}

#[test]
fn shards_merge_into_the_whole_and_a_missing_one_is_named() {
    let desk = desk_with(9);
    let survey = |flags: &str| desk.survey(&format!("--dsh 9.9.9 {flags}")).run();
    for shard in 1..=3 {
        survey(&format!("--shard {shard}/3 --output shards/{shard}")).assert_exit(0);
    }
    assert_eq!(asked(&desk).len(), 18);
    survey("--output whole").assert_exit(0);
    desk.command("merge shards --output merged").run().assert_exit(0);
    desk.assert_equal_surveys("merged", "whole");
    desk.command("merge shards --output merged").run().assert_exit(2).assert_says("is not empty");

    desk.command("merge shards/3 shards/1 --output part").run().assert_exit(3).assert_says("shard 2/3 is missing");
    survey("--output part").assert_exit(0).assert_says(&format!("{} to test", desk.results("shards/2").len()));
    desk.assert_equal_surveys("part", "whole");

    survey("--shard 2/3 --strict --output strict").assert_exit(0);
    desk.command("merge shards/1 strict --output no").run().assert_exit(2).assert_says("--strict");
    fs::remove_dir_all(desk.path("shards/1/runs")).unwrap();
    desk.command("merge shards --output bare").run().assert_exit(0);
}
