//! Writes a routed configuration, and the file that brings the original back.

use std::path::Path;
use std::path::PathBuf;

use serde::Deserialize;
use serde::Serialize;
use serde_json::json;

use super::{Mode, Routing, route};
use crate::mcp::cassette::Cassette;
use crate::mcp::record::DEFAULT_LISTEN;
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::process::say;
use crate::support::text::pretty_json;

const RECOVERY_VERSION: u32 = 1;

/// Each field is the flag of that name in `mcp profile patch`.
pub struct Rewrite {
    pub source: PathBuf,
    pub out: PathBuf,
    pub recovery: PathBuf,
    pub server_row: String,
    pub cassette: PathBuf,
    pub root: PathBuf,
    pub cassette_id: Option<String>,
    pub mode: Mode,
    pub overlay: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recovery {
    profile_recovery_version: u32,
    server_row: String,
    /// As YAML.
    row: String,
    /// The whole source file.
    source: String,
}

pub fn restore(recovery: &Path, out: &Path) -> Result<(), Diagnostic> {
    files::keep_apart(out, recovery)?;
    files::write_private(out, &Recovery::read(recovery)?.source)
}

impl Rewrite {
    pub fn run(self) -> Result<(), Diagnostic> {
        let root = files::absolute(&self.root)?;
        let cassette = root.join(&self.cassette);
        let name = self.cassette_id.as_ref().unwrap_or(&self.server_row).replace(['/', '\\', ':'], "-");
        let log = root.join(format!("{name}.replay.jsonl"));
        for output in [&self.out, &self.recovery] {
            [&self.source, &cassette].into_iter().try_for_each(|input| files::keep_apart(output, input))?;
        }
        files::keep_apart(&self.out, &self.recovery)?;
        if self.mode != Mode::Record {
            Cassette::read(&cassette)?;
        }
        let program = std::env::current_exe().unwrap_or_else(|_| "dsh-test".into());
        let [program, cassette, log] = [program, cassette, log].map(|path| path.display().to_string());
        let (row, mode, source) = (&self.server_row, self.mode, files::read_text(&self.source)?);
        let routing = Routing { row, mode, program: &program, cassette: &cassette, log: &log, listen: DEFAULT_LISTEN };
        let routed = route(&source, &self.source, &routing)?;

        if self.recovery.exists() && Recovery::read(&self.recovery)?.source != source {
            let cause = format!("{} holds another configuration, perhaps its only copy", self.recovery.display());
            return Err(Diagnostic::input(cause, "name another file for --recovery, or delete that one"));
        }
        let recovery = Recovery {
            profile_recovery_version: RECOVERY_VERSION,
            server_row: row.clone(),
            row: routed.original,
            source,
        };
        files::write_private(&self.recovery, &pretty_json(&recovery))?;
        // Other rows, and this one unless it replays, keep their credentials.
        files::write_private(&self.out, if self.overlay { &routed.overlay } else { &routed.whole })?;
        say(format!("wrote {}, and saved the original in {}", self.out.display(), self.recovery.display()));
        let mut binding = json!({ "id": name, "cassette": self.cassette.to_string_lossy() });
        routed.server_name.into_iter().for_each(|server_name| binding["serverName"] = server_name.into());
        let echo =
            json!({ "id": "dsh-test-echo", "config": { "root": root.to_string_lossy(), "bindings": [binding] } });
        say(format!("To see it in the Echo tab of the dsh-test bundle, add this to a patch:\n- {echo}"));
        if routed.needs_recorder {
            say(format!(
                "Before DSH, start: dsh-test mcp record --mode append -o {cassette} --http <the row's own url>"
            ));
        }
        Ok(())
    }
}

impl Recovery {
    fn read(path: &Path) -> Result<Self, Diagnostic> {
        let recovery = serde_json::from_str::<Self>(&files::read_text(path)?).ok();
        recovery.filter(|it| it.profile_recovery_version == RECOVERY_VERSION).ok_or_else(|| {
            let cause = format!("{} is not a recovery file that this dsh-test reads", path.display());
            Diagnostic::input(cause, "name one that `dsh-test mcp profile patch` wrote")
        })
    }
}
