//! A packument in the cache.
//!
//! One file holds the rewritten JSON, its index, the JSON's length and a checksum of those three, so that a single
//! rename replaces them together. Its modification time is when the registry last confirmed it.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::SystemTime;

use super::name::PackageName;
use super::rewrite::{Index, rewrite};
use super::scanner::malformed;
use crate::gateway::cache::{Cache, publish};
use crate::gateway::integrity::Algorithm;
use crate::gateway::upstream::Fetched;

const LENGTH_BYTES: u64 = 8;
const CHECKSUM_BYTES: u64 = 32;
const BUFFER_BYTES: usize = 64 * 1024;

pub struct Packument {
    pub file: File,
    /// Of the JSON, which starts the file.
    pub length: u64,
    pub index: Index,
    pub confirmed: SystemTime,
}

impl Packument {
    /// Fails with `InvalidData` if what was fetched is not a packument.
    pub fn store(cache: &Cache, path: &Path, name: &PackageName, mut fetched: Fetched) -> io::Result<Packument> {
        let mut temporary = cache.temporary()?;
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, temporary.as_file_mut());
        fetched.body.rewind()?;
        let mut index = rewrite(name, BufReader::with_capacity(BUFFER_BYTES, fetched.body), &mut writer)?;
        index.etag = fetched.etag;
        let length = writer.stream_position()?;
        serde_json::to_writer(&mut writer, &index)?;
        writer.write_all(&length.to_le_bytes())?;
        let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.rewind()?;
        let checksum = Algorithm::Sha256.digest(&mut *file)?;
        file.write_all(&checksum)?;
        // The file system's own clock is coarser than the one that this time is compared with.
        let confirmed = SystemTime::now();
        let _ = file.set_modified(confirmed);
        Ok(Packument { file: publish(temporary, path)?, length, index, confirmed })
    }

    /// Fails if the entry is missing or damaged.
    pub fn open(path: &Path) -> io::Result<Packument> {
        let damaged = || malformed("the entry is damaged");
        let mut file = File::open(path)?;
        crate::support::cache::note_use(&file);
        let metadata = file.metadata()?;
        let index_end = metadata.len().checked_sub(LENGTH_BYTES + CHECKSUM_BYTES).ok_or_else(damaged)?;
        let actual = Algorithm::Sha256.digest((&file).take(index_end + LENGTH_BYTES))?;
        let (mut length, mut checksum) = ([0; LENGTH_BYTES as usize], [0; CHECKSUM_BYTES as usize]);
        file.seek(SeekFrom::Start(index_end))?;
        file.read_exact(&mut length)?;
        file.read_exact(&mut checksum)?;
        if actual != checksum {
            return Err(damaged());
        }
        let length = u64::from_le_bytes(length);
        let index_length = index_end.checked_sub(length).ok_or_else(damaged)?;
        file.seek(SeekFrom::Start(length))?;
        let index = serde_json::from_reader(BufReader::with_capacity(BUFFER_BYTES, (&file).take(index_length)))?;
        Ok(Packument { file, length, index, confirmed: metadata.modified()? })
    }

    /// Notes that the registry has just confirmed the entry. In a read-only cache it merely stays stale.
    pub fn confirm(path: &Path) {
        let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// A time in the future means that the clock was moved, and proves nothing.
    pub fn confirmed_since(&self, since: SystemTime) -> bool {
        (since..=SystemTime::now()).contains(&self.confirmed)
    }

    pub fn read_json(mut self) -> io::Result<Vec<u8>> {
        let mut json = Vec::new();
        self.file.rewind()?;
        self.file.take(self.length).read_to_end(&mut json)?;
        Ok(json)
    }
}
