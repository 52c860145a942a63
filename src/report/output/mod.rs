//! Turns events and reports into text.
//!
//! Any string in a report may come from a plugin, so each passes through `support::text`, `markup` or `html::parts` on
//! its way out.

pub mod files;
pub mod github;
#[cfg(test)]
mod hostile_tests;
pub mod html;
mod junit;
pub mod lines;
mod markdown;
pub mod markup;
mod matrix;
mod progress;
#[cfg(test)]
pub mod samples;
pub mod sarif;
mod summary;
mod usage;
pub mod wording;

pub use html::html;
pub use junit::{junit, junit_of_matrix};
pub use markdown::markdown;
pub use progress::Progress;
pub use sarif::sarif;
pub use summary::summary;
pub use wording::{decisive_stage, elapsed_ms};
