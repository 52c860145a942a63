//! The result of a run, and the events that lead to it.

mod event;
mod matrix;
mod model;
mod repeat;

pub use event::Event;
pub use matrix::HostResult;
pub use model::*;
pub use repeat::aggregate;
