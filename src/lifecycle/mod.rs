//! Takes a plugin through its lifecycle. Nothing here prints: it emits events and returns outcomes.

mod attachments;
mod attempt;
mod checks;
mod guest;
mod matrix;
mod plan;
mod plugin;
mod recorder;
mod replays;
mod request;
mod run;
mod site;
mod stages;
mod trial;
mod upgrade;
mod visit;

pub use attachments::Attachments;
pub use checks::suggested_keeps;
pub use guest::{Guest, Loan};
pub use plan::check_case;
pub use plugin::Input;
pub use request::{HostChoice, Request};
pub use run::{Finished, default_jobs, run};
