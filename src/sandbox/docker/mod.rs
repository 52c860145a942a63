//! Sandboxes as Docker containers. Nothing outside this module knows bollard.

mod archive;
mod container;
mod discovery;
mod engine;
mod holdings;
mod owner;
mod settings;
mod shell;

pub use container::Container;
pub use engine::{Engine, Image};
pub use holdings::Holdings;
pub use settings::{Purpose, SANDBOX_UID};
pub use shell::{OpenShell, Shell, Window};
