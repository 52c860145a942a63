//! Path arithmetic that never touches the disk. Paths inside a package or an archive are `/`-separated strings.

use std::path::{Component, Path, PathBuf};

/// `relative` as seen from `directory`, or `None` if that leads above the root.
pub fn join(directory: &str, relative: &str) -> Option<String> {
    let mut segments = Vec::new();
    for segment in directory.split('/').chain(relative.split('/')) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()?),
            name => segments.push(name),
        }
    }
    Some(segments.join("/"))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn is_relative_specifier(specifier: &str) -> bool {
    matches!(specifier.split('/').next(), Some("." | ".."))
}

/// A relative path with `/` separators on every platform; `.` for the root.
pub fn portable(path: &Path) -> String {
    let segments: Vec<_> = path.iter().map(|segment| segment.to_string_lossy()).collect();
    if segments.is_empty() { ".".to_owned() } else { segments.join("/") }
}

/// The way from a directory to a path that has the same root, with `/` separators.
pub fn between(directory: &Path, path: &Path) -> String {
    let shared = directory.iter().zip(path).take_while(|(ours, theirs)| ours == theirs).count();
    let up = directory.iter().skip(shared).map(|_| "..".as_ref());
    portable(&up.chain(path.iter().skip(shared)).collect::<PathBuf>())
}

/// Folds `.` and `..` in an absolute path that may not exist.
pub fn fold_dots(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(folded.pop()),
            other => folded.push(other),
        }
    }
    folded
}

/// Keeps text from a plugin to one short line, with no terminal escapes.
pub fn one_line(text: &str) -> String {
    const MAX_CHARS: usize = 600;
    let mut line: String = text.chars().take(MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().nth(MAX_CHARS).is_some() {
        line.push('…');
    }
    line
}
