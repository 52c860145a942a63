//! An error that has no finding code, since it arises outside a lifecycle.

use std::fmt::Display;
use std::path::Path;

/// Why a command or a call cannot do its job, with the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}\nfix: {fix}")]
pub struct Trouble {
    pub cause: String,
    pub fix: String,
}

impl Trouble {
    pub fn new(cause: impl Display, fix: impl Display) -> Self {
        Self { cause: cause.to_string(), fix: fix.to_string() }
    }

    pub fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot read {}: {cause}", path.display()), "check the path, and that you may read it")
    }

    pub fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::new(
            format!("cannot write {}: {cause}", path.display()),
            "check the path, its permissions and the free space",
        )
    }
}
