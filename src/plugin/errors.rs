//! Why a plugin could not be read, and whose problem that is.

use std::io;
use std::path::Path;

use crate::support::diagnostic::{Code, Diagnostic};

/// The user named something that cannot be tested.
pub fn invalid_source(cause: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
    Code::SourceInvalid.because(cause).with_fix(fix)
}

/// No git, an unreachable remote, a full disk.
pub fn unavailable_source(cause: impl Into<String>, fix: impl Into<String>) -> Diagnostic {
    Code::SourceUnavailable.because(cause).with_fix(fix)
}

pub fn unreadable_source(path: &Path, error: &io::Error) -> Diagnostic {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound, PermissionDenied};
    let cause = format!("cannot read {}: {error}", path.display());
    match error.kind() {
        NotFound | PermissionDenied | NotADirectory | IsADirectory => {
            invalid_source(cause, "check that it exists and that you may read it")
        }
        _ => unavailable_source(cause, "check the disk that holds it, then run again"),
    }
}

pub fn no_temporary_file(error: io::Error) -> Diagnostic {
    unavailable_source(
        format!("cannot write in {}: {error}", std::env::temp_dir().display()),
        "free some space there, or point TMPDIR at another directory",
    )
}
