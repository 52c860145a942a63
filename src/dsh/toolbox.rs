//! A running host's tools, in the scope of an agent of our own. `npm/lib/toolbox.mjs` is the other end.

use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncWrite};

use super::Tool;
use super::probe::Probe;
use super::protocol::{CancelTool, ListTools, NextRevision, ProbeRequest, RunTool};

/// Each error is a cause to show the client.
#[derive(Clone)]
pub struct Toolbox {
    link: Probe,
    /// The agent's, unless it is the default.
    pub preset: Option<String>,
    /// Whether a hook that asks for approval gets it. Only for a sandbox.
    pub approves: bool,
    /// Whether a result has the tool's value too. A client gets only what DSH shows its model, which a hook may filter.
    pub gives_value: bool,
}

/// Cancels a call whose future is dropped. For one that has ended, that does nothing.
struct Cancel<'a>(&'a Probe, u64);

impl Drop for Cancel<'_> {
    fn drop(&mut self) {
        drop(self.0.send(CancelTool { call: self.1.to_string() }));
    }
}

impl Toolbox {
    pub(super) fn new(link: Probe) -> Self {
        Self { link, preset: None, approves: false, gives_value: false }
    }

    /// For a host that has started this process.
    pub fn over(
        replies: impl AsyncRead + Unpin + Send + 'static,
        requests: impl AsyncWrite + Unpin + Send + 'static,
    ) -> Self {
        Self::new(Probe::new(replies, requests))
    }

    pub async fn list(&self) -> Result<Vec<Tool>, String> {
        self.ask(ListTools { preset: self.preset.clone() }).await
    }

    /// Returns the result as MCP spells it.
    pub async fn run(&self, name: &str, arguments: Map<String, Value>) -> Result<Value, String> {
        let cancel = Cancel(&self.link, fastrand::u64(..));
        let Self { preset, approves, gives_value, .. } = self.clone();
        self.ask(RunTool {
            call: cancel.1.to_string(),
            name: name.to_owned(),
            arguments,
            preset,
            approves,
            gives_value,
        })
        .await
    }

    /// A number that grows whenever any tool changes. It waits until that is not `known`.
    pub async fn next_revision(&self, known: Option<u64>) -> Result<u64, String> {
        self.ask(NextRevision { known }).await
    }

    async fn ask<R: ProbeRequest>(&self, request: R) -> Result<R::Reply, String> {
        self.link.send(request).await.map_err(|_| "the host has stopped")?.map_err(|thrown| thrown.message)
    }
}
