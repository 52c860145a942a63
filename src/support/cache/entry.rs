//! Files in the user's cache that several runs share.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Section;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::sha256;

const LOCK_POLL: Duration = Duration::from_millis(100);

/// One JSON value with a lock. A damaged or half-written entry reads as absent.
#[derive(Clone)]
pub struct Entry {
    path: PathBuf,
}

pub fn key(parts: &[&str]) -> String {
    sha256(parts.join("\0")).chars().take(16).collect()
}

impl Entry {
    pub fn new(cache: &Path, section: Section, key: &str) -> Self {
        Self::at(section.folder(cache).join(format!("{key}.json")))
    }

    pub(super) fn at(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let _ = File::options().write(true).open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
        self.peek()
    }

    /// A look that does not count as a use.
    pub(super) fn peek<T: DeserializeOwned>(&self) -> Option<T> {
        let text = fs::read_to_string(&self.path).ok()?;
        let (checksum, json) = text.split_once('\n')?;
        serde_json::from_str(json).ok().filter(|_| checksum == key(&[json]))
    }

    pub fn write(&self, value: &impl Serialize) -> Result<(), Diagnostic> {
        let write = || {
            let json = serde_json::to_string(value)?;
            fs::create_dir_all(self.folder())?;
            let mut file = tempfile::NamedTempFile::new_in(self.folder())?;
            write!(file, "{}\n{json}", key(&[&json]))?;
            file.persist(&self.path).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error: io::Error| Diagnostic::no_storage(&self.path, &error))
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }

    /// Held until the file is dropped or this process dies. Polls, so that waiting can be cancelled.
    pub async fn lock(&self, on_wait: impl FnOnce()) -> Result<File, Diagnostic> {
        let path = self.path.with_extension("lock");
        let file = fs::create_dir_all(self.folder()).and_then(|()| File::create(&path));
        let file = file.map_err(|error| Diagnostic::no_storage(&path, &error))?;
        let mut on_wait = Some(on_wait);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(Diagnostic::no_storage(&path, &error)),
                Err(TryLockError::WouldBlock) => on_wait.take().map_or((), |announce| announce()),
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}
