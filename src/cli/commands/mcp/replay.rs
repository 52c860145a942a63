//! `dsh-test mcp replay`.

use std::path::PathBuf;
use std::sync::Arc;

use super::redaction::RedactionFlags;
use crate::mcp::http::Listener;
use crate::mcp::replay::{OnMiss, Passthrough, Replayer, Reporter, Tape, http, stdio};
use crate::mcp::{Target, read_cassette};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{block_on_one_thread, note};

const EXAMPLES: &str = "\
Examples:
  dsh-test mcp replay notes.cassette.jsonl                            give this to the client as its server
  dsh-test mcp replay notes.cassette.jsonl --listen 127.0.0.1:6402
  dsh-test mcp replay notes.cassette.jsonl --on-miss passthrough -- node server.js

Exit codes: 0 every request was answered, 1 one missed or there was an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The cassette
    cassette: PathBuf,
    /// Serve Streamable HTTP here, and not standard input and output
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// What a request gets that was not recorded
    #[arg(long, default_value = "error")]
    on_miss: Policy,
    /// How fast to answer
    #[arg(long, default_value = "none")]
    timing: Timing,
    /// A part of a request that may differ, as [METHOD:]/POINTER; repeatable
    #[arg(long, value_name = "POINTER", value_parser = Volatile::parse)]
    volatile: Vec<Volatile>,
    /// Add a line for each request to this file, which `mcp inspect` reads
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    #[command(flatten)]
    redaction: RedactionFlags,
    /// For a passthrough: the real server's program and arguments, or its URL
    command: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Policy {
    /// The error -32601, and the exit code is 1
    Error,
    /// Another request's answer if there is one, and a warning
    Warn,
    /// The real server's answer, which is added to the cassette
    Passthrough,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Timing {
    /// Answer at once
    None,
    /// Take as long as the server did
    Recorded,
}

impl Options {
    /// Returns whether a request failed.
    pub fn run(self) -> Result<bool, Diagnostic> {
        let (cassette, redaction) = (read_cassette(&self.cassette)?, self.redaction.redaction()?);
        let on_miss = match (self.on_miss, Target::of_words(&self.command)) {
            (Policy::Error, _) => OnMiss::Fail,
            (Policy::Warn, _) => OnMiss::Borrow,
            (Policy::Passthrough, Some(target)) => OnMiss::Forward(Box::new(Passthrough::new(
                target,
                self.cassette.clone(),
                &cassette,
                redaction.clone(),
            )?)),
            // The command in the cassette is never run, since a cassette may be a stranger's.
            (Policy::Passthrough, None) => {
                return Err(Diagnostic::input(
                    "a passthrough needs the real server",
                    "name its command or its URL after --",
                ));
            }
        };
        let tape = Arc::new(Tape::new(cassette, &self.volatile)?);
        let reporter = Reporter::new(self.log.as_deref(), &self.cassette)?;
        let mut replayer = Replayer::new(tape, on_miss, reporter, redaction);
        replayer.keeps_time = self.timing == Timing::Recorded;
        block_on_one_thread(async |stop| {
            let Some(address) = &self.listen else {
                let serving = stdio::serve(&mut replayer, tokio::io::stdin(), tokio::io::stdout());
                stop.run_until_cancelled(serving).await;
                return Ok(replayer.close().await);
            };
            let (listener, server) = (Listener::bind(address).await?, http::Server::new(replayer));
            note(format!("listening on {}", listener.url()));
            stop.run_until_cancelled(listener.serve(server.clone())).await;
            Ok(server.close().await)
        })
    }
}
