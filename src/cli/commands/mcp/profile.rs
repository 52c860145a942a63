//! `dsh-test mcp profile`.

use std::path::PathBuf;

use crate::mcp::profile::{Mode, Rewrite, restore};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::say;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a copy of a configuration in which one MCP row goes through a cassette
    Patch(Patch),
    /// Write the configuration as it was
    Restore {
        /// The file that `patch` saved
        #[arg(long, value_name = "FILE")]
        recovery: PathBuf,
        /// Where to write it
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Patch {
    /// The cordis.yml or patch file that configures the row; it is only read
    #[arg(long, value_name = "FILE")]
    source: PathBuf,
    /// Where to write it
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

impl Command {
    pub fn run(self) -> Result<(), Diagnostic> {
        match self {
            Self::Patch(Patch { source, out, recovery, server_row, cassette, root, cassette_id, mode, overlay }) => {
                Rewrite { source, out, recovery, server_row, cassette, root, cassette_id, mode, overlay }.run()
            }
            Self::Restore { recovery, out } => {
                restore(&recovery, &out).map(|()| say(format!("wrote {}", out.display())))
            }
        }
    }
}
