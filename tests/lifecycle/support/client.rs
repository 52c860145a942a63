//! An official SDK's MCP client.

use std::ffi::OsStr;

use serde_json::{Value, json};

use super::{Peer, agent};

/// `@modelcontextprotocol/sdk` 1, with the handshake, and `@modelcontextprotocol/client` 2, pinned to 2026-07-28.
pub const GENERATIONS: [&str; 2] = ["legacy", "modern"];

pub struct Client {
    pub peer: Peer,
    /// The server's pid, identity and tools.
    pub greeting: Value,
}

impl Client {
    /// `server` is a command, or one URL.
    #[track_caller]
    pub fn connect(generation: &str, server: &[impl AsRef<OsStr>]) -> Self {
        let mut peer = Peer::start(agent("mcp-client.mjs").arg(generation).args(server));
        Self { greeting: peer.receive(), peer }
    }

    pub fn server_pid(&self) -> u32 {
        serde_json::from_value(self.greeting["pid"].clone()).unwrap()
    }

    pub fn begin_call(&mut self, name: &str, arguments: Value) {
        self.peer.send(json!({ "do": "call", "name": name, "args": arguments }));
    }

    /// A `result` or an `error`, and the `progress` that came before it.
    #[track_caller]
    pub fn outcome(&mut self) -> Value {
        let mut updates = Vec::new();
        loop {
            let mut event = self.peer.receive();
            let Some(update) = event.get("progress") else {
                event["progress"] = updates.into();
                return event;
            };
            updates.push(update.clone());
        }
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.begin_call(name, arguments);
        self.outcome()
    }

    /// The text of a call that must succeed.
    #[track_caller]
    pub fn text_of(&mut self, name: &str, arguments: Value) -> String {
        let outcome = self.call(name, arguments);
        let text = outcome["result"]["content"][0]["text"].as_str().filter(|_| outcome["result"]["isError"] != true);
        text.unwrap_or_else(|| panic!("{name}: {outcome:#}")).to_owned()
    }

    /// The result of one of the other orders in `mcp-client.mjs`, which must succeed.
    #[track_caller]
    pub fn order(&mut self, order: Value) -> Value {
        self.peer.send(order);
        let mut outcome = self.outcome();
        assert!(outcome["error"].is_null(), "{outcome:#}");
        outcome["result"].take()
    }
}

pub fn tool_names(tools: &Value) -> Vec<&str> {
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}
