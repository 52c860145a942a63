//! A cassette's file, which one process at a time may write.

use std::fs::{self, File, TryLockError};
use std::io::{BufReader, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Cassette;
use super::reader::is_blank;
use crate::support::diagnostic::Diagnostic;

/// A client may start its session while the process that it probed with is still ending.
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// The system frees the lock when this process ends, however it ends.
pub struct Locked {
    pub(super) file: File,
    pub(super) path: PathBuf,
}

impl Locked {
    /// Creates the file if there is none, and changes nothing that it holds.
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let (failed, started) = (|error| Diagnostic::unwritable(path, error), Instant::now());
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        // Opened anew each time, since the process that holds it may put another file in its place.
        while started.elapsed() < LOCK_WAIT {
            let file =
                File::options().read(true).write(true).create(true).truncate(false).open(path).map_err(failed)?;
            if !file.metadata().map_err(failed)?.is_file() {
                let cause = format!("{} is not a file", path.display());
                return Err(Diagnostic::input(cause, "name a file for the cassette"));
            }
            if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Ok(Self { file, path: path.to_owned() });
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let cause = format!("another process is recording to {}", path.display());
        Err(Diagnostic::input(cause, "let it end, or name another file"))
    }

    /// `None` if the file is blank.
    pub fn cassette(&self) -> Result<Option<Cassette>, Diagnostic> {
        if is_blank(&mut BufReader::new(&self.file)) {
            return Ok(None);
        }
        (&self.file).rewind().map_err(|error| Diagnostic::unreadable(&self.path, error))?;
        Cassette::read_from(&self.file, &self.path).map(Some)
    }
}
