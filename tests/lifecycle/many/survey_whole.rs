//! Real plugins: a survey that was killed, and one in shards, equal one that ran through.
//!
//! `DSH_TEST_FULL_SURVEY=1` takes the corpus through all stages.

use std::fs;

use super::survey_desk::Desk;
use crate::support::{containers_of, eventually, files_under, scenario};

/// The slow one is last, so that it is under way at the kill.
const FEW: [&str; 3] = ["file-not-packed", "patch-not-packed", "echo-tool"];

/// The groups `core` and `deep`, less those that toss a coin.
fn corpus() -> Vec<String> {
    let answers = fs::read_to_string(scenario("answers.tsv")).unwrap();
    let rows = || answers.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>()).filter(|row| row.len() > 2);
    let is_flaky = |case: &str| rows().any(|row| row[0] == case && row[2].contains('5'));
    let cases: std::collections::BTreeSet<_> = rows()
        .filter(|row| ["core", "deep"].contains(&row[1]))
        .map(|row| row[0])
        .filter(|case| !is_flaky(case))
        .collect();
    cases.into_iter().map(str::to_owned).collect()
}

#[test]
#[ignore = "long tier"]
fn a_killed_survey_and_a_sharded_one_equal_an_uninterrupted_one() {
    let is_full = std::env::var("DSH_TEST_FULL_SURVEY").is_ok_and(|value| value == "1");
    let (cases, flags) = match is_full {
        true => (corpus(), ""),
        false => (FEW.map(String::from).into(), "--case register --skip linger,restart,toggle,turn --jobs 2"),
    };
    let desk = Desk::with_engine();
    std::os::unix::fs::symlink(scenario(""), desk.path("corpus")).unwrap();
    desk.write("list.txt", cases.iter().map(|case| format!("corpus/{case}\n")).collect::<String>());
    let survey = |more: &str| desk.survey(&format!("{flags} {more}"));

    let whole = survey("--output whole").run();
    assert_eq!(containers_of(whole.assert_exit(0).pid), [""; 0]);

    let mut running = survey("--output killed").spawn();
    running.await_line(&format!("[{}/", cases.len().div_ceil(2)));
    running.signal("KILL");
    let killed = running.finish();
    eventually("its containers are gone", || containers_of(killed.pid).is_empty());
    let kept = desk.read("killed/journal.jsonl");
    assert!(kept.lines().count() < cases.len(), "it was killed too late");
    survey("--output killed").run().assert_exit(0);
    // A refused line is looked at again, but no run is repeated.
    let journal = desk.read("killed/journal.jsonl");
    let runs = |text: &str| text.lines().filter(|line| line.contains(r#""run":"runs/"#)).count();
    assert!(journal.starts_with(&kept));
    assert_eq!(runs(&journal), runs(&desk.read("whole/results.jsonl")));
    desk.assert_equal_surveys("killed", "whole");

    for shard in 1..=3 {
        survey(&format!("--shard {shard}/3 --output shards/{shard}")).run().assert_exit(0);
    }
    desk.command("merge shards --output merged").run().assert_exit(0);
    desk.assert_equal_surveys("merged", "whole");
    desk.command("compare whole merged/results.jsonl").run().assert_exit(0).assert_says("0 regressed, 0 fixed");
    compare_runs(&desk);
}

/// A survey's runs are ordinary ones.
fn compare_runs(desk: &Desk) {
    let results = desk.results("whole");
    let run_of = |case: &str, verdict: &str| {
        let result = results.iter().find(|result| result["source"] == format!("corpus/{case}")).unwrap();
        assert_eq!(result["verdict"], verdict, "{result}");
        format!("whole/{}", result["run"].as_str().unwrap())
    };
    let (good, bad) = (run_of("echo-tool", "passed"), run_of("file-not-packed", "failed"));
    let regressed = desk.command(&format!("compare {good} {bad}/report.json")).run();
    regressed.assert_exit(1).assert_says("Regressed (1)").assert_says("tarball.missing-import in package");

    for (file, bytes) in files_under(&desk.path(&good)) {
        desk.write(&format!("matrix/hosts/one/{file}"), bytes);
    }
    let fixed = desk.command(&format!("compare {bad} matrix --json")).run();
    let json: serde_json::Value = serde_json::from_str(&fixed.assert_exit(0).stdout).unwrap();
    assert_eq!(json["pairs"][0]["change"], "fixed");
}
