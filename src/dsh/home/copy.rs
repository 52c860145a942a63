//! Copies a user's files into an archive, without their secrets.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::UserPackage;
use crate::plugin::{CredentialScanner, Project, portable_path, tar_header};
use crate::support::diagnostic::Diagnostic;
use crate::support::files::is_executable;
use crate::support::redact::StandIns;

/// Of one package, or of the data. The sandbox keeps its files in memory.
const MAX_BYTES: u64 = 1 << 30;

pub(super) struct Archive<'a, W: Write> {
    tar: tar::Builder<W>,
    /// The folder whose files it takes.
    root: &'a Path,
    scanner: CredentialScanner,
    bytes: u64,
    /// The files that exist to hold secrets, by their paths from the root.
    left_out: Vec<String>,
}

impl<'a, W: Write> Archive<'a, W> {
    pub fn new(root: &'a Path, output: W) -> Self {
        Self { tar: tar::Builder::new(output), root, scanner: CredentialScanner::new(), bytes: 0, left_out: Vec::new() }
    }

    /// `top` goes before its path in the archive. `scrub` gets that path and the content.
    pub fn add(
        &mut self,
        file: &Path,
        top: &str,
        scrub: impl FnOnce(&CredentialScanner, &str, &[u8]) -> Vec<u8>,
    ) -> Result<(), Diagnostic> {
        let Ok(path) = file.strip_prefix(self.root).map(portable_path) else { return Ok(()) };
        if self.scanner.is_secret_file(&path, &[]) {
            self.left_out.push(path);
            return Ok(());
        }
        let mut read = || {
            let metadata = fs::metadata(file)?;
            self.bytes += metadata.len();
            let content = (metadata.is_file() && self.bytes <= MAX_BYTES).then(|| fs::read(file)).transpose()?;
            io::Result::Ok(content.map(|content| (metadata, content)))
        };
        let (metadata, content) = match read() {
            Ok(Some(found)) => found,
            Ok(None) if self.bytes > MAX_BYTES => {
                let cause = format!("{} holds more than the 1 GiB that a rehearsal copies", self.root.display());
                return Err(Diagnostic::input(cause, "move its largest files away, or rehearse a copy without them"));
            }
            Ok(None) => return Ok(()),
            // A host that is running removes its temporary files.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(Diagnostic::unreadable(file, error)),
        };
        let content = scrub(&self.scanner, &path, &content);
        let mode = if is_executable(file, &metadata) { 0o755 } else { 0o644 };
        let mut header = tar_header(tar::EntryType::Regular, mode, content.len() as u64);
        self.tar
            .append_data(&mut header, format!("{top}{path}"), content.as_slice())
            .map_err(Diagnostic::no_temporary_storage)
    }

    /// Also returns the files that it left out.
    pub fn finish(self) -> Result<(W, Vec<String>), Diagnostic> {
        Ok((self.tar.into_inner().map_err(Diagnostic::no_temporary_storage)?, self.left_out))
    }
}

impl UserPackage {
    /// Makes a tarball of its files as they are, with no build. Returns the files that it left out.
    pub fn pack(&self, stand_ins: &StandIns, tarball: &Path) -> Result<Vec<String>, Diagnostic> {
        let output = GzEncoder::new(
            BufWriter::new(File::create(tarball).map_err(Diagnostic::no_temporary_storage)?),
            Compression::fast(),
        );
        let mut archive = Archive::new(&self.folder, output);
        for file in Project::files(&self.folder) {
            // Code is full of things that only look like secrets, and replacing those would break it.
            archive.add(&file, "package/", |scanner, path, content| match scanner.is_secret_file(path, content) {
                true => stand_ins.replace_all(content),
                false => stand_ins.replace_known(content),
            })?;
        }
        let (output, left_out) = archive.finish()?;
        output.finish().and_then(|mut file| file.flush()).map_err(Diagnostic::no_temporary_storage)?;
        Ok(left_out)
    }
}
