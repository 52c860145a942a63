//! The scenario's `tests`. Each runs alone in a sandbox, on a copy of the home as it was before its first boot.

mod steps;
mod suite;

pub use suite::Suite;

use super::Driver;
use crate::lifecycle::checks::Judgement;
use crate::lifecycle::stages::copy::SavedHome;
use crate::plugin::ScriptCounts;
use crate::report::{Event, StageStatus, TestLog, TestResult};
use crate::scenario::{Check, Scenario, Test};
use crate::support::diagnostic::{Blame, Diagnostic, TopicKind};

/// What every test starts from.
#[derive(Clone)]
pub struct TestOrigin {
    pub home: SavedHome,
    /// The output of `--dump-config`.
    pub config: String,
}

/// All that came of one test. Nothing of it is recorded yet.
#[derive(Default)]
pub struct Tested {
    /// Its place in the scenario.
    index: usize,
    problems: Vec<Diagnostic>,
    log: TestLog,
    screenshot: Option<Vec<u8>>,
    /// Of each tool and command that was called.
    outcomes: Vec<(String, Result<(), String>)>,
    counts: Vec<ScriptCounts>,
    duration_ms: u64,
}

/// Each test as the report has it until it has run.
pub fn unrun(scenario: &Scenario) -> Vec<TestResult> {
    let result = |test: &Test| TestResult {
        name: test.name.clone(),
        status: StageStatus::Skipped,
        duration_ms: 0,
        summary: exclusion(scenario, test).unwrap_or("the run did not get as far").to_owned(),
        log: None,
    };
    scenario.tests.iter().map(result).collect()
}

pub fn exclusion(scenario: &Scenario, test: &Test) -> Option<&'static str> {
    match test {
        _ if !scenario.runs(Check::Tests) => Some("the tests are turned off"),
        _ if test.is_left_out => Some("left out by --test"),
        _ if test.uses_page() && !scenario.runs(Check::Browser) => Some("the browser check is turned off"),
        _ => None,
    }
}

/// Returns the counts of the lines that ran.
pub fn record_all(driver: &mut Driver<'_>, results: Vec<Tested>) -> Vec<ScriptCounts> {
    results.into_iter().flat_map(|tested| record(driver, tested)).collect()
}

/// Any other problem, such as a fault of the machine, ends the stage.
fn is_of_the_test(problem: &Diagnostic) -> bool {
    matches!(problem.code.blame(), Blame::Plugin(_) | Blame::Unsupported)
}

fn record(driver: &mut Driver<'_>, tested: Tested) -> Vec<ScriptCounts> {
    let (log, Tested { index, problems, log: test_log, screenshot, outcomes, counts, duration_ms }) =
        (driver.log, tested);
    let (name, file) = (&test_log.name, format!("test-{:02}", index + 1));
    let [path] = driver.save(&file, &test_log);
    let picture =
        screenshot.map(|it| log.evidence.save_bytes(&format!("{}-{file}.png", driver.bed.stage().as_str()), &it));
    let status = match problems.first().map(|problem| problem.code.blame()) {
        None => StageStatus::Passed,
        Some(Blame::Unsupported) => StageStatus::Unsupported,
        Some(_) => StageStatus::Failed,
    };
    let summary = log.evidence.clean(problems.first().map_or("", Diagnostic::headline));
    let problems = problems.into_iter().map(|mut problem| {
        problem.details.scenario_key.get_or_insert(format!("tests[{index}].name"));
        let problem = problem.with_evidence([&path].into_iter().chain(&picture)).about(TopicKind::Test, name);
        problem.when(&format!("in the test \"{name}\""))
    });
    log.record(Judgement::new(format!("test.{name}"), "each step does as expected", problems));
    outcomes.into_iter().for_each(|(name, outcome)| driver.note_call(&name, outcome));

    let result = TestResult { name: log.evidence.clean(name), status, duration_ms, summary, log: Some(path) };
    log.identity().environment.tests.get_mut(index).into_iter().for_each(|known| known.clone_from(&result));
    log.emit(Event::TestEnded(result));
    counts
}
