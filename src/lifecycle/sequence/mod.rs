//! The stages of one attempt, in order.

mod habits;
mod preview;
mod rehearsal;

use std::cell::OnceCell;
use std::time::Duration;

use tokio::sync::watch;

use super::Purpose;
use super::attempt::Attempt;
use super::driver::install::Plugins;
use super::driver::{
    Driver, cleanup, companions, exercise, install, machine, prepare, register, remove, shell, update,
};
use super::inputs::Sources;
use super::plan::selection::{exclusion, has_update};
use super::recorder::{Recorder, Stop};
use crate::dsh::Capability;
use crate::report::StageId::{
    self, Assemble, Boot, Cleanup, Exercise, InstallDsh, InstallPlugin, Package, Reboot, Recover, Register, Resolve,
    Uninstall, Update,
};
use crate::sandbox::Clock;
use crate::support::diagnostic::{Blame, Code, Diagnostic, Verdict};

/// Opens and closes the stages.
pub struct Sequence<'a> {
    attempt: Attempt<'a>,
    log: &'a Recorder<'a>,
    /// Kept, so that a stage that fails can be tried again in another sandbox.
    packed: OnceCell<(Sources<'a>, Plugins)>,
}

impl<'a> Sequence<'a> {
    pub fn new(attempt: Attempt<'a>, log: &'a Recorder<'a>) -> Self {
        Self { attempt, log, packed: OnceCell::new() }
    }

    /// With `live_through`, this reads as the test plan.
    ///
    /// The driver is kept in `slot`, so that cleanup finds it whatever ends this.
    async fn go(&self, slot: &mut Option<Driver<'a>>, under_way: &watch::Sender<Clock>) -> Result<(), Stop> {
        let (Attempt { plan, host, gateway, .. }, log) = (self.attempt, self.log);
        if let Some(rehearsal) = &plan.rehearsal {
            return Box::pin(self.rehearse(rehearsal, slot)).await;
        }
        let scenario = &host.scenario;
        let resolve = prepare::resolve(log, scenario, &plan.inputs, plan.backend.abilities(), gateway);
        let sources = self.first_stage(Resolve, resolve).await?;
        let install_dsh = async { Ok(slot.insert(Box::pin(prepare::install_dsh(self.attempt, log, &sources)).await?)) };
        let driver = self.first_stage(InstallDsh, install_dsh).await?;
        under_way.send_replace(driver.bed.sandbox.clock.clone());
        let plugins = self.stage(Package, driver, async |it| install::package(it, &sources).await).await?;
        self.live_through(driver, &self.packed.get_or_init(|| (sources, plugins)).1).await
    }

    /// A stage that returns `Err` ends it, unless the plugin can still be removed.
    async fn live_through(&self, driver: &mut Driver<'a>, plugins: &Plugins) -> Result<(), Stop> {
        let Attempt { plan, host, .. } = self.attempt;
        let (subject, first) = (&plugins.subject, plugins.previous.as_ref().unwrap_or(&plugins.subject));

        self.stage(InstallPlugin, driver, async |it| {
            it.bed.furnish_like(&it.control.files).await?;
            companions::install(it, &plugins.companions).await?;
            it.is_subject = plugins.previous.is_none();
            install::install(it, first).await
        })
        .await?;
        let rows = self.stage(Assemble, driver, install::assemble).await?;
        let booted = self.stage(Boot, driver, async |it| install::boot(it, &rows).await).await;
        if !driver.control.can(Capability::Rows) {
            // Nothing can be judged in a running host, but removal needs none.
            return self.stage(Uninstall, driver, async |it| remove::uninstall(it, first).await).await;
        }
        let Some(live) = self.tolerate(driver, booted)?.flatten() else {
            return self.stage(Recover, driver, async |it| remove::recover(it, first).await).await;
        };
        let registered =
            self.stage(Register, driver, async |it| register::register(it, first, &rows, &live).await).await;
        if self.tolerate(driver, registered)?.is_some() {
            let exercised = self.stage(Exercise, driver, async |it| match &plan.options.purpose {
                Purpose::Bridge(session) => exercise::serve(it, &live, session).await,
                _ => exercise::exercise(it, first, &live).await,
            });
            let exercised = exercised.await;
            self.tolerate(driver, exercised)?;
        }
        if has_update(&host.scenario) && self.exclusion(Update).is_none() {
            let updated = self.stage(Update, driver, async |it| update::update(it, subject).await).await;
            self.tolerate(driver, updated)?;
        }
        self.stage(Uninstall, driver, async |it| remove::uninstall(it, first).await).await?;
        self.stage(Reboot, driver, remove::reboot).await
    }

    /// Returns the reason if the attempt must start again on the web profile.
    pub async fn run(&self) -> Option<String> {
        let (mut driver, under_way) = (None, watch::Sender::new(Clock::default()));
        let ended = tokio::select! {
            biased;
            () = self.attempt.interrupted.cancelled() => Err(interruption()),
            problem = self.overall_deadline(under_way.subscribe()) => Err(problem),
            outcome = Box::pin(self.go(&mut driver, &under_way)) => Ok(outcome),
        };
        match ended {
            Ok(Err(Stop::NeedsWeb(reason))) => {
                let _ = driver?.destroy().await;
                return Some(reason);
            }
            Ok(_) => {}
            Err(problem) => {
                if self.log.current().is_none() {
                    self.log.begin(Resolve);
                }
                let is_late = problem.code == Code::RunTimeout;
                self.log.report_root_cause(problem);
                if let Some(driver) = &mut driver {
                    driver.is_abandoned = true;
                    if is_late {
                        self.attempt.interrupted.run_until_cancelled(self.blames_machine(driver)).await;
                    }
                }
                self.log.end();
            }
        }
        self.begin(Cleanup, driver.as_mut());
        self.log.summarise("no sandbox was started");
        if let Some(driver) = driver {
            self.clean_up(driver).await;
        }
        self.log.end();
        None
    }

    /// It counts from the moment that the host is ready.
    async fn overall_deadline(&self, mut under_way: watch::Receiver<Clock>) -> Diagnostic {
        let Some(limit) = self.attempt.host.scenario.timeouts.overall_ms else { return std::future::pending().await };
        let _ = under_way.changed().await;
        let clock = under_way.borrow().clone();
        clock.sleep_until(clock.now() + Duration::from_millis(limit)).await;
        let message = format!("the attempt timed out: it passed timeouts.overallMs ({limit} ms) in this stage");
        Code::RunTimeout.because(message).at_key("timeouts.overallMs")
    }

    /// A stage that comes before there is a sandbox.
    async fn first_stage<T>(&self, id: StageId, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        self.open(id, None)?;
        let outcome = self.conclude(None, work.await).await;
        self.log.end();
        outcome
    }

    async fn stage<T>(
        &self,
        id: StageId,
        driver: &mut Driver<'a>,
        work: impl AsyncFnOnce(&mut Driver<'a>) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        self.open(id, Some(driver))?;
        let outcome = Box::pin(work(driver)).await;
        if matches!(outcome, Err(Stop::NeedsWeb(_))) {
            return outcome;
        }
        let outcome = self.conclude(Some(&mut *driver), outcome).await;
        if let Some(packed) = self.packed.get() {
            Box::pin(habits::explain(self.attempt, self.log, driver, packed)).await;
        }
        self.log.end();
        outcome
    }

    fn open(&self, id: StageId, driver: Option<&mut Driver<'a>>) -> Result<(), Stop> {
        if self.exclusion(id).is_some() || self.awaits_shell() {
            return Err(Stop::Recorded);
        }
        self.begin(id, driver);
        Ok(())
    }

    fn begin(&self, id: StageId, driver: Option<&mut Driver<'a>>) {
        let has_booted = driver.as_ref().is_some_and(|driver| driver.has_booted);
        self.log.skip_until(id, |skipped| {
            self.exclusion(skipped).unwrap_or_else(|| match self.log.last_failure() {
                _ if skipped == Recover && has_booted => "the boot did not fail".to_owned(),
                Some(failed) => format!("{} failed", failed.as_str()),
                None => "an earlier stage could not run".to_owned(),
            })
        });
        self.log.begin(id);
        driver.into_iter().for_each(|driver| driver.bed.enter(id));
    }

    /// Records what ended a stage, with what the sandbox shows of its true cause.
    async fn conclude<T>(&self, mut driver: Option<&mut Driver<'a>>, mut outcome: Result<T, Stop>) -> Result<T, Stop> {
        let mut root_causes = Vec::new();
        if let Some(driver) = driver.as_mut().filter(|driver| !driver.is_abandoned) {
            root_causes = driver.root_causes(outcome.is_err()).await;
            // When the agent has gone, the stage's own error is only the request that noticed.
            if driver.bed.sandbox.agent.is_gone() || (driver.is_abandoned && outcome.is_ok()) {
                outcome = Err(Stop::Recorded);
            }
        }
        if let Err(Stop::Unrecorded(problem)) = outcome {
            self.log.report([problem]);
            outcome = Err(Stop::Recorded);
        }
        if let Some(unwritten) = self.attempt.evidence.take_failure() {
            root_causes.push(unwritten);
            outcome = Err(Stop::Recorded);
        }
        // What failed for want of a usable input says nothing of the plugin.
        let bad_input = root_causes.iter().find(|cause| cause.code.blame() == Blame::Input).cloned();
        root_causes.into_iter().for_each(|problem| self.log.report_root_cause(problem));
        let Some(driver) = driver else { return outcome };
        if let Some(cause) = bad_input {
            self.log.report_instead(cause);
            driver.is_abandoned = true;
            return Err(Stop::Recorded);
        }
        if self.blames_machine(driver).await { Err(Stop::Recorded) } else { outcome }
    }

    /// If the machine explains the stage's errors, its fault takes their place, and the attempt goes no further.
    async fn blames_machine(&self, driver: &mut Driver<'a>) -> bool {
        let Some(fault) = Box::pin(machine::excuse(driver, &self.log.errors())).await else { return false };
        self.log.report_instead(fault);
        driver.is_abandoned = true;
        true
    }

    /// Goes on after a failure that is the plugin's or the probe's, if the sandbox is still usable.
    fn tolerate<T>(&self, driver: &Driver<'a>, outcome: Result<T, Stop>) -> Result<Option<T>, Stop> {
        let can_go_on = matches!(self.log.verdict(), Verdict::Failed | Verdict::Unsupported) && !driver.is_abandoned;
        match outcome {
            Err(Stop::Recorded) if can_go_on => Ok(None),
            other => other.map(Some),
        }
    }

    async fn clean_up(&self, mut driver: Driver<'a>) {
        let Attempt { plan, interrupted, .. } = self.attempt;
        if !driver.is_abandoned && !self.awaits_shell() {
            let observe = async {
                let outcome = cleanup::observe(&mut driver).await;
                self.conclude(Some(&mut driver), outcome).await
            };
            if interrupted.run_until_cancelled(observe).await.is_none() {
                self.log.report_root_cause(interruption());
            }
        }
        cleanup::judge_traces(&mut driver);
        if let Purpose::Debug(visit) = plan.options.purpose
            && self.awaits_shell()
            && !interrupted.is_cancelled()
        {
            // The findings are final, and on the screen, before anyone can touch the sandbox.
            self.log.summarise("the sandbox is kept until its shell ends");
            self.log.end();
            interrupted.run_until_cancelled(shell::open(&driver, visit)).await;
        }
        self.log.check("cleanup.sandbox", "the sandbox is gone", driver.destroy().await.err());
    }

    fn exclusion(&self, stage: StageId) -> Option<String> {
        match &self.attempt.plan.rehearsal {
            Some(rehearsal) => rehearsal.exclusion(stage).map(str::to_owned),
            None => exclusion(&self.attempt.host.scenario, self.attempt.case, stage),
        }
    }

    /// From then on nothing may change the sandbox.
    fn awaits_shell(&self) -> bool {
        matches!(self.attempt.plan.options.purpose, Purpose::Debug(_)) && self.log.has_failed()
    }
}

fn interruption() -> Diagnostic {
    Code::RunInterrupted.because("the run was interrupted")
}
