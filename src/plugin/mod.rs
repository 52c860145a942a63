//! The plugin under test: where it comes from and what it holds.
//!
//! Nothing here runs plugin code or a package manager.

mod bundle;
mod errors;
mod git;
mod inspect;
mod lockfile;
mod manifest;
mod package;
mod packing;
mod paths;
mod project;
mod repository;
mod source;
mod source_map;
mod suggest;
#[cfg(test)]
pub(crate) mod testing;
mod yaml;

pub use bundle::Bundle;
pub use git::{GitCheckout, Login, fetch_git};
pub use inspect::{CredentialScanner, inspect};
pub use lockfile::Lockfile;
pub use manifest::Manifest;
pub use package::Package;
pub use packing::{Install, Manager, Overlooks, Packing};
pub use paths::portable as portable_path;
pub use project::{Ignored, Project, Reason, header as tar_header};
pub use repository::scenario_in_repository;
pub use source::Source;
pub use source_map::{Build, LineHits, MAX_MAP_BYTES, ScriptCounts, SourceMaps};
pub use yaml::parse as parse_yaml;
