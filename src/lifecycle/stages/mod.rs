//! The things that are done to a host. Each takes what it needs as arguments, and returns the facts that it saw.
//!
//! Nothing here records a finding, or knows whom it runs for: the subject, a companion or the control. An error means
//! that a stage could not do its work.

pub mod assemble;
pub mod boot;
pub mod browser;
pub mod calls;
pub mod cleanup;
mod files;
pub mod install;
pub mod machine;
mod pack_dir;
pub mod package;
pub mod parity;
pub mod register;
pub mod toggle;

pub use assemble::Assembly;
pub use browser::Browsed;
pub use calls::{Exercised, Manner};
pub use cleanup::{Leftovers, Traces};
pub use files::{Difference, FileChange, FileChanges, Overwritten, Used};
pub use install::{Installation, Removal};
pub use package::{PackNotes, SkippedScript, Tarball};
pub use parity::SurfaceRun;
pub use register::{Lingered, Registrations, RouteAnswer, Updated};
pub use toggle::{Cycled, Disabled, Reenabled};
