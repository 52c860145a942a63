//! `dsh-test mcp replay`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{block_on, read_cassette};
use crate::cassette::Volatile;
use crate::cassette::log::{self, Event, State};
use crate::cli::commands::printing::{note, warn};
use crate::files;
use crate::finding::Trouble;
use crate::mcp::Target;
use crate::mcp::http::Listener;
use crate::mcp::replay::{OnMiss, Passthrough, Replayer, Tape, Witness, http, stdio};

const EXAMPLES: &str = "\
Examples:
  dsh-test mcp replay notes.cassette.jsonl                            give this to the client as its server
  dsh-test mcp replay notes.cassette.jsonl --listen 127.0.0.1:6402
  dsh-test mcp replay notes.cassette.jsonl --on-miss passthrough -- node server.js

Exit codes: 0 every request was answered, 1 one missed or there was an error.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    cassette: PathBuf,
    /// Serve Streamable HTTP here, and not standard input and output
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// What a request gets that was not recorded
    #[arg(long, default_value = "error")]
    on_miss: Policy,
    #[arg(long, default_value = "none")]
    timing: Timing,
    /// A part of a request that may differ, as [METHOD:]/POINTER; repeatable
    #[arg(long, value_name = "POINTER", value_parser = Volatile::parse)]
    volatile: Vec<Volatile>,
    /// Add a line for each request to this file, which `mcp inspect` reads
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// For a passthrough: the real server's program and arguments, or its URL
    #[arg(last = true)]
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
    pub fn run(self) -> Result<bool, Trouble> {
        let cassette = read_cassette(&self.cassette)?;
        let on_miss = match (self.on_miss, Target::of_words(&self.command)) {
            (Policy::Error, _) => OnMiss::Fail,
            (Policy::Warn, _) => OnMiss::Borrow,
            (Policy::Passthrough, Some(target)) => {
                OnMiss::Forward(Box::new(Passthrough::new(target, self.cassette.clone(), &cassette)))
            }
            // The command in the cassette is never run, since a cassette may be a stranger's.
            (Policy::Passthrough, None) => {
                return Err(Trouble::new(
                    "a passthrough needs the real server",
                    "name its command or its URL after --",
                ));
            }
        };
        let tape = Arc::new(Tape::new(cassette, &self.volatile)?);
        let log = self.log.as_deref().map(|path| open_log(path, &self.cassette)).transpose()?;
        let (mut replayer, keeps_time) =
            (Replayer::new(tape, on_miss, Reporter { log }), self.timing == Timing::Recorded);
        block_on(async |stop| {
            let Some(address) = &self.listen else {
                let serving = stdio::serve(&mut replayer, keeps_time, tokio::io::stdin(), tokio::io::stdout());
                stop.run_until_cancelled(serving).await;
                return Ok(replayer.close().await);
            };
            let (listener, server) = (Listener::bind(address).await?, http::Server::new(replayer, keeps_time));
            note(format!("listening on {}", listener.url()));
            stop.run_until_cancelled(listener.serve(server.clone())).await;
            Ok(server.replayer().await.close().await)
        })
    }
}

fn open_log(path: &Path, cassette: &Path) -> Result<File, Trouble> {
    files::keep_apart(path, cassette)?;
    if fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0) && !log::is_log(path) {
        return Err(Trouble::new(format!("{} exists, and is not a replay's log", path.display()), "name another file"));
    }
    let header = log::header(&files::absolute(cassette)?);
    let open = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().create(true).append(true).open(path)?;
        file.write_all(header.as_bytes()).map(|()| file)
    };
    open().map_err(|error| Trouble::unwritable(path, error))
}

struct Reporter {
    log: Option<File>,
}

impl Witness for Reporter {
    fn wants_hits(&self) -> bool {
        self.log.is_some()
    }

    fn see(&mut self, event: Event) {
        if let Some(Err(error)) = self.log.as_mut().map(|file| file.write_all(event.line().as_bytes())) {
            warn(format!("the rest of this replay is not logged: {error}"));
            self.log = None;
        }
        let label = match event.state {
            State::Borrowed => "miss, given another request's answer",
            State::Passthrough => "miss, passed to the real server",
            _ => "miss",
        };
        event.miss.iter().for_each(|miss| note(format!("{label}: {}", miss.message)));
    }

    fn warn(&mut self, text: &str) {
        warn(text);
    }
}
