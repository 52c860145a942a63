//! Temporary folders that a later run removes if their process is killed.
//!
//! Each holds a lock, which the system gives up when the process dies. Unlike a process id, it cannot mislead.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "dsh-test-";
const LOCK_FILE: &str = ".dsh-test-in-use";
/// Earlier releases kept copies of the source under these names, with no lock.
const UNLOCKED_PREFIXES: [&str; 2] = ["dsh-test-source-", "dsh-test-repository-"];
/// Longer than any run.
const UNLOCKED_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug)]
pub struct Scratch {
    /// Declared first, so that it is closed before the folder is removed.
    lock: File,
    folder: TempDir,
}

impl Scratch {
    /// Only the user can open it.
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        Self::adopt(builder.prefix(PREFIX).tempdir()?)
    }

    /// For an empty folder in the temporary directory, whose name starts with `dsh-test-`.
    pub fn adopt(folder: TempDir) -> io::Result<Self> {
        let mut lock = File::create_new(folder.path().join(LOCK_FILE))?;
        // An empty file tells a sweep that the lock is not taken yet, or that this file system has no locks.
        if lock.lock().is_ok() {
            lock.write_all(b"\n")?;
        }
        Ok(Self { lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn close(self) -> io::Result<()> {
        drop(self.lock);
        self.folder.close()
    }
}

/// Removes what dead runs left in `directory`. What cannot be removed is left for the next sweep.
pub fn sweep(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let Some(name) = name.to_str().filter(|name| name.starts_with(PREFIX)) else { continue };
        // This follows no link.
        let Ok(metadata) = entry.metadata() else { continue };
        let age = metadata.modified().ok().and_then(|time| time.elapsed().ok());
        if metadata.is_dir() && is_abandoned(&entry.path().join(LOCK_FILE)) {
            let _ = fs::remove_dir_all(entry.path());
        } else if UNLOCKED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && age > Some(UNLOCKED_LIFETIME) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_abandoned(lock: &Path) -> bool {
    fs::symlink_metadata(lock).is_ok_and(|file| file.is_file() && file.len() > 0)
        && File::options().read(true).write(true).open(lock).is_ok_and(|file| file.try_lock().is_ok())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_what_a_dead_run_left_is_swept() {
        let top = tempfile::tempdir().unwrap();
        let folder = |name| tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir_in(&top).unwrap();
        let (_live, _reports) = (Scratch::adopt(folder("dsh-test-live")).unwrap(), folder("dsh-test-reports"));
        let dead = Scratch::adopt(folder("dsh-test-dead")).unwrap();
        fs::write(dead.path().join(".env"), "").unwrap();
        dead.lock.unlock().unwrap();
        let starting = folder("dsh-test-starting");
        fs::write(starting.path().join(LOCK_FILE), "").unwrap();
        for (name, hours) in [("dsh-test-source-new", 1), ("dsh-test-source-old", 25), ("dsh-test-notes", 25)] {
            let written = SystemTime::now() - Duration::from_secs(hours * 3600);
            File::create(top.path().join(name)).unwrap().set_modified(written).unwrap();
        }

        sweep(top.path());

        let mut left: Vec<_> = fs::read_dir(&top).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(
            left,
            ["live", "notes", "reports", "source-new", "starting"]
                .map(|it| format!("{PREFIX}{it}"))
                .each_ref()
                .map(String::as_str)
        );
    }
}
