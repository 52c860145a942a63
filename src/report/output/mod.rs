//! Turns events and reports into text.
//!
//! Any string in a report may come from a plugin, so each passes through `support::text`, `markup` or `html::parts` on
//! its way out.

pub mod coverage;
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
mod rehearsal;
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
pub use summary::{summary, summary_of_scenarios};
pub use wording::{decisive_stage, elapsed_ms};

use crate::support::diagnostic::{Diagnostic, Location};

/// Gives a finding's line, with its path from the root of the repository.
pub type InRepository<'a> = dyn Fn(&Diagnostic) -> Option<Location> + 'a;
