//! `dsh-test mcp record`.

use std::path::PathBuf;
use std::process::ExitStatus;

use url::Url;

use super::peer::parse_headers;
use super::redaction::RedactionFlags;
use crate::mcp::Target;
use crate::mcp::cassette::{Header, Redaction};
use crate::mcp::http::Listener;
use crate::mcp::record::{DEFAULT_LISTEN, Mode, Output, Recording, http, stdio};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{block_on_one_thread, note, warn};

const EXAMPLES: &str = "\
Examples:
  dsh-test mcp record -o notes.cassette.jsonl -- node server.js       give this to the client as its server
  dsh-test mcp record -o notes.cassette.jsonl --http http://127.0.0.1:3000/mcp

Exit codes: the server's own; 1 on an error, or if a frame could not be recorded.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The cassette
    #[arg(short, long, visible_alias = "output", value_name = "FILE")]
    out: PathBuf,
    /// What to do if it exists
    #[arg(long, default_value = "once")]
    mode: Mode,
    /// Write secrets as they are
    #[arg(long, conflicts_with = "redact_config")]
    no_redact: bool,
    #[command(flatten)]
    redaction: RedactionFlags,
    /// A part of a request that may differ in a replay, as [METHOD:]/POINTER; repeatable
    #[arg(long, value_name = "POINTER", value_parser = Volatile::parse)]
    volatile: Vec<Volatile>,
    /// Record this Streamable HTTP server
    #[arg(long, value_name = "URL", value_parser = Target::parse_url, conflicts_with = "command")]
    http: Option<Url>,
    /// Where its clients are to connect
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_LISTEN, conflicts_with = "command")]
    listen: String,
    /// A header to add to each HTTP request; repeatable
    #[arg(long, value_name = "NAME:VALUE", requires = "http")]
    header: Vec<String>,
    /// The server's program and arguments, after -- if any starts with a dash
    #[arg(required_unless_present = "http")]
    command: Vec<String>,
}

impl Options {
    pub fn run(self) -> Result<u8, Diagnostic> {
        let mut redaction = (!self.no_redact).then(|| self.redaction.redaction()).transpose()?;
        let Some(url) = &self.http else {
            redaction.iter_mut().for_each(|redaction| Target::Command(self.command.clone()).teach(redaction));
            let mut recording = self.open(Header::of_command(&self.command, &mut redaction), redaction)?;
            let status = block_on_one_thread(async |stop| stdio::record(&mut recording, &self.command, stop).await)?;
            return Ok(status.map_or(0, exit_code).max(recording.has_gap.into()));
        };
        let headers = parse_headers(&self.header)?;
        block_on_one_thread(async |stop| {
            // Bound first, so that a busy port costs no cassette.
            let listener = Listener::bind(&self.listen).await?;
            let recording = self.open(Header::of_url(url.as_str(), &mut redaction), redaction)?;
            let proxy = http::Proxy::begin(recording, url.clone(), headers)?;
            note(format!("listening on {}", listener.url()));
            proxy.serve(listener, stop).await;
            Ok(proxy)
        })
        .map(|proxy| proxy.finish().into())
    }

    fn open(&self, header: Header, redaction: Option<Redaction>) -> Result<Recording, Diagnostic> {
        let header = Header { volatile: self.volatile.iter().map(Volatile::to_string).collect(), ..header };
        Ok(Recording::new(Output::open(&self.out, self.mode, header, redaction)?, |text| warn(text)))
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return u8::try_from(128 + signal).unwrap_or(1);
    }
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}
