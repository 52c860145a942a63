//! The entries that `gateway` and `host` keep.
//!
//! `DSH_TEST_CACHE_DIR` may name a folder that holds other things, so an entry is known by its name as well as its place.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

/// One folder of the cache.
pub struct Shelf {
    pub folder: PathBuf,
    pub holds: &'static str,
    pub entries: Vec<PathBuf>,
    pub bytes: u64,
}

type Recogniser = fn(name: &str, is_directory: bool) -> bool;

const SHELVES: [(&str, &str, Recogniser); 7] = [
    (
        "hosts",
        "local hosts and build locks",
        |name, is_directory| {
            if is_directory { is_hex(name, 16) } else { is_keyed(name) }
        },
    ),
    ("controls", "measurements of bare hosts", |name, is_directory| !is_directory && is_keyed(name)),
    ("files", "tarballs and wheels", |name, is_directory| !is_directory && is_named_by_hash(name)),
    ("packuments-v1", "package metadata", |name, is_directory| !is_directory && is_hex(name, 64)),
    ("wheels", "hashes of wheels", |name, is_directory| !is_directory && is_hex(name, 64)),
    ("default-registry", "default registries", |name, is_directory| !is_directory && matches!(name, "npm" | "pip")),
    ("partial", "unfinished downloads", |name, is_directory| !is_directory && is_temporary(name)),
];

/// The shelves that exist. A link is never followed.
pub fn survey(root: &Path) -> io::Result<Vec<Shelf>> {
    let mut shelves = Vec::new();
    for (name, holds, is_ours) in SHELVES {
        let folder = root.join(name);
        if !fs::symlink_metadata(&folder).is_ok_and(|metadata| metadata.is_dir()) {
            continue;
        }
        let mut entries = Vec::new();
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let Ok(kind) = entry.file_type() else { continue };
            if !kind.is_symlink() && entry.file_name().to_str().is_some_and(|name| is_ours(name, kind.is_dir())) {
                entries.push(entry.path());
            }
        }
        let bytes = entries.iter().map(|entry| size(entry)).sum();
        shelves.push(Shelf { folder, holds, entries, bytes });
    }
    Ok(shelves)
}

impl Shelf {
    /// Goes on past an entry that cannot be removed, and returns the first such error.
    pub fn empty(&self) -> io::Result<()> {
        let remove = |entry: &PathBuf| if entry.is_dir() { fs::remove_dir_all(entry) } else { fs::remove_file(entry) };
        let mut errors: Vec<_> = self.entries.iter().filter_map(|entry| remove(entry).err()).collect();
        errors.retain(|error| error.kind() != io::ErrorKind::NotFound);
        // It stays if it holds anything else.
        let _ = fs::remove_dir(&self.folder);
        errors.into_iter().next().map_or(Ok(()), Err)
    }
}

fn size(entry: &Path) -> u64 {
    let files = WalkDir::new(entry).into_iter().flatten().filter(|file| file.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_keyed(name: &str) -> bool {
    is_temporary(name) || matches!(name.split_once('.'), Some((key, "json" | "lock")) if is_hex(key, 16))
}

fn is_named_by_hash(name: &str) -> bool {
    let algorithms = [("sha1-", 40), ("sha256-", 64), ("sha384-", 96), ("sha512-", 128)];
    algorithms.into_iter().any(|(prefix, length)| name.strip_prefix(prefix).is_some_and(|hash| is_hex(hash, length)))
}

fn is_temporary(name: &str) -> bool {
    name.strip_prefix(".tmp").is_some_and(|rest| rest.len() == 6 && rest.bytes().all(|it| it.is_ascii_alphanumeric()))
}
