//! Ties a session's tool calls to a cassette's interactions. DSH tells a server nothing of the session, so each call is
//! noted as it ends, and later paired by its tool, its time and a digest of its arguments.

use std::collections::HashMap;
use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::binding::{Binding, Bindings, File};
use crate::dsh::mcp_tool_name;
use crate::mcp::cassette::log::Event;
use crate::mcp::cassette::{Redaction, write_canonical};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::text::{decode, sha256};

/// In milliseconds: how long before a call ends its answer may have been logged, and how far two clocks may round apart.
const WINDOW: (i64, i64) = (5000, 20);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub session: String,
    pub call_id: String,
    /// As DSH names it.
    pub tool: String,
    /// When it ended, in milliseconds since 1970.
    pub at: i64,
    #[serde(default)]
    digest: String,
}

impl Call {
    /// A call of a server that is not bound leaves no trace.
    pub fn note(mut self, bindings: &Bindings, arguments: &Value) -> Result<(), Diagnostic> {
        self.digest = digest(arguments);
        for binding in bindings.0.iter().filter(|it| self.tool.starts_with(&mcp_tool_name(it.server_name(), ""))) {
            let path = binding.path_of(File::Calls)?;
            let file = std::fs::File::options().create(true).append(true).open(&path);
            let written = file.and_then(|mut file| file.write_all(format!("{}\n", json!(self)).as_bytes()));
            written.map_err(|error| Diagnostic::unwritable(&path, error))?;
        }
        Ok(())
    }

    /// Those of every session, in the order of their ends.
    pub fn read_all(binding: &Binding) -> Result<Vec<Self>, Diagnostic> {
        let path = binding.path_of(File::Calls)?;
        let bytes = if path.exists() { files::read(&path)? } else { Vec::new() };
        let mut calls: Vec<Self> = decode(&bytes).lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        calls.sort_by_key(|call| call.at);
        Ok(calls)
    }
}

/// For each call, the index of its event. A call that a hook denied has none.
pub fn tie(calls: &[Call], events: &[Event], server_name: &str) -> Vec<Option<usize>> {
    let mut free = HashMap::<_, Vec<_>>::new();
    for (index, event) in events.iter().enumerate().filter(|(_, event)| event.method == "tools/call") {
        let own = free.entry(mcp_tool_name(server_name, event.name())).or_default();
        own.extend(event.at.map(|at| (at, index, Some(digest(&event.params["arguments"])))));
    }
    free.values_mut().for_each(|events| events.sort());
    let mut tied = vec![None; calls.len()];
    // Equal arguments come first. They differ only if the log has lost a secret that no rule finds.
    for needs_digest in [true, false] {
        for (call, tie) in calls.iter().zip(&mut tied).filter(|(_, tie)| tie.is_none()) {
            let Some(own) = free.get_mut(&call.tool) else { continue };
            let end = own.partition_point(|(at, ..)| *at <= call.at.saturating_add(WINDOW.1));
            let near = own[..end].iter_mut().rev().take_while(|(at, ..)| *at >= call.at.saturating_sub(WINDOW.0));
            let fits = |digest: &String| !needs_digest || *digest == call.digest;
            let earliest = near.filter(|(.., digest)| digest.as_ref().is_some_and(fits)).last();
            *tie = earliest.and_then(|(_, index, digest)| digest.take().map(|_| *index));
        }
    }
    tied
}

fn digest(arguments: &Value) -> String {
    let (arguments, mut text) =
        (Some(arguments).filter(|it| !it.is_null()).map_or("{}".to_owned(), Value::to_string), String::new());
    write_canonical(&Redaction::forgetful().json(&format!(r#"{{"params":{arguments}}}"#)), &|_, _| true, &mut text);
    format!("{:.8}", sha256(text))
}
