//! The `dsh_test` tool that agents call: its arguments, guards and result.
//!
//! The DSH bundle and the MCP server only carry calls here, so neither can be laxer than the other.

mod answer;
mod call;
mod definition;
mod progress;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod workspace;

use std::fmt::Display;

pub use answer::Answer;
pub use call::Call;
pub use definition::{Definition, NAME};
pub use progress::{Steps, Update};
pub use workspace::Workspace;

/// Why a call may not run, with the fix.
#[derive(Debug, thiserror::Error)]
#[error("{cause}\nfix: {fix}")]
pub struct Denial {
    cause: String,
    fix: String,
}

impl Denial {
    fn new(cause: impl Display, fix: impl Display) -> Self {
        Self { cause: cause.to_string(), fix: fix.to_string() }
    }
}
