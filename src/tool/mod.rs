//! The tools that agents call: their arguments, guards and results.
//!
//! The DSH bundle and the MCP server only carry calls here, so neither can be laxer than the other.

mod answer;
mod call;
mod definition;
pub mod parity;
mod progress;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod workspace;

pub use answer::Answer;
pub use call::Call;
pub use definition::{Definition, Name};
pub use progress::{Steps, Update};
pub use workspace::Workspace;
