//! Collects one attempt's assertions and findings, stage by stage, and what its report says of the host.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Instant;

use chrono::{DateTime, Utc};
use strum::IntoEnumIterator;

use super::checks::location::trace;
use crate::dsh::Preparation;
use crate::lifecycle::checks::setup::on_old_side;
use crate::lifecycle::checks::{Attribution, Judgement};
use crate::plugin::SourceMaps;
use crate::report::evidence::Evidence;
use crate::report::{
    Assertion, AssertionStatus, Environment, Event, Finding, HostIdentity, Stage, StageId, StageStatus,
};
use crate::sandbox::Ran;
use crate::scenario::ScenarioFile;
use crate::support::diagnostic::{Diagnostic, Location, Severity, Verdict};
use crate::support::text::sorted;

/// The rest are counted in the last one's message.
const PROBLEMS_PER_CHECK: usize = 100;

/// Why a stage went no further.
pub enum Stop {
    Unrecorded(Diagnostic),
    /// What it has recorded says why.
    Recorded,
    /// The plugin needs the web profile, for this reason, so the attempt starts again there.
    NeedsWeb(String),
}

impl From<Diagnostic> for Stop {
    fn from(problem: Diagnostic) -> Self {
        Self::Unrecorded(problem)
    }
}

/// Its state outlives the work that it records, so an interrupted stage keeps what it had found.
pub struct Recorder<'a> {
    attempt: u32,
    pub evidence: &'a Evidence,
    scenario_file: Option<&'a ScenarioFile>,
    emit: &'a dyn Fn(Event),
    announce: Box<dyn Fn(&str) + 'a>,
    identity: RefCell<Identity>,
    state: RefCell<State>,
}

/// The parts of the report that are learnt along the way.
pub struct Identity {
    pub dsh: HostIdentity,
    pub profile: String,
    pub environment: Environment,
}

#[derive(Default)]
struct State {
    stages: Vec<Stage>,
    findings: Vec<Finding>,
    open: Option<Open>,
    subject: Option<Rc<SourceMaps>>,
    /// Says that the plugin is on the old side of an update, while it is.
    old_side: Option<String>,
    attribution: Attribution,
}

struct Open {
    stage: Stage,
    problems: Vec<Diagnostic>,
    clock: Instant,
    files_before: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(
        attempt: u32,
        identity: Identity,
        scenario_file: Option<&'a ScenarioFile>,
        evidence: &'a Evidence,
        emit: &'a dyn Fn(Event),
    ) -> Self {
        let announce = Box::new(move |text: &str| emit(Event::Activity { attempt, text: evidence.clean(text) }));
        Self { attempt, evidence, scenario_file, emit, announce, identity: identity.into(), state: RefCell::default() }
    }

    pub fn begin(&self, id: StageId) {
        tracing::debug!(attempt = self.attempt, stage = id.as_str(), "starting a stage");
        let (stage, files_before) = (blank(id, StageStatus::Passed, String::new()), self.evidence.files().len());
        self.state.borrow_mut().open = Some(Open { stage, problems: Vec::new(), clock: Instant::now(), files_before });
        (self.emit)(Event::StageStarted { attempt: self.attempt, stage: id });
    }

    pub fn current(&self) -> Option<StageId> {
        self.state.borrow().open.as_ref().map(|open| open.stage.id)
    }

    pub fn emit(&self, event: Event) {
        (self.emit)(event);
    }

    /// Says what a slow stage is doing now.
    pub fn announce(&self, text: &str) {
        (self.announce)(text);
    }

    pub fn preparation(&self) -> Preparation<'_> {
        Preparation { evidence: self.evidence, announce: &self.announce }
    }

    pub fn identity(&self) -> RefMut<'_, Identity> {
        self.identity.borrow_mut()
    }

    /// From now on, problems are traced to this plugin's source.
    pub fn trace_to(&self, subject: Option<&Rc<SourceMaps>>) {
        self.state.borrow_mut().subject = subject.cloned();
    }

    /// From now on, each problem of the plugin's starts with these words, such as "before the update".
    pub fn set_old_side(&self, occasion: Option<String>) {
        self.state.borrow_mut().old_side = occasion;
    }

    /// Decides whether a problem is the plugin's or a companion's. Every problem passes through it.
    pub fn attribution(&self) -> RefMut<'_, Attribution> {
        RefMut::map(self.state.borrow_mut(), |state| &mut state.attribution)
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

    /// Records each in turn, until one that is required fails. Returns whether all passed, warnings aside.
    pub fn record_all(&self, judgements: impl IntoIterator<Item = Judgement>) -> Result<bool, Stop> {
        judgements.into_iter().try_fold(true, |all_passed, judgement| {
            let is_required = judgement.is_required;
            let has_passed = self.record(judgement);
            if is_required && !has_passed { Err(Stop::Recorded) } else { Ok(all_passed && has_passed) }
        })
    }

    /// Returns whether it passed, warnings aside.
    pub fn record(&self, Judgement { id, second_id, passed, diagnostics, expected, actual, .. }: Judgement) -> bool {
        let diagnostics: Vec<_> = diagnostics.into_iter().filter_map(|it| self.attribution().attribute(it)).collect();
        let has_passed = !diagnostics.iter().any(Diagnostic::is_error);
        let diagnostics = self.complete(diagnostics);
        let assertions: Vec<_> = match id {
            Some(id) => {
                let first = Assertion { expected, actual, ..self.assertion(&id, &passed, &diagnostics) };
                let second = second_id.map(|id| Assertion { id, ..first.clone() });
                std::iter::once(first).chain(second).collect()
            }
            // A warning makes no assertion, so that it cannot make a run flaky.
            None => (diagnostics.iter().filter(|problem| problem.is_error()))
                .map(|problem| self.assertion(problem.code.as_str(), "", std::slice::from_ref(problem)))
                .collect(),
        };
        self.edit(|open| {
            open.stage.assertions.extend(assertions);
            open.problems.extend(diagnostics);
        });
        has_passed
    }

    pub fn check(&self, id: &str, passed: impl Into<String>, problems: impl IntoIterator<Item = Diagnostic>) -> bool {
        self.record(Judgement::new(id, passed, problems))
    }

    /// Like `check`, for something without which the stage cannot go on.
    pub fn require(
        &self,
        id: &str,
        passed: impl Into<String>,
        problems: impl IntoIterator<Item = Diagnostic>,
    ) -> Result<(), Stop> {
        if self.check(id, passed, problems) { Ok(()) } else { Err(Stop::Recorded) }
    }

    /// Problems that belong to no planned assertion.
    pub fn report(&self, problems: impl IntoIterator<Item = Diagnostic>) {
        self.record(Judgement::unplanned(problems));
    }

    /// Reports a problem that explains those found before it.
    pub fn report_root_cause(&self, problem: Diagnostic) {
        self.report([problem]);
        self.edit(|open| {
            let last = open.problems.pop();
            open.problems.splice(..0, last);
        });
    }

    /// Those of the current stage.
    pub fn errors(&self) -> Vec<Diagnostic> {
        let state = self.state.borrow();
        state.open.iter().flat_map(|open| &open.problems).filter(|problem| problem.is_error()).cloned().collect()
    }

    /// Reports a problem in the place of all that the current stage has found.
    pub fn report_instead(&self, problem: Diagnostic) {
        self.edit(|open| open.problems.clear());
        self.report([problem]);
    }

    /// Of the current stage.
    pub fn amend_first_error(&self, change: impl FnOnce(&mut Diagnostic)) {
        self.edit(|open| {
            let Some(error) = open.problems.iter_mut().find(|problem| problem.is_error()) else { return };
            let old = error.message.clone();
            change(error);
            open.stage.assertions.iter_mut().for_each(|it| it.message = it.message.replacen(&old, &error.message, 1));
        });
    }

    /// Whether one whose id starts like this has failed in the current stage.
    pub fn has_failed_assertion(&self, start: &str) -> bool {
        let state = self.state.borrow();
        let mut assertions = state.open.iter().flat_map(|open| &open.stage.assertions);
        assertions.any(|it| it.status == AssertionStatus::Failed && it.id.starts_with(start))
    }

    /// In the stages that have ended.
    pub fn has_found(&self, is_wanted: impl Fn(&Diagnostic) -> bool) -> bool {
        self.state.borrow().findings.iter().any(|finding| is_wanted(finding))
    }

    /// Puts errors first, bounds their number, and makes each ready to be shown.
    fn complete(&self, mut problems: Vec<Diagnostic>) -> Vec<Diagnostic> {
        problems.sort_by_key(|problem| !problem.is_error());
        let more = problems.split_off(problems.len().min(PROBLEMS_PER_CHECK)).len();
        if let Some(last) = problems.last_mut().filter(|_| more > 0) {
            last.message += &format!("\nand {more} more like it");
        }
        let is_strict = self.identity().environment.strict;
        let (clean, subject) = (|text: &str| self.evidence.clean(text), self.state.borrow().subject.clone());
        let mut texts = std::collections::HashMap::new();
        for problem in &mut problems {
            if is_strict {
                problem.severity = Severity::Error;
            }
            if let Some(occasion) = self.state.borrow().old_side.as_ref().filter(|_| problem.blames_plugin()) {
                *problem = on_old_side(problem.clone(), occasion);
            }
            trace(problem, subject.as_deref());
            let details = &mut *problem.details;
            details.location = details.location.take().map(|place| {
                let read = || subject.as_ref()?.text(&place.file);
                let text = place.line.and_then(|_| texts.entry(place.file.clone()).or_insert_with(read).as_deref());
                Location { file: clean(&place.file), ..place }.with_frame(text.unwrap_or_default(), clean)
            });
            details.scenario = details.scenario_key.as_ref().and_then(|key| self.scenario_file?.locate(key, clean));
            let values = details.expected.iter_mut().chain(&mut details.actual);
            [&mut problem.message, &mut problem.fix].into_iter().chain(values).for_each(|text| *text = clean(text));
        }
        self.evidence.redacted(problems)
    }

    fn assertion(&self, id: &str, passed: &str, problems: &[Diagnostic]) -> Assertion {
        let status = match worst(problems).map(|problem| problem.code.verdict()) {
            None => AssertionStatus::Passed,
            Some(Verdict::Unsupported) => AssertionStatus::Unsupported,
            Some(_) => AssertionStatus::Failed,
        };
        let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
        let message = if messages.is_empty() { self.evidence.clean(passed) } else { messages.join("\n") };
        let evidence = sorted(problems.iter().flat_map(|problem| &problem.evidence));
        Assertion { id: self.evidence.clean(id), status, message, expected: None, actual: None, evidence }
    }

    pub fn end(&self) {
        let Some(Open { mut stage, problems, clock, files_before }) = self.state.borrow_mut().open.take() else {
            return;
        };
        if let Some(worst) = worst(&problems) {
            stage.failure_kind = worst.code.blame().failure_kind();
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
        for id in StageId::iter().skip(done).take_while(|id| *id < next) {
            self.push(blank(id, StageStatus::Skipped, reason(id)), Vec::new());
        }
    }

    /// The last stage that failed, if any has.
    pub fn last_failure(&self) -> Option<StageId> {
        self.state.borrow().stages.iter().rfind(|stage| stage.status == StageStatus::Failed).map(|stage| stage.id)
    }

    /// Whether the plugin has been blamed for an error, in the current stage too.
    pub fn has_failed(&self) -> bool {
        let blames_plugin = |problem: &Diagnostic| problem.is_error() && problem.code.verdict() == Verdict::Failed;
        self.verdict() == Verdict::Failed
            || self.state.borrow().open.as_ref().is_some_and(|open| open.problems.iter().any(blames_plugin))
    }

    pub fn verdict(&self) -> Verdict {
        let findings = &self.state.borrow().findings;
        Verdict::worst(findings.iter().filter(|finding| finding.is_error()).map(|finding| finding.code.verdict()))
    }

    pub fn into_parts(self) -> (Identity, Vec<Stage>, Vec<Finding>) {
        let State { stages, findings, .. } = self.state.into_inner();
        (self.identity.into_inner(), stages, findings)
    }

    fn push(&self, stage: Stage, findings: Vec<Finding>) {
        let stage = self.evidence.redacted(stage);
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

/// The first of the errors that decide the verdict.
fn worst(problems: &[Diagnostic]) -> Option<&Diagnostic> {
    problems.iter().filter(|problem| problem.is_error()).min_by_key(|problem| problem.code.verdict().rank())
}

pub fn now() -> DateTime<Utc> {
    chrono::SubsecRound::trunc_subsecs(Utc::now(), 3)
}

fn blank(id: StageId, status: StageStatus, summary: String) -> Stage {
    Stage { summary, ..Stage::blank(id, status, now()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::Package;
    use crate::plugin::testing::{MANIFEST, gzip, tar_of};
    use crate::support::diagnostic::Code;

    #[test]
    fn a_problem_without_a_line_does_not_cost_the_next_one_its_frame() {
        let folder = tempfile::tempdir().unwrap();
        let evidence = Evidence::new(folder.path().to_owned(), &Default::default());
        let dsh = HostIdentity { version: String::new(), integrity: None };
        let identity = Identity { dsh, profile: String::new(), environment: Environment::default() };
        let log = Recorder::new(1, identity, None, &evidence, &|_| {});
        // Frames are read from the tarball, so it must stay on disk.
        let (tarball, files) = (folder.path().join("a.tgz"), [("package.json", MANIFEST), ("index.js", "run()")]);
        std::fs::write(&tarball, gzip(&tar_of(files))).unwrap();
        log.trace_to(Some(&Rc::new(SourceMaps::new(Package::read(&tarball).unwrap().into(), None))));

        let problems = [None, Some(1)].map(|line| Code::TarballSyntax.because("").at(Location::new("index.js", line)));
        let frames = log.complete(problems.into()).into_iter().map(|it| it.details.location.unwrap().frame.is_some());
        assert_eq!(frames.collect::<Vec<_>>(), [false, true]);
    }
}
