//! What a server offers a model: its tools, how they change, and whether their text is safe to read.

mod catalog;
mod change;
mod diff;
mod fail_on;
pub mod lint;
mod schema;
mod schema_changes;
mod snapshot;
#[cfg(test)]
mod tests;

pub use fail_on::FailOn;

pub use catalog::Catalog;
pub use change::{Change, Tier};
pub use diff::diff;
pub use schema::validator;
pub use snapshot::{DEFAULT_FILE, Snapshot, Tool};
