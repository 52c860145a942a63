//! Why a plugin could not be read, and whose problem that is.

use std::io;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct SubjectError {
    pub cause: String,
    pub fix: String,
    pub kind: SubjectErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubjectErrorKind {
    /// The user named something that cannot be tested.
    Input,
    /// No git, an unreachable remote, a full disk.
    Machine,
}

impl SubjectError {
    pub(super) fn input(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into(), kind: SubjectErrorKind::Input }
    }

    pub(super) fn machine(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into(), kind: SubjectErrorKind::Machine }
    }

    pub(super) fn unreadable(path: &Path, error: &io::Error) -> Self {
        use io::ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
        let cause = format!("cannot read {}: {error}", path.display());
        match error.kind() {
            NotFound | PermissionDenied | NotADirectory | IsADirectory => {
                Self::input(cause, "check that it exists and that you may read it")
            }
            _ => Self::machine(cause, "check the disk that holds it, then run again"),
        }
    }

    pub(super) fn temporary_file(error: io::Error) -> Self {
        Self::machine(
            format!("cannot write in {}: {error}", std::env::temp_dir().display()),
            "free some space there, or point TMPDIR at another directory",
        )
    }
}
