//! The cache directory as a whole: who is using it, and what in it is ours.

mod entry;
mod folder;
mod last_use;
mod lease;
mod limit;
mod sections;

pub use entry::{Entry, key};
pub use folder::Folder;
pub use last_use::LastUse;
pub use lease::{is_in_use, share, take};
pub use limit::{limit, note_use, trim};
pub use sections::{Section, contents};

use std::path::PathBuf;

use super::process::Env;

pub fn root(env: &Env) -> PathBuf {
    let chosen =
        env.get("DSH_TEST_CACHE_DIR").filter(|path| !path.is_empty()).and_then(|path| std::path::absolute(path).ok());
    chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("dsh-test"))
}
