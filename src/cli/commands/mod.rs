//! The subcommands, one file each.

mod action;
mod clean;
mod compare;
mod completions;
mod doctor;
mod explain;
mod init;
mod mcp;
mod merge;
pub mod parity;
mod rehearse;
mod selftest;
mod survey;
mod tool;

use clap::Subcommand;

use crate::support::diagnostic::{Diagnostic, Verdict};

#[derive(Subcommand)]
pub enum Command {
    /// Write a scenario, a workflow and an agent skill for a plugin
    Init(init::Options),
    /// Try your own DSH profile: is a change safe, and which plugin is broken?
    Rehearse(rehearse::Options),
    /// Test every plugin in a list, on one or more hosts
    Survey(survey::Options),
    /// Join the shards of a survey
    Merge(merge::Options),
    /// List what regressed and what was fixed between two runs or surveys
    Compare(compare::Options),
    /// Check the engine, the base image, the registry and the caches
    Doctor(doctor::Options),
    /// Say which checks can be trusted on a host
    Selftest(selftest::Options),
    /// Say what a finding code means, and how to mend it
    Explain(explain::Options),
    /// Remove cached hosts, builds and packages
    Clean(clean::Options),
    /// Print a completion script for a shell
    Completions(completions::Options),
    /// Record, replay and check MCP servers, or serve a plugin's tools as one
    #[command(subcommand)]
    Mcp(Box<mcp::Command>),
    /// Verify that an action does the same from a command, a tool and a page
    #[command(subcommand, after_help = parity::EXIT_CODES)]
    Parity(parity::Command),
    /// The steps of the GitHub Action
    #[command(subcommand, hide = true)]
    Action(crate::integrations::github_action::Step),
    /// One call of a tool, for the DSH bundle
    #[command(hide = true)]
    Tool(tool::Options),
}

impl Command {
    /// Returns the exit code.
    pub fn run(self) -> Result<u8, Diagnostic> {
        let verdict = match self {
            Self::Init(options) => options.run(),
            Self::Rehearse(options) => options.run(),
            Self::Survey(options) => options.run(),
            Self::Merge(options) => options.run(),
            Self::Compare(options) => options.run(),
            Self::Doctor(options) => options.run(),
            Self::Selftest(options) => options.run(),
            Self::Explain(options) => options.run(),
            Self::Clean(options) => options.run(),
            Self::Completions(options) => options.run(),
            Self::Mcp(command) => return command.run(),
            Self::Parity(command) => return Ok(command.run()),
            Self::Action(step) => action::run(step),
            Self::Tool(options) => options.run(),
        };
        verdict.map(Verdict::exit_code)
    }
}
