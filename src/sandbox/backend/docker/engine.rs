//! The connection to the engine, and its images.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::ContainerSummary;
use bollard::query_parameters::{ListContainersOptions, RemoveImageOptions};
use bollard::{API_DEFAULT_VERSION, Docker};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::discovery::{Endpoint, candidates, client_config};
use super::settings::{FACTS_LABEL, OWNER_LABEL};
use super::{container, owner, podman};
use crate::support::diagnostic::{Code, Diagnostic};

const CONNECT_WAIT: Duration = Duration::from_secs(10);
const ANSWER_WAIT: Duration = Duration::from_secs(60);
/// Long enough to commit an image on a slow disk.
const REQUEST_SECONDS: u64 = 900;

#[derive(Clone)]
pub struct Engine {
    pub(super) docker: Docker,
    /// One task for each container, which ends when the container is gone.
    pub(super) containers: TaskTracker,
    /// The docker CLI's `config.json`.
    pub(super) client_config: PathBuf,
    pub(super) is_podman: bool,
    /// Podman's has its name before it.
    pub version: String,
    pub cpus: i64,
    pub memory_bytes: i64,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub id: String,
    /// What was said of it when it was committed.
    pub facts: Option<String>,
}

impl Engine {
    pub async fn connect(env: &BTreeMap<String, String>) -> Result<Self, Diagnostic> {
        let mut failures = Vec::new();
        for endpoint in candidates(env).map_err(|cause| Code::EngineUnavailable.because(cause))? {
            match timeout(CONNECT_WAIT, Self::open(&endpoint, client_config(env)))
                .await
                .unwrap_or(Err("no answer".to_owned()))
            {
                Ok(engine) => return Ok(engine),
                Err(cause) => {
                    let origin = endpoint.chosen_by.map(|setting| format!(", from {setting}")).unwrap_or_default();
                    failures.push(format!("{}{origin}: {cause}", endpoint.address));
                }
            }
        }
        let detail = if failures.is_empty() { "found no socket".to_owned() } else { failures.join("\n") };
        Err(Code::EngineUnavailable.because(format!("no Docker engine answers: {detail}")))
    }

    async fn open(Endpoint { address, certificates, .. }: &Endpoint, client_config: PathBuf) -> Result<Self, String> {
        let docker = match (address.split_once("://").map(|(scheme, _)| scheme), certificates) {
            (Some("unix" | "npipe"), _) => Docker::connect_with_socket(address, REQUEST_SECONDS, API_DEFAULT_VERSION),
            (Some("tcp" | "https"), Some(folder)) => {
                crate::gateway::install_tls();
                let [key, certificate, authority] = ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
                Docker::connect_with_ssl(address, &key, &certificate, &authority, REQUEST_SECONDS, API_DEFAULT_VERSION)
            }
            (Some("tcp" | "http"), None) => Docker::connect_with_http(address, REQUEST_SECONDS, API_DEFAULT_VERSION),
            _ => return Err("only unix, npipe and tcp addresses work; for ssh, forward the socket".to_owned()),
        };
        let docker = docker.map_err(describe)?.negotiate_version().await.map_err(describe)?;
        let (info, about) = tokio::try_join!(docker.info(), docker.version()).map_err(describe)?;
        if info.os_type.as_deref() == Some("windows") {
            return Err("it runs Windows containers; switch Docker Desktop to Linux containers".to_owned());
        }
        let is_podman = podman::is_podman(&about);
        let version = format!("{}{}", if is_podman { "Podman " } else { "" }, info.server_version.unwrap_or_default());
        Ok(Self {
            docker,
            containers: TaskTracker::new(),
            client_config,
            is_podman,
            version,
            cpus: info.ncpu.unwrap_or(1),
            memory_bytes: info.mem_total.unwrap_or(i64::MAX),
        })
    }

    pub async fn image(&self, name: &str) -> Result<Option<Image>, Diagnostic> {
        let lookup = async {
            match self.docker.inspect_image(name).await {
                Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
                other => other.map(Some),
            }
        };
        Ok(ask(&format!("inspect the image {name}"), lookup).await?.map(|image| Image {
            id: image.id.unwrap_or_else(|| name.to_owned()),
            facts: (image.config.and_then(|config| config.labels?.remove(FACTS_LABEL)))
                .map(|label| podman::unpack_facts(&label).unwrap_or(label)),
        }))
    }

    /// Frees the tag even while a container uses the image, which otherwise goes too.
    pub async fn untag(&self, tag: &str) {
        let options = RemoveImageOptions { force: true, ..Default::default() };
        let _ = ask("remove an image", self.docker.remove_image(tag, Some(options), None)).await;
    }

    /// Removes containers whose owner has died, in the background. A failed sweep does not fail a run.
    pub fn sweep(&self) {
        let docker = self.docker.clone();
        self.containers.spawn(async move {
            for found in labelled_containers(&docker).await.unwrap_or_default() {
                let is_orphan = found.labels.and_then(|labels| Some(owner::is_dead(labels.get(OWNER_LABEL)?)));
                if let (Some(true), Some(id)) = (is_orphan, found.id) {
                    let _ = container::remove(&docker, &id).await;
                }
            }
        });
    }

    /// Waits until every container is gone, those of cancelled work included.
    pub async fn finish(&self) {
        self.containers.close();
        self.containers.wait().await;
    }
}

/// The containers that have an owner's label, running or not.
pub(super) async fn labelled_containers(docker: &Docker) -> Result<Vec<ContainerSummary>, Diagnostic> {
    let filters = Some(HashMap::from([("label".to_owned(), vec![OWNER_LABEL.to_owned()])]));
    let options = ListContainersOptions { all: true, filters, ..Default::default() };
    ask("list containers", async { docker.list_containers(Some(options)).await.or_else(podman::reread_containers) })
        .await
}

/// A bounded request whose error names the operation.
pub(super) async fn ask<T>(operation: &str, request: impl Future<Output = Result<T, Error>>) -> Result<T, Diagnostic> {
    let outcome = timeout(ANSWER_WAIT, request).await.unwrap_or(Err(Error::RequestTimeoutError));
    outcome.map_err(|error| failed(operation, error))
}

pub(super) fn failed(operation: &str, error: Error) -> Diagnostic {
    Code::EngineFailed.because(format!("the Docker engine could not {operation}: {}", describe(error)))
}

pub(super) fn describe(error: Error) -> String {
    if let Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } = error {
        return message;
    }
    crate::gateway::root_cause(&error).to_string()
}
