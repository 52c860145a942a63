//! Writes a source tree as a tar, and digests it on the way.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use super::rc_file::RcFormat;
use super::walk::{Entry, Tree};
use crate::plugin::errors::{no_temporary_file, unavailable_source, unreadable_source};
use crate::plugin::{manifest, paths};
use crate::support::diagnostic::Diagnostic;
use crate::support::files::is_executable;

/// Returns the digest.
pub fn write(tree: &Tree, linked_rc_files: &HashMap<PathBuf, RcFormat>, output: &File) -> Result<String, Diagnostic> {
    let mut writer =
        Writer { tar: tar::Builder::new(BufWriter::with_capacity(1 << 16, output)), digest: Sha256::new() };
    tree.walk(&mut |path, entry| match entry {
        Entry::Directory => (writer.tar.append_data(&mut header(EntryType::Directory, 0o755, 0), path, io::empty()))
            .map_err(no_temporary_file),
        Entry::File(metadata) => {
            let rc_format = path.file_name().and_then(RcFormat::of).or(linked_rc_files.get(path).copied());
            writer.add_file(&tree.root.join(path), path, &metadata, rc_format)
        }
        Entry::Link(target) => writer.add_link(path, &target).map_err(no_temporary_file),
        Entry::OutsideLink => Ok(()),
    })?;
    writer.tar.into_inner().and_then(|mut output| output.flush()).map_err(no_temporary_file)?;
    Ok(format!("sha256:{}", hex::encode(writer.digest.finalize())))
}

pub fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    // Some tools take a time of zero for a missing file.
    header.set_mtime(1_000_000_000);
    header
}

struct Writer<'a> {
    tar: tar::Builder<BufWriter<&'a File>>,
    digest: Sha256,
}

impl Writer<'_> {
    fn add_file(
        &mut self,
        source: &Path,
        path: &Path,
        metadata: &Metadata,
        rc_format: Option<RcFormat>,
    ) -> Result<(), Diagnostic> {
        let unreadable = |error| unreadable_source(source, &error);
        let (size, content): (u64, Box<dyn Read>) = match rc_format {
            Some(format) => {
                let kept = format.sanitize(&manifest::read_small_file(source).map_err(unreadable)?);
                (kept.len() as u64, Box::new(io::Cursor::new(kept)))
            }
            None => (metadata.len(), Box::new(File::open(source).map_err(unreadable)?)),
        };
        let mode = if is_executable(source, metadata) { 0o755 } else { 0o644 };
        let mut header = header(EntryType::Regular, mode, size);
        // Incremental builds compare times to see whether their output is stale.
        if let Some(age) = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()) {
            header.set_mtime(age.as_secs());
        }
        self.digest.update(format!("{}\0{mode:o} {size}\0", paths::portable(path)));
        let mut content = DigestingReader { inner: content.take(size), digest: &mut self.digest, has_failed: false };
        match self.tar.append_data(&mut header, path, &mut content) {
            Err(error) if content.has_failed => Err(unreadable(error)),
            Err(error) => Err(no_temporary_file(error)),
            Ok(()) if content.inner.limit() > 0 => Err(unavailable_source(
                format!("{} changed while it was being copied", source.display()),
                "stop the build or watcher that writes it, then run again",
            )),
            Ok(()) => Ok(()),
        }
    }

    fn add_link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        let relative = paths::between(path.parent().unwrap_or(Path::new("")), target);
        self.digest.update(format!("{}\0link {relative}\0", paths::portable(path)));
        self.tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, relative)
    }
}

struct DigestingReader<'a, R> {
    inner: R,
    digest: &'a mut Sha256,
    has_failed: bool,
}

impl<R: Read> Read for DigestingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer).inspect_err(|_| self.has_failed = true)?;
        self.digest.update(buffer.get(..count).unwrap_or_default());
        Ok(count)
    }
}
