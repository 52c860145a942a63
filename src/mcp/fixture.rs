//! Copies a cassette to where it will be committed, unless it holds a secret.

use std::path::Path;
use std::path::PathBuf;

use super::cassette::{Redaction, scrub};
use super::{output, warn_of};
use crate::support::diagnostic::Diagnostic;
use crate::support::files;

/// The copy is `name` in `folder`, which it may not leave. Returns its path.
pub fn export_fixture(
    cassette: &Path,
    folder: &Path,
    name: &Path,
    may_replace: bool,
    redaction: Redaction,
) -> Result<PathBuf, Diagnostic> {
    let (out, shown) = (files::inside(folder, name)?, folder.join(name));
    if out.exists() && !may_replace {
        return Err(Diagnostic::input(format!("{} already exists", shown.display()), "pass --force to replace it"));
    }
    let scrubbed = scrub(cassette, redaction)?;
    warn_of(cassette, &scrubbed.warnings);
    if !scrubbed.leaks.is_empty() {
        let cause = format!("{} holds secrets:\n{}", cassette.display(), output::leaks(&scrubbed.leaks).trim_end());
        return Err(Diagnostic::input(cause, "run `dsh-test mcp redact` on it, and export the result"));
    }
    files::write(&out, &scrubbed.text).map(|()| shown)
}
