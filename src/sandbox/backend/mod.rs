//! Where sandboxes come from. Code outside this module asks what a backend can do, and never which one it is.

mod choice;
pub mod confinement;
pub mod docker;
#[cfg(test)]
pub mod fake;
mod folders;
mod local;
#[cfg(target_os = "linux")]
pub mod namespaces;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
pub use choice::Runner;
#[cfg(any(test, target_os = "linux"))]
pub use choice::unavailable;
use tokio::sync::mpsc;

use super::connection::{Connection, Notice};
use super::observe::Shortages;
use super::protocol::Runtime;
use super::{Command, Places, Shell};
use crate::gateway::Gateway;
use crate::support::cache::LastUse;
use crate::support::diagnostic::Diagnostic;

pub struct BackendSettings {
    pub env: BTreeMap<String, String>,
    pub cache_dir: PathBuf,
    pub base_image: String,
    pub memory_mib: u32,
    pub offline: bool,
    /// The name of the user's home, in the work folder.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the embedded sandbox needs it"))]
    pub home_name: String,
}

/// What a backend may use while it gets its base.
#[derive(Clone, Copy)]
pub struct Supply<'a> {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the embedded sandbox needs it"))]
    pub gateway: &'a Gateway,
    /// Hears of slow work.
    pub announce: &'a dyn Fn(&str),
}

/// Where a backend's Chromium comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Browser {
    /// It is installed on the base, and hosts that need it are built on that.
    InImage,
    /// With an id that changes when it does.
    OfMachine(String),
    Absent,
}

/// What a backend's sandboxes can do.
#[derive(Clone, Copy)]
pub struct Abilities {
    /// Plugin code is kept from this machine's files and network, and its resources are bounded and counted. It sees
    /// one host, which it cannot change, and the same paths in every sandbox.
    pub confines: bool,
    pub has_procfs: bool,
    /// A person can be given a shell in a sandbox.
    pub has_shell: bool,
    /// A host is an image: it is built as root, and can hold system packages.
    pub has_images: bool,
}

/// What a backend's sandboxes share.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub processors: usize,
    /// How many sandboxes the memory holds if each reaches its limit.
    pub sandboxes: usize,
}

/// A name for a host in a backend's store.
#[derive(Clone, Debug)]
pub struct HostName {
    /// For people, such as `npm-0.1.0`.
    pub label: String,
    /// A digest of all that goes into it.
    pub key: String,
}

pub struct StoredHost {
    pub id: String,
    /// What was said of it when it was stored.
    pub description: String,
}

/// Starts sandboxes, and stores the hosts that they run.
#[async_trait(?Send)]
pub trait Backend {
    fn abilities(&self) -> Abilities;
    /// `None` if only one sandbox can run at a time.
    async fn capacity(&self) -> Option<Capacity>;
    /// Starts a sandbox for plugin code, on the stored host with this id.
    async fn start(&self, host: &str) -> Result<Started, Diagnostic>;
    /// Waits until every sandbox is gone, also those of cancelled work.
    async fn finish(&self);

    /// The id of what hosts are built on.
    async fn base(&self, supply: Supply<'_>) -> Result<String, Diagnostic>;
    /// The id of a newer base than `old`. If there is none, the error is `too_old`.
    async fn renew_base(&self, _old: &str, too_old: Diagnostic, _supply: Supply<'_>) -> Result<String, Diagnostic> {
        Err(too_old)
    }
    fn browser(&self) -> Browser;
    /// The folder, inside a sandbox, that holds this host's files.
    fn installation(&self, name: &HostName) -> String;
    async fn find(&self, name: &HostName) -> Result<Option<StoredHost>, Diagnostic>;
    /// Starts a sandbox in which to build this host, on a base or on Chromium. No plugin code runs there.
    async fn start_build(&self, name: &HostName, parent: &str) -> Result<Started, Diagnostic>;
    async fn discard(&self, name: &HostName);
    /// Removes the hosts that are long unused or past the limit, and returns how many.
    async fn evict(&self, _last_use: &LastUse) -> usize {
        0
    }
    /// What the report says of the backend, by key.
    fn describe(&self, base: &str, host: &str) -> Vec<(&'static str, String)>;
}

/// A sandbox as its backend hands it over.
pub struct Started {
    pub connection: Arc<dyn Connection>,
    pub notices: mpsc::Receiver<Notice>,
    pub places: Places,
    pub runtime: Runtime,
    /// Whether plugin code is kept from the agent's memory and stream.
    pub is_agent_shielded: bool,
    pub handle: Box<dyn Handle>,
}

/// What is done to a sandbox from outside, without its agent.
#[async_trait(?Send)]
pub trait Handle {
    /// Why the agent has gone, or `None` if all around it is sound.
    async fn outside_failure(&self) -> Option<Diagnostic> {
        None
    }
    /// Whether a signal is known to have stopped the agent, and not the whole sandbox.
    async fn is_agent_stopped(&self) -> bool {
        false
    }

    /// `None` if the kernel counts them, in which case the agent reads them.
    async fn shortages(&self) -> Option<Shortages> {
        None
    }

    /// Where the sandbox is less confined than was asked, and what its engine warned of.
    fn warnings(&self) -> &[String] {
        &[]
    }
    fn shell(&self, _command: Command) -> Option<Shell> {
        None
    }
    /// Puts what was built here in the backend's store.
    async fn store(&self, name: &HostName, description: &str) -> Result<(), Diagnostic>;
    /// Returns when the sandbox is gone.
    async fn destroy(self: Box<Self>) -> Result<(), Diagnostic>;
    /// Like `destroy`, but it may leave the waiting to `Backend::finish`.
    async fn dismiss(self: Box<Self>) -> Result<(), Diagnostic> {
        self.destroy().await
    }
}
