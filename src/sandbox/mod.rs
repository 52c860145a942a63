//! A disposable place to run commands, with an agent inside that does what it is told.

mod agent;
mod docker;
mod kit;
mod local;
mod process;
mod wire;

pub use agent::{Agent, Notice, Upload};
pub use docker::{Engine, Holdings, Image, OpenShell, Purpose, SANDBOX_UID, Shell, Window};
pub use kit::kit_digest;
pub use local::start_local;
pub use process::{Command, Exit, OUTPUT_LIMIT, Process, Signaller};
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::finding::Problem;

pub struct Sandbox {
    pub agent: Agent,
    /// Connections and lookups from inside. Whoever serves them takes this.
    pub notices: Option<mpsc::Receiver<Notice>>,
    pub places: Places,
    pub runtime: Runtime,
    /// Whether plugin code is kept from the agent's memory and stream.
    pub is_agent_shielded: bool,
    backend: Backend,
}

enum Backend {
    Docker(docker::Container),
    Local(local::LocalAgent),
}

/// Absolute paths inside the sandbox.
#[derive(Clone, Debug)]
pub struct Places {
    /// Writable, and empty at the start.
    pub work: String,
    pub temporary: String,
    /// The agent's and the probe's code.
    pub kit: String,
}

/// What the agent runs on, in Node's words.
#[derive(Clone, Debug, Deserialize)]
pub struct Runtime {
    pub node: String,
    pub platform: String,
    pub arch: String,
    pub path: String,
}

impl Sandbox {
    pub fn is_container(&self) -> bool {
        matches!(self.backend, Backend::Docker(_))
    }

    /// Why the agent has gone, or `None` if all around it is sound and so it was killed from inside.
    pub async fn outside_failure(&self) -> Option<Problem> {
        match &self.backend {
            Backend::Docker(container) => container.failure().await,
            Backend::Local(_) => None,
        }
    }

    /// It does not go through the agent, which the plugin may have killed.
    pub fn shell(&self, command: Command) -> Option<Shell> {
        match &self.backend {
            Backend::Docker(container) => Some(container.shell(command)),
            Backend::Local(_) => None,
        }
    }

    /// Saves a container's files as an image.
    pub async fn commit(&self, tag: &str, facts: &str) -> Result<(), Problem> {
        match &self.backend {
            Backend::Docker(container) => container.commit(tag, facts).await,
            Backend::Local(_) => Ok(()),
        }
    }

    /// Like `destroy`, but a container goes in the background, and `Engine::finish` waits for it.
    pub async fn dismiss(self) -> Result<(), Problem> {
        if self.is_container() { Ok(()) } else { self.destroy().await }
    }

    pub async fn destroy(self) -> Result<(), Problem> {
        match self.backend {
            Backend::Docker(container) => container.remove().await,
            Backend::Local(local) => local.stop(&self.agent).await,
        }
    }
}
