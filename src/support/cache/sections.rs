//! The folders of the cache. Each is reached through `Section`, so `clean` knows them all.
//!
//! `DSH_TEST_CACHE_DIR` may name a folder that holds other things, so an entry is known by its name as well as its place.

use std::path::{Path, PathBuf};
use std::{fs, io};

use strum::IntoEnumIterator;

/// One folder of the cache.
#[derive(Clone, Copy, PartialEq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Section {
    Hosts,
    Runtimes,
    Controls,
    Builds,
    Files,
    #[strum(serialize = "packuments-v1")]
    Packuments,
    Wheels,
    DefaultRegistry,
    Partial,
}

/// What is ours in one section.
pub struct Contents {
    pub section: Section,
    pub folder: PathBuf,
    pub entries: Vec<PathBuf>,
}

impl Section {
    pub fn folder(self, root: &Path) -> PathBuf {
        root.join(<&str>::from(self))
    }

    pub fn holds(self) -> &'static str {
        match self {
            Self::Hosts => "hosts and build locks",
            Self::Runtimes => "Node for the embedded sandbox",
            Self::Builds => "plugins' builds and their dependencies",
            Self::Controls => "measurements of bare hosts",
            Self::Files => "tarballs and wheels",
            Self::Packuments => "package metadata",
            Self::Wheels => "hashes of wheels",
            Self::DefaultRegistry => "default registries",
            Self::Partial => "unfinished downloads",
        }
    }

    fn is_ours(self, name: &str, is_directory: bool) -> bool {
        match self {
            Self::Hosts | Self::Runtimes | Self::Builds if is_directory => is_hex(name, 16),
            _ if is_directory => false,
            Self::Hosts | Self::Runtimes | Self::Controls | Self::Builds => is_keyed(name),
            Self::Files => is_named_by_hash(name),
            Self::Packuments | Self::Wheels => is_hex(name, 64),
            Self::DefaultRegistry => matches!(name, "npm" | "pip"),
            Self::Partial => is_temporary(name),
        }
    }
}

/// The sections that exist. A link is never followed.
pub fn contents(root: &Path) -> io::Result<Vec<Contents>> {
    let mut sections = Vec::new();
    for section in Section::iter() {
        let folder = section.folder(root);
        if !fs::symlink_metadata(&folder).is_ok_and(|metadata| metadata.is_dir()) {
            continue;
        }
        let mut entries = Vec::new();
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let Ok(kind) = entry.file_type() else { continue };
            if !kind.is_symlink() && entry.file_name().to_str().is_some_and(|name| section.is_ours(name, kind.is_dir()))
            {
                entries.push(entry.path());
            }
        }
        sections.push(Contents { section, folder, entries });
    }
    Ok(sections)
}

impl Contents {
    pub fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| super::folder::size(entry)).sum()
    }

    /// Goes on past an entry that cannot be removed, and returns the first such error.
    pub fn empty(&self) -> io::Result<()> {
        let mut errors: Vec<_> = self.entries.iter().filter_map(|entry| remove(entry).err()).collect();
        errors.retain(|error| error.kind() != io::ErrorKind::NotFound);
        // It stays if it holds anything else.
        let _ = fs::remove_dir(&self.folder);
        errors.into_iter().next().map_or(Ok(()), Err)
    }
}

pub(super) fn remove(entry: &Path) -> io::Result<()> {
    if entry.is_dir() { fs::remove_dir_all(entry) } else { fs::remove_file(entry) }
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
