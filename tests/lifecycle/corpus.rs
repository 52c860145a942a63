//! One test for each row of `scenarios/answers.tsv`: plugins whose right verdicts are known.
//!
//! `DSH_TEST_FULL_CORPUS=1` runs every row through all stages and checks, and those marked `npm` on the PyPI host too. The long
//! tier also runs the core group on the stand-in for newer hosts.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod support;

use std::collections::{BTreeSet, HashMap};

use libtest_mimic::{Arguments, Trial};
use support::{DshTest, PYPI_HOST, Run, StandIn, assert_golden, repository, scenario};

#[derive(Clone)]
struct Row(HashMap<String, String>);

impl Row {
    /// `None` for `-`, and for a column that is absent.
    fn get(&self, column: &str) -> Option<&str> {
        self.0.get(column).map(String::as_str).filter(|cell| !matches!(*cell, "" | "-"))
    }

    fn choices(&self, column: &str) -> Vec<&str> {
        self.get(column).map_or(Vec::new(), |cell| cell.split('|').collect())
    }

    fn case(&self) -> &str {
        &self.0["case"]
    }

    fn hosts(&self, is_full: bool) -> &'static [&'static str] {
        match self.get("hosts").unwrap_or("npm") {
            "npm" if is_full => &["npm", "pypi"],
            "npm" | "npm-only" => &["npm"],
            "pypi" => &["pypi"],
            "both" => &["npm", "pypi"],
            other => panic!("{}: `{other}` is not a value of the hosts column", self.case()),
        }
    }
}

fn main() -> std::process::ExitCode {
    let is_full = std::env::var("DSH_TEST_FULL_CORPUS").is_ok_and(|value| value == "1");
    let mut trials = vec![trial("corpus::every_folder_has_a_row".to_owned(), every_folder_has_a_row)];
    let mut uses = HashMap::new();
    for row in rows() {
        let stand_in = (row.get("group") == Some("core")).then_some(&"stand-in");
        for &host in row.hosts(is_full).iter().chain(stand_in) {
            let name = format!("corpus::{}::{host}::{}", row.get("group").unwrap_or("other"), row.case());
            // A plugin can have several rows, with different arguments.
            let count = uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            let name = if *count == 1 { name } else { format!("{name}::{count}") };
            let (is_long, row) = ((row.get("tier") == Some("long") || host == "stand-in") && !is_full, row.clone());
            let test = move || {
                let run = run(&row, host, is_full);
                judge(&row, &run);
                // The full corpus goes on past the failure that a row describes.
                if !is_full {
                    judge_whole(&row, host, &run);
                }
            };
            trials.push(trial(name, test).with_ignored_flag(is_long));
        }
    }
    let mut arguments = Arguments::from_args();
    // libtest reads this variable, and its mimic does not.
    arguments.test_threads = arguments.test_threads.or_else(|| std::env::var("RUST_TEST_THREADS").ok()?.parse().ok());
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn rows() -> Vec<Row> {
    let table = std::fs::read_to_string(scenario("answers.tsv")).unwrap();
    let mut lines = table.lines().filter(|line| !line.is_empty()).map(|line| line.split('\t').map(str::to_owned));
    let header = lines.next().unwrap();
    lines.map(|cells| Row(header.clone().zip(cells).collect())).collect()
}

fn every_folder_has_a_row() {
    let entries = repository().join("scenarios").read_dir().unwrap().map(Result::unwrap);
    let folders: BTreeSet<_> =
        entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().into_string().unwrap()).collect();
    let cases: BTreeSet<_> = rows().iter().map(|row| row.case().to_owned()).collect();
    let unmatched: Vec<_> = folders.symmetric_difference(&cases).collect();
    assert!(unmatched.is_empty(), "these lack a row or a folder: {unmatched:?}");
}

fn run(row: &Row, host: &str, is_full: bool) -> Run {
    let extra = shlex::split(row.get("extra_args").unwrap_or_default()).unwrap();
    let command = match host {
        "pypi" => DshTest::scenario(row.case()).args(["--dsh", PYPI_HOST]),
        "stand-in" => DshTest::scenario(row.case()).on(StandIn::NEWEST),
        _ => DshTest::scenario(row.case()),
    };
    // The rows for both hosts cover what follows a failure, so the others save time by ending at theirs.
    let last = row.choices("first_failed_stage").pop().filter(|_| !is_full && row.get("hosts") != Some("both"));
    let case = last.map(|stage| ["--case", stage]);
    // Elsewhere the checks on copies would find nothing, and take as long as all the rest.
    let needs_copies =
        is_full || row.get("group") == Some("use") || (row.get("hosts") == Some("both") && row.0["exit"] == "0");
    let command =
        if needs_copies || host == "stand-in" && row.0["exit"] == "0" { command } else { command.no_copies() };
    command.args(extra).args(case.into_iter().flatten()).run()
}

fn judge(row: &Row, run: &Run) {
    let (terminal, exit) = (run.terminal(), run.code.unwrap_or(-1).to_string());
    assert!(row.choices("exit").contains(&exit.as_str()), "exit {exit}, expected {}:\n{terminal}", row.0["exit"]);

    // An unsupported run has no failed stage.
    let stopped = [run.stages_that("failed"), run.stages_that("unsupported")].concat();
    let expected = if exit == "0" { Vec::new() } else { row.choices("first_failed_stage") };
    let is_expected = stopped.first().map_or(expected.is_empty(), |first| expected.contains(&first.as_str()));
    assert!(is_expected, "failed at {stopped:?}, expected {expected:?} first:\n{terminal}");

    if let Some(names) = row.get("names") {
        for (place, text) in [("report", explanation(run)), ("terminal", terminal.clone())] {
            // A case's own name explains nothing.
            let text = if names.contains(row.case()) { text } else { text.replace(row.case(), "") };
            let is_named = names.split('|').any(|name| text.to_lowercase().contains(&name.to_lowercase()));
            assert!(is_named, "the {place} does not name {names:?}:\n{text}");
        }
    }

    let (codes, wanted) = (run.codes(), row.choices("code"));
    if !wanted.is_empty() {
        assert!(codes.iter().any(|code| wanted.contains(&code.as_str())), "no {wanted:?} in {codes:?}:\n{terminal}");
    } else if exit == "0" && row.get("names").is_none() {
        assert!(codes.iter().all(|code| code == "inventory.empty"), "a healthy plugin has {codes:?}:\n{terminal}");
    }
}

/// Nothing else went wrong, and the terminal reads as it did.
fn judge_whole(row: &Row, host: &str, run: &Run) {
    let errors = run.findings().into_iter().filter(|finding| finding.severity == "error");
    let errors = Vec::from_iter(errors.map(|finding| finding.code).collect::<BTreeSet<_>>()).join(",");
    let is_expected = row.get("errors").unwrap_or_default().split('|').any(|expected| expected == errors);
    assert!(is_expected, "the errors are {errors:?}, not {}:\n{}", row.0["errors"], run.terminal());
    if row.get("golden") == Some("yes") && host != "stand-in" {
        assert_golden(&format!("{}.{host}", row.case()), &run.terminal());
    }
}

/// What the reports say went wrong: the failure messages, or else the warnings.
fn explanation(run: &Run) -> String {
    let stages = run.stages();
    let Some(status) = ["failed", "unsupported"].into_iter().find(|&it| stages.iter().any(|one| one["status"] == it))
    else {
        let warnings = run.findings().into_iter().filter(|finding| finding.severity == "warning");
        return warnings.map(|finding| finding.message + "\n").collect();
    };
    let stopped = stages.iter().filter(|stage| stage["status"] == status);
    let checks = stopped.clone().flat_map(|stage| stage["assertions"].as_array().unwrap());
    let messages = checks.filter(|check| check["status"] == status).map(|check| &check["message"]);
    let texts: Vec<_> = stopped.map(|stage| &stage["summary"]).chain(messages).map(|it| it.as_str().unwrap()).collect();
    texts.join("\n")
}
