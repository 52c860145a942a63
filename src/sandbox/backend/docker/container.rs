//! One container, from its creation to its removal.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use bollard::Docker;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::{ContainerConfig, ContainerCreateBody, ExecConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CommitContainerOptions, CreateContainerOptions, RemoveContainerOptions,
};
use futures_util::{StreamExt, TryStreamExt};
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::io::StreamReader;

use super::engine::{Engine, ask, failed};
use super::inside;
use super::settings::{self, FACTS_LABEL, OWNER_LABEL, Purpose};
use super::shell::Shell;
use super::{gaps, podman};
use crate::sandbox::backend::confinement::places;
use crate::sandbox::backend::{Handle, Started};
use crate::sandbox::connection::StreamConnection;
use crate::sandbox::protocol::Hello;
use crate::sandbox::{Agent, Command, HostName, agent_files};
use crate::support::diagnostic::{Code, Diagnostic};

const START_WAIT: Duration = Duration::from_secs(60);
/// Unmounting a container flushes the engine's whole disk, which can be slow on a busy machine.
const REMOVAL_WAIT: Duration = Duration::from_secs(180);
const INSPECTION_WAIT: Duration = Duration::from_secs(20);
/// How long the engine may take to notice that a container has died.
const DEATH_NOTICE_WAIT: Duration = Duration::from_secs(1);

pub struct Container {
    docker: Docker,
    name: String,
    is_podman: bool,
    warnings: Vec<String>,
    /// The keeper ends when this closes.
    keeper: Option<AttachContainerResults>,
    /// Dropping this tells `removal` to go ahead.
    release: oneshot::Sender<()>,
    removal: JoinHandle<Result<(), Diagnostic>>,
}

impl Engine {
    pub async fn start(&self, image: &str, purpose: Purpose) -> Result<Started, Diagnostic> {
        let archive = agent_files::archive()
            .map_err(|error| Code::EngineFailed.because(format!("cannot pack the agent: {error}")))?;
        let launch = async |cpus| {
            let mut container = self.create(settings::container(image, purpose, cpus, archive.len())).await?;
            container.start_keeper(&archive).await.map(|command| (container, command))
        };
        let (mut container, command) = match launch(Some(self.cpus)).await {
            // Rootless engines often lack the cpu controller. Their refusal says so more surely than their `info`.
            Err(refusal) if refusal.message.to_lowercase().contains("cpu") => launch(None).await?,
            launched => launched?,
        };
        let is_agent_shielded = command.first().is_some_and(|program| program.starts_with(&places().agent_files));
        let exec = ExecConfig {
            cmd: Some(settings::without_core_dumps(command)),
            user: Some(settings::agent_user(purpose)),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            ..Default::default()
        };
        let exec = ask("prepare the agent", self.docker.create_exec(&container.name, exec)).await?;
        let options = StartExecOptions { output_capacity: Some(64 * 1024), ..Default::default() };
        let StartExecResults::Attached { output, input } =
            ask("start the agent", self.docker.start_exec(&exec.id, Some(options))).await?
        else {
            return Err(Code::EngineFailed.because("the Docker engine did not attach to the agent"));
        };
        let output = StreamReader::new(output.map_ok(LogOutput::into_bytes).map_err(io::Error::other));
        let (connection, notices) = StreamConnection::open(output, input);
        let runtime = Agent(connection.clone()).call(Hello::default()).await.map_err(|_| {
            Code::EngineBaseImage.because("the sandbox's agent did not start: the image needs Node 22 or later")
        })?;
        if let Purpose::Test { memory_mib } = purpose {
            container.warnings.extend(gaps::measure(&Agent(connection.clone()), memory_mib).await?);
        }
        let handle = Box::new(container);
        Ok(Started { connection, notices, places: places(), runtime, is_agent_shielded, handle })
    }

    /// A task of its own creates and removes the container, so that cancelling the caller cannot leave it behind.
    async fn create(&self, mut body: ContainerCreateBody) -> Result<Container, Diagnostic> {
        let name = format!("dsh-test-{}-{:08x}", std::process::id(), fastrand::u32(..));
        tracing::debug!(name, image = body.image, "creating a container");
        if self.is_podman {
            podman::adapt(&mut body);
        }
        let ((announce, created), (release, released)) = (oneshot::channel(), oneshot::channel());
        let (docker, own_name) = (self.docker.clone(), name.clone());
        let removal = self.containers.spawn(async move {
            let options = CreateContainerOptions { name: Some(own_name.clone()), ..Default::default() };
            let _ = announce.send(ask("create a container", docker.create_container(Some(options), body)).await);
            let _ = released.await;
            remove(&docker, &own_name).await
        });
        let created = created.await.map_err(|_| Code::EngineFailed.because("the container's task ended early"))??;
        if self.is_podman {
            podman::use_dns_stub(&self.docker, &name).await?;
        }
        let warnings = created.warnings.iter().map(|warning| format!("the engine warns: {warning}")).collect();
        Ok(Container {
            docker: self.docker.clone(),
            name,
            is_podman: self.is_podman,
            warnings,
            keeper: None,
            release,
            removal,
        })
    }
}

impl Container {
    /// Returns the command that starts the agent.
    async fn start_keeper(&mut self, archive: &[u8]) -> Result<Vec<String>, Diagnostic> {
        let options =
            AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
        let keeper = ask("attach to the container", self.docker.attach_container(&self.name, Some(options))).await?;
        let keeper = self.keeper.insert(keeper);
        ask("start the container", self.docker.start_container(&self.name, None)).await?;
        let mut greeting = String::new();
        let _ = timeout(START_WAIT, async {
            // If the keeper has failed, its greeting says why.
            let _ = keeper.input.write_all(archive).await;
            let _ = keeper.input.flush().await;
            while let Some(Ok(output)) = keeper.output.next().await {
                greeting.push_str(&output.to_string());
                if greeting.ends_with('\n') {
                    break;
                }
            }
        })
        .await;
        settings::agent_command(&greeting).ok_or_else(|| failed_start(&greeting))
    }
}

/// `output` is what the container printed in place of its greeting.
pub fn failed_start(output: &str) -> Diagnostic {
    match output.trim() {
        "" => Code::EngineFailed.because("the container ended as it started"),
        complaint => Code::EngineBaseImage.because(format!("the container cannot start: {complaint}")),
    }
}

#[async_trait::async_trait(?Send)]
impl Handle for Container {
    async fn outside_failure(&self) -> Option<Diagnostic> {
        sleep(DEATH_NOTICE_WAIT).await;
        let died = || Code::EngineFailed.because("the container was stopped from outside during the run");
        match timeout(INSPECTION_WAIT, self.docker.inspect_container(&self.name, None)).await {
            Ok(Ok(details)) => match details.state {
                Some(state) if state.paused == Some(true) => {
                    Some(Code::MachineStalled.because("the container was paused from outside, and stayed so"))
                }
                Some(state) if state.running == Some(true) => {
                    let has_kills = timeout(INSPECTION_WAIT, inside::has_memory_kills(&self.docker, &self.name)).await;
                    let message = "the kernel ran out of memory, and killed the sandbox's agent";
                    (has_kills == Ok(true)).then(|| Code::MachineStarved.because(message))
                }
                _ => Some(died()),
            },
            Ok(Err(Error::DockerResponseServerError { status_code: 404, .. })) => Some(died()),
            Ok(Err(error)) => Some(failed("be reached during the run", error)),
            Err(_) => Some(failed("be reached during the run", Error::RequestTimeoutError)),
        }
    }

    async fn is_agent_stopped(&self) -> bool {
        timeout(INSPECTION_WAIT, inside::is_agent_stopped(&self.docker, &self.name)).await == Ok(true)
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn shell(&self, command: Command) -> Option<Shell> {
        Some(Shell { docker: self.docker.clone(), container: self.name.clone(), command })
    }

    async fn store(&self, name: &HostName, facts: &str) -> Result<(), Diagnostic> {
        let (repo, tag) = super::tag(name).split_once(':').map(|(repo, tag)| (repo.to_owned(), tag.to_owned())).unzip();
        let changes = self.is_podman.then(|| podman::commit_changes(facts)).transpose();
        let changes = changes.map_err(|error| failed("save an image", error.into()))?;
        // Rootless Podman cannot always pause a container, and nothing is running in this one.
        let options = CommitContainerOptions {
            pause: !self.is_podman,
            container: Some(self.name.clone()),
            repo,
            tag,
            changes,
            ..Default::default()
        };
        // The image would inherit the owner, and the sweep would take containers that a user starts from it.
        let labels = [(FACTS_LABEL, facts), (OWNER_LABEL, "")].map(|(name, value)| (name.to_owned(), value.to_owned()));
        let config = ContainerConfig {
            labels: Some(HashMap::from(labels)),
            entrypoint: Some(vec!["/usr/bin/env".to_owned()]),
            cmd: Some(vec!["bash".to_owned()]),
            ..Default::default()
        };
        let config = if self.is_podman { ContainerConfig::default() } else { config };
        self.docker.commit_container(options, config).await.map(drop).map_err(|error| failed("save an image", error))
    }

    /// Dropping `release` starts the removal.
    async fn dismiss(self: Box<Self>) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn destroy(self: Box<Self>) -> Result<(), Diagnostic> {
        drop(self.release);
        self.removal.await.unwrap_or_else(|_| Err(Code::EngineFailed.because("the container's task ended early")))
    }
}

/// Returns only when the container is gone.
pub(super) async fn remove(docker: &Docker, name: &str) -> Result<(), Diagnostic> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    let removal = async {
        loop {
            match docker.remove_container(name, Some(options.clone())).await {
                // Auto-removal has it in hand.
                Err(Error::DockerResponseServerError { status_code: 409, .. }) => {
                    sleep(Duration::from_millis(20)).await
                }
                Err(Error::DockerResponseServerError { status_code: 404, .. }) => return Ok(()),
                other => return other,
            }
        }
    };
    let outcome = timeout(REMOVAL_WAIT, removal).await.unwrap_or(Err(Error::RequestTimeoutError));
    outcome.map_err(|error| failed(&format!("remove the container {name}"), error))
}
