//! Processes and listening ports.

use std::time::Duration;

use crate::report::Activity;
use crate::sandbox::Agent;
use crate::sandbox::protocol::{KillOthers, ListProcesses, ListSockets};
use crate::support::diagnostic::Diagnostic;

impl Activity {
    /// Waits up to `grace` for the processes to number no more than `expected`: some may be on their way out.
    pub async fn observe(agent: &Agent, grace: Duration, expected: usize) -> Result<Self, Diagnostic> {
        let processes = agent.call(ListProcesses { grace_ms: grace.as_millis() as u64, expected }).await?;
        Ok(Self { processes, sockets: agent.call(ListSockets {}).await? })
    }

    pub fn command_of(&self, pid: u32) -> &str {
        self.processes
            .iter()
            .find(|process| process.pid == pid)
            .map_or("an unknown process", |process| &process.command)
    }
}

pub async fn kill_all(agent: &Agent) -> Result<(), Diagnostic> {
    agent.call(KillOthers {}).await.map(drop)
}
