//! What a run says while it is under way.

use super::{Stage, StageId, TestResult};
use crate::report::Finding;
use crate::support::diagnostic::Verdict;

/// Attempts count from 1. With more than one, their events interleave.
#[derive(Clone, Debug)]
pub enum Event {
    RunStarted {
        scenario: String,
        source: String,
        host: String,
        attempts: u32,
        /// Then `source` is the folder of a user's profile.
        is_rehearsal: bool,
    },
    /// The run is a matrix. Its attempts are numbered on from host to host, and these are their names.
    MatrixStarted(Vec<String>),
    /// A choice that was made for the user.
    Notice(String),
    /// Something that the user must not miss, such as running without a sandbox.
    Caution(String),
    StageStarted {
        attempt: u32,
        stage: StageId,
    },
    /// What a slow stage is doing now, such as building the host image.
    Activity {
        attempt: u32,
        text: String,
    },
    TestEnded(TestResult),
    StageEnded {
        attempt: u32,
        stage: Stage,
        findings: Vec<Finding>,
    },
    /// The terminal belongs to a shell until the attempt ends.
    ShellOpened {
        stage: StageId,
        /// What to look at, and where it is.
        places: Vec<(&'static str, String)>,
    },
    AttemptEnded {
        attempt: u32,
        verdict: Verdict,
        duration_ms: u64,
    },
}
