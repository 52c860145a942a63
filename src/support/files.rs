//! The user's own files: where a path leads, and writing one whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::NamedTempFile;

use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode_and_check;

/// Where an absolute path leads, although its end may not exist yet. A link that cannot be followed leads nowhere.
pub fn destination(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) => real.push(component),
            Component::RootDir | Component::Normal(_) => {
                real.push(component);
                if real.symlink_metadata().is_ok() {
                    real = dunce::canonicalize(&real).ok()?;
                }
            }
        }
    }
    Some(real)
}

pub fn absolute(path: &Path) -> Result<PathBuf, Diagnostic> {
    std::path::absolute(path).map_err(|error| Diagnostic::unreadable(path, error))
}

/// The absolute path of `name` in `folder`, which it may not leave.
pub fn inside(folder: &Path, name: &Path) -> Result<PathBuf, Diagnostic> {
    let root = absolute(folder)?;
    let real = destination(&root.join(name)).zip(destination(&root)).filter(|(path, root)| path.starts_with(root));
    real.map(|(path, _)| path).ok_or_else(|| {
        let cause = format!("{} leads outside {}", name.display(), folder.display());
        Diagnostic::input(cause, "name a path that stays inside it once symlinks are followed")
    })
}

/// Refuses to write a result over what it is made from.
pub fn keep_apart(output: &Path, input: &Path) -> Result<(), Diagnostic> {
    let [first, second] = [output, input].map(|path| destination(&absolute(path).ok()?));
    if first.is_none() || first != second {
        return Ok(());
    }
    Err(Diagnostic::input(
        format!("writing {} would replace {}", output.display(), input.display()),
        "name another file",
    ))
}

pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    fs::read(path).map_err(|error| Diagnostic::unreadable(path, error))
}

/// UTF-8, or UTF-16 with a byte order mark, which PowerShell writes.
pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    match decode_and_check(&read(path)?) {
        (text, true) => Ok(text.into_owned()),
        _ => Err(Diagnostic::input(format!("{} is not UTF-8", path.display()), "save it as UTF-8")),
    }
}

/// Creates its folders. A link is written through, and a file that is replaced keeps its permissions.
pub fn write(path: &Path, text: &str) -> Result<(), Diagnostic> {
    place(path, text, false).map_err(|error| Diagnostic::unwritable(path, error))
}

/// For text that may hold credentials: only the user may read the file.
pub fn write_private(path: &Path, text: &str) -> Result<(), Diagnostic> {
    place(path, text, true).map_err(|error| Diagnostic::unwritable(path, error))
}

fn place(path: &Path, text: &str, is_private: bool) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, text);
    }
    let path = dunce::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let file = draft(path.parent().unwrap_or(&path), text, is_private)?;
    old.filter(|_| !is_private).map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// The text, on the disk, in a file of this folder that goes unless it is given a name.
pub fn draft(folder: &Path, text: &str, is_private: bool) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut builder = tempfile::Builder::new();
    if !is_private {
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all().map(|()| file)
}

/// The top of the Git working tree that holds this folder.
pub fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists())
}

/// A path as a user types it: from `base`, or from their home if it starts with `~`.
pub fn typed_path(text: &str, base: &Path) -> PathBuf {
    let below_home = text.strip_prefix("~/").or((text == "~").then_some(""));
    below_home.and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or_else(|| base.join(text))
}

/// Relative to the working directory, if it is inside.
pub fn shown(path: &Path) -> &Path {
    std::env::current_dir()
        .and_then(dunce::canonicalize)
        .ok()
        .and_then(|cwd| path.strip_prefix(cwd).ok())
        .unwrap_or(path)
}

#[cfg(unix)]
pub fn is_executable(_: &Path, metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0
}

/// Windows has no such bit, so the content decides, as it does in Git Bash.
#[cfg(not(unix))]
pub fn is_executable(path: &Path, _: &fs::Metadata) -> bool {
    fs::File::open(path).is_ok_and(starts_as_a_program)
}

#[cfg(any(test, not(unix)))]
fn starts_as_a_program(mut content: impl io::Read) -> bool {
    let mut start = [0; 4];
    content.read_exact(&mut start).is_ok() && (start.starts_with(b"#!") || start == *b"\x7fELF")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_and_linux_programs_are_known_by_their_start() {
        let contents = ["#!/bin/sh\n", "\x7fELF\x02", "# Title\n", ""];
        assert_eq!(contents.map(|text| starts_as_a_program(text.as_bytes())), [true, true, false, false]);
    }
}
