//! A folder in the cache that is filled once, and from then on only read.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{Entry, Section};
use crate::support::diagnostic::Diagnostic;

/// One that is unfinished, or has changed since it was sealed, reads as absent.
#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    entry: Entry,
}

#[derive(Serialize, Deserialize)]
struct Seal<T> {
    description: T,
    contents: Measure,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Measure {
    bytes: u64,
    /// Of each file's path, size and time. Reading a host's files would take longer than booting it.
    stamp: u64,
}

impl Folder {
    pub fn new(cache: &Path, section: Section, key: &str) -> Self {
        Self { path: section.folder(cache).join(key), entry: Entry::new(cache, section, key) }
    }

    pub async fn lock(&self, on_wait: impl FnOnce()) -> Result<File, Diagnostic> {
        self.entry.lock(on_wait).await
    }

    /// Leaves it there and empty, ready to be filled.
    pub fn clear(&self) -> Result<(), Diagnostic> {
        self.entry.remove();
        let removed = if self.path.exists() { fs::remove_dir_all(&self.path) } else { Ok(()) };
        removed.and_then(|()| fs::create_dir_all(&self.path)).map_err(|error| Diagnostic::no_storage(&self.path, error))
    }

    pub fn seal(&self, description: impl Serialize) -> Result<(), Diagnostic> {
        self.entry.write(&Seal { description, contents: measure(&self.path) })
    }

    /// The description that it was sealed with.
    pub fn open<T: DeserializeOwned>(&self) -> Option<T> {
        self.entry.read::<Seal<T>>().filter(|seal| seal.contents == measure(&self.path)).map(|seal| seal.description)
    }

    /// Like `open`, for a folder that is meant to change.
    pub fn open_unchecked<T: DeserializeOwned>(&self) -> Option<T> {
        self.entry.read::<Seal<T>>().filter(|_| self.path.is_dir()).map(|seal| seal.description)
    }

    /// It reads as absent from now on, and its files stay for whoever is using them.
    pub fn unseal(&self) {
        self.entry.remove();
    }

    pub fn remove(&self) -> bool {
        self.unseal();
        fs::remove_dir_all(&self.path).is_ok()
    }
}

/// Of a file, or of a folder with all that it holds.
pub(super) fn size(path: &Path) -> u64 {
    let seal = path.is_dir().then(|| Entry::at(path.with_extension("json")).peek::<Seal<IgnoredAny>>()).flatten();
    seal.map_or_else(|| measure(path), |seal| seal.contents).bytes
}

fn measure(path: &Path) -> Measure {
    let mut total = Measure { bytes: 0, stamp: 0 };
    for file in WalkDir::new(path).into_iter().flatten().filter(|it| !it.file_type().is_dir()) {
        let (Ok(metadata), mut hasher) = (fs::symlink_metadata(file.path()), DefaultHasher::new()) else { continue };
        (file.path().as_os_str(), metadata.len(), last_change(&metadata)).hash(&mut hasher);
        // A sum, since a folder lists its files in no fixed order.
        total = Measure { bytes: total.bytes + metadata.len(), stamp: total.stamp.wrapping_add(hasher.finish()) };
    }
    total
}

/// No program can set this time back, as it can the time of modification.
#[cfg(unix)]
fn last_change(metadata: &Metadata) -> impl Hash + use<> {
    use std::os::unix::fs::MetadataExt;
    (metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
fn last_change(metadata: &Metadata) -> impl Hash + use<> {
    metadata.modified().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_reads_as_absent_until_it_is_sealed_and_after_any_change() {
        let cache = tempfile::tempdir().unwrap();
        let folder = Folder::new(cache.path(), Section::Hosts, "0123456789abcdef");
        let damages: [fn(&Path); 3] = [
            |file| fs::write(file, "longer").unwrap(),
            |file| fs::remove_file(file).unwrap(),
            |file| fs::write(file.with_extension("new"), "").unwrap(),
        ];
        for damage in damages {
            folder.clear().unwrap();
            fs::write(folder.path.join("file"), "text").unwrap();
            assert_eq!(folder.open::<u8>(), None);
            folder.seal(7).unwrap();
            assert_eq!((folder.open(), size(&folder.path)), (Some(7), 4));

            damage(&folder.path.join("file"));
            assert_eq!((folder.open::<u8>(), folder.open_unchecked()), (None, Some(7)));
        }
    }
}
