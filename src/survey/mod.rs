//! A survey: a list of plugins, each through its lifecycle, and the folder that keeps the results.

mod commands;
pub mod compare;
mod definition;
mod folder;
mod journal;
pub mod list;
mod merge;
pub mod output;
mod record;
mod shard;
mod tally;
#[cfg(test)]
pub(crate) mod tests;

use std::fmt::Display;
use std::path::Path;

pub use commands::{merge_shards, run};
pub use definition::{Cell, Definition, Settings};
pub use folder::{DEFINITION_FILE, Folder, Survey};
pub use merge::{Gap, merge};
pub use record::{Note, Record};
pub use shard::Shard;
pub use tally::{CodeCount, HostCount, Tally};

use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::decode;

fn bad_input(cause: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
    Code::SourceInvalid.because(cause).with_fix(fix)
}

pub fn unreadable(path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic { code: Code::SourceInvalid, ..Diagnostic::unreadable(path, cause) }
}

/// Sees that a file is of format 1, before its other fields are trusted to mean what they do here.
pub fn read_versioned<T: serde::de::DeserializeOwned>(path: &Path, what: &str) -> Result<T, Diagnostic> {
    let damaged = |cause: &dyn Display| {
        bad_input(format!("{} is not {what}: {cause}", path.display()), "name one that dsh-test wrote, unedited")
    };
    let bytes = std::fs::read(path).map_err(|error| unreadable(path, error))?;
    let json: serde_json::Value = serde_json::from_str(&decode(&bytes)).map_err(|error| damaged(&error))?;
    match json.get("schemaVersion").and_then(serde_json::Value::as_u64) {
        Some(version @ 2..) => Err(bad_input(
            format!("{} has format {version}, and this dsh-test reads format 1", path.display()),
            "use the release that wrote it, or a later one",
        )),
        _ => serde_json::from_value(json).map_err(|error| damaged(&error)),
    }
}
