//! A running host's tools, in the scope of an agent of our own. `npm/lib/toolbox.mjs` is the other end.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

use super::Tool;
use super::probe::Probe;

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
        drop(self.0.send("cancelTool", json!({ "call": self.1.to_string() })));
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
        self.ask("listTools", json!({ "preset": self.preset })).await
    }

    /// Returns the result as MCP spells it.
    pub async fn run(&self, name: &str, arguments: Map<String, Value>) -> Result<Value, String> {
        let cancel = Cancel(&self.link, fastrand::u64(..));
        let request = json!({
            "call": cancel.1.to_string(),
            "name": name,
            "arguments": arguments,
            "preset": self.preset,
            "approves": self.approves,
            "givesValue": self.gives_value,
        });
        self.ask("runTool", request).await
    }

    /// A number that grows whenever any tool changes. It waits until that is not `known`.
    pub async fn next_revision(&self, known: Option<u64>) -> Result<u64, String> {
        self.ask("nextRevision", json!({ "known": known })).await
    }

    async fn ask<R: DeserializeOwned>(&self, operation: &str, request: Value) -> Result<R, String> {
        let value = self.link.send(operation, request).await.map_err(|_| "the host has stopped")?;
        let value = value.map_err(|thrown| thrown.message)?;
        serde_json::from_value(value).map_err(|error| format!("the host's answer is malformed: {error}"))
    }
}
