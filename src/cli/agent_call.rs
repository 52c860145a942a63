//! Runs calls of our tools, for both of their front ends. Nothing here prints.

use std::path::PathBuf;

use clap::Parser;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::args::Arguments;
use super::{Refusal, request, run};
use crate::evidence::RunDir;
use crate::report::Event;
use crate::scenario::Dsh;
use crate::tool::{Answer, Call, Name, Workspace, parity};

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

#[derive(Clone)]
pub struct Runner {
    workspace: Workspace,
    default_host: Option<Dsh>,
}

/// A tool's result, and the same as a model reads it.
pub struct Reply {
    pub value: Value,
    pub text: String,
}

impl Runner {
    /// Makes the workspace this process's working directory.
    pub fn enter(Settings { workspace, dsh }: Settings) -> Result<Self, Refusal> {
        let workspace = Workspace::open(&workspace.unwrap_or_else(|| ".".into())).map_err(Refusal::invalid)?;
        std::env::set_current_dir(workspace.root()).map_err(Refusal::machine)?;
        Ok(Self { workspace, default_host: dsh })
    }

    pub fn call(
        &self,
        name: Name,
        arguments: &Value,
        emit: &dyn Fn(Event),
        cancel: &CancellationToken,
    ) -> Result<Reply, Refusal> {
        let value = match name {
            Name::Test => {
                return self
                    .test(arguments, emit, cancel)
                    .map(|answer| Reply { text: answer.text(), value: json!(answer) });
            }
            Name::ParityInspect => parity::inspect(arguments, &self.workspace)?,
            Name::ParityVerify => parity::verify(arguments, &self.workspace)?,
        };
        Ok(Reply { text: value.to_string(), value })
    }

    /// Blocks until the run's containers are gone and its reports are written, also if it is cancelled.
    fn test(&self, arguments: &Value, emit: &dyn Fn(Event), cancel: &CancellationToken) -> Result<Answer, Refusal> {
        let call = Call::parse(arguments).map_err(Refusal::invalid)?;
        let words = call.command_line(&self.workspace, self.default_host.as_ref()).map_err(Refusal::invalid)?;
        let flags = Arguments::try_parse_from(words).map_err(Refusal::invalid)?;
        let request = request::build(&flags, super::environment())?;
        let request = self.workspace.confine(request).map_err(Refusal::invalid)?;
        let directory = RunDir::create(request.output.clone()).map_err(Refusal::machine)?;

        let mut finished = run::apart(&request, emit, cancel)?.ok_or_else(|| Refusal::machine("no attempt was run"))?;
        let (directory, _) = run::save(&mut finished, directory, &request);
        Ok(Answer::new(&finished.outcome, &directory.path))
    }
}
