//! From a file, as any editor may have saved it, to text with LF line ends.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::error::Position;
use crate::support::diagnostic::Diagnostic;

const MAX_FILE_BYTES: usize = 1 << 20;

/// Reads one byte past the limit at most, which is enough for [`check_size`] to refuse.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    // Look before opening: opening a FIFO blocks until someone writes to it.
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if metadata.is_dir() {
        let fix = format!("name the file itself, such as {}", path.join(super::FILE_NAME).display());
        return Err(Diagnostic::input("this is a directory, not a scenario file", fix));
    }
    if !metadata.is_file() {
        return Err(Diagnostic::input("this is not a regular file", "save the scenario to a file, and name that"));
    }
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(unreadable)?;
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn unreadable(error: io::Error) -> Diagnostic {
    match error.kind() {
        io::ErrorKind::NotFound => {
            Diagnostic::input("there is no such file", "check the path; with no scenario, --dsh VERSION is enough")
        }
        _ => Diagnostic::input(format!("the file cannot be read: {error}"), "check the path and its permissions"),
    }
}

pub(super) fn check_size(bytes: &[u8]) -> Result<(), Diagnostic> {
    if bytes.len() > MAX_FILE_BYTES {
        let fix = "check that this is the scenario, and move large data out of it";
        return Err(Diagnostic::input("the file is over the limit of 1 MiB", fix));
    }
    Ok(())
}

/// Decoded text, kept even if malformed so that the error can show the line.
pub(super) struct Source {
    pub text: String,
    encoding: &'static Encoding,
    malformed: bool,
}

pub(super) fn decode(bytes: &[u8]) -> Source {
    // A scenario starts with ASCII, so a zero byte gives away UTF-16 that has no BOM. A BOM overrides the guess.
    let guess = match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, malformed) = guess.decode(bytes);
    Source { text: text.replace("\r\n", "\n").replace('\r', "\n"), encoding, malformed }
}

impl Source {
    pub fn check_encoding(&self) -> Result<(), Diagnostic> {
        let (offset, cause) = if self.malformed {
            let name = self.encoding.name();
            let hint = if self.encoding == UTF_8 { "in a legacy encoding such as GBK or Latin-1" } else { "cut short" };
            let offset = self.text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
            (offset, format!("the file is not valid {name}; it may be {hint}"))
        } else if let Some(offset) = self.text.find('\0') {
            (offset, "the file holds a NUL character; it may be binary or UTF-32".to_owned())
        } else {
            return Ok(());
        };
        Err(Diagnostic::input(cause, "save it as UTF-8 text").at_position(Position::of_offset(&self.text, offset)))
    }
}
