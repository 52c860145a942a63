//! All that a run is asked to do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::visit::Visitor;
use super::{Attachments, Guest, Input};
use crate::finding::Problem;
use crate::report::StageId;
use crate::scenario::{Dsh, Scenario};

#[derive(Clone)]
pub struct Request {
    pub run_id: String,
    /// With the flags applied.
    pub scenario: Scenario,
    pub host: HostChoice,
    /// A cached control in which a proof failed is measured again if it is older than this.
    pub failed_proofs_since: SystemTime,
    pub subject: Input,
    /// The version to update from.
    pub previous: Option<Input>,
    /// In the order of `scenario.with`.
    pub companions: Vec<Input>,
    pub attachments: Arc<Attachments>,
    pub case: Option<StageId>,
    pub attempts: u32,
    /// Attempts to run at once. By default, as many as suit the engine's processors.
    pub jobs: Option<usize>,
    pub strict: bool,
    /// With one, the first failure ends the attempt, and its sandbox is visited.
    pub visitor: Option<Visitor>,
    /// With one, the host is lent to it in place of the exercises.
    pub guest: Option<Guest>,
    pub is_local: bool,
    pub base_image: String,
    pub memory_mib: u32,
    pub offline: bool,
    pub allow_private_hosts: bool,
    /// Fetches the plugin and its dependencies without the user's npm and Git credentials. The host still has them.
    pub anonymous: bool,
    pub cache_dir: PathBuf,
    /// Where the plugin's own `.npmrc` would be.
    pub project_dir: Option<PathBuf>,
    pub output: PathBuf,
    pub reproduction: String,
    /// With more than one host: each, and the command that repeats the run on it alone.
    pub cells: Vec<(Dsh, String)>,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone)]
pub enum HostChoice {
    /// The scenario's host stands.
    Made,
    /// The user named none, so the run chooses one for the plugin.
    Open,
    Failed(Problem),
}

impl Request {
    /// How long a failed proof is believed. A host does not change, but the machine may have been at fault.
    pub fn an_hour_ago() -> SystemTime {
        SystemTime::now().checked_sub(Duration::from_secs(3600)).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    pub fn new_id() -> String {
        format!("{}-{:08x}", chrono::Utc::now().format("%Y%m%dT%H%M%SZ"), fastrand::u32(..))
    }

    /// Every source that the run installs.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        [&self.subject].into_iter().chain(&self.previous).chain(&self.companions)
    }
}
