//! Streams the files of an npm tarball, within limits.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

use crate::plugin::errors::{invalid_source, unreadable_source};
use crate::plugin::paths;
use crate::support::diagnostic::Diagnostic;

const MAX_ENTRIES: usize = 200_000;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const MAX_DEPTH: usize = 100;
/// The tar crate holds long names and extended headers in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;
/// We hold every name.
const MAX_NAME_BYTES: usize = 24 << 20;
const REPACK: &str = "make the tarball again with `npm pack` or `pnpm pack`";

/// Checks that the file is gzip, and returns its digest.
pub fn digest(tarball: &Path) -> Result<String, Diagnostic> {
    let unreadable = |error| unreadable_source(tarball, &error);
    let not_gzip = || invalid_source(format!("{} is not a gzip file", tarball.display()), REPACK);
    if !tarball.metadata().map_err(unreadable)?.is_file() {
        return Err(not_gzip());
    }
    let mut file = File::open(tarball).map_err(unreadable)?;
    let mut chunk = read_up_to(&mut file, 2).map_err(unreadable)?;
    if chunk != [0x1f, 0x8b] {
        return Err(not_gzip());
    }
    let mut digest = Sha256::new();
    while !chunk.is_empty() {
        digest.update(&chunk);
        chunk = read_up_to(&mut file, 1 << 16).map_err(unreadable)?;
    }
    Ok(format!("sha256:{}", hex::encode(digest.finalize())))
}

pub fn read_up_to(reader: &mut dyn Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Visits each file by its path without the top folder. Symlinks are skipped, as installers skip them.
pub fn each_file(
    tarball: &Path,
    mut visit: impl FnMut(&str, &mut dyn Read) -> io::Result<ControlFlow<()>>,
) -> Result<(), Diagnostic> {
    let refuse = |problem: &str, fix| invalid_source(paths::one_line(&format!("{} {problem}", tarball.display())), fix);
    let over = |limit: &str| refuse(&format!("is over the limit of {limit}"), "narrow `files` in package.json");
    let damaged = |error: io::Error| match error.kind() {
        _ if error.raw_os_error().is_some() => unreadable_source(tarball, &error),
        io::ErrorKind::UnexpectedEof => refuse("is truncated", "download or pack it again"),
        _ => refuse(&format!("is damaged or is not a tar archive: {error}"), REPACK),
    };
    let file = File::open(tarball).map_err(|error| unreadable_source(tarball, &error))?;
    let (position, fence) = (Cell::new(0), Cell::new(MAX_HEADER_BYTES));
    let mut archive =
        tar::Archive::new(Fenced { inner: MultiGzDecoder::new(file), position: &position, fence: &fence });
    let mut name_bytes = 0;
    for (index, entry) in archive.entries().map_err(damaged)?.enumerate() {
        let mut entry = entry.map_err(damaged)?;
        let end = position.get().saturating_add(entry.size());
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        name_bytes += name.len();
        if index >= MAX_ENTRIES {
            return Err(over("200,000 entries"));
        } else if end > MAX_UNPACKED_BYTES {
            return Err(over("2 GiB unpacked"));
        } else if name_bytes > MAX_NAME_BYTES {
            return Err(over("24 MiB of file names"));
        } else if name.trim_end_matches('/').matches('/').count() > MAX_DEPTH {
            return Err(over(&format!("{MAX_DEPTH} directory levels, at {name}")));
        } else if escapes(&name) {
            return Err(refuse(&format!("has an entry with `..` or an absolute path: {name}"), REPACK));
        }
        fence.set(end + MAX_HEADER_BYTES);
        let kind = entry.header().entry_type();
        let is_file = (kind.is_file() || kind.is_contiguous() || kind.is_hard_link()) && !name.ends_with('/');
        let path = name.split_once('/').and_then(|(_, path)| paths::join("", path));
        let Some(path) = path.filter(|path| is_file && !path.is_empty()) else { continue };
        if visit(&path, &mut entry).map_err(damaged)?.is_break() {
            return Ok(());
        }
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        if position.get() < end {
            return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
        }
    }
    // gzip's checksum comes last. Padding after it reads as a bad second header, and does no harm.
    match io::copy(&mut archive.into_inner().inner.take(MAX_UNPACKED_BYTES), &mut io::sink()) {
        Err(error) if !error.to_string().contains("invalid gzip header") => Err(damaged(error)),
        _ => Ok(()),
    }
}

/// Hashes all that is read through it.
pub struct Hashing<'a>(&'a mut dyn Read, Sha256);

impl<'a> Hashing<'a> {
    pub fn new(inner: &'a mut dyn Read) -> Self {
        Self(inner, Sha256::new())
    }

    /// Reads the rest first.
    pub fn finish(&mut self) -> io::Result<[u8; 32]> {
        io::copy(self, &mut io::sink()).map(|_| std::mem::take(&mut self.1).finalize().into())
    }
}

impl Read for Hashing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.update(&buffer[..*count]))
    }
}

fn escapes(name: &str) -> bool {
    name.starts_with('/') || name.get(1..3) == Some(":/") || name.split('/').any(|segment| segment == "..")
}

/// A reader that fails past a limit. The limit is raised for each entry of the archive.
struct Fenced<'a, R> {
    inner: R,
    position: &'a Cell<u64>,
    fence: &'a Cell<u64>,
}

impl<R: Read> Read for Fenced<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position.get() > self.fence.get() {
            return Err(io::Error::other("an entry's header is larger than 1 MiB"));
        }
        let count = self.inner.read(buffer)?;
        self.position.set(self.position.get() + count as u64);
        Ok(count)
    }
}
