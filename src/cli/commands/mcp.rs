//! The commands for the Model Context Protocol.

mod serve;

use crate::cli::{Refusal, agent_call};
use crate::report::Verdict;

const SERVE_EXAMPLES: &str = "\
Examples:
  claude mcp add dsh-test -- dsh-test mcp serve --dsh 0.1.0-rc.8
  codex mcp add dsh-test -- dsh-test mcp serve --dsh 0.1.0-rc.8";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Offer the dsh_test tool to an MCP client, on standard input and output
    #[command(after_help = SERVE_EXAMPLES)]
    Serve(agent_call::Settings),
}

impl Command {
    pub fn run(self) -> Result<Verdict, Refusal> {
        match self {
            Self::Serve(settings) => serve::run(settings),
        }
    }
}
