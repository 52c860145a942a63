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

pub use answer::Answer;
pub use call::Call;
pub use definition::{Definition, NAME};
pub use progress::{Steps, Update};
pub use workspace::Workspace;
