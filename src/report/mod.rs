//! The result of a run, and the events that lead to it.

mod activity;
mod event;
mod matrix;
mod model;
mod repeat;

pub use activity::{Activity, Process};
pub use event::Event;
pub use matrix::HostResult;
pub use model::*;
pub use repeat::aggregate;
