//! Claims the output directory, and keeps room in it for the reports.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::support::diagnostic::{Code, Diagnostic};

const RESERVE_FILE: &str = ".reserved";
const RESERVE_BYTES: usize = 512 * 1024;

pub struct RunDir {
    pub path: PathBuf,
}

impl RunDir {
    /// Checks a directory that the user named, and changes nothing.
    pub fn check(path: &Path) -> Result<(), Diagnostic> {
        let refuse = |cause: &str| {
            Err(Code::SourceInvalid
                .because(format!("the output directory {} {cause}", path.display()))
                .with_fix("give --output a directory that is empty or absent"))
        };
        // Without its trailing slash, or a symlink would be followed.
        match fs::symlink_metadata(path.components().collect::<PathBuf>()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => refuse(&format!("cannot be used: {error}")),
            Ok(metadata) if metadata.is_symlink() => refuse("is a symlink"),
            Ok(metadata) if !metadata.is_dir() => refuse("is a file"),
            Ok(_) if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) => refuse("is not empty"),
            Ok(_) => Ok(()),
        }
    }

    pub fn create(path: PathBuf) -> Result<Self, Diagnostic> {
        fs::create_dir_all(&path).map_err(|error| Diagnostic::no_storage(&path, &error))?;
        // If the disk is full already, the first log finds that out.
        let _ = fs::write(path.join(RESERVE_FILE), vec![1; RESERVE_BYTES]);
        Ok(Self { path })
    }

    /// Gives back the reserved space, so that the reports fit on a disk that has filled up.
    pub fn release_reserve(&self) {
        let _ = fs::remove_file(self.path.join(RESERVE_FILE));
    }

    /// Writes whole or not at all, so that nobody reads half a report.
    pub fn write(&self, relative: &str, text: &str) -> Result<(), Diagnostic> {
        let path = self.path.join(relative);
        let partial = path.with_extension("partial");
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&partial, text)?;
            fs::rename(&partial, &path)
        };
        write().map_err(|error| {
            let _ = fs::remove_file(&partial);
            Diagnostic::no_storage(&path, &error)
        })
    }
}
