//! Defects that show in the tarball alone. A defect is fatal only if users will really hit it.

mod code;
mod credentials;
mod declarations;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use super::{Package, paths};
use crate::finding::Location;
pub(super) use credentials::CredentialScanner;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Defect {
    pub kind: DefectKind,
    /// False for a warning.
    pub fatal: bool,
    /// One line that names the file and who refers to it.
    pub message: String,
    /// The missing or offending file.
    pub path: Option<String>,
    /// The offending file, or the one that names the missing file.
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DefectKind {
    NoBundle,
    MissingPatch,
    InvalidPatch,
    MissingEntry,
    MissingClient,
    MissingImport,
    Syntax,
    ManifestBom,
    LocalDependency,
    Credential,
}

impl Defect {
    /// A defect of package.json, unless `at` says otherwise.
    fn new(kind: DefectKind, fatal: bool, path: Option<&str>, message: &str) -> Self {
        Self {
            kind,
            fatal,
            message: paths::one_line(message),
            path: path.map(str::to_owned),
            location: Location::manifest(),
        }
    }

    fn at(self, file: &str, line: Option<usize>) -> Self {
        Self { location: Location::new(file, line), ..self }
    }
}

/// Fatal defects come first. A file is reported once for each kind, however many refer to it.
pub fn inspect(package: &Package) -> Vec<Defect> {
    let mut defects = Vec::from_iter(declarations::byte_order_mark(package));
    defects.extend(declarations::bundle(package));
    defects.extend(declarations::client(package));
    defects.extend(code::missing_entries(package));
    defects.extend(declarations::unused_entries(package));
    defects.extend(code::broken_scripts(package));
    defects.extend(declarations::local_dependencies(package));
    defects.extend(package.credentials.iter().cloned());
    defects.sort_by_key(|defect| !defect.fatal);
    let mut seen = HashSet::new();
    defects.retain(|defect| seen.insert((defect.kind, defect.path.as_ref().unwrap_or(&defect.message).clone())));
    defects
}
