//! `extends`: a scenario's file, the files that it builds on, and the one tree that they make.

use std::path::{Path, PathBuf};

use super::error::quote;
use super::{source, surrogates};
use crate::support::diagnostic::Diagnostic;
use crate::support::files::{destination, shown};
use crate::support::yaml::{self, Content, Entry, Node, Position};

const KEY: &str = "extends";
pub const MAX_FILES: usize = 8;

/// One file. A position's `file` is the index of its layer.
pub(super) struct Layer {
    pub path: PathBuf,
    pub text: String,
}

impl Layer {
    pub fn name(&self) -> String {
        shown(&self.path).to_string_lossy().into_owned()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// Adds each file that it reads to `layers`, so that an error can show its line.
pub(super) fn read(path: &Path, bytes: &[u8], layers: &mut Vec<Layer>) -> Result<Node, Diagnostic> {
    let root = read_layer(path, bytes, layers)?;
    let Some((base, position)) = base_of(&root, path)? else { return Ok(root) };
    let refuse = |fault: &str, fix| Diagnostic::input(format!("`extends` {fault}"), fix).at_position(position);
    if layers.iter().any(|layer| is_same_file(&layer.path, &base)) {
        return Err(refuse("leads back to a file that extends this one", "remove it from one of them"));
    }
    if layers.len() == MAX_FILES {
        return Err(refuse(&format!("goes past the limit of {MAX_FILES} files"), "join some of them"));
    }
    let bytes = source::read(&base).map_err(|problem| {
        refuse(
            &format!("names {}: {}", shown(&base).display(), problem.message),
            "write its path as seen from this file",
        )
    })?;
    Ok(merged(&read(&base, &bytes, layers)?, &root))
}

/// The file that this one extends, if it can be read and names one.
pub fn base_file(path: &Path) -> Option<PathBuf> {
    let root = read_layer(path, &source::read(path).ok()?, &mut Vec::new()).ok()?;
    base_of(&root, path).ok()?.map(|(base, _)| base)
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    dunce::canonicalize(first).is_ok_and(|first| dunce::canonicalize(second).is_ok_and(|second| first == second))
}

fn read_layer(path: &Path, bytes: &[u8], layers: &mut Vec<Layer>) -> Result<Node, Diagnostic> {
    let (file, fits) = (layers.len(), source::check_size(bytes));
    let source = source::decode(if fits.is_ok() { bytes } else { &[] });
    layers.push(Layer { path: path.to_owned(), text: source.text.clone() });
    fits.map_err(|problem| problem.in_layer(file))?;
    source.check_encoding().map_err(|problem| problem.in_layer(file))?;

    let root = yaml::parse_numbered(&surrogates::respell(&source.text), file)
        .map_err(|fault| Diagnostic::input(fault.cause, fault.fix).at_position(fault.position).in_layer(file))?;
    let root = root.ok_or_else(|| {
        Diagnostic::input("the file is empty", "write a scenario in it, or remove it and pass --dsh VERSION")
            .at_position(Position { file, ..Position::START })
    })?;
    let Some(tagged) = root.first_tagged() else { return Ok(root) };
    let fix = "remove the tag, or quote the value if its `!` is part of the text";
    Err(Diagnostic::input("a scenario cannot hold YAML tags", fix).at_position(tagged.position))
}

fn base_of(root: &Node, path: &Path) -> Result<Option<(PathBuf, Position)>, Diagnostic> {
    let Content::Mapping(entries) = &root.content else { return Ok(None) };
    let Some(Entry { value, .. }) = entries.iter().find(|entry| &*entry.key == KEY && !entry.value.is_null()) else {
        return Ok(None);
    };
    let refuse = |cause: String, fix| Err(Diagnostic::input(cause, fix).at_position(value.position));
    let Some(text) = value.text() else {
        return refuse("`extends` must be one path".to_owned(), "name one file, which may itself extend another");
    };
    // An error would quote a line of whatever file this names.
    if ![".yaml", ".yml", ".json"].iter().any(|ending| text.to_ascii_lowercase().ends_with(ending)) {
        return refuse(format!("{} is not a scenario's file", quote(text)), "name a .yaml, .yml or .json file");
    }
    let base = path.parent().unwrap_or(path).join(text.replace('\\', "/"));
    let plain = Some(&base)
        .filter(|base| base.is_absolute())
        .and_then(|base| Some(destination(base.parent()?)?.join(base.file_name()?)));
    Ok(Some((plain.unwrap_or(base), value.position)))
}

/// Mappings are joined key by key. Anything else in `over` replaces what `base` has.
fn merged(base: &Node, over: &Node) -> Node {
    let (Content::Mapping(inherited), Content::Mapping(own)) = (&base.content, &over.content) else {
        return over.clone();
    };
    let mut inherited: Vec<_> = inherited.iter().map(Some).collect();
    let places: std::collections::HashMap<_, _> =
        inherited.iter().flatten().map(|entry| entry.key.clone()).zip(0..).collect();
    let mut join = |entry: &Entry| match places.get(&entry.key).and_then(|place: &usize| inherited[*place].take()) {
        Some(earlier) => Entry { value: merged(&earlier.value, &entry.value), ..entry.clone() },
        None => entry.clone(),
    };
    let own: Vec<_> = own.iter().map(&mut join).collect();
    let entries = inherited.into_iter().flatten().cloned().chain(own);
    Node { content: Content::Mapping(entries.collect()), ..over.clone() }
}
