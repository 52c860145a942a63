//! Runs the tests, each alone in a sandbox. Nothing here is recorded.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::steps::Steps;
use super::{TestOrigin, Tested, exclusion, is_of_the_test};
use crate::dsh::{Capability, Habit, Host, Traced, WEB_PROFILE};
use crate::gateway::Gateway;
use crate::lifecycle::checks;
use crate::lifecycle::checks::habits::{caused_by, may_cause};
use crate::lifecycle::control::{Control, Controls};
use crate::lifecycle::driver::branch::PATIENCE;
use crate::lifecycle::driver::{Driver, agent_killed, prepare};
use crate::lifecycle::plan::Attachments;
use crate::lifecycle::recorder::Recorder;
use crate::lifecycle::scheduler::side_by_side;
use crate::lifecycle::stages::{self, Registrations};
use crate::report::{StageId, TestLog};
use crate::sandbox::Sandbox;
use crate::scenario::{Action, Check, Phase, Scenario, Test};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::counted;

/// It borrows nothing from the driver, so the lifecycle can go on while the tests run.
pub struct Suite<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) log: &'a Recorder<'a>,
    pub(super) control: Rc<Control>,
    pub seen: Registrations,
    attachments: &'a Attachments,
    controls: &'a Controls,
    gateway: &'a Gateway,
    host: Rc<Host>,
    habits: &'a [Habit],
    jobs: usize,
    profile: String,
    stage: StageId,
    traced: Option<Traced>,
    origin: TestOrigin,
    /// Those that a test has passed in, and that were emptied. Starting another takes about a third of a boot.
    spare: RefCell<Vec<Sandbox>>,
}

impl<'a> Suite<'a> {
    /// `None` if no test is to run in this stage.
    pub fn of(driver: &mut Driver<'a>, seen: &Registrations) -> Option<Self> {
        let is_due = driver.has_tests() && driver.side() == Phase::AfterUpdate;
        Some(Self {
            origin: driver.test_origin.take_if(|_| is_due)?,
            scenario: driver.scenario,
            log: driver.log,
            control: Rc::clone(&driver.control),
            seen: seen.clone(),
            attachments: driver.attachments,
            controls: driver.controls,
            gateway: driver.gateway,
            host: Rc::clone(&driver.host),
            habits: driver.habits,
            // Hosts that are not confined would take each other's ports.
            jobs: if driver.bed.sandbox.abilities.confines { driver.branch_jobs } else { 1 },
            profile: driver.bed.profile.clone(),
            stage: driver.bed.stage(),
            traced: driver.bed.layout.traced.clone(),
            spare: RefCell::default(),
        })
    }

    /// In the scenario's order. A test holds one of the `slots` while it runs.
    pub async fn run(&self, slots: &Semaphore) -> Result<Vec<Tested>, Diagnostic> {
        let mut results = self.run_chosen(slots).await;
        for sandbox in self.spare.take() {
            results = sandbox.close_after(results).await;
        }
        results
    }

    /// For a preview. The first of the `tests` runs alone, so that its result comes soonest.
    pub async fn run_until_failure(
        &self,
        tests: &[usize],
        kept: &Cell<Option<Sandbox>>,
        mut on_result: impl FnMut(Tested),
    ) -> Result<(), Diagnostic> {
        let ready = kept.take().filter(|sandbox| !sandbox.agent.is_gone());
        self.spare.borrow_mut().extend(ready.map(|it| Sandbox { evidence: self.log.evidence.clone(), ..it }));
        let (first, others) = tests.split_at(tests.len().min(1));
        for batch in [first, others] {
            let work = |index: &usize| Box::pin(self.run_one(*index, self.habits, ""));
            let mut results = side_by_side(batch.iter(), self.jobs, work);
            while let Some(tested) = results.next().await.transpose()? {
                let has_failed = !tested.problems.is_empty();
                on_result(tested);
                if has_failed {
                    return Ok(());
                }
            }
        }
        kept.set(self.spare.borrow_mut().pop());
        Ok(())
    }

    async fn run_chosen(&self, slots: &Semaphore) -> Result<Vec<Tested>, Diagnostic> {
        let mut chosen: Vec<_> =
            self.scenario.tests.iter().enumerate().filter(|(_, it)| exclusion(self.scenario, it).is_none()).collect();
        self.log.announce(&format!("running {}", counted(chosen.len(), "test")));
        // The slowest come first.
        chosen.sort_by_key(|(_, test)| !test.uses_page());
        let work = async |(index, _)| {
            let _slot = slots.acquire().await;
            Box::pin(self.run_one(index, self.habits, "")).await
        };
        let results: Vec<_> = side_by_side(chosen.into_iter(), self.jobs, work).collect().await;
        let mut results = results.into_iter().collect::<Result<Vec<_>, _>>()?;
        results.sort_by_key(|tested| tested.index);

        let first_failed = results.iter_mut().find_map(|tested| Some((tested.index, tested.problems.first_mut()?)));
        if let Some((index, error)) =
            first_failed.filter(|(_, error)| may_cause(error) && self.scenario.timeouts.overall_ms.is_none())
            && let Some(habit) = Box::pin(self.habit_behind(index, error.code)).await?
        {
            caused_by(error, habit);
        }
        Ok(results)
    }

    /// `label` goes into the names of its logs.
    async fn run_one(&self, index: usize, habits: &[Habit], label: &str) -> Result<Tested, Diagnostic> {
        let Self { controls, host, gateway, log, scenario, attachments, origin, .. } = self;
        let (test, start) = (&scenario.tests[index], Instant::now());
        let mut tested =
            Tested { index, log: TestLog::unstarted(test), problems: self.obstacles(test), ..Tested::default() };
        if !tested.problems.is_empty() {
            return Ok(tested);
        }
        // A sandbox remembers the names that were looked up in it, and a test's own mocks change those.
        let can_share = test.mocks.is_empty();
        let spare = self.spare.borrow_mut().pop_if(|_| can_share);
        let sandbox = match spare {
            Some(sandbox) => sandbox,
            None => controls.hosts.open(host, gateway, log.evidence).await?,
        };
        let mut bed = prepare::testbed(sandbox, host, &self.profile, scenario, attachments, habits).await?;
        bed.enter(self.stage);
        bed.timeouts.boot_ms *= PATIENCE;
        bed.log_prefix = format!("test-{:02}-{label}", index + 1);
        bed.layout.traced.clone_from(&self.traced);
        bed.replays.bind(&origin.config);
        attachments.mocks(scenario, Some(index)).into_iter().for_each(|mocks| bed.sandbox.traffic.mock(mocks));
        let work = async {
            origin.home.restore(&bed).await?;
            stages::steps::seed_files(&bed, test).await.map_err(|it| it.at_key(format!("tests[{index}].files")))?;
            Steps::new(self, &bed, &mut tested).take_all(test).await
        };
        let done = work.await.map_err(|problem| if bed.sandbox.agent.is_gone() { agent_killed() } else { problem });
        let is_sound = done.is_ok() && tested.problems.is_empty() && bed.sandbox.abilities.confines;
        if can_share && is_sound && stages::copy::empty(&bed).await.unwrap_or(false) {
            self.spare.borrow_mut().push(bed.sandbox);
        } else if let Err(problem) = bed.sandbox.close_after(done).await {
            tested.problems.push(if is_of_the_test(&problem) { problem } else { return Err(problem) });
        }
        Ok(Tested { duration_ms: start.elapsed().as_millis() as u64, ..tested })
    }

    /// The habit without which the test passes, and with which alone it fails in this way.
    async fn habit_behind(&self, index: usize, code: Code) -> Result<Option<Habit>, Diagnostic> {
        let first_code = async |habits: &[Habit]| {
            let tested = self.run_one(index, habits, "again-").await?;
            Ok::<_, Diagnostic>(tested.problems.first().map(|problem| problem.code))
        };
        if first_code(&[]).await?.is_some() {
            return Ok(None);
        }
        for habit in self.habits {
            // A test that fails at random would give these results too, so the plain run must pass twice.
            if first_code(&[*habit]).await? == Some(code) {
                return Ok(first_code(&[]).await?.is_none().then_some(*habit));
            }
        }
        Ok(None)
    }

    /// Why the test cannot run on this host.
    fn obstacles(&self, test: &Test) -> Vec<Diagnostic> {
        let needs = test.steps.iter().flat_map(|step| match step.action().1 {
            Action::Call(call) if call.tool.is_none() => &[Capability::CommandCall][..],
            Action::Call(_) | Action::Say(_) => &[Capability::ToolList, Capability::Turn, Capability::Approval],
            Action::Request(_) => &[Capability::WebAddress],
            Action::Restart => &[Capability::Sessions],
            Action::Page(_) => &[Capability::Tour],
            Action::File(_) => &[],
        });
        let mut needs: Vec<_> = needs.copied().collect();
        needs.sort();
        needs.dedup();
        let no_server =
            (test.uses_web() && self.profile != WEB_PROFILE && !self.control.provides("webServer")).then(|| {
                let cause = format!("the profile {} has no web server", self.profile);
                Code::BrowserNoUi.because(cause).with_fix("use the web profile")
            });
        let no_ui = || checks::browser::working_ui(&self.control, Check::Browser).err().filter(|_| test.uses_page());
        no_server
            .or_else(no_ui)
            .map_or_else(|| self.control.unproved.problems("a step", &needs), |problem| vec![problem])
    }
}
