//! One attempt: the stages in order, and the report that comes of them.

use std::cell::{OnceCell, RefCell};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::plan::exclusion;
use super::recorder::{Recorder, Stop, now};
use super::run::Run;
use super::site::Site;
use super::stages;
use super::trial::Trial;
use crate::evidence::Evidence;
use crate::finding::{Code, Problem};
use crate::host::{Capability, DEFAULT_PROFILE, Preparation};
use crate::observe::coverage;
use crate::report::StageId::{
    self, Assemble, Boot, Cleanup, Exercise, InstallDsh, InstallPlugin, Package, Reboot, Recover, Register, Resolve,
    Uninstall, Update,
};
use crate::report::{Environment, Event, HostIdentity, Outcome, Report, ScenarioIdentity, Verdict};
use crate::scenario::{SCHEMA_VERSION, Scenario};

pub(super) struct Attempt<'a> {
    pub run: &'a Run<'a>,
    pub scenario: &'a Scenario,
    pub evidence: &'a Evidence,
    pub log: Recorder<'a>,
    pub identity: RefCell<Identity>,
    /// Kept here, and not by the stages, so that cleanup finds it whatever ended them.
    pub site: OnceCell<Site>,
    /// The sandbox of the new host, once the home has moved there.
    pub upgraded_site: OnceCell<Site>,
    /// Set when the host is ready, from which moment `timeouts.overallMs` counts.
    is_under_way: watch::Sender<bool>,
}

/// The parts of the report that are learnt along the way.
pub(super) struct Identity {
    pub dsh: HostIdentity,
    pub profile: String,
    pub environment: Environment,
}

pub(super) async fn run_attempt(run: &Run<'_>, number: u32, folder: Option<&str>) -> Outcome {
    let (request, started_at, clock) = (run.request, now(), Instant::now());
    let evidence = Evidence::new(
        folder.map_or_else(|| request.output.clone(), |folder| request.output.join(folder)),
        &run.secrets,
    );
    let attempt = loop {
        let mut attempt = Attempt::new(run, number, &evidence);
        let Some(reason) = attempt.go_until_stopped().await else { break attempt };
        attempt.log.announce(&format!("starting again on the web profile: {reason}"));
        run.web_reason.replace(Some(reason));
        attempt.destroy_sandboxes().await;
        evidence.discard();
    };
    let run_id = folder.map_or_else(|| request.run_id.clone(), |_| format!("{}-{number:02}", request.run_id));
    let outcome = attempt.clean_up().await.into_outcome(run_id, started_at);
    let duration_ms = clock.elapsed().as_millis() as u64;
    (run.emit)(Event::AttemptEnded { attempt: number, verdict: outcome.report.verdict, duration_ms });
    outcome
}

impl<'a> Attempt<'a> {
    fn new(run: &'a Run<'a>, number: u32, evidence: &'a Evidence) -> Self {
        let (request, scenario) = (run.request, &run.request.scenario);
        let mut environment = Environment {
            runner: if request.is_local { "local" } else { "docker" }.to_owned(),
            strict: request.strict,
            skipped_checks: scenario.skip.iter().map(|check| check.as_str().to_owned()).collect(),
            ..Environment::default()
        };
        environment
            .facts
            .insert("platform".into(), format!("{} {}", std::env::consts::OS, std::env::consts::ARCH).into());
        let identity = RefCell::new(Identity {
            dsh: HostIdentity { version: scenario.dsh.version.clone(), integrity: None },
            profile: scenario.profile.clone().unwrap_or_else(|| DEFAULT_PROFILE.to_owned()),
            environment,
        });
        let log = Recorder::new(number, request.strict, evidence, run.emit);
        Self {
            run,
            scenario,
            evidence,
            log,
            identity,
            site: OnceCell::new(),
            upgraded_site: OnceCell::new(),
            is_under_way: watch::Sender::new(false),
        }
    }

    /// Reads as the test plan. A stage that returns `Err` ends it, unless the plugin can still be removed.
    async fn go(&self) -> Result<(), Stop> {
        let sources = self.stage(Resolve, stages::resolve(self)).await?;
        let site = self.stage(InstallDsh, stages::install_dsh(self, sources.subject.manifest())).await?;
        self.is_under_way.send_replace(true);
        let (subject, previous, companions) = self.stage(Package, stages::package(self, site, &sources)).await?;
        let first = previous.as_ref().unwrap_or(&subject);

        self.stage(InstallPlugin, stages::install_after(self, site, &companions, first)).await?;
        let trial = Trial::new(self, site);
        let rows = self.stage(Assemble, stages::assemble(&trial)).await?;
        let booted = self.stage(Boot, stages::boot(&trial, &rows)).await;
        if !trial.control.can(Capability::Rows) {
            // Nothing can be judged in a running host, but removal needs none.
            return self.stage(Uninstall, stages::uninstall(&trial, first)).await;
        }
        let Some(live) = self.tolerate(booted)?.flatten() else {
            return self.stage(Recover, stages::recover(&trial, first)).await;
        };
        if let Some(added) = self.tolerate(self.stage(Register, stages::register(&trial, first, &rows, &live)).await)? {
            self.tolerate(self.stage(Exercise, stages::exercise(&trial, first, &rows, &live, added)).await)?;
        }
        let update = async {
            if previous.is_some() {
                stages::update(&trial, &subject).await?;
            }
            Box::pin(stages::upgrade_host(&trial, &subject)).await
        };
        if previous.is_some() || self.run.old_host.is_some() {
            self.tolerate(self.stage(Update, update).await)?;
        }
        let trial = Trial::new(self, self.current_site().unwrap_or(site));
        self.stage(Uninstall, stages::uninstall(&trial, first)).await?;
        self.stage(Reboot, stages::reboot(&trial)).await
    }

    /// Returns the reason if the attempt must start again on the web profile.
    async fn go_until_stopped(&self) -> Option<String> {
        let problem = tokio::select! {
            biased;
            () = self.run.interrupted.cancelled() => Code::RunInterrupted.because("the run was interrupted"),
            problem = self.overall_deadline() => problem,
            outcome = self.go() => return if let Err(Stop::NeedsWeb(reason)) = outcome { Some(reason) } else { None },
        };
        if self.log.current().is_none() {
            self.log.begin(Resolve);
        }
        if let Some(site) = self.current_site() {
            site.abandon();
        }
        self.log.report_root_cause(problem);
        self.log.end();
        None
    }

    async fn overall_deadline(&self) -> Problem {
        let Some(limit) = self.scenario.timeouts.overall_ms else { return std::future::pending().await };
        let _ = self.is_under_way.subscribe().wait_for(|is_under_way| *is_under_way).await;
        sleep(Duration::from_millis(limit)).await;
        Code::RunTimeout
            .because(format!("the attempt timed out: it passed timeouts.overallMs ({limit} ms) in this stage"))
    }

    async fn stage<T>(&self, id: StageId, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        if exclusion(self.scenario, self.run.request.case, id).is_some() || self.awaits_visit() {
            return Err(Stop::Recorded);
        }
        self.begin(id);
        let outcome = match work.await {
            Err(Stop::NeedsWeb(reason)) => return Err(Stop::NeedsWeb(reason)),
            outcome => outcome,
        };
        let outcome = self.conclude(outcome).await;
        self.log.end();
        outcome
    }

    fn begin(&self, id: StageId) {
        self.log.skip_until(id, |skipped| {
            exclusion(self.scenario, self.run.request.case, skipped).unwrap_or_else(|| match self.log.last_failure() {
                _ if skipped == Recover && self.current_site().is_some_and(Site::has_booted) => {
                    "the boot did not fail".to_owned()
                }
                Some(failed) => format!("{} failed", failed.as_str()),
                None => "an earlier stage could not run".to_owned(),
            })
        });
        self.log.begin(id);
        if let Some(site) = self.current_site() {
            site.enter(id);
        }
    }

    /// Records what ended a stage, with what the sandbox shows of its true cause.
    async fn conclude<T>(&self, outcome: Result<T, Stop>) -> Result<T, Stop> {
        let site = self.current_site().filter(|site| !site.is_abandoned());
        let root_causes = match site {
            Some(site) => {
                [site.replays.conclude(self.evidence, site.stage()), site.look_after_stage(outcome.is_err()).await]
                    .concat()
            }
            None => Vec::new(),
        };
        let is_lost = site.is_some_and(|site| site.bench.agent().is_gone());
        let outcome = match outcome {
            // When the agent has gone, this is only the request that noticed.
            Err(Stop::Problem(problem)) if !is_lost => {
                self.log.report(problem);
                Err(Stop::Recorded)
            }
            Ok(value) if !site.is_some_and(Site::is_abandoned) => Ok(value),
            _ => Err(Stop::Recorded),
        };
        root_causes.into_iter().for_each(|problem| self.log.report_root_cause(problem));
        self.evidence.take_failure().map_or(outcome, |problem| {
            self.log.report_root_cause(problem);
            Err(Stop::Recorded)
        })
    }

    /// Goes on after a failure that is the plugin's or the probe's, if the sandbox is still usable.
    fn tolerate<T>(&self, outcome: Result<T, Stop>) -> Result<Option<T>, Stop> {
        let can_go_on = matches!(self.log.verdict(), Verdict::Failed | Verdict::Unsupported)
            && self.current_site().is_some_and(|site| !site.is_abandoned());
        match outcome {
            Err(Stop::Recorded) if can_go_on => Ok(None),
            other => other.map(Some),
        }
    }

    async fn clean_up(mut self) -> Self {
        self.begin(Cleanup);
        self.log.summarise("no sandbox was started");
        if let Some(site) = self.current_site() {
            let trial = Trial::new(&self, site);
            let observing = async { self.conclude(stages::cleanup(&trial).await).await };
            let is_cut_short = !site.is_abandoned()
                && !self.awaits_visit()
                && self.run.interrupted.run_until_cancelled(observing).await.is_none();
            if is_cut_short {
                self.log.report_root_cause(Code::RunInterrupted.because("the run was interrupted"));
            }
            stages::judge_traces(&trial);
            if self.awaits_visit() && !self.run.interrupted.is_cancelled() {
                // The findings are final, and on the screen, before anyone can touch the sandbox.
                self.log.summarise("the sandbox is kept until its shell ends");
                self.log.end();
                self.host_visit(site).await;
            }
        }
        if self.current_site().is_some() {
            let problems = self.destroy_sandboxes().await;
            self.log.check("cleanup.sandbox", "the sandbox is gone", problems);
        }
        self.log.end();
        self
    }

    fn current_site(&self) -> Option<&Site> {
        self.upgraded_site.get().or(self.site.get())
    }

    async fn destroy_sandboxes(&mut self) -> Vec<Problem> {
        let sites = [self.site.take(), self.upgraded_site.take()].into_iter().flatten();
        let outcomes = futures_util::future::join_all(sites.map(|site| site.bench.sandbox.destroy())).await;
        outcomes.into_iter().filter_map(Result::err).collect()
    }

    pub fn choose_profile(&self, profile: &str, reason: Option<String>) {
        let identity = &mut *self.identity.borrow_mut();
        (identity.profile, identity.environment.profile_reason) = (profile.to_owned(), reason);
    }

    pub fn preparation<'p>(&'p self, announce: &'p dyn Fn(&str)) -> Preparation<'p> {
        Preparation { evidence: self.evidence, announce }
    }

    fn into_outcome(self, run_id: String, started_at: chrono::DateTime<chrono::Utc>) -> Outcome {
        let (request, scenario, verdict) = (self.run.request, self.scenario, self.log.verdict());
        let Identity { dsh, profile, environment } = self.identity.into_inner();
        let (stages, findings) = self.log.into_parts();
        let report = Report {
            schema_version: 1,
            run_id,
            started_at,
            ended_at: now(),
            verdict,
            subject: request.subject.identity(),
            dsh,
            scenario: ScenarioIdentity {
                name: scenario.name.clone(),
                suite: scenario.suite,
                schema_version: SCHEMA_VERSION,
                profile,
                digest: scenario.digest(),
                case: request.case,
            },
            testkit_version: env!("CARGO_PKG_VERSION").to_owned(),
            environment,
            observer_coverage: coverage(&scenario.observers, !request.is_local),
            stages,
            artifacts: self.evidence.files(),
            repeatability: None,
            reproduction_command: request.reproduction.clone(),
        };
        Outcome { report: self.evidence.redacted(report), findings }
    }
}
