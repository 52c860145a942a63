//! A run: its attempts side by side, and what they share.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use tokio::sync::{Mutex, OnceCell};
use tokio_util::sync::CancellationToken;

use super::attempt::run_attempt;
use super::{Request, checks};
use crate::finding::{Code, Problem};
use crate::gateway::{Gateway, Settings};
use crate::host::{Control, Host, Hosts, Preparation};
use crate::report::{Event, Outcome, aggregate};
use crate::sandbox::Engine;
use crate::workbench::Runner;

pub struct Finished {
    pub outcome: Outcome,
    /// With more than one attempt: each one's folder and outcome.
    pub attempts: Vec<(String, Outcome)>,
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
    /// Once one attempt has found that the plugin needs the web profile, the others start there.
    pub web_reason: RefCell<Option<String>>,
}

pub async fn run(request: &Request, emit: &dyn Fn(Event), interrupted: &CancellationToken) -> Option<Finished> {
    let _lease = interrupted.run_until_cancelled(crate::cache_dir::share(&request.cache_dir)).await;
    let gateway = gateway(request, true);
    let run = Run {
        request,
        emit,
        interrupted,
        secrets: [gateway.secrets(), checks::secret_values(&request.scenario)].concat(),
        gateway,
        hosts: OnceCell::new(),
        host: Mutex::default(),
        controls: Mutex::default(),
        web_reason: RefCell::default(),
    };
    let (scenario, source) = (request.scenario.name.clone(), request.subject.text.clone());
    emit(Event::RunStarted {
        scenario,
        source,
        host: format!("DSH {}", request.scenario.dsh),
        attempts: request.attempts,
    });
    if request.is_local {
        emit(Event::Caution(
            "no sandbox: the plugin and its scripts run as you, with your files and your network\n\
             the network is not observed, nor are writes outside the run's own folders"
                .to_owned(),
        ));
    }
    let finished = if request.attempts == 1 {
        Some(Finished { outcome: run_attempt(&run, 1, None).await, attempts: Vec::new() })
    } else {
        run.repeat().await
    };
    if let Some(Ok(Hosts { runner: Runner::Docker(engine), .. })) = run.hosts.get() {
        engine.finish().await;
    }
    finished
}

/// A plugin's own settings never choose where the host comes from.
fn gateway(request: &Request, for_plugin: bool) -> Gateway {
    Gateway::new(Settings {
        cache_dir: request.cache_dir.clone(),
        offline: request.offline,
        allow_private: request.allow_private_hosts || !for_plugin,
        anonymous: request.anonymous && for_plugin,
        project_dir: request.project_dir.clone().filter(|_| for_plugin),
        env: request.env.clone(),
    })
}

impl Run<'_> {
    async fn repeat(&self) -> Option<Finished> {
        let jobs = match (self.request.jobs, self.interrupted.run_until_cancelled(self.hosts()).await) {
            (Some(jobs), _) => jobs,
            (None, Some(Ok(Hosts { runner: Runner::Docker(engine), .. }))) => default_jobs(engine.cpus),
            // Local attempts share this machine's ports.
            (None, _) => 1,
        };
        let mut attempts: Vec<_> = stream::iter(1..=self.request.attempts)
            // One attempt that has not started is enough to say that the run was cut short.
            .scan(false, |was_cut, number| {
                let goes_on = !std::mem::replace(was_cut, self.interrupted.is_cancelled());
                std::future::ready(goes_on.then_some(number))
            })
            .map(async |number| {
                let folder = format!("attempts/{number:02}");
                let outcome = run_attempt(self, number, Some(&folder)).await;
                (folder, outcome)
            })
            .buffer_unordered(jobs)
            .collect()
            .await;
        attempts.sort_by(|(first, _), (second, _)| first.cmp(second));
        let outcome = aggregate(&self.request.run_id, self.request.attempts, &attempts, Code::RunFlaky)?;
        Some(Finished { outcome, attempts })
    }

    pub async fn hosts(&self) -> Result<&Hosts, Problem> {
        let request = self.request;
        let connect = async || {
            let runner =
                if request.is_local { Runner::Local } else { Runner::Docker(Engine::connect(&request.env).await?) };
            if let Runner::Docker(engine) = &runner {
                engine.sweep();
            }
            Ok(Hosts {
                runner,
                gateway: gateway(request, false),
                cache_dir: request.cache_dir.clone(),
                base_image: request.base_image.clone(),
                offline: request.offline,
                memory_mib: request.memory_mib,
            })
        };
        self.hosts.get_or_init(connect).await.as_ref().map_err(Clone::clone)
    }

    /// The host, once the control has shown that it works on this profile.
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
        let outcome =
            self.hosts().await?.working_host(&self.request.scenario.dsh, with_browser, profile, preparation).await;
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
