//! The commands for the Model Context Protocol.

mod bridge;
mod check;
mod export_fixture;
mod inspect;
mod panel;
mod peer;
mod profile;
mod record;
mod redact;
mod redaction;
mod relay;
mod replay;
mod snapshot;
mod verify;

use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::show_error;

const SERVE_EXAMPLES: &str = "\
Examples:
  claude mcp add dsh-test -- dsh-test mcp serve --dsh 0.1.0-rc.8
  codex mcp add dsh-test -- dsh-test mcp serve --dsh 0.1.0-rc.8";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stand between a client and a server, and write their session to a cassette
    Record(record::Options),
    /// Serve a cassette in the place of its server
    Replay(replay::Options),
    /// Send a cassette's requests to the real server, and list the answers that have changed
    Verify(verify::Options),
    /// Save a server's tools as a contract, or check them against it
    Snapshot(snapshot::Options),
    /// Check that a server's tools are well formed, and safe for a model to read
    Check(check::Server),
    /// Check a cassette in the same way, and that it agrees with itself
    Lint(check::Recording),
    /// Find or replace the secrets in a cassette
    Redact(redact::Options),
    /// Copy a cassette to where it will be committed, unless it holds a secret
    ExportFixture(export_fixture::Options),
    /// Write a cassette or a replay's log as an HTML page
    Inspect(inspect::Options),
    /// Route one of DSH's MCP rows through a cassette, or back
    #[command(subcommand)]
    Profile(profile::Command),
    /// Boot a plugin in the sandbox, and offer the host's tools to an MCP client
    Bridge(bridge::Options),
    /// The bridge of the DSH bundle's row
    #[command(hide = true)]
    Relay(relay::Options),
    /// One request of the DSH bundle's panels, as JSON on standard input
    #[command(hide = true)]
    Panel,
    /// Offer dsh-test's own tools to an MCP client, on standard input and output
    #[command(after_help = SERVE_EXAMPLES)]
    Serve(super::tool::Settings),
}

impl Command {
    /// The exit codes are mcp-cassette's, so an error is 1 for some commands and 2 for the others.
    pub fn run(self) -> Result<u8, Diagnostic> {
        let as_failure = |error: Diagnostic| {
            show_error(&error);
            true
        };
        let has_failed = match self {
            Self::Record(options) => return Ok(options.run().unwrap_or_else(|error| as_failure(error).into())),
            Self::Serve(settings) => crate::integrations::agent_tool::serve(settings.enter()?).map(|()| false)?,
            Self::Bridge(options) => return options.run().map(Verdict::exit_code),
            Self::Relay(options) => options.run().map(|()| false)?,
            Self::Panel => panel::run(),
            Self::Replay(options) => options.run().unwrap_or_else(as_failure),
            Self::Lint(options) => options.run().unwrap_or_else(as_failure),
            Self::Verify(options) => options.run()?,
            Self::Snapshot(options) => options.run()?,
            Self::Check(options) => options.run()?,
            Self::Redact(options) => options.run()?,
            Self::ExportFixture(options) => options.run().map(|()| false)?,
            Self::Inspect(options) => options.run().map(|()| false)?,
            Self::Profile(command) => command.run().map(|()| false)?,
        };
        Ok(has_failed.into())
    }
}
