//! A disposable place to run commands, with an agent inside that does what it is told.
//!
//! A sandbox is joined to the gateway and to the evidence, so its commands are logged and its traffic is seen.

mod agent;
mod agent_files;
pub mod backend;
mod clock;
mod connection;
pub mod observe;
mod process;
mod programs;
pub mod protocol;
mod ran;
mod traffic;
mod wire;

use std::sync::Arc;

pub use agent::Agent;
pub use backend::docker::{OpenShell, Shell, Window};
pub use backend::{Abilities, Backend, BackendSettings, Browser, Capacity, HostName, Runner, Supply};
pub use clock::Clock;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
pub use process::{Command, Exit, OUTPUT_LIMIT, Process, Signaller};
pub use protocol::UploadMode;
pub use ran::Ran;
use tokio::io::DuplexStream;
use tokio::sync::mpsc;
pub use traffic::{Contact, Traffic};

use self::backend::{Handle, Started};
use self::connection::SILENCE_LIMIT_SECONDS;
use self::protocol::{Listen, Runtime, StartDns};
use crate::gateway::Gateway;
use crate::report::evidence::Evidence;
use crate::support::diagnostic::{Code, Diagnostic};

pub struct Sandbox {
    pub agent: Agent,
    pub clock: Clock,
    pub abilities: Abilities,
    pub places: Places,
    pub runtime: Runtime,
    /// Whether plugin code is kept from the agent's memory and stream.
    pub is_agent_shielded: bool,
    pub evidence: Evidence,
    pub traffic: Arc<Traffic>,
    /// The gateway's registry, as programs inside reach it.
    pub registry_url: String,
    pub handle: Box<dyn Handle>,
}

/// Absolute paths inside the sandbox.
#[derive(Clone, Debug)]
pub struct Places {
    /// Writable, and empty at the start.
    pub work: String,
    pub temporary: String,
    /// The agent's and the probe's code.
    pub agent_files: String,
}

/// A command under way.
pub struct Running {
    pub link: Option<DuplexStream>,
    pub signaller: Signaller,
    pub logs: [String; 2],
    pub ended: Shared<BoxFuture<'static, Result<Arc<Ran>, Diagnostic>>>,
}

impl Sandbox {
    pub async fn open(
        started: Started,
        abilities: Abilities,
        gateway: &Gateway,
        evidence: &Evidence,
    ) -> Result<Self, Diagnostic> {
        let Started { connection, notices, places, runtime, is_agent_shielded, handle } = started;
        let (clock, agent) = (connection.clock(), Agent(connection));
        let traffic = Traffic::serve(gateway.session(), agent.clone(), notices);
        if abilities.confines {
            agent.call(StartDns {}).await?;
        }
        let port = agent.call(Listen { service: traffic::REGISTRY.to_owned() }).await?;
        let registry_url = format!("http://127.0.0.1:{port}/");
        let evidence = evidence.clone();
        Ok(Self {
            agent,
            clock,
            abilities,
            places,
            runtime,
            is_agent_shielded,
            evidence,
            traffic,
            registry_url,
            handle,
        })
    }

    /// Fills an empty sandbox with all that another of the same layout has written.
    pub async fn copy_files_from(&self, other: &Self) -> Result<(), Diagnostic> {
        for folder in [&other.places.work, &other.places.temporary] {
            other.agent.send_folder(folder, &self.agent).await?;
        }
        Ok(())
    }

    /// Opens a port inside whose connections come out here.
    pub async fn listen(&self, service: &str) -> Result<(u16, mpsc::Receiver<DuplexStream>), Diagnostic> {
        let connections = self.traffic.offer(service);
        Ok((self.agent.call(Listen { service: service.to_owned() }).await?, connections))
    }

    /// The logs are written by a task of their own, so they are kept even if the caller is cancelled.
    pub fn start(&self, label: &str, command: &Command) -> Running {
        let Process { stdout, stderr, link, exit, signaller } = self.agent.spawn(label, command);
        let name = self.evidence.next_log_name(label);
        tracing::debug!(log = name, command = self.evidence.clean(&command.argv.join(" ")), "starting a command");
        let logs = ["stdout", "stderr"].map(|stream| format!("{name}.{stream}.log"));
        let (evidence, argv, paths) = (self.evidence.clone(), command.argv.clone(), logs.clone());
        let task = tokio::spawn(async move {
            let (stdout, stderr, exit) =
                tokio::join!(evidence.record(&paths[0], stdout), evidence.record(&paths[1], stderr), exit);
            let exit = exit?;
            tracing::debug!(log = name, "the command {}", exit.describe());
            Ok(Arc::new(Ran { argv, exit, stdout, stderr, logs: paths }))
        });
        let lost = |_| Err(Code::EngineFailed.because("a command's task ended early"));
        Running { link, signaller, logs, ended: task.map(move |ended| ended.unwrap_or_else(lost)).boxed().shared() }
    }

    pub async fn run(&self, label: &str, command: &Command) -> Result<Arc<Ran>, Diagnostic> {
        self.start(label, command).ended.await
    }

    /// Runs a command with the registry and public hosts open. A failure that they or the machine caused is an `Err`.
    pub async fn run_online(&self, label: &str, command: &Command) -> Result<Arc<Ran>, Diagnostic> {
        let opening = self.traffic.open_for_packages();
        let mut ran = self.run(label, command).await?;
        // The version that it lacks may have been published since the metadata was cached.
        if !ran.exit.is_success() && ran.lacks_a_version() && opening.refresh_metadata() {
            ran = self.run(label, command).await?;
        }
        let lacking = || self.runtime.missing_program(&ran.output()).filter(|_| !ran.exit.is_success());
        match lacking().or_else(|| opening.failure_behind(&ran)) {
            Some(problem) => Err(problem.with_evidence(&ran.logs)),
            None => Ok(ran),
        }
    }

    /// Why the agent has gone, or `None` if that was done from inside.
    pub async fn outside_failure(&self) -> Option<Diagnostic> {
        let failure = self.handle.outside_failure().await;
        if failure.is_some() || !self.agent.0.fell_silent() || self.handle.is_agent_stopped().await {
            return failure;
        }
        Some(Code::MachineStalled.because(format!("the sandbox gave no sign of life for {SILENCE_LIMIT_SECONDS} s")))
    }

    /// Dismisses the sandbox, whatever came of the work in it.
    pub async fn close_after<T>(self, outcome: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        let outcome = match outcome {
            Err(problem) if self.agent.is_gone() => Err(self.outside_failure().await.unwrap_or(problem)),
            other => other,
        };
        let dismissed = self.handle.dismiss().await;
        outcome.and_then(|value| dismissed.map(|()| value))
    }
}
