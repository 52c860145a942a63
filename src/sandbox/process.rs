//! Commands in the sandbox.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::io::DuplexStream;

use super::Agent;
use super::protocol::{Run, Signal};
use crate::support::diagnostic::Diagnostic;

/// Bytes that a command may write to each stream before it is killed.
pub const OUTPUT_LIMIT: usize = 8 * 1024 * 1024;

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub argv: Vec<String>,
    pub cwd: String,
    /// Added to the sandbox's own environment.
    pub env: BTreeMap<String, String>,
    pub uid: Option<u32>,
    pub deadline: Option<Duration>,
    /// Whether to open a stream on descriptor 3.
    pub linked: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<String>,
    pub timed_out: bool,
    /// The stream that passed the output limit.
    pub flooded: Option<String>,
    /// Why it could not be started.
    pub error: Option<String>,
}

impl Exit {
    pub fn is_success(&self) -> bool {
        self.code == Some(0) && self.flooded.is_none()
    }

    /// Completes "the command …".
    pub fn describe(&self) -> String {
        match (&self.error, self.code, &self.signal) {
            (Some(error), ..) => format!("could not start ({error})"),
            (_, Some(code), _) => format!("exited with code {code}"),
            (_, _, signal) => format!("was killed by {}", signal.as_deref().unwrap_or("a signal")),
        }
    }
}

pub struct Process {
    pub stdout: DuplexStream,
    pub stderr: DuplexStream,
    pub link: Option<DuplexStream>,
    pub exit: BoxFuture<'static, Result<Exit, Diagnostic>>,
    pub signaller: Signaller,
}

pub struct Signaller {
    agent: Agent,
    process: u32,
}

impl Signaller {
    /// Signals the process alone, not its children.
    pub async fn send(&self, name: &'static str) -> Result<(), Diagnostic> {
        self.agent.call(Signal { process: self.process, name }).await.map(drop)
    }
}

impl Agent {
    pub fn spawn(&self, label: &str, command: &Command) -> Process {
        let ((process, stdout), (stderr_id, stderr)) = (self.open_channel(), self.open_channel());
        let (link_id, link) = command.linked.then(|| self.open_channel()).unzip();
        let request = Run {
            label: label.to_owned(),
            argv: command.argv.clone(),
            cwd: command.cwd.clone(),
            env: command.env.clone(),
            uid: command.uid,
            deadline_ms: command.deadline.map(|deadline| deadline.as_millis() as u64),
            output_limit: OUTPUT_LIMIT,
            stdout: process,
            stderr: stderr_id,
            link: link_id,
        };
        let exit = self.call(request).boxed();
        Process { stdout, stderr, link, exit, signaller: Signaller { agent: self.clone(), process } }
    }
}
