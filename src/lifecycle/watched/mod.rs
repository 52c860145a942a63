//! What `--watch` remembers of a scenario from one run to the next, so that it does only what a change calls for.

mod preview;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub use preview::Preview;

use self::preview::Standby;
use super::driver::preview::Installed;
use super::stages::Registrations;
use super::{Completed, Plan};
use crate::plugin::Package;
use crate::report::{StageStatus, TestResult};
use crate::scenario::{self, Scenario};
use crate::support::diagnostic::Verdict;

#[derive(Default)]
pub struct Watched {
    reached: Rc<RefCell<Reached>>,
    standby: Option<Standby>,
    /// What the last whole run was of, if it passed.
    passed: Option<(Scenario, Arc<Package>)>,
    /// The names of the tests that failed when they last ran.
    failed: Vec<String>,
}

/// What runs have got as far as. Even one that is cancelled adds to it.
#[derive(Default)]
pub struct Reached {
    pub installed: Option<Installed>,
    pub registered: Option<Registrations>,
}

impl Watched {
    /// Lets a run of this plan leave what a later preview needs.
    pub fn attach(&self, plan: &mut Plan) {
        plan.reached = (!plan.is_matrix()).then(|| Rc::clone(&self.reached));
    }

    /// Takes in the files that have changed since the last whole run. Returns whether its verdict still stands.
    pub fn is_unaffected(&mut self, plan: &Plan, changed: &[PathBuf]) -> bool {
        let others = plan.other_local_inputs();
        if changed.iter().any(|file| others.iter().any(|input| file.starts_with(input))) {
            (self.passed, self.reached.borrow_mut().installed) = (None, None);
        }
        let Some((_, package)) = self.passed.as_ref().filter(|(scenario, _)| *scenario == plan.scenario) else {
            return false;
        };
        let is_scenario = |file: &Path| {
            scenario::has_scenario_name(file) || plan.file.iter().flat_map(|it| it.paths()).any(|it| it == file)
        };
        changed.iter().all(|file| is_scenario(file) && !package.files.iter().any(|packed| file.ends_with(packed)))
    }

    pub fn note_verdict(&mut self, plan: &Plan, Completed { outcome, .. }: &Completed) {
        let (report, reached) = (&outcome.report, self.reached.borrow());
        let package = reached.installed.as_ref().map(|it| Arc::clone(&it.package));
        let packed = report.environment.facts.get("tarballDigest").and_then(|digest| digest.as_str());
        let package = package.filter(|it| report.verdict == Verdict::Passed && Some(&*it.digest) == packed);
        self.passed = package.map(|package| (plan.scenario.clone(), package));
        drop(reached);
        self.note_results(&report.environment.tests);
    }

    fn note_results(&mut self, results: &[TestResult]) {
        for TestResult { name, status, .. } in results.iter().filter(|it| it.status != StageStatus::Skipped) {
            self.failed.retain(|known| known != name);
            self.failed.extend((*status == StageStatus::Failed).then(|| name.clone()));
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }
}

/// The places in `scenario` of the tests to run, those that failed first. `passed` is the scenario that this very
/// tarball has passed, if there is one. Then a test that is as it was need not run again.
fn tests_to_run(scenario: &Scenario, passed: Option<&Scenario>, failed: &[String]) -> Vec<usize> {
    let without_tests = |scenario: &Scenario| Scenario { tests: Vec::new(), ..scenario.clone() };
    let known = passed.filter(|old| without_tests(old) == without_tests(scenario)).map_or(&[][..], |old| &old.tests);
    let chosen: Vec<_> = scenario.chosen_tests().filter(|test| !known.contains(test)).collect();
    let mut tests: Vec<_> = scenario.tests.iter().enumerate().filter(|(_, test)| chosen.contains(test)).collect();
    // A test of the page is the slowest.
    tests.sort_by_key(|(_, test)| (!failed.contains(&test.name), test.uses_page()));
    tests.into_iter().map(|(index, _)| index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(top: &str, tools: [&str; 3]) -> Scenario {
        let tests = (0..).zip(tools).map(|(index, tool)| format!("{{ name: t{index}, steps: [{{ tool: {tool} }}] }}"));
        let head = "schemaVersion: 1\nname: a\nsubject: { source: . }\ndsh: { version: 1.0.0 }";
        let text = format!("{head}\n{top}\ntests: [{}]", Vec::from_iter(tests).join(", "));
        scenario::parse(text.as_bytes(), "a.yaml").unwrap()
    }

    #[test]
    fn failed_tests_come_first_and_those_that_nothing_has_touched_are_left_out() {
        let (old, edited) = (with("", ["a", "b", "c"]), with("", ["a", "x", "c"]));
        assert_eq!(tests_to_run(&edited, None, &["t2".to_owned()]), [2, 0, 1]);
        assert_eq!(tests_to_run(&edited, Some(&old), &[]), [1]);
        assert_eq!(tests_to_run(&with("env: { A: b }", ["a", "b", "c"]), Some(&old), &[]), [0, 1, 2]);
    }
}
