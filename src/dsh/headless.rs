//! A run of one task with no probe, as a script starts it.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::model::Script;
use super::{DshCli, Launch, ScriptedModel};
use crate::sandbox::{Command, Ran};
use crate::support::diagnostic::Diagnostic;

const TASK: &str = "Please say that you are done.";
/// The host allows its rows five seconds to unload.
const EXIT_LIMIT: Duration = Duration::from_secs(8);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HeadlessRun {
    pub ran: Arc<Ran>,
    /// The task reached the scripted model.
    pub was_answered: bool,
    /// It did not end by itself.
    pub had_to_kill: bool,
}

impl DshCli<'_> {
    pub async fn run_task(
        &self,
        model: &ScriptedModel,
        launch: &Launch,
        patches: &[Value],
    ) -> Result<HeadlessRun, Diagnostic> {
        let mut command = Command { cwd: self.layout.workspace.clone(), ..self.host(launch, patches).await? };
        command.argv.push(TASK.to_owned());
        *model.script() = Script { prompt: TASK.to_owned(), ..Script::default() };
        let (clock, running) = (&self.sandbox.clock, self.sandbox.start(&self.log_name("task"), &command));
        let overdue = async {
            let boot_limit = clock.now() + Duration::from_millis(self.timeouts.boot_ms);
            while model.script().requests == 0 && clock.now() < boot_limit {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
            clock.sleep_until(clock.now() + EXIT_LIMIT).await;
        };
        let had_to_kill = tokio::select! {
            _ = running.ended.clone() => false,
            () = overdue => running.signaller.send("SIGKILL").await.map(|()| true)?,
        };
        let ran = running.ended.await?;
        Ok(HeadlessRun { ran, was_answered: model.script().requests > 0, had_to_kill })
    }
}
