//! `dsh-test tool`, and what it shares with `dsh-test mcp serve`.

use std::path::PathBuf;

use crate::integrations::agent_tool::{Name, Tools, answer_one_call};
use crate::scenario::Dsh;
use crate::support::diagnostic::{Diagnostic, Verdict};

/// What the user settles, and no call can change.
#[derive(clap::Args)]
pub struct Settings {
    /// The directory that calls may read from and write reports to [default: .]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The host for a call that names neither a host nor a scenario
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    dsh: Option<Dsh>,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value = Name::Test.as_str(), value_parser = Name::parse)]
    name: Name,
    #[command(flatten)]
    settings: Settings,
}

impl Settings {
    pub fn enter(self) -> Result<Tools, Diagnostic> {
        Tools::enter(&self.workspace.unwrap_or_else(|| ".".into()), self.dsh)
    }
}

impl Options {
    pub fn run(self) -> Result<Verdict, Diagnostic> {
        Ok(answer_one_call(self.settings.enter(), self.name))
    }
}
