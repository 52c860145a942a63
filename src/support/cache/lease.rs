//! A lock that runs share and `clean` takes alone. It ends when its file is dropped or its process dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

/// Never removed, since a run that waits on it would then hold a lock that nobody else sees.
const LOCK_FILE: &str = "dsh-test.lock";
const POLL: Duration = Duration::from_millis(100);

/// Waits while the cache is being cleaned. A cache that cannot be locked is no reason to fail a run.
pub async fn share(root: &Path) -> Option<File> {
    let file = open(root).ok()?;
    loop {
        match file.try_lock_shared() {
            Ok(()) => return Some(file),
            Err(TryLockError::Error(_)) => return None,
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
        }
    }
}

/// `None` if a run is using the cache.
pub fn take(root: &Path) -> io::Result<Option<File>> {
    let file = open(root)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Creates nothing.
pub fn is_in_use(root: &Path) -> bool {
    File::open(root.join(LOCK_FILE)).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

fn open(root: &Path) -> io::Result<File> {
    let path = root.join(LOCK_FILE);
    let writable = || File::options().read(true).write(true).create(true).truncate(false).open(&path);
    // Another user's file can still be locked.
    fs::create_dir_all(root).and_then(|()| writable()).or_else(|error| File::open(&path).map_err(|_| error))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn runs_share_the_cache_and_keep_a_cleaner_out() {
        let root = tempfile::tempdir().unwrap();
        assert!(!is_in_use(root.path()));
        let leases = [share(root.path()).await, share(root.path()).await];
        assert!(leases.iter().all(Option::is_some));
        assert!(is_in_use(root.path()));
        assert!(take(root.path()).unwrap().is_none());
    }

    #[tokio::test]
    async fn a_run_waits_for_the_cleaner() {
        let root = tempfile::tempdir().unwrap();
        let cleaner = take(root.path()).unwrap().unwrap();
        assert!(share(root.path()).now_or_never().is_none());
        drop(cleaner);
        assert!(share(root.path()).await.is_some());
    }
}
