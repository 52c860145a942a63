//! The observers: what they see in a sandbox, and what they cannot.

mod coverage;
mod files;
mod host_files;
mod processes;
mod resources;
mod trace;

pub use coverage::coverage;
pub use files::{Ending, FileKind, Files, PLUGIN_ROOT, Seen, TEMPORARY_ROOT, Watch, Writer};
pub use host_files::{HostFiles, Ownership, mask_ids};
pub use processes::kill_all;
pub use resources::{Resources, Shortages};
pub use trace::Trace;

pub use crate::report::Activity;
