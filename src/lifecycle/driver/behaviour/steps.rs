//! Takes one test's steps in order, until one fails.

use std::time::Duration;

use tokio::time::Instant;

use super::{Suite, Tested, is_of_the_test};
use crate::dsh::{Conversation, LiveHost, ModelRequest, Scope};
use crate::lifecycle::checks::steps::{Judged, judge, noting_blocked};
use crate::lifecycle::checks::{self, calls::outcome_of};
use crate::lifecycle::driver::starter::Starter;
use crate::lifecycle::stages::exercises::Caller;
use crate::lifecycle::stages::register::Lookout;
use crate::lifecycle::stages::steps::{self, Taken};
use crate::lifecycle::stages::{Registrations, coverage};
use crate::lifecycle::testbed::Testbed;
use crate::report::{Message, StageStatus, StepLog};
use crate::sandbox::observe::kill_all;
use crate::scenario::{Action, Exercise, Step, Test, Variables};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::excerpt;

/// A plugin may save a moment after it has answered.
const FILE_WAIT: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(50);
const RESULT_CHARACTERS: usize = 2000;
const MESSAGE_CHARACTERS: usize = 20_000;

pub struct Steps<'a> {
    suite: &'a Suite<'a>,
    bed: &'a Testbed,
    tested: &'a mut Tested,
    session: Conversation,
    /// Only a session that has had a turn is stored, and can go on after a restart.
    has_turn: bool,
    variables: Variables,
}

impl<'a> Steps<'a> {
    pub fn new(suite: &'a Suite<'a>, bed: &'a Testbed, tested: &'a mut Tested) -> Self {
        let (session, variables) = (Conversation::new(suite.control.model.clone(), None), steps::folders(bed));
        Self { suite, bed, tested, session, has_turn: false, variables }
    }

    pub async fn take_all(mut self, test: &Test) -> Result<(), Diagnostic> {
        let index = self.tested.index;
        let mut live = self.start("boot").await?;
        self.tested.problems = self.bed.take_misses().await?;
        for (number, step) in test.steps.iter().enumerate() {
            if self.tested.problems.is_empty() {
                self.take(&mut live, step, number, &format!("tests[{index}].steps[{number}]")).await?;
            }
        }
        self.finish(&live, test).await
    }

    async fn start(&self, label: &str) -> Result<Box<LiveHost>, Diagnostic> {
        let Suite { control, scenario, log, seen, .. } = self.suite;
        let starter =
            Starter { bed: self.bed, control, scenario, rows: Some(&seen.rows), companions: log.attribution().rows() };
        let live = starter.start_or_fail(label, &[]).await?;
        // Any other look makes an agent, which takes time and which the plugin would see.
        if !self.lookout(&live).look(Scope::Global).await?.has_all_of(seen) {
            self.lookout(&live).await_all_of(seen).await?;
        }
        Ok(live)
    }

    fn lookout<'l>(&'l self, live: &'l LiveHost) -> Lookout<'l> {
        Lookout { live, rows: &self.suite.seen.rows, bare: &self.suite.control.offer }
    }

    async fn take(
        &mut self,
        live: &mut Box<LiveHost>,
        written: &Step,
        number: usize,
        key: &str,
    ) -> Result<(), Diagnostic> {
        // Loading has made sure that an earlier step captures each name.
        let (step, start) = (written.filled_in(&self.variables).unwrap_or_else(|_| written.clone()), Instant::now());
        self.bed.sandbox.traffic.take_contacts_of_stage();
        let (judged, result) = match self.perform(live, &step).await {
            Ok((judged, taken)) => (judged, taken.text()),
            Err(problem) if is_of_the_test(&problem) => (Err(vec![problem]), String::new()),
            Err(problem) => return Err(problem),
        };
        let contacts = self.bed.sandbox.traffic.take_contacts_of_stage().into_iter();
        let blocked: Vec<_> = contacts.filter(|it| !it.allowed).map(|it| it.host).collect();
        // A miss explains whatever else went wrong, and an expected error does not excuse it.
        let misses = self.bed.take_misses().await?;
        let problems = match judged {
            _ if !misses.is_empty() => {
                misses.into_iter().map(|it| it.when(&format!("at step {}", number + 1))).collect()
            }
            Ok(captured) => {
                self.variables.extend(captured);
                Vec::new()
            }
            Err(problems) => problems.into_iter().map(|problem| noting_blocked(problem, &blocked)).collect(),
        };
        let placed =
            |it: Diagnostic| if it.code == Code::MockUnmatched { it } else { it.under_key(key, step.action().0) };
        self.tested.problems = problems.into_iter().map(placed).collect();
        if let Some(log) = self.tested.log.steps.get_mut(number) {
            *log = StepLog {
                text: excerpt(&step.describe(), RESULT_CHARACTERS),
                status: if self.tested.problems.is_empty() { StageStatus::Passed } else { StageStatus::Failed },
                result: excerpt(&result, RESULT_CHARACTERS),
                duration_ms: start.elapsed().as_millis() as u64,
            };
        }
        Ok(())
    }

    async fn perform(&mut self, live: &mut Box<LiveHost>, step: &Step) -> Result<(Judged, Taken), Diagnostic> {
        let Suite { control, scenario, .. } = self.suite;
        let taken = match step.action().1 {
            Action::Call(exercise) => self.call(live, &exercise).await?,
            Action::Request(request) => steps::serve(&self.caller(live), step, request).await?,
            Action::File(path) => return self.await_file(live, step, path).await,
            Action::Restart => self.restart(live).await.map(|()| Taken::Restarted)?,
            Action::Say(words) => {
                self.has_turn = true;
                steps::say(&self.caller(live), step, words).await?
            }
            Action::Page(action) => steps::use_page(&self.caller(live), step, action, &scenario.network.allow).await?,
        };
        if let Taken::Conversed(facts, _) = &taken {
            let calls = step.model.iter().take(facts.replied).filter_map(|it| it.call.clone()).zip(&facts.calls);
            self.tested.outcomes.extend(calls.map(|(name, call)| (name, outcome_of(call))));
        }
        Ok((judge(step, &taken, control.page.as_ref()), taken))
    }

    fn caller<'l>(&self, live: &'l LiveHost) -> Caller<'l>
    where
        'a: 'l,
    {
        let caller = Caller::new(self.bed, live, &self.suite.control.unproved, None);
        caller.in_turns_of(self.session.clone())
    }

    async fn call(&mut self, live: &LiveHost, exercise: &Exercise) -> Result<Taken, Diagnostic> {
        let (name, kind) = match &exercise.tool {
            Some(tool) => (tool.as_str(), TopicKind::Tool),
            None => (exercise.name().trim_start_matches('/'), TopicKind::Command),
        };
        let is_in = |seen: &Registrations| seen.offer.names().has(kind, name);
        // A test's files or steps may have made the plugin register more.
        let now = if is_in(&self.suite.seen) {
            &self.suite.seen
        } else {
            &self.lookout(live).look(Scope::EveryPreset).await?
        };
        if !is_in(now) {
            return Err(checks::inventory::missing(kind, name, now.added.of(kind), &[]));
        }
        let (mut caller, preset) = (self.caller(live), now.offer.tool(name).and_then(|tool| tool.preset.clone()));
        let facts = caller.exercise(1, exercise, preset).await?;
        self.has_turn |= kind == TopicKind::Tool;
        self.session = caller.session;
        self.tested.outcomes.push((exercise.name().to_owned(), outcome_of(&facts.outcome)));
        Ok(Taken::Called(Box::new(facts)))
    }

    async fn await_file(&self, live: &LiveHost, step: &Step, path: &str) -> Result<(Judged, Taken), Diagnostic> {
        let deadline = live.clock.now() + step.timeout_ms.map_or(FILE_WAIT, Duration::from_millis);
        loop {
            let state = steps::read_file(self.bed, path).await?.map_err(|problem| problem.recoded(Code::TestFile))?;
            let taken = Taken::Read(state);
            let judged = judge(step, &taken, None);
            if judged.is_ok() || live.clock.now() > deadline {
                return Ok((judged, taken));
            }
            live.stay_up_for(LOOK_AGAIN).await?;
        }
    }

    async fn restart(&mut self, live: &mut Box<LiveHost>) -> Result<(), Diagnostic> {
        self.bed.dsh().close_page(false).await?;
        live.close_sessions().await?.map_err(|cause| checks::boot::unsaved_session(&cause))?;
        checks::boot::shutdown(&live.stop().await?, self.suite.scenario).pop().map_or(Ok(()), Err)?;
        kill_all(&self.bed.sandbox.agent).await?;
        *live = self.start("restart").await.map_err(|problem| problem.when("after the restart"))?;
        if !self.has_turn {
            self.session = Conversation::new(self.session.model.clone(), None);
            return Ok(());
        }
        let causes = Vec::from_iter(live.resume(&self.session).await?.err());
        checks::boot::unreadable_sessions(&causes).next().map_or(Ok(()), Err)
    }

    async fn finish(self, live: &LiveHost, test: &Test) -> Result<(), Diagnostic> {
        let Self { bed, tested, .. } = self;
        let cut = |Message { role, text }| Message { role, text: excerpt(&text, MESSAGE_CHARACTERS) };
        tested.log.conversation =
            bed.model.latest_request().iter().flat_map(ModelRequest::conversation).map(cut).collect();
        tested.log.requests = bed.sandbox.traffic.mocks().map(|mocks| mocks.take_requests()).unwrap_or_default();
        if test.uses_page() {
            tested.screenshot = bed.dsh().close_page(!tested.problems.is_empty()).await?;
        }
        let alive = if tested.problems.is_empty() { live.tree().await.map(drop) } else { Ok(()) };
        if bed.layout.coverage_file().is_some() {
            live.stop().await?;
            tested.counts = coverage::counts(bed).await?;
        }
        live.kill().await.and(alive)
    }
}
