//! Turns events and reports into text.
//!
//! Any string in a report may come from a plugin, so each passes through `text`, `markup` or `html/parts`
//! on its way out.

mod html;
mod junit;
mod lines;
mod markdown;
mod markup;
mod matrix;
mod progress;
mod sarif;
mod shell;
mod size;
mod summary;
mod text;
mod wording;

pub mod comparison;
pub mod github;
pub mod mcp;
pub mod survey;

#[cfg(test)]
mod hostile_tests;
#[cfg(test)]
pub(crate) mod samples;

pub use html::html;
pub use junit::{junit, junit_of_matrix};
pub use markdown::markdown;
pub use progress::Progress;
pub use sarif::sarif;
pub use shell::shell_command;
pub use size::size;
pub use summary::summary;
pub use text::plain_lines;
pub use wording::{counted, decisive_stage, elapsed_ms};
