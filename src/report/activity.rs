//! The processes and listening ports of a sandbox at one moment.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    pub processes: Vec<Process>,
    pub sockets: Vec<Socket>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub command: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Socket {
    pub protocol: String,
    pub port: u16,
    pub pid: u32,
    /// It is not bound to loopback.
    #[serde(default)]
    pub is_public: bool,
}
