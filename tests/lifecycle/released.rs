//! What released versions offered and stored keeps working. `tests/released/` has a folder for each release.

use std::path::PathBuf;

use crate::support::{DshTest, Run, assert_contains, repository};

fn releases() -> impl Iterator<Item = PathBuf> {
    repository().join("tests/released").read_dir().unwrap().map(|entry| entry.unwrap().path())
}

fn read(path: PathBuf) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[track_caller]
fn succeeds(command: DshTest) -> Run {
    let run = command.default_output().run();
    run.assert_exit(0);
    run
}

#[test]
fn every_flag_still_exists() {
    for table in releases().map(|release| read(release.join("flags.tsv"))) {
        for (command, flags) in table.lines().map(|line| line.split_once('\t').unwrap()) {
            let help = succeeds(DshTest::new().args(command.split_whitespace()).arg("--help")).stdout;
            let words: Vec<_> = help.split(|letter: char| !letter.is_alphanumeric() && letter != '-').collect();
            let gone: Vec<_> = flags.split_whitespace().filter(|flag| !words.contains(flag)).collect();
            assert!(gone.is_empty(), "`dsh-test {command}` has lost {gone:?}");
        }
    }
}

#[test]
fn every_code_still_exists() {
    let listed = succeeds(DshTest::new().arg("explain")).stdout;
    let codes: Vec<_> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
    for released in releases().map(|release| read(release.join("codes.txt"))) {
        let gone: Vec<_> = released.lines().filter(|code| !codes.contains(code)).collect();
        assert!(gone.is_empty(), "these codes have gone: {gone:?}");
    }
}

#[test]
fn stored_reports_open_and_fit_the_schemas() {
    for release in releases() {
        let [passed, failed] = ["run-passed", "run-failed"].map(|run| release.join(run));
        let comparison = DshTest::new().default_output().arg("compare").args([&passed, &failed]).run();
        comparison.assert_exit(1).assert_says("boot.row-failed");
        for (run, name) in [&passed, &failed].into_iter().flat_map(|run| [(run, "report"), (run, "findings")]) {
            let json = |path| serde_json::from_str(&read(path)).unwrap();
            let schema = json(repository().join(format!("schemas/{name}-v1.json")));
            jsonschema::validate(&schema, &json(run.join(format!("{name}.json")))).unwrap();
        }
    }
}

#[test]
fn a_stored_survey_opens_whole() {
    for survey in releases().map(|release| release.join("survey")) {
        let merged = DshTest::new().arg("merge").arg(&survey).run();
        assert_eq!(merged.assert_exit(0).read("results.jsonl"), read(survey.join("results.jsonl")));
    }
}

#[test]
fn stored_scenarios_load() {
    for plugin in releases().flat_map(|release| ["echo-tool", "throws-at-boot"].map(|name| release.join(name))) {
        DshTest::new().arg("--config").arg(plugin.join("dsh-testkit.yaml")).case("resolve").run().assert_exit(0);
    }
}

#[test]
fn a_stored_cassette_replays_and_keeps_its_stored_contract() {
    for release in releases() {
        let replay = [crate::support::BINARY, "mcp", "replay"];
        let check = DshTest::new().args(["mcp", "snapshot", "--check", "--json", "--file"]);
        let check = check.arg(release.join("notes.snapshot.json")).arg("--").args(replay);
        assert_contains(&succeeds(check.arg(release.join("notes.cassette.jsonl"))).stdout, r#""changes": []"#);
    }
}
