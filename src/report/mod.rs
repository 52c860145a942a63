//! The result of a run, and the events that lead to it.

mod event;
mod model;

pub use event::Event;
pub use model::*;
