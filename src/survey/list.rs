//! The list of sources, one a line.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, absolute};

use super::{bad_input, unreadable};
use crate::plugin::Source;
use crate::support::diagnostic::Diagnostic;
use crate::support::redact::Redactor;
use crate::support::text::{decode, escape_controls, excerpt, sanitise};

const MAX_BYTES: u64 = 64 << 20;
const NAME_CHARACTERS: usize = 500;

pub struct Entry {
    /// What results are kept under: the line, unless that is unfit to be written down.
    pub name: String,
    pub line: usize,
    pub source: Result<Source, Diagnostic>,
}

/// Each source once, in the list's order. Paths count from the list's folder, or for a pipe from here.
pub fn read(path: &Path) -> Result<Vec<Entry>, Diagnostic> {
    let refuse = |cause: &str, fix: &str| Err(bad_input(format!("{} {cause}", path.display()), fix));
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return refuse("is over the limit of 64 MiB", "check that this is the list of sources");
    }
    let text = decode(&bytes);
    if text.contains('\0') {
        return refuse("is not text", "save the list as UTF-8, with one source on each line");
    }
    let file = absolute(path).ok().filter(|file| file.is_file() && file.parent().is_some_and(|it| !is_streams(it)));
    let entries = parse(&text, file.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")));
    if entries.is_empty() {
        return refuse("names no source", "write one on each line, such as my-plugin@1.2.0 or ./my-plugin");
    }
    Ok(entries)
}

fn is_streams(folder: &Path) -> bool {
    ["/dev", "/dev/fd"].iter().any(|known| folder == Path::new(known))
}

pub(super) fn parse(text: &str, base: &Path) -> Vec<Entry> {
    let text = sanitise(text);
    let mut seen = HashSet::new();
    let lines = (1..).zip(text.lines().map(content));
    let mut entries: Vec<_> =
        lines.filter(|(_, text)| !text.is_empty()).map(|(line, text)| entry(line, text, base)).collect();
    entries.retain(|entry| seen.insert(entry.name.clone()));
    entries
}

/// Without its comment, and the quotes that a spreadsheet adds. The `#` of a Git source follows no space.
fn content(line: &str) -> &str {
    // Joining files leaves byte order marks inside, and copying from a page leaves zero-width spaces.
    let is_blank = |letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{200b}');
    let mut before = line.match_indices('#').filter_map(|(index, _)| line.get(..index));
    let text = before.find(|text| text.chars().next_back().is_none_or(is_blank)).unwrap_or(line).trim_matches(is_blank);
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

fn entry(line: usize, text: &str, base: &Path) -> Entry {
    let error = match Source::parse(text, base) {
        Ok(source) => return Entry { name: text.to_owned(), line, source: Ok(source) },
        Err(error) => error,
    };
    let redactor = Redactor::new([]);
    let may_hold_login = text.split_once(':').is_some_and(|(_, rest)| rest.contains(['@', '?']));
    let name = match may_hold_login {
        true => format!("(line {line}, which may hold a credential)"),
        false => excerpt(&redactor.redact(&escape_controls(text)), NAME_CHARACTERS),
    };
    Entry { name, line, source: Err(Diagnostic { message: redactor.redact(&error.message), ..error }) }
}
