//! Collects one attempt's assertions and findings, stage by stage.

use std::cell::{RefCell, RefMut};
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::checks::{self, Company};
use crate::evidence::Evidence;
use crate::finding::{Finding, Location, Problem, Severity};
use crate::report::{Assertion, AssertionStatus, Event, Stage, StageId, StageStatus, Verdict};
use crate::subject::Package;
use crate::workbench::Ran;

/// The rest are counted in the last one's message.
const PROBLEMS_PER_CHECK: usize = 100;

/// Why a stage went no further.
pub enum Stop {
    Problem(Problem),
    /// What it has recorded says why.
    Recorded,
    /// The plugin needs the web profile, for this reason, so the attempt starts again there.
    NeedsWeb(String),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

/// Its state outlives the work that it records, so an interrupted stage keeps what it had found.
pub struct Recorder<'a> {
    attempt: u32,
    strict: bool,
    evidence: &'a Evidence,
    emit: &'a dyn Fn(Event),
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    stages: Vec<Stage>,
    findings: Vec<Finding>,
    open: Option<Open>,
    subject: Option<Arc<Package>>,
    company: Company,
}

struct Open {
    stage: Stage,
    problems: Vec<Problem>,
    clock: Instant,
    files_before: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(attempt: u32, strict: bool, evidence: &'a Evidence, emit: &'a dyn Fn(Event)) -> Self {
        Self { attempt, strict, evidence, emit, state: RefCell::default() }
    }

    pub fn begin(&self, id: StageId) {
        let (stage, files_before) = (blank(id, StageStatus::Passed, String::new()), self.evidence.files().len());
        self.state.borrow_mut().open = Some(Open { stage, problems: Vec::new(), clock: Instant::now(), files_before });
        (self.emit)(Event::StageStarted { attempt: self.attempt, stage: id });
    }

    pub fn current(&self) -> Option<StageId> {
        self.state.borrow().open.as_ref().map(|open| open.stage.id)
    }

    pub fn announce(&self, text: &str) {
        (self.emit)(Event::Activity { attempt: self.attempt, text: self.evidence.clean(text) });
    }

    /// From now on, problems are traced to this package's files.
    pub fn trace_to(&self, subject: &Arc<Package>) {
        self.state.borrow_mut().subject = Some(Arc::clone(subject));
    }

    /// Every problem passes through it, to be laid at the right party's door.
    pub fn company(&self) -> RefMut<'_, Company> {
        RefMut::map(self.state.borrow_mut(), |state| &mut state.company)
    }

    /// What the stage showed. If it fails, the first cause takes its place.
    pub fn summarise(&self, text: impl Into<String>) {
        self.edit(|open| open.stage.summary = text.into());
    }

    pub fn command(&self, argv: &[String]) {
        self.edit(|open| open.stage.command = Some(argv.to_vec()));
    }

    pub fn ran(&self, ran: &Ran) {
        self.command(&ran.argv);
        self.edit(|open| (open.stage.exit_code, open.stage.signal) = (ran.exit.code, ran.exit.signal.clone()));
    }

    /// One assertion, which passes unless a problem is an error. Returns whether it passed, warnings aside.
    pub fn check(&self, id: &str, passed: impl Into<String>, problems: impl IntoIterator<Item = Problem>) -> bool {
        let mut problems: Vec<_> = problems.into_iter().filter_map(|it| self.company().attribute(it)).collect();
        let holds = !problems.iter().any(Problem::is_error);
        problems.sort_by_key(|problem| !problem.is_error());
        let more = problems.split_off(problems.len().min(PROBLEMS_PER_CHECK)).len();
        for (index, problem) in problems.iter_mut().enumerate() {
            if more > 0 && index + 1 == PROBLEMS_PER_CHECK {
                problem.message += &format!("\nand {more} more like it");
            }
            if self.strict {
                problem.severity = Severity::Error;
            }
            let traced = || checks::locate(problem, self.state.borrow().subject.as_deref()?);
            let location = problem.location.as_deref().cloned().or_else(traced);
            problem.location =
                location.map(|place| Box::new(Location { file: self.evidence.clean(&place.file), ..place }));
            (problem.message, problem.fix) = (self.evidence.clean(&problem.message), self.evidence.clean(&problem.fix));
        }
        let errors: Vec<_> = problems.iter().filter(|problem| problem.is_error()).collect();
        let status = match errors.iter().map(|problem| problem.code.entry().blame.failure_kind().is_some()).max() {
            None => AssertionStatus::Passed,
            Some(false) => AssertionStatus::Unsupported,
            Some(true) => AssertionStatus::Failed,
        };
        let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
        let message = if messages.is_empty() { self.evidence.clean(&passed.into()) } else { messages.join("\n") };
        let evidence = crate::host::sorted(problems.iter().flat_map(|problem| &problem.evidence));
        let assertion =
            Assertion { id: self.evidence.clean(id), status, message, expected: None, actual: None, evidence };
        self.edit(|open| {
            open.stage.assertions.push(assertion);
            open.problems.extend(problems);
        });
        holds
    }

    /// Like `check`, for something without which the stage cannot go on.
    pub fn require(
        &self,
        id: &str,
        passed: impl Into<String>,
        problems: impl IntoIterator<Item = Problem>,
    ) -> Result<(), Stop> {
        if self.check(id, passed, problems) { Ok(()) } else { Err(Stop::Recorded) }
    }

    /// Adds values to the last assertion.
    pub fn values(&self, expected: Option<Value>, actual: Option<Value>) {
        self.edit(|open| {
            open.stage.assertions.last_mut().map_or((), |last| (last.expected, last.actual) = (expected, actual))
        });
    }

    /// A problem that belongs to no planned assertion. A warning makes none, so that it cannot make a run flaky.
    pub fn report(&self, problem: Problem) {
        if self.company().excuses(&problem) {
            return;
        }
        let is_warning = !problem.is_error() && !self.strict;
        self.check(problem.code.as_str(), "", [problem]);
        if is_warning {
            self.edit(|open| drop(open.stage.assertions.pop()));
        }
    }

    /// Reports a problem that explains those found before it.
    pub fn report_root_cause(&self, problem: Problem) {
        self.report(problem);
        self.edit(|open| open.problems.rotate_right(1));
    }

    pub fn end(&self) {
        let Some(Open { mut stage, problems, clock, files_before }) = self.state.borrow_mut().open.take() else {
            return;
        };
        let errors = problems.iter().filter(|problem| problem.is_error());
        if let Some(worst) = errors.min_by_key(|problem| rank(problem.code.entry().blame.verdict())) {
            stage.failure_kind = worst.code.entry().blame.failure_kind();
            stage.status = if stage.failure_kind.is_some() { StageStatus::Failed } else { StageStatus::Unsupported };
            stage.summary = worst.headline().to_owned();
        }
        stage.summary = self.evidence.clean(&stage.summary);
        (stage.ended_at, stage.duration_ms) = (now(), clock.elapsed().as_millis() as u64);
        stage.artifacts = self.evidence.files().into_iter().skip(files_before).collect();
        let findings = problems.into_iter().map(|problem| problem.in_stage(stage.id)).collect();
        self.push(stage, findings);
    }

    /// Records the stages before `next` that have not run.
    pub fn skip_until(&self, next: StageId, reason: impl Fn(StageId) -> String) {
        let done = self.state.borrow().stages.len();
        for id in StageId::ALL.into_iter().skip(done).take_while(|id| *id < next) {
            self.push(blank(id, StageStatus::Skipped, reason(id)), Vec::new());
        }
    }

    /// The last stage that failed, if any has.
    pub fn last_failure(&self) -> Option<StageId> {
        self.state.borrow().stages.iter().rfind(|stage| stage.status == StageStatus::Failed).map(|stage| stage.id)
    }

    /// Whether the plugin has been blamed for an error, in the current stage too.
    pub fn has_failed(&self) -> bool {
        let blames_plugin =
            |problem: &Problem| problem.is_error() && problem.code.entry().blame.verdict() == Verdict::Failed;
        self.verdict() == Verdict::Failed
            || self.state.borrow().open.as_ref().is_some_and(|open| open.problems.iter().any(blames_plugin))
    }

    pub fn verdict(&self) -> Verdict {
        let findings = &self.state.borrow().findings;
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
        errors
            .map(|finding| finding.code.entry().blame.verdict())
            .min_by_key(|verdict| rank(*verdict))
            .unwrap_or(Verdict::Passed)
    }

    pub fn into_parts(self) -> (Vec<Stage>, Vec<Finding>) {
        let State { stages, findings, .. } = self.state.into_inner();
        (stages, findings)
    }

    fn push(&self, stage: Stage, findings: Vec<Finding>) {
        (self.emit)(Event::StageEnded { attempt: self.attempt, stage: stage.clone(), findings: findings.clone() });
        let mut state = self.state.borrow_mut();
        state.stages.push(stage);
        state.findings.extend(findings);
    }

    fn edit(&self, change: impl FnOnce(&mut Open)) {
        if let Some(open) = &mut self.state.borrow_mut().open {
            change(open);
        }
    }
}

/// Lower ranks win.
pub fn rank(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Invalid => 0,
        Verdict::InfrastructureError => 1,
        Verdict::Failed | Verdict::Flaky => 2,
        Verdict::Unsupported => 3,
        Verdict::Passed => 4,
    }
}

pub fn now() -> DateTime<Utc> {
    chrono::SubsecRound::trunc_subsecs(Utc::now(), 3)
}

fn blank(id: StageId, status: StageStatus, summary: String) -> Stage {
    Stage { summary, ..Stage::blank(id, status, now()) }
}
