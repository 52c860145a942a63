//! Runs calls of our tools, for both of their front ends. Nothing here prints.

use std::path::Path;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Answer, Call, Name, Workspace, parity};
use crate::lifecycle::complete;
use crate::report::Event;
use crate::scenario::Dsh;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{block_on, environment};

#[derive(Clone)]
pub struct Tools {
    workspace: Workspace,
    default_host: Option<Dsh>,
}

/// A tool's result, and the same as a model reads it.
pub struct Reply {
    pub value: Value,
    pub text: String,
}

impl Tools {
    /// Makes the workspace this process's working directory.
    pub fn enter(workspace: &Path, default_host: Option<Dsh>) -> Result<Self, Diagnostic> {
        let workspace = Workspace::open(workspace)?;
        std::env::set_current_dir(workspace.root()).map_err(Diagnostic::machine)?;
        Ok(Self { workspace, default_host })
    }

    pub fn call(
        &self,
        name: Name,
        arguments: &Value,
        emit: &dyn Fn(Event),
        cancel: &CancellationToken,
    ) -> Result<Reply, Diagnostic> {
        let value = match name {
            Name::Test => {
                return self
                    .test(arguments, emit, cancel)
                    .map(|answer| Reply { text: answer.text(), value: json!(answer) });
            }
            Name::ParityInspect => parity::inspect(arguments, &self.workspace)?,
            Name::ParityVerify => parity::verify(arguments, &self.workspace)?,
            Name::InlineInspect => parity::inspect_inline(arguments)?,
            Name::InlineVerify => parity::verify_inline(arguments)?,
        };
        Ok(Reply { text: value.to_string(), value })
    }

    /// Blocks until the run's containers are gone and its reports are written, also if it is cancelled.
    fn test(&self, arguments: &Value, emit: &dyn Fn(Event), cancel: &CancellationToken) -> Result<Answer, Diagnostic> {
        let plan = Call::parse(arguments)?.plan(&self.workspace, self.default_host.as_ref(), environment())?;
        // On a runtime of its own, so that in a server no task outlives its run.
        let completed = block_on(complete(&plan, emit, cancel))?;
        Ok(Answer::new(&completed.outcome, &completed.directory, &plan.unread_scenarios))
    }
}
