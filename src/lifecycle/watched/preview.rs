//! A preview: the plugin is built in a sandbox that was kept, and its files take the place of those that were installed
//! last. Only its tests run, so a preview gives no verdict and writes no report.

use std::cell::{Cell, RefCell};
use std::fs::File;

use tokio_util::sync::CancellationToken;

use super::{Watched, tests_to_run};
use crate::dsh::Habit;
use crate::gateway::Gateway;
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::control::Controls;
use crate::lifecycle::driver::preview::{Installed, KeptSandboxes};
use crate::lifecycle::recorder::Recorder;
use crate::lifecycle::run::{HostRun, known_secrets};
use crate::lifecycle::sequence::Sequence;
use crate::lifecycle::{Plan, scheduler, stages};
use crate::plugin::Package;
use crate::report::evidence::{Evidence, Secrets};
use crate::report::{Event, StageId};
use crate::scenario::Scenario;
use crate::support::cache;
use crate::support::diagnostic::Verdict;
use crate::support::scratch::Scratch;

#[derive(Clone, Copy, PartialEq)]
pub enum Preview {
    /// There was none, or it could not tell.
    Absent,
    /// The tarball and the scenario are those that passed.
    Unchanged,
    Passed,
    Failed,
}

/// What waits for the next preview. It has a backend of its own, since a run waits for all of its backend's sandboxes.
pub struct Standby {
    /// The setting and the id of the host that it is for.
    purpose: (Scenario, String),
    controls: Controls,
    gateway: Gateway,
    jobs: usize,
    kept: KeptSandboxes,
    has_dependencies: bool,
    /// Takes the logs, which nobody reads.
    folder: Scratch,
    _lease: Option<File>,
}

impl Standby {
    async fn new(plan: &Plan, purpose: (Scenario, String)) -> Option<Self> {
        let mut controls = Controls::new(plan);
        controls.hosts.backend = plan.options.backend(&plan.env).ok()?;
        let jobs = scheduler::jobs(plan.options.jobs, &*controls.hosts.backend).await;
        let (gateway, folder, _lease) = (plan.gateway(), Scratch::new().ok()?, cache::share(&plan.cache_dir()).await);
        Some(Self {
            purpose,
            controls,
            gateway,
            jobs,
            kept: KeptSandboxes::default(),
            has_dependencies: false,
            folder,
            _lease,
        })
    }

    fn evidence(&self, secrets: &Secrets) -> Evidence {
        let _ = std::fs::remove_dir_all(self.folder.path().join("run"));
        Evidence::new(self.folder.path().join("run"), secrets)
    }

    async fn close(self) {
        drop(self.kept);
        self.controls.hosts.backend.finish().await;
    }
}

impl Watched {
    /// Has sandboxes wait, one of them with the build's dependencies in it. If that fails, the next preview starts its own.
    pub async fn get_ready(&mut self, plan: &Plan) -> Option<()> {
        let installed = self.prepare(plan).await?;
        let standby = self.standby.as_mut()?;
        let evidence = &standby.evidence(&Secrets::default());
        let Standby { controls, gateway, kept, has_dependencies, .. } = standby;
        let open = async || {
            let host = installed.find_host(controls, evidence).await.ok()?;
            controls.hosts.open(&host, gateway, evidence).await.ok()
        };
        // Taken out, so that one that is cancelled half way is not used.
        let sandbox = match kept.for_build.take() {
            Some(sandbox) => sandbox,
            None => open().await.inspect(|_| *has_dependencies = false)?,
        };
        if !*has_dependencies {
            stages::package::unpack_ahead(&sandbox, installed.dependencies.as_ref()).await.ok()?;
            *has_dependencies = true;
        }
        kept.for_build.set(Some(sandbox));
        if kept.for_test.get_mut().is_none() && plan.scenario.chosen_tests().next().is_some() {
            kept.for_test.set(open().await);
        }
        Some(())
    }

    /// Dropping the future cancels it.
    pub async fn preview(&mut self, plan: &Plan, emit: &dyn Fn(Event)) -> Preview {
        let Some((installed, standby)) = self.prepare(plan).await.zip(self.standby.as_mut()) else {
            return Preview::Absent;
        };
        let secrets = &known_secrets(plan, &standby.gateway);
        let evidence = &standby.evidence(secrets);
        standby.has_dependencies = false;
        let attempt = Attempt {
            plan,
            host: &HostRun::new(plan, installed.pin(&plan.scenario), String::new()),
            controls: &standby.controls,
            gateway: &standby.gateway,
            evidence,
            secrets,
            interrupted: &CancellationToken::new(),
            case: Some(StageId::Exercise),
            habits: Habit::ALL,
            branch_jobs: standby.jobs,
            kept: Some(&standby.kept),
        };
        let (is_unchanged, results) = (Cell::new(false), RefCell::new(Vec::new()));
        let choose = |package: &Package| {
            let passed = self.passed.as_ref().filter(|(_, old)| old.digest == package.digest).map(|(old, _)| old);
            is_unchanged.set(passed == Some(&plan.scenario));
            (!is_unchanged.get()).then(|| tests_to_run(&plan.scenario, passed, &self.failed))
        };
        let emit = |event: Event| {
            if let Event::TestEnded(result) = &event {
                results.borrow_mut().push(result.clone());
            }
            emit(event);
        };
        let log = Recorder::new(1, attempt.identity(), plan.file.as_ref(), evidence, &emit);
        let seen = self.reached.borrow().registered.clone();
        let has_run = Box::pin(Sequence::new(attempt, &log).preview(&installed, seen, &choose)).await;
        let outcome = match log.verdict() {
            Verdict::Failed => Preview::Failed,
            Verdict::Passed if is_unchanged.get() => Preview::Unchanged,
            Verdict::Passed if has_run => Preview::Passed,
            _ => Preview::Absent,
        };
        self.note_results(&results.take());
        outcome
    }

    /// Returns when its sandboxes are gone.
    pub async fn close(self) {
        if let Some(standby) = self.standby {
            standby.close().await;
        }
    }

    /// The last install, if it fits this plan. Then there is a `standby` that fits it too.
    async fn prepare(&mut self, plan: &Plan) -> Option<Installed> {
        let uses_plugin = plan.case.is_none_or(|last| last >= StageId::Exercise);
        let installed = self.reached.borrow().installed.clone().filter(|it| uses_plugin && it.fits(&plan.scenario))?;
        let purpose = (installed.setting.clone(), installed.host.id.clone());
        if let Some(unfit) = self.standby.take_if(|standby| standby.purpose != purpose) {
            unfit.close().await;
        }
        if self.standby.is_none() {
            self.standby = Some(Standby::new(plan, purpose).await?);
        }
        Some(installed)
    }
}
