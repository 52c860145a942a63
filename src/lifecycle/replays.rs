//! The scenario's cassettes, served to a sandbox from outside it.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::plan::Attachments;
use crate::dsh::McpRow;
use crate::mcp::cassette::Redaction;
use crate::mcp::cassette::log::{self, Event};
use crate::mcp::http::serve_connection;
use crate::mcp::replay::http::Server;
use crate::mcp::replay::{OnMiss, ReplayObserver, Replayer};
use crate::report::StageId;
use crate::report::evidence::Evidence;
use crate::sandbox::Sandbox;
use crate::scenario::{McpBinding, Scenario};
use crate::support::diagnostic::{Code, Diagnostic};

/// Plugin code can reach the port too, and must not be able to fill the memory through it.
const MAX_LOG_BYTES: usize = 8 << 20;
const MAX_MISSES: usize = 100;

#[derive(Default)]
pub struct Replays(Vec<Replay>);

struct Replay {
    binding: McpBinding,
    cassette: PathBuf,
    url: String,
    server: Server,
    notes: Notes,
    /// Once the row has been found in the configuration: the patch that points it here.
    patch: RefCell<Option<Value>>,
}

#[derive(Clone, Default)]
struct Notes(Arc<Mutex<Unread>>);

#[derive(Default)]
struct Unread {
    log: String,
    misses: Vec<String>,
    /// Why the host and the cassette have no revision of MCP in common.
    other_revision: Option<String>,
}

impl Replays {
    pub async fn start(sandbox: &Sandbox, scenario: &Scenario, attachments: &Attachments) -> Result<Self, Diagnostic> {
        let mut replays = Vec::new();
        for (binding, (cassette, tape)) in scenario.mcp.iter().zip(&attachments.tapes) {
            let (port, mut connections) = sandbox.listen(&format!("mcp-{}", replays.len())).await?;
            let notes = Notes::default();
            let server =
                Server::new(Replayer::new(Arc::clone(tape), OnMiss::Fail, notes.clone(), Redaction::default()));
            let handler = server.clone();
            tokio::spawn(async move {
                while let Some(stream) = connections.recv().await {
                    tokio::spawn(serve_connection(stream, true, handler.clone()));
                }
            });
            let (url, patch) = (format!("http://127.0.0.1:{port}{}", crate::mcp::http::PATH), RefCell::default());
            replays.push(Replay { binding: binding.clone(), cassette: cassette.clone(), url, server, notes, patch });
        }
        Ok(Self(replays))
    }

    /// Finds the rows in the output of `--dump-config`.
    pub fn bind(&self, dump: &str) {
        for Replay { binding, url, patch, .. } in &self.0 {
            let row = McpRow::find(dump, &binding.row);
            patch.replace(row.and_then(|row| row.pointed_at(url, binding.server_name.as_deref())));
        }
    }

    pub fn patches(&self) -> impl Iterator<Item = Value> {
        self.0.iter().filter_map(|replay| replay.patch.borrow().clone())
    }

    /// Each boot meets a server that has just started.
    pub fn rewind(&self) {
        self.0.iter().for_each(|replay| replay.server.rewind());
    }

    /// Those since the last time.
    pub fn take_misses(&self) -> Vec<Diagnostic> {
        let of = |replay: &Replay| {
            let miss = |text| {
                Code::McpMiss
                    .because(format!("{text}\nrow {}, cassette {}", replay.binding.row, replay.binding.cassette))
            };
            std::mem::take(&mut replay.notes.0.lock().misses).into_iter().map(miss).collect::<Vec<_>>()
        };
        self.0.iter().flat_map(of).collect()
    }

    /// Saves the stage's requests, as `mcp inspect` reads them. Returns the cassettes that the host cannot use, or else
    /// the misses that no exercise has claimed.
    pub fn conclude(&self, evidence: &Evidence, stage: StageId) -> Vec<Diagnostic> {
        let save = |(number, replay): (usize, &Replay)| {
            let lines = Some(std::mem::take(&mut replay.notes.0.lock().log)).filter(|lines| !lines.is_empty())?;
            let name = format!("{}-mcp-{number}.jsonl", stage.as_str());
            Some(evidence.save_text(&name, &(log::header(&replay.cassette) + &lines)))
        };
        let logs: Vec<_> = (1..).zip(&self.0).filter_map(save).collect();
        let unplayable = self.0.iter().enumerate().filter_map(|(index, replay)| {
            let (cause, McpBinding { cassette, .. }) = (replay.notes.0.lock().other_revision.take()?, &replay.binding);
            Some(
                Code::McpRevision
                    .because(format!("this host cannot use {cassette}: {cause}"))
                    .at_key(format!("mcp[{index}].cassette")),
            )
        });
        let (unplayable, misses): (Vec<_>, _) = (unplayable.collect(), self.take_misses());
        let causes = if unplayable.is_empty() { misses } else { unplayable };
        causes.into_iter().map(|cause| cause.with_evidence(&logs)).collect()
    }
}

impl ReplayObserver for Notes {
    fn wants_hits(&self) -> bool {
        self.0.lock().log.len() < MAX_LOG_BYTES
    }

    fn see(&mut self, event: Event) {
        let (line, mut unread) = (event.to_line(), self.0.lock());
        if unread.log.len() + line.len() <= MAX_LOG_BYTES {
            unread.log += &line;
        }
        if unread.misses.len() < MAX_MISSES {
            unread.misses.extend(event.miss.map(|miss| miss.message));
        }
    }

    fn see_other_revision(&mut self, cause: &str) {
        self.0.lock().other_revision = Some(cause.to_owned());
    }

    /// What is no MCP request has been refused, and is no concern of the cassette's.
    fn warn(&mut self, _: &str) {}
}
