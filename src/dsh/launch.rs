//! How a profile is made to start and stay up.

use serde::{Deserialize, Serialize};

use super::{DshCli, Dump};
use crate::support::diagnostic::Diagnostic;

const HEADLESS_RUNNER: &str = "@deepseek-ai/dsh-headless";

/// Found by the control, and used for every boot after it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub arguments: Vec<String>,
    /// Rows that would run one task and end the process.
    pub one_shot_rows: Vec<String>,
    /// Whether the adapter's mend for wheels is loaded before the host.
    pub is_mended: bool,
    /// The text of the user's own script to load before the host.
    pub preload: Option<String>,
}

impl Launch {
    /// Asks the profile's app which flags it takes, since they differ between releases.
    pub async fn fit(&mut self, dsh: &DshCli<'_>, dump: &Dump) -> Result<(), Diagnostic> {
        let runners = dump.rows.iter().filter(|row| row.name == HEADLESS_RUNNER);
        self.one_shot_rows = runners.filter_map(|row| row.id.clone()).collect();
        // Other rows wait for the row that reads the task. So that row stays on, and gets a task that is never run.
        self.arguments.extend(self.one_shot_rows.first().map(|_| "idle".to_owned()));
        if dump.has_web_server() {
            let no_open = dsh.query("help", &["--help"]).await?.mentions("--no-open").then_some("--no-open");
            self.arguments.extend(no_open.into_iter().chain(["--host", "127.0.0.1", "--port", "0"]).map(str::to_owned));
        }
        Ok(())
    }
}
