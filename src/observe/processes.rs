//! Processes and listening ports.

use std::time::Duration;

use serde_json::json;

use crate::finding::Problem;
use crate::report::{Activity, Process};
use crate::sandbox::Agent;

impl Activity {
    /// Waits up to `grace` for the processes to number no more than `expected`: some may be on their way out.
    pub async fn observe(agent: &Agent, grace: Duration, expected: usize) -> Result<Self, Problem> {
        let request = json!({ "graceMs": grace.as_millis() as u64, "expected": expected });
        Ok(Self {
            processes: agent.call("processes", request).await?,
            sockets: agent.call("sockets", json!({})).await?,
        })
    }

    pub fn command_of(&self, pid: u32) -> &str {
        self.processes
            .iter()
            .find(|process| process.pid == pid)
            .map_or("an unknown process", |process| &process.command)
    }
}

pub async fn kill_all(agent: &Agent) -> Result<(), Problem> {
    agent.call::<Vec<Process>>("killOthers", json!({})).await.map(drop)
}
