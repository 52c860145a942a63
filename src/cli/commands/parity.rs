//! `dsh-test parity`. Its output and its exit codes are dsh-action-parity's.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::cli::flags::cause_of;
use crate::parity::{self, Invalid, Root};
use crate::support::process::{note, print};

const INVALID: u8 = 1;
const FAILED: u8 = 2;

pub const EXIT_CODES: &str =
    "Exit codes: 0 verified, 2 parity failed, 1 invalid input. A lifecycle's 1 and 2 are the reverse.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a manifest, and print its actions
    Inspect(Inputs),
    /// Check files and observations against a manifest, and publish a report
    #[command(after_help = EXIT_CODES)]
    Verify {
        #[command(flatten)]
        inputs: Inputs,
        /// What each case did on each surface, as JSON Lines
        #[arg(long, value_name = "FILE")]
        observations: String,
        /// The folder for the report
        #[arg(long, value_name = "DIR")]
        artifact_dir: String,
    },
}

#[derive(clap::Args)]
pub struct Inputs {
    /// The directory that every path is relative to, and must stay in
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace_root: PathBuf,
    /// The action-parity manifest
    #[arg(long, value_name = "FILE")]
    manifest: String,
}

impl Command {
    pub fn run(self) -> u8 {
        match self.answer() {
            Ok(answer) => {
                print(&format!("{answer}\n"));
                if answer["status"] == "failed" { FAILED } else { 0 }
            }
            Err(invalid) => refuse(&invalid),
        }
    }

    fn answer(self) -> Result<Value, Invalid> {
        match self {
            Self::Inspect(inputs) => parity::inspect(&Root::open(&inputs.workspace_root)?, &inputs.manifest),
            Self::Verify { inputs, observations, artifact_dir } => {
                parity::verify(&Root::open(&inputs.workspace_root)?, &inputs.manifest, &observations, &artifact_dir)
            }
        }
    }
}

/// The usual 2 would read as a failure of parity.
pub fn refuse_usage(error: &clap::Error) -> u8 {
    let is_bare = error.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
    let cause =
        if is_bare { "neither inspect nor verify was named".to_owned() } else { cause_of(error).replace("\n ", "") };
    refuse(&Invalid::new("INVALID_INPUT", cause, "see dsh-test parity --help"))
}

fn refuse(Invalid { code, error, fix }: &Invalid) -> u8 {
    note(json!({ "ok": false, "code": code, "error": error, "fix": fix }).to_string());
    INVALID
}
