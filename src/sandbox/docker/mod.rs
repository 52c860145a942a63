//! Sandboxes as Docker containers. Nothing outside this module knows bollard.

mod archive;
mod container;
mod discovery;
mod engine;
mod owner;
mod settings;

pub use container::Container;
pub use engine::{Engine, Image};
pub use settings::{Purpose, SANDBOX_UID};
