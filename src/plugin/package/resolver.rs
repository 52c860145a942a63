//! Runs oxc_resolver over the names in a tarball, with no file on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use oxc_resolver::{FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric};

use crate::plugin::paths;

const ROOT: &str = "/package";
/// To `require` these are part of a name. The resolver would start a query or a fragment, as bundlers do.
const DISGUISES: [(&str, &str); 2] = [("?", "\u{f03f}"), ("#", "\u{f023}")];

#[derive(Debug)]
pub struct Resolver {
    /// Tries names until a file has one, as `require` does.
    searching: ResolverGeneric<Names>,
    /// Finds every file, so that a target of `exports` is named even when it is not packed.
    mapping: ResolverGeneric<Names>,
}

#[derive(Clone, Debug, Default)]
struct Names {
    files: Arc<BTreeSet<String>>,
    /// The text of each package.json, by its path.
    manifests: Arc<BTreeMap<String, String>>,
    has_every_file: bool,
}

impl Resolver {
    pub fn new(files: BTreeSet<String>, manifests: BTreeMap<String, String>) -> Self {
        let names = Names { files: files.into(), manifests: manifests.into(), has_every_file: false };
        let over = |names| ResolverGeneric::new_with_file_system(names, options());
        Self { mapping: over(Names { has_every_file: true, ..names.clone() }), searching: over(names) }
    }

    /// The file that a path stands for, with one of these extensions, or as a directory.
    pub fn search(&self, path: &str, extensions: &[&str]) -> Option<String> {
        let options = ResolveOptions { extensions: owned(extensions), ..options() };
        let specifier =
            DISGUISES.iter().fold(format!("./{path}"), |text, (sign, disguise)| text.replace(sign, disguise));
        inside(self.searching.clone_with_options(options).resolve(ROOT, &specifier).ok()?.path())
    }

    /// Where `exports` or `imports` leads, whether or not the file is there. `None` is another package.
    pub fn map(&self, directory: &str, specifier: &str, conditions: &[&str]) -> Result<Option<String>, ResolveError> {
        let options = ResolveOptions { condition_names: owned(conditions), ..options() };
        match self.mapping.clone_with_options(options).resolve(Path::new(ROOT).join(directory), specifier) {
            Ok(found) => Ok(inside(found.path())),
            Err(ResolveError::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// No other package is looked for.
fn options() -> ResolveOptions {
    ResolveOptions { modules: Vec::new(), node_path: false, symlinks: false, ..ResolveOptions::default() }
}

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}

fn inside(path: &Path) -> Option<String> {
    let name = paths::portable(path.strip_prefix(ROOT).ok()?);
    Some(DISGUISES.iter().fold(name, |text, (sign, disguise)| text.replace(disguise, sign)))
}

impl FileSystem for Names {
    fn new() -> Self {
        Self::default()
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        inside(path).and_then(|name| self.manifests.get(&name).cloned()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let name = inside(path).ok_or(io::ErrorKind::NotFound)?;
        let folder = format!("{name}/");
        let is_folder =
            name == "." || self.files.range(folder.clone()..).next().is_some_and(|it| it.starts_with(&folder));
        Ok(FileMetadata::new(self.has_every_file || self.files.contains(&name), is_folder, false))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, _: &Path) -> Result<PathBuf, ResolveError> {
        Err(io::Error::from(io::ErrorKind::InvalidInput).into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}
