//! The cache directory.
//!
//! An entry appears by rename and is checked whenever it is read, so processes share it without locks, and a crash
//! costs at most a download.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, Semaphore};

use super::Download;
use super::fault::{Failure, FaultKind};
use super::integrity::Integrity;
use super::source::Source;
use crate::support::cache::{Section, note_use};
use crate::support::text::sha256;

/// Bounds the threads that hash and rewrite, and with them the memory.
const BLOCKING_JOBS: usize = 4;
/// A temporary file this old was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub(super) struct Cache(Arc<Inner>);

struct Inner {
    root: PathBuf,
    jobs: Arc<Semaphore>,
    claims: Mutex<HashMap<PathBuf, Weak<AsyncMutex<()>>>>,
    sweep: Once,
}

/// A verified file, held open so that another process cannot take it away.
pub(super) struct Stored {
    pub download: Download,
    pub file: File,
    pub length: u64,
}

impl Cache {
    pub fn new(root: PathBuf) -> Cache {
        let jobs = Arc::new(Semaphore::new(BLOCKING_JOBS));
        Cache(Arc::new(Inner { root, jobs, claims: Mutex::default(), sweep: Once::new() }))
    }

    pub fn path(&self, section: Section, name: &str) -> PathBuf {
        section.folder(&self.0.root).join(name)
    }

    /// Where to keep what `source` says about `key`. Another credential may be told something else.
    pub fn path_for(&self, section: Section, source: &Source, key: &str) -> PathBuf {
        let credential = source.authorization(&source.base).unwrap_or_default();
        self.path(section, &sha256(format!("{}\n{credential}\n{key}", source.base)))
    }

    pub fn file_path(&self, integrity: &Integrity) -> PathBuf {
        self.path(Section::Files, &format!("{}-{}", integrity.algorithm.name(), hex::encode(&integrity.digest)))
    }

    /// Waits until nothing else in this process is filling `path`, so that one download serves all who want it.
    pub async fn claim(&self, path: &Path) -> OwnedMutexGuard<()> {
        let claim = {
            let mut claims = self.0.claims.lock();
            claims.retain(|_, claim| claim.strong_count() > 0);
            let claim = claims.get(path).and_then(Weak::upgrade).unwrap_or_default();
            claims.insert(path.to_owned(), Arc::downgrade(&claim));
            claim
        };
        claim.lock_owned().await
    }

    /// Runs file work off the async threads.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cache) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let permit = self.0.jobs.clone().acquire_owned().await;
        let cache = self.clone();
        let job = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&cache)
        });
        job.await.map_err(|error| self.failure(io::Error::other(error)))?
    }

    pub fn failure(&self, error: io::Error) -> Failure {
        Failure::new(FaultKind::Cache, format!("cannot use the cache in {}: {error}", self.0.root.display()))
    }

    pub fn temporary(&self) -> io::Result<NamedTempFile> {
        let directory = Section::Partial.folder(&self.0.root);
        self.0.sweep.call_once(|| remove_abandoned(&directory));
        fs::create_dir_all(&directory)?;
        NamedTempFile::new_in(directory)
    }

    /// Writes a small entry in one step.
    pub fn write(&self, path: &Path, text: &str) -> io::Result<()> {
        let mut temporary = self.temporary()?;
        temporary.write_all(text.as_bytes())?;
        publish(temporary, path).map(drop)
    }

    /// The file with this hash, if it is here and intact. A damaged one is removed.
    pub async fn verified(&self, integrity: &Integrity) -> Result<Option<Stored>, Failure> {
        let integrity = integrity.clone();
        self.blocking(move |cache| {
            let path = cache.file_path(&integrity);
            let Ok(file) = File::open(&path) else { return Ok(None) };
            if integrity.matches(&file).unwrap_or(false) {
                note_use(&file);
                return stored(file, path, &integrity).map(Some).map_err(|error| cache.failure(error));
            }
            // If it cannot be removed, the next download still replaces it.
            let _ = fs::remove_file(path);
            Ok(None)
        })
        .await
    }

    /// Takes a download into the cache, unless its hash is wrong.
    pub async fn admit(&self, mut body: NamedTempFile, integrity: &Integrity) -> Result<Option<Stored>, Failure> {
        let (path, integrity) = (self.file_path(integrity), integrity.clone());
        let admit = move || {
            body.rewind()?;
            if !integrity.matches(&mut body)? {
                return Ok(None);
            }
            stored(publish(body, &path)?, path, &integrity).map(Some)
        };
        self.blocking(|cache| admit().map_err(|error| cache.failure(error))).await
    }
}

pub(super) fn publish(temporary: NamedTempFile, path: &Path) -> io::Result<File> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }
    temporary.persist(path).map_err(|error| error.error)
}

fn stored(mut file: File, path: PathBuf, integrity: &Integrity) -> io::Result<Stored> {
    file.rewind()?;
    let length = file.metadata()?.len();
    Ok(Stored { download: Download { path, integrity: integrity.to_string() }, file, length })
}

fn remove_abandoned(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
