//! Action parity: captured in the sandbox from `scenarios/parity-ok` and its faulty twins, and verified by the command.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{BINARY, Client, DshTest, PYPI_HOST, Run, StandIn, assert_contains, files_under, scenario};

const MANIFEST: &str = "action-parity.manifest.json";
const OBSERVATIONS: &str = "evidence/exercise-parity-observations.jsonl";

/// A copy of the example, in which each file's text is replaced and its hash in the manifest is renewed.
fn twin(edits: &[(&str, &str, &str)]) -> TempDir {
    let files = files_under(&scenario("parity-ok")).into_iter();
    let mut files: std::collections::BTreeMap<_, _> =
        files.map(|(path, it)| (path, String::from_utf8(it).unwrap())).collect();
    for (file, old, new) in edits {
        assert_contains(&files[*file], old);
        let texts = [files[*file].clone(), files[*file].replace(old, new)];
        let [before, after] = texts.each_ref().map(|text| hex::encode(Sha256::digest(text)));
        files.insert((*file).to_owned(), texts[1].clone());
        files.insert(MANIFEST.to_owned(), files[MANIFEST].replace(&before, &after));
    }
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("fixtures")).unwrap();
    files.iter().for_each(|(path, text)| fs::write(folder.path().join(path), text).unwrap());
    folder
}

fn capture(folder: &Path) -> DshTest {
    DshTest::new().arg(folder).cheap().args(["--skip", "browser"]).case("exercise")
}

/// The name and the text of the verifier's report.
fn captured_report(run: &Run) -> (String, Vec<u8>) {
    files_under(&run.output.join("evidence")).into_iter().find(|(name, _)| name.starts_with("action-parity-")).unwrap()
}

fn parity(folder: &Path, line: &str) -> Run {
    DshTest::new().default_output().cwd(folder).arg("parity").args(line.split_whitespace()).run()
}

fn verify(folder: &Path) -> Run {
    parity(folder, &format!("verify --manifest {MANIFEST} --observations seen.jsonl --artifact-dir out"))
}

/// Returns the run, and the verifier's report.
#[track_caller]
fn assert_twin_fails(edits: &[(&str, &str, &str)], codes: &[&str], verifiers_codes: &[&str]) -> (Run, Value) {
    let run = capture(twin(edits).path()).run();
    let report: Value = serde_json::from_slice(&captured_report(run.assert_exit(1)).1).unwrap();
    let findings = report["cases"].as_array().unwrap().iter().flat_map(|case| case["findings"].as_array().unwrap());
    let theirs: Vec<_> = findings.map(|finding| finding["code"].as_str().unwrap().to_owned()).collect();
    for (mut found, wanted) in [(run.codes(), codes), (theirs, verifiers_codes)] {
        found.sort();
        found.dedup();
        assert_eq!(found, wanted, "{}", run.terminal());
    }
    assert_eq!(report["status"], "failed");
    (run, report)
}

#[test]
fn the_example_verifies_and_the_command_and_the_tool_give_the_same_bytes() {
    let folder = twin(&[]);
    let run = capture(folder.path()).run();
    let (name, report) = captured_report(run.assert_clean());
    assert_eq!(run.read(OBSERVATIONS).lines().count(), 6);
    fs::write(folder.path().join("seen.jsonl"), run.read(OBSERVATIONS)).unwrap();
    let printed: Value = serde_json::from_str(&verify(folder.path()).assert_exit(0).stdout).unwrap();
    assert_eq!(printed["artifact"]["path"], format!("out/{name}"));
    assert_eq!(fs::read(folder.path().join("out").join(name)).unwrap(), report);

    let mut client =
        Client::connect("modern", &[BINARY, "mcp", "serve", "--workspace", folder.path().to_str().unwrap()]);
    let arguments = json!({ "manifestPath": MANIFEST, "observationsPath": "seen.jsonl", "artifactDir": "out" });
    assert_eq!(client.call("dsh_action_parity_verify", arguments)["result"]["structuredContent"], printed);
    assert_contains(&client.text_of("dsh_action_parity_inspect", json!({ "manifestPath": MANIFEST })), "board.rename");
}

#[test]
#[ignore = "long tier"]
fn two_captures_give_the_same_report() {
    let run = capture(&scenario("parity-ok")).args(["--repeat", "2"]).run();
    let reports = run.assert_exit(0).report()["artifacts"].as_array().unwrap().clone();
    let names: Vec<_> = reports.iter().filter_map(|path| path.as_str()?.split_once("/action-parity-")).collect();
    assert!(names.len() == 2 && names[0].1 == names[1].1, "{names:?}");
}

#[test]
#[ignore = "long tier"]
fn a_page_that_diverges_is_named() {
    let edit = ("client.js", "{ title, expected", "{ title: title.toUpperCase(), expected");
    let (run, _) = assert_twin_fails(
        &[edit],
        &["parity.divergence", "parity.mismatch"],
        &["CROSS_SURFACE_DIVERGENCE", "EXPECTED_RESULT_MISMATCH"],
    );
    assert_contains(
        &run.finding("parity.mismatch").message,
        r#"the gui gives another result [EXPECTED_RESULT_MISMATCH]: {"title":"PLANS""#,
    );
    assert_contains(&run.finding("parity.divergence").message, "agrees with the gui");
}

#[test]
#[ignore = "long tier"]
fn a_stale_write_that_succeeds_fails_on_every_surface() {
    let edit = ("core.js", "expectedVersion !== version", "expectedVersion > version");
    let (_, report) =
        assert_twin_fails(&[edit], &["parity.mismatch", "parity.stale-write"], &["EXPECTED_RESULT_MISMATCH"]);
    assert_eq!([&report["cases"][0]["status"], &report["cases"][1]["status"]], ["verified", "failed"]);
}

#[test]
#[ignore = "long tier"]
fn a_skipped_confirmation_is_found_on_each_surface() {
    let edits = [
        ("cli.js", "flag === '--confirm'", "true"),
        ("index.js", "kind: 'ask'", "kind: 'allow'"),
        ("client.js", "isConfirmed: window", "isConfirmed: true, asked: window"),
    ];
    let (run, _) = assert_twin_fails(&edits, &["parity.unconfirmed"], &["CONFIRMATION_NOT_ENFORCED"]);
    for surface in ["cli", "mcp", "gui"] {
        assert_contains(&run.read("findings.json"), &format!("the {surface} acts with no confirmation"));
    }
}

#[test]
#[ignore = "long tier"]
fn a_hash_that_only_the_packed_file_breaks_is_stale() {
    let edit = ("dsh-testkit.yaml", "  source: .\n", "  source: .\n  build: echo // built >>core.js\n");
    let (run, report) = assert_twin_fails(&[edit], &["parity.stale-evidence"], &[]);
    assert_eq!(report["disclosure"]["staleEvidenceIds"], json!(["board.rename:core"]));
    assert_contains(&run.finding("parity.stale-evidence").message, "core.js");
}

#[test]
#[ignore = "long tier"]
fn a_missing_surface_says_what_it_lacks_and_a_page_may_ask_in_its_own_way() {
    let question = "isConfirmed: await new Promise(onclick => document.body.append(Object.assign(\
                    new DOMParser().parseFromString('<button data-action-confirm=board.rename>', 'text/html').body.firstChild, \
                    { onclick: () => onclick(true) })))";
    let edits = [
        ("client.js", "isConfirmed: window.confirm(`Rename the board to ${title}?`)", question),
        ("dsh-testkit.yaml", "parity:\n", "parity:\n  tools: { board.rename: absent }\n"),
    ];
    let (run, report) = assert_twin_fails(&edits, &["parity.no-outcome"], &["SURFACE_COVERAGE_MISMATCH"]);
    assert_eq!(report["cases"][0]["surfaces"], json!(["cli", "gui"]));
    assert_contains(&run.finding("parity.no-outcome").message, "the tool absent");
}

#[test]
#[ignore = "long tier"]
fn the_example_verifies_on_the_stand_in_and_on_the_wheel() {
    for command in [
        capture(&scenario("parity-ok")).on(StandIn::NEWEST),
        capture(&scenario("parity-ok")).args(["--dsh", PYPI_HOST]),
    ] {
        assert_eq!(command.run().assert_clean().read(OBSERVATIONS).lines().count(), 6);
    }
}

#[test]
#[ignore = "long tier"]
fn a_host_whose_page_does_not_load_gives_no_verdict() {
    let run = capture(&scenario("parity-ok")).on(StandIn::without("page")).run();
    assert!(run.assert_exit(4).codes().iter().all(|code| code == "browser.host-ui"), "{}", run.terminal());
}

#[test]
fn the_command_exits_2_on_a_failure_and_1_on_any_bad_input() {
    let folder = twin(&[]);
    fs::write(folder.path().join("seen.jsonl"), "").unwrap();
    verify(folder.path()).assert_exit(2).assert_says("SURFACE_COVERAGE_MISMATCH");
    parity(folder.path(), &format!("inspect --manifest {MANIFEST}"))
        .assert_exit(0)
        .assert_says("data-action-id:board.rename");
    for (line, code) in [
        ("", "INVALID_INPUT"),
        ("verify --manifest a.json", "INVALID_INPUT"),
        ("inspect --manifest absent.json", "ENOENT"),
        ("inspect --manifest core.js", "INVALID_JSON"),
        ("inspect --workspace-root fixtures --manifest ../package.json", "UNSAFE_PATH"),
    ] {
        let run = parity(folder.path(), line);
        let refusal: Value = serde_json::from_str(&run.assert_exit(1).stderr).unwrap();
        assert_eq!([&refusal["ok"], &refusal["code"], &json!(run.stdout)], [&json!(false), &json!(code), &json!("")]);
    }
}

#[test]
fn a_fixture_that_reaches_outside_is_refused_before_anything_runs() {
    let folder = twin(&[("fixtures/stale.json", "$DSH_HOME/", "$DSH_HOME/../../")]);
    let run = capture(folder.path()).run();
    assert!(!run.assert_exit(2).assert_says("dsh-testkit.yaml:10:").assert_says("UNSAFE_PATH").has_report());
}
