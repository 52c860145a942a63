//! The things that are done to a host. Each takes what it needs as arguments, and returns the facts that it saw.
//!
//! Nothing here records a finding, or knows whom it runs for: the subject, a companion or the control. An error means
//! that a stage could not do its work.

mod arguments;
pub mod assemble;
pub mod boot;
pub mod browser;
pub mod calls;
pub mod cleanup;
pub mod copy;
pub mod coverage;
pub mod exercises;
mod files;
pub mod history;
pub mod idle;
pub mod install;
pub mod machine;
mod pack_dir;
pub mod package;
pub mod parity;
pub mod prompt;
pub mod rebuild;
pub mod register;
mod reuse;
pub mod routes;
pub mod steps;
pub mod toggle;

pub use arguments::made_up;
pub use assemble::Assembly;
pub use browser::Browsed;
pub use calls::{Called, MadeUpCall};
pub use cleanup::{Leftovers, Traces};
pub use exercises::{Exercised, Manner};
pub use files::{Difference, FileChange, FileChanges, Overwritten, Used};
pub use history::Compacted;
pub use idle::{Rested, Stalled};
pub use install::{Installation, Removal};
pub use package::{PackNotes, SkippedScript, Tarball};
pub use parity::SurfaceRun;
pub use prompt::{Braced, InPresets, Prompted};
pub use register::{Lingered, Registrations, RouteAnswer, Updated};
pub use routes::{ForeignAnswer, Knocked};
pub use toggle::{Cycled, Disabled, Reenabled};
