//! The tools that agents call: their arguments, guards and results.
//!
//! The DSH bundle and the MCP server only carry calls here, so neither can be laxer than the other.

mod answer;
mod call;
mod definition;
mod parity;
mod progress;
mod server;
mod single_call;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tools;
mod workspace;

pub use answer::Answer;
pub use call::Call;
pub use definition::{Definition, Name};
pub use progress::{Steps, Update};
pub use server::serve;
pub use single_call::answer_one_call;
pub use tools::{Reply, Tools};
pub use workspace::Workspace;
