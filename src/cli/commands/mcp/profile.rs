//! `dsh-test mcp profile`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::record::DEFAULT_LISTEN;
use crate::cassette::Cassette;
use crate::cli::commands::printing::say;
use crate::cli::output;
use crate::files;
use crate::finding::Trouble;
use crate::mcp::profile::{Mode, Routing, route};

const RECOVERY_VERSION: u32 = 1;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a copy of a configuration in which one MCP row goes through a cassette
    Patch(Patch),
    /// Write the configuration as it was
    Restore {
        /// The file that `patch` saved
        #[arg(long, value_name = "FILE")]
        recovery: PathBuf,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Patch {
    /// The cordis.yml or patch file that configures the row; it is only read
    #[arg(long, value_name = "FILE")]
    source: PathBuf,
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Where to save the original, which may hold credentials
    #[arg(long, value_name = "FILE")]
    recovery: PathBuf,
    /// The row's id
    #[arg(long, value_name = "ID")]
    server_row: String,
    /// Relative to --root
    #[arg(long, value_name = "FILE")]
    cassette: PathBuf,
    /// The directory of the cassette and of the replay's log
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    /// Names the log, ID.replay.jsonl [default: the row's id]
    #[arg(long, value_name = "ID")]
    cassette_id: Option<String>,
    #[arg(long, default_value = "replay")]
    mode: Mode,
    /// Write only that row, as a patch for `dsh --patch`
    #[arg(long)]
    overlay: bool,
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

impl Command {
    pub fn run(self) -> Result<(), Trouble> {
        match self {
            Self::Patch(patch) => patch.run(),
            Self::Restore { recovery, out } => {
                files::keep_apart(&out, &recovery)?;
                files::write_private(&out, &Recovery::read(&recovery)?.source)?;
                say(format!("wrote {}", out.display()));
                Ok(())
            }
        }
    }
}

impl Patch {
    fn run(self) -> Result<(), Trouble> {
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
            return Err(Trouble::new(cause, "name another file for --recovery, or delete that one"));
        }
        let recovery = Recovery {
            profile_recovery_version: RECOVERY_VERSION,
            server_row: row.clone(),
            row: routed.original,
            source,
        };
        files::write_private(&self.recovery, &output::json(&recovery))?;
        // Other rows, and this one unless it replays, keep their credentials.
        files::write_private(&self.out, if self.overlay { &routed.overlay } else { &routed.whole })?;
        say(format!("wrote {}, and saved the original in {}", self.out.display(), self.recovery.display()));
        if routed.needs_recorder {
            say(format!(
                "Before DSH, start: dsh-test mcp record --mode append -o {cassette} --http <the row's own url>"
            ));
        }
        Ok(())
    }
}

impl Recovery {
    fn read(path: &Path) -> Result<Self, Trouble> {
        let recovery = serde_json::from_str::<Self>(&files::read_text(path)?).ok();
        recovery.filter(|it| it.profile_recovery_version == RECOVERY_VERSION).ok_or_else(|| {
            let cause = format!("{} is not a recovery file that this dsh-test reads", path.display());
            Trouble::new(cause, "name one that `dsh-test mcp profile patch` wrote")
        })
    }
}
