//! What `dsh-test` and a sandbox's keeper say to each other, as lines of JSON on a socket.
//!
//! The keeper reads a `Spec` and answers with a `Readiness`. From then on it answers each line with a `Status`, and
//! it ends the sandbox when the socket closes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The first argument of each process that sets a sandbox up.
pub const MARK: &str = "--enter-sandbox";
/// Holds Node and npm, and a link to Chromium.
pub const RUNTIME: &str = "/opt/node";
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Serialize, Deserialize)]
pub struct Spec {
    /// Besides the system's programs and libraries.
    pub shares: Vec<Share>,
    /// Each link's path, and where it leads.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// What is the user's own although it lies in a shared folder.
    pub hidden: Vec<PathBuf>,
    /// The name of the user's home, in the work folder.
    pub home: String,
    /// What the disks are sized by.
    pub disk_mib: u32,
    pub memory_mib: Option<u32>,
}

/// A file or folder of the machine that the sandbox sees.
#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    pub source: PathBuf,
    pub target: PathBuf,
    pub is_writable: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Readiness {
    Ready { is_agent_shielded: bool },
    Failed { cause: String, is_forbidden: bool },
}

/// The counters are since the sandbox started.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Status {
    pub memory_kills: u64,
    pub times_out_of_pids: u64,
    pub is_agent_stopped: bool,
}

impl Share {
    pub fn read_only(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), target: target.into(), is_writable: false }
    }
}
