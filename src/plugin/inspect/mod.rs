//! Defects that show in the tarball alone. A defect is fatal only if users will really hit it.

mod code;
pub(super) mod credentials;
mod declarations;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::{Package, paths};
use crate::support::diagnostic::{Code, Diagnostic, Location, Severity, TopicKind};
pub use credentials::CredentialScanner;

/// Points at package.json. `path` is the missing or offending file.
fn defect(code: Code, is_fatal: bool, path: Option<&str>, message: &str) -> Diagnostic {
    let severity = if is_fatal { Severity::Error } else { Severity::Warning };
    let defect = code.because(paths::one_line(message)).with_severity(severity).at(Location::manifest());
    path.into_iter().fold(defect, |defect, path| defect.about(TopicKind::Path, path))
}

/// Fatal defects come first. A file is reported once for each kind, however many refer to it.
pub fn inspect(package: &Package) -> Vec<Diagnostic> {
    let mut defects = Vec::from_iter(declarations::byte_order_mark(package));
    defects.extend(declarations::bundle(package));
    defects.extend(declarations::client(package));
    defects.extend(code::missing_entries(package));
    defects.extend(declarations::unused_entries(package));
    defects.extend(code::broken_scripts(package));
    defects.extend(code::undeclared_imports(package));
    defects.extend(declarations::local_dependencies(package));
    defects.extend(package.credentials.iter().cloned());
    defects.sort_by_key(|defect| !defect.is_error());
    let mut seen = BTreeSet::new();
    defects.retain(|defect| {
        seen.insert((defect.code, defect.names(TopicKind::Path).next().unwrap_or(&defect.message).to_owned()))
    });
    defects
}
