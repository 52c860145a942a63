//! From a file, as any editor may have saved it, to text with LF line ends.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use saphyr::{YamlDecoder, YamlEmitter};

use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode_and_check;
use crate::support::yaml::Position;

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
    is_whole: bool,
}

pub(super) fn decode(bytes: &[u8]) -> Source {
    let (text, is_whole) = decode_and_check(bytes);
    // No YAML holds a NUL, but YAML also allows UTF-16 with no byte order mark, which reads as if it did.
    match text.contains('\0').then(|| through_yaml_decoder(bytes)).flatten() {
        Some(text) => Source { text, is_whole: true },
        None => Source { text: text.replace("\r\n", "\n").replace('\r', "\n"), is_whole },
    }
}

/// The decoder gives values and not text, so they are written out again. Errors then point into that text.
fn through_yaml_decoder(bytes: &[u8]) -> Option<String> {
    let mut text = String::new();
    for document in YamlDecoder::read(bytes).decode().ok()?.iter().filter(|document| document.is_mapping()) {
        YamlEmitter::new(&mut text).dump(document).ok()?;
        text.push('\n');
    }
    // The decoder stops at a NUL that is real, and the rest would be lost.
    (!text.is_empty() && bytes.iter().take(2).any(|byte| *byte == 0)).then_some(text)
}

impl Source {
    pub fn check_encoding(&self) -> Result<(), Diagnostic> {
        let is_damage = |letter| letter == '\0' || (letter == char::REPLACEMENT_CHARACTER && !self.is_whole);
        let Some(offset) = self.text.find(is_damage) else { return Ok(()) };
        let error = Diagnostic::input("the file is not UTF-8 text", "save it as UTF-8");
        Err(error.at_position(Position::of_offset(&self.text, offset)))
    }
}
