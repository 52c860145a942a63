//! The folder that every path has to stay in.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::Invalid;
use crate::support::files;

/// Canonical.
pub struct Root(PathBuf);

impl Root {
    pub fn open(folder: &Path) -> Result<Self, Invalid> {
        let shown = folder.display().to_string();
        let root = dunce::canonicalize(folder).map_err(|error| failed(&shown, &error))?;
        root.is_dir().then_some(Self(root)).ok_or_else(|| unsafe_path(&shown, "is not a directory"))
    }

    pub fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, Invalid> {
        self.find(path, limit)?
            .ok_or_else(|| Invalid::new("ENOENT", format!("{path} does not exist"), "check the path"))
    }

    /// `None` if there is no such file.
    pub(super) fn find(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Invalid> {
        let (file, mut bytes) = (self.locate(path)?, Vec::new());
        match fs::metadata(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Ok(facts) if !facts.is_file() => return Err(unsafe_path(path, "is not a regular file")),
            _ => {}
        }
        File::open(file)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|it| failed(path, &it))?;
        if bytes.len() as u64 > limit {
            let cause = format!("{path} is over the limit of {} MiB", limit >> 20);
            return Err(Invalid::new("INPUT_TOO_LARGE", cause, "split it"));
        }
        Ok(Some(bytes))
    }

    /// The file appears whole or not at all, replaces none, and is read back. Returns its path from the root.
    pub(super) fn publish(&self, folder: &str, name: &str, text: &str) -> Result<String, Invalid> {
        let place = self.locate(folder)?;
        let draft = files::draft(&place, text, false).map_err(|error| failed(folder, &error))?;
        match draft.persist_noclobber(place.join(name)).map_err(|failure| failure.error) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(failed(folder, &error)),
            _ => {}
        }
        let path = place.strip_prefix(&self.0).unwrap_or(&place).join(name);
        let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        if self.read(&path, text.len() as u64).is_ok_and(|bytes| bytes == text.as_bytes()) {
            return Ok(path);
        }
        Err(Invalid::new(
            "WRITE_VERIFY_FAILED",
            format!("{path} does not hold the report"),
            "delete it, and verify again",
        ))
    }

    fn locate(&self, path: &str) -> Result<PathBuf, Invalid> {
        if path.is_empty() || Path::new(path).has_root() {
            return Err(unsafe_path(path, "is not a relative path"));
        }
        // Collecting drops a last `/` or `.`, through which a link would be followed.
        let joined: PathBuf = self.0.join(path).components().collect();
        if joined.is_symlink() {
            return Err(unsafe_path(path, "is a symlink"));
        }
        let real = files::destination(&joined).filter(|real| real.starts_with(&self.0));
        real.ok_or_else(|| unsafe_path(path, "leads outside the workspace root"))
    }
}

fn unsafe_path(path: &str, fault: &str) -> Invalid {
    let fix = "give a path relative to the workspace root, which stays inside it and is no symlink";
    Invalid::new("UNSAFE_PATH", format!("{path:?} {fault}"), fix)
}

fn failed(path: &str, error: &io::Error) -> Invalid {
    let code = match error.kind() {
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::PermissionDenied => "EACCES",
        ErrorKind::NotADirectory => "ENOTDIR",
        ErrorKind::AlreadyExists => "EEXIST",
        ErrorKind::StorageFull => "ENOSPC",
        ErrorKind::ReadOnlyFilesystem => "EROFS",
        ErrorKind::InvalidFilename => "ENAMETOOLONG",
        _ => "EIO",
    };
    Invalid::new(code, format!("cannot use {path}: {error}"), "check the path, its permissions and the free space")
}
