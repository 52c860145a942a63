//! One attempt, and the report that comes of it.

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::checks::habits::is_toolchains;
use super::control::Controls;
use super::driver::behaviour;
use super::driver::preview::KeptSandboxes;
use super::recorder::{Identity, Recorder, now};
use super::run::HostRun;
use super::sequence::Sequence;
use super::{Plan, Purpose};
use crate::dsh::{DEFAULT_PROFILE, Habit};
use crate::gateway::Gateway;
use crate::report::StageId::{self, InstallDsh};
use crate::report::evidence::{Evidence, Secrets};
use crate::report::{Environment, Event, HostIdentity, Outcome, Report, ScenarioIdentity};
use crate::sandbox::observe::coverage;
use crate::scenario::SCHEMA_VERSION;
use crate::support::diagnostic::Code;

const TOOLCHAIN_TROUBLE: &str = "a native add-on did not build under a path with a space and a Chinese character";

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub plan: &'a Plan,
    pub host: &'a HostRun,
    pub controls: &'a Controls,
    /// Serves the plugin's packages.
    pub gateway: &'a Gateway,
    pub evidence: &'a Evidence,
    pub secrets: &'a Secrets,
    pub interrupted: &'a CancellationToken,
    /// The last stage to run.
    pub case: Option<StageId>,
    pub habits: &'a [Habit],
    /// How many branches may run at once.
    pub branch_jobs: usize,
    /// Only a preview has them.
    pub kept: Option<&'a KeptSandboxes>,
}

impl Attempt<'_> {
    /// `id` tells its events from those of the other attempts.
    pub async fn run(mut self, id: u32, run_id: String, emit: &dyn Fn(Event)) -> Outcome {
        let (started_at, clock) = (now(), Instant::now());
        // A person or a client that was given the sandbox could not go on in another.
        let mut may_repeat = matches!(self.plan.options.purpose, Purpose::Test);
        let log = loop {
            let log = Recorder::new(id, self.identity(), self.plan.file.as_ref(), self.evidence, emit);
            if let Some(reason) = Sequence::new(self, &log).run().await {
                log.announce(&format!("starting again on the web profile: {reason}"));
                self.host.web_reason.replace(Some(reason));
            } else if self.habits == Habit::ALL && log.has_found(is_toolchains) && !self.interrupted.is_cancelled() {
                emit(Event::Notice(format!(
                    "{TOOLCHAIN_TROUBLE}, as node-gyp often does not; starting again with a plain path"
                )));
                self.habits = Habit::PLAIN_PATH;
            } else if may_repeat
                && log.has_found(|it| it.code == Code::MachineStalled && it.is_error())
                && !self.interrupted.is_cancelled()
            {
                log.announce("starting again, since the attempt failed after a stall");
                may_repeat = false;
            } else {
                break log;
            }
            self.evidence.discard();
        };
        let outcome = self.outcome(log, run_id, started_at);
        let duration_ms = clock.elapsed().as_millis() as u64;
        emit(Event::AttemptEnded { attempt: id, verdict: outcome.report.verdict, duration_ms });
        outcome
    }

    pub(super) fn identity(&self) -> Identity {
        let (options, scenario) = (&self.plan.options, &self.host.scenario);
        let platform = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
        Identity {
            dsh: HostIdentity { version: scenario.dsh.version.clone(), integrity: None },
            profile: scenario.profile.clone().unwrap_or_else(|| DEFAULT_PROFILE.to_owned()),
            environment: Environment {
                runner: self.plan.runner.to_string(),
                runner_reason: self.plan.runner_reason.clone(),
                strict: options.strict,
                skipped_checks: scenario.skip.iter().map(|check| check.as_str().to_owned()).collect(),
                tests: behaviour::unrun(scenario),
                plain_home_reason: (self.habits != self.plan.habits()).then(|| TOOLCHAIN_TROUBLE.to_owned()),
                facts: [("platform".to_owned(), platform.into())].into_iter().collect(),
                ..Environment::default()
            },
        }
    }

    fn outcome(&self, log: Recorder<'_>, run_id: String, started_at: chrono::DateTime<chrono::Utc>) -> Outcome {
        let (scenario, verdict) = (&self.host.scenario, log.verdict());
        let (Identity { dsh, profile, environment }, stages, mut findings) = log.into_parts();
        for finding in findings.iter_mut().filter(|it| it.code == Code::RegistryDenied && it.stage != InstallDsh) {
            if self.plan.options.anonymous {
                "a survey sends no credential, so use a registry that needs none".clone_into(&mut finding.fix);
            }
        }
        let report = Report {
            schema_version: 1,
            run_id,
            started_at,
            ended_at: now(),
            verdict,
            subject: self.plan.inputs.subject.identity(),
            dsh,
            scenario: ScenarioIdentity {
                name: scenario.name.clone(),
                suite: scenario.suite,
                schema_version: SCHEMA_VERSION,
                profile,
                digest: scenario.digest(),
                case: self.plan.case,
            },
            testkit_version: env!("CARGO_PKG_VERSION").to_owned(),
            environment,
            observer_coverage: coverage(&scenario.observers, self.plan.backend.abilities()),
            stages,
            artifacts: self.evidence.files(),
            repeatability: None,
            reproduction_command: self.host.reproduction.clone(),
        };
        Outcome { report: self.evidence.redacted(report), findings }
    }
}
