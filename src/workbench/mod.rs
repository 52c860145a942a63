//! A sandbox joined to the gateway and to the evidence: commands run here are logged and their traffic is seen.

mod ran;
mod traffic;

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
pub use ran::{Ran, registry_problem};
use serde_json::json;
use tokio::io::DuplexStream;
use tokio::sync::mpsc;
pub use traffic::{Attempt, Traffic};

use crate::evidence::Evidence;
use crate::finding::{Code, Problem};
use crate::gateway::Gateway;
use crate::sandbox::{Agent, Command, Engine, Process, Purpose, Sandbox, Signaller, start_local};

#[derive(Clone)]
pub enum Runner {
    Docker(Engine),
    Local,
}

pub struct Workbench {
    pub sandbox: Sandbox,
    pub evidence: Evidence,
    pub traffic: Arc<Traffic>,
    /// The gateway's registry, as programs inside reach it.
    pub registry_url: String,
}

/// A command under way.
pub struct Running {
    pub link: Option<DuplexStream>,
    pub signaller: Signaller,
    pub logs: [String; 2],
    pub ended: Shared<BoxFuture<'static, Result<Arc<Ran>, Problem>>>,
}

impl Workbench {
    pub async fn open(
        runner: &Runner,
        image: &str,
        purpose: Purpose,
        gateway: &Gateway,
        evidence: &Evidence,
    ) -> Result<Self, Problem> {
        let mut sandbox = match runner {
            Runner::Docker(engine) => engine.start(image, purpose).await?,
            Runner::Local => start_local().await?,
        };
        let traffic = Traffic::serve(gateway.session(), sandbox.agent.clone(), sandbox.notices.take());
        if sandbox.is_container() {
            sandbox.agent.call::<()>("startDns", json!({})).await?;
        }
        let port: u16 = sandbox.agent.call("listen", json!({ "service": traffic::REGISTRY })).await?;
        Ok(Self { sandbox, evidence: evidence.clone(), traffic, registry_url: format!("http://127.0.0.1:{port}/") })
    }

    pub fn agent(&self) -> &Agent {
        &self.sandbox.agent
    }

    /// Fills an empty sandbox with all that another of the same layout has written.
    pub async fn copy_files_from(&self, other: &Self) -> Result<(), Problem> {
        for folder in [&other.sandbox.places.work, &other.sandbox.places.temporary] {
            other.agent().send_folder(folder, self.agent()).await?;
        }
        Ok(())
    }

    /// Opens a port inside whose connections come out here.
    pub async fn listen(&self, service: &str) -> Result<(u16, mpsc::Receiver<DuplexStream>), Problem> {
        let connections = self.traffic.offer(service);
        Ok((self.agent().call("listen", json!({ "service": service })).await?, connections))
    }

    /// The logs are written by a task of their own, so they are kept even if the caller is cancelled.
    pub fn start(&self, label: &str, command: &Command) -> Running {
        let Process { stdout, stderr, link, exit, signaller } = self.agent().spawn(command);
        let name = self.evidence.next_log_name(label);
        let logs = ["stdout", "stderr"].map(|stream| format!("{name}.{stream}.log"));
        let (evidence, argv, paths) = (self.evidence.clone(), command.argv.clone(), logs.clone());
        let task = tokio::spawn(async move {
            let (stdout, stderr, exit) =
                tokio::join!(evidence.record(&paths[0], stdout), evidence.record(&paths[1], stderr), exit);
            Ok(Arc::new(Ran { argv, exit: exit?, stdout, stderr, logs: paths }))
        });
        let lost = |_| Err(Code::EngineFailed.because("a command's task ended early"));
        Running { link, signaller, logs, ended: task.map(move |ended| ended.unwrap_or_else(lost)).boxed().shared() }
    }

    pub async fn run(&self, label: &str, command: &Command) -> Result<Arc<Ran>, Problem> {
        self.start(label, command).ended.await
    }

    /// Runs a command with the registry and public hosts open. A failure that they caused is an `Err`.
    pub async fn run_online(&self, label: &str, command: &Command) -> Result<Arc<Ran>, Problem> {
        let opening = self.traffic.open_for_packages();
        let mut ran = self.run(label, command).await?;
        // The version that it lacks may have been published since the metadata was cached.
        if !ran.exit.is_success() && ran.lacks_a_version() && opening.refresh_metadata() {
            ran = self.run(label, command).await?;
        }
        match opening.failure_behind(&ran) {
            Some(problem) => Err(problem.with_evidence(&ran.logs)),
            None => Ok(ran),
        }
    }

    /// Dismisses the sandbox, whatever came of the work in it.
    pub async fn close_after<T>(self, outcome: Result<T, Problem>) -> Result<T, Problem> {
        let outcome = match outcome {
            Err(problem) if self.agent().is_gone() => Err(self.sandbox.outside_failure().await.unwrap_or(problem)),
            other => other,
        };
        let dismissed = self.sandbox.dismiss().await;
        outcome.and_then(|value| dismissed.map(|()| value))
    }
}
