//! A run: its attempts side by side, and what they share.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use super::attempt::run_attempt;
use super::upgrade::Upgrades;
use super::{HostChoice, Request, checks, matrix, plan};
use crate::finding::{Code, Problem, Trouble};
use crate::gateway::{Gateway, Settings};
use crate::host::{Control, Declaration, Host, Hosts, Preparation, choose_host};
use crate::report::{Event, Outcome, aggregate};
use crate::sandbox::Engine;
use crate::scenario::Dsh;
use crate::workbench::Runner;

/// Names a CommonJS script that Node loads before the host.
const PRELOAD_VARIABLE: &str = "DSH_TEST_HOST_PRELOAD";
const PNPM_VARIABLE: &str = "DSH_TEST_HOST_PNPM";

pub struct Finished {
    pub outcome: Outcome,
    /// With more than one attempt: each one's folder and outcome.
    pub attempts: Vec<(String, Outcome)>,
    /// With more than one host: each one's folder and run.
    pub cells: Vec<(String, Finished)>,
}

pub(super) struct Run<'a> {
    pub request: &'a Request,
    pub emit: &'a dyn Fn(Event),
    pub interrupted: &'a CancellationToken,
    /// Serves the plugin's packages, with its project's registry settings.
    pub gateway: Gateway,
    pub secrets: Vec<String>,
    hosts: OnceCell<Result<Hosts, Problem>>,
    host: Mutex<Option<Result<Rc<Host>, Problem>>>,
    controls: Mutex<HashMap<String, Result<Rc<Control>, Problem>>>,
    /// The host that attempts start on, if they upgrade it to the scenario's.
    pub old_host: Option<Dsh>,
    pub upgrades: Upgrades,
    /// Once one attempt has found that the plugin needs the web profile, the others start there.
    pub web_reason: RefCell<Option<String>>,
}

pub async fn run(request: &Request, emit: &dyn Fn(Event), interrupted: &CancellationToken) -> Option<Finished> {
    let _lease = interrupted.run_until_cancelled(crate::cache_dir::share(&request.cache_dir)).await;
    let chosen;
    let request = match request.host {
        HostChoice::Open => {
            chosen = interrupted.run_until_cancelled(with_chosen_host(request, emit)).await;
            chosen.as_ref().unwrap_or(request)
        }
        _ => request,
    };
    let mut old_hosts =
        request.scenario.hosts().filter_map(|host| plan::old_host(&request.scenario.on(host), request.case));
    let upgrade = old_hosts.next().map(|old| format!(", upgraded from {old}")).unwrap_or_default();
    let (scenario, source) = (request.scenario.name.clone(), request.subject.text.clone());
    emit(Event::RunStarted {
        scenario,
        source,
        host: format!("DSH {}{upgrade}", request.scenario.host_list()),
        attempts: request.attempts,
    });
    if request.is_local {
        emit(Event::Caution(
            "no sandbox: the plugin and its scripts run as you, with your files and your network\n\
             the network is not observed, nor are writes outside the run's own folders"
                .to_owned(),
        ));
    }
    if request.cells.is_empty() {
        Run::new(request, emit, interrupted).go(&Semaphore::new(Semaphore::MAX_PERMITS)).await
    } else {
        Box::pin(matrix::run(request, emit, interrupted)).await
    }
}

/// A source that cannot be fetched leaves the choice open, and `resolve` then says why.
async fn with_chosen_host(request: &Request, emit: &dyn Fn(Event)) -> Request {
    let mut request = request.clone();
    let Ok(subject) = request.subject.fetch(&plugin_gateway(&request)).await else { return request };
    let declaration = Declaration::of(subject.manifest());
    match choose_host(&host_gateway(&request), declaration.as_ref(), &|notice| emit(Event::Notice(notice))).await {
        Ok(dsh) => {
            request.reproduction += &format!(" --dsh {dsh}");
            (request.scenario.dsh, request.host) = (dsh, HostChoice::Made);
        }
        Err(problem) => request.host = HostChoice::Failed(problem),
    }
    request
}

fn host_gateway(request: &Request) -> Gateway {
    Gateway::new(Settings::for_hosts(request.cache_dir.clone(), request.offline, request.env.clone()))
}

fn plugin_gateway(request: &Request) -> Gateway {
    Gateway::new(Settings {
        cache_dir: request.cache_dir.clone(),
        offline: request.offline,
        allow_private: request.allow_private_hosts,
        anonymous: request.anonymous,
        project_dir: request.project_dir.clone(),
        env: request.env.clone(),
    })
}

impl<'a> Run<'a> {
    pub fn new(request: &'a Request, emit: &'a dyn Fn(Event), interrupted: &'a CancellationToken) -> Self {
        let gateway = plugin_gateway(request);
        Self {
            request,
            emit,
            interrupted,
            secrets: [gateway.secrets(), checks::secret_values(&request.scenario)].concat(),
            gateway,
            hosts: OnceCell::new(),
            host: Mutex::default(),
            controls: Mutex::default(),
            old_host: plan::old_host(&request.scenario, request.case),
            upgrades: Upgrades::default(),
            web_reason: RefCell::default(),
        }
    }

    /// Each attempt takes one of `slots`, which the runs of a matrix share.
    pub async fn go(&self, slots: &Semaphore) -> Option<Finished> {
        let finished = if self.request.attempts == 1 {
            Some(Finished { outcome: self.attempt(slots, 1, None).await, attempts: Vec::new(), cells: Vec::new() })
        } else {
            self.repeat(slots).await
        };
        if let Some(Ok(Hosts { runner: Runner::Docker(engine), .. })) = self.hosts.get() {
            engine.finish().await;
        }
        finished
    }

    async fn attempt(&self, slots: &Semaphore, number: u32, folder: Option<&str>) -> Outcome {
        // After an interruption it needs none to report just that.
        let _slot = self.interrupted.run_until_cancelled(slots.acquire()).await;
        run_attempt(self, number, folder).await
    }

    pub async fn jobs(&self) -> usize {
        match (self.request.jobs, self.interrupted.run_until_cancelled(self.hosts()).await) {
            (Some(jobs), _) => jobs,
            (None, Some(Ok(Hosts { runner: Runner::Docker(engine), .. }))) => default_jobs(engine.cpus),
            // Local attempts share this machine's ports.
            (None, _) => 1,
        }
    }

    async fn repeat(&self, slots: &Semaphore) -> Option<Finished> {
        let jobs = self.jobs().await;
        let mut attempts: Vec<_> = stream::iter(1..=self.request.attempts)
            // One attempt that has not started is enough to say that the run was cut short.
            .scan(false, |was_cut, number| {
                let goes_on = !std::mem::replace(was_cut, self.interrupted.is_cancelled());
                std::future::ready(goes_on.then_some(number))
            })
            .map(async |number| {
                let folder = format!("attempts/{number:02}");
                let outcome = self.attempt(slots, number, Some(&folder)).await;
                (folder, outcome)
            })
            .buffer_unordered(jobs)
            .collect()
            .await;
        attempts.sort_by(|(first, _), (second, _)| first.cmp(second));
        let outcome = aggregate(&self.request.run_id, self.request.attempts, &attempts, Code::RunFlaky)?;
        Some(Finished { outcome, attempts, cells: Vec::new() })
    }

    pub async fn hosts(&self) -> Result<&Hosts, Problem> {
        let request = self.request;
        let connect = async || {
            let runner =
                if request.is_local { Runner::Local } else { Runner::Docker(Engine::connect(&request.env).await?) };
            if let Runner::Docker(engine) = &runner {
                engine.sweep();
            }
            let variable = |name: &str| request.env.get(name).filter(|value| !value.is_empty());
            let preload = variable(PRELOAD_VARIABLE).map(|path| crate::files::read_text(path.as_ref())).transpose();
            let unreadable = |trouble: Trouble| {
                Code::SourceInvalid.because(format!("{PRELOAD_VARIABLE}: {}", trouble.cause)).with_fix(trouble.fix)
            };
            let pnpm = variable(PNPM_VARIABLE).cloned();
            if let Some(text) = pnpm.as_ref().filter(|text| nodejs_semver::Version::parse(text).is_err()) {
                let problem = Code::SourceInvalid.because(format!("{PNPM_VARIABLE} is {text}, which is no version"));
                return Err(problem.with_fix("give an exact version of pnpm, such as 11.28.5"));
            }
            Ok(Hosts {
                preload: preload.map_err(unreadable)?,
                pnpm,
                failed_proofs_since: request.failed_proofs_since,
                runner,
                gateway: host_gateway(request),
                cache_dir: request.cache_dir.clone(),
                base_image: request.base_image.clone(),
                offline: request.offline,
                memory_mib: request.memory_mib,
            })
        };
        self.hosts.get_or_init(connect).await.as_ref().map_err(Clone::clone)
    }

    /// The host that attempts start on, once the control has shown that it works on this profile.
    pub async fn host(
        &self,
        with_browser: bool,
        profile: &str,
        preparation: &Preparation<'_>,
    ) -> Result<Rc<Host>, Problem> {
        let mut known = self.host.lock().await;
        if let Some(outcome) = &*known {
            return outcome.clone().map_err(without_evidence);
        }
        let wanted = self.old_host.as_ref().unwrap_or(&self.request.scenario.dsh);
        let outcome = self.hosts().await?.working_host(wanted, with_browser, profile, preparation).await;
        let outcome = match outcome {
            Ok((host, control)) => {
                self.controls.lock().await.insert(profile.to_owned(), Ok(Rc::new(control)));
                Ok(Rc::new(host))
            }
            Err(problem) => Err(problem),
        };
        known.insert(outcome).clone()
    }

    pub async fn control(
        &self,
        host: &Host,
        profile: &str,
        preparation: &Preparation<'_>,
    ) -> Result<Rc<Control>, Problem> {
        let mut known = self.controls.lock().await;
        if let Some(outcome) = known.get(profile) {
            return outcome.clone().map_err(without_evidence);
        }
        let outcome = self.hosts().await?.control(host, profile, preparation).await.map(Rc::new);
        known.insert(profile.to_owned(), outcome.clone());
        outcome
    }
}

/// An attempt is idle for about a quarter of its time, so one more than the processors keeps them busy.
pub fn default_jobs(cpus: i64) -> usize {
    usize::try_from(cpus).unwrap_or(1).clamp(1, 7) + 1
}

/// The logs of shared work are in the folder of the attempt that did it.
fn without_evidence(problem: Problem) -> Problem {
    Problem { evidence: Vec::new(), ..problem }
}
