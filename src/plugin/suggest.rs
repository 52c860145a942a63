//! Errors that guess what a wrong path was meant to be.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::manifest;
use crate::plugin::errors::invalid_source;
use crate::support::diagnostic::Diagnostic;

const MAX_DEPTH: usize = 3;
/// The directory may be someone's home; an error must not take long.
const MAX_ENTRIES: usize = 5_000;
const MAX_SUGGESTIONS: usize = 5;

/// `advice` is the fix if no name nearby is alike.
pub fn missing_path(path: &Path, advice: &str) -> Diagnostic {
    let fix = match nearest_sibling(path) {
        Some(sibling) => format!("did you mean {}?", sibling.display()),
        None => advice.to_owned(),
    };
    invalid_source(format!("{} does not exist", path.display()), fix)
}

/// Corrects the first segment that does not exist.
fn nearest_sibling(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.is_dir())?;
    let mut rest = path.strip_prefix(existing).ok()?.iter();
    let wanted = rest.next()?.to_string_lossy().to_lowercase();
    let (_, nearest) = (fs::read_dir(existing).ok()?.flatten().take(MAX_ENTRIES))
        .map(|entry| (strsim::osa_distance(&wanted, &entry.file_name().to_string_lossy().to_lowercase()), entry.path()))
        .filter(|(distance, sibling)| *distance <= (wanted.chars().count() / 3).max(1) && sibling.exists())
        .min()?;
    let whole = rest.fold(nearest.clone(), |path, segment| path.join(segment));
    Some(if whole.exists() { whole } else { nearest })
}

pub fn no_manifest(directory: &Path) -> Diagnostic {
    let plugins: Vec<_> = plugins_below(directory).iter().map(|path| path.display().to_string()).collect();
    let fix = if plugins.is_empty() {
        "name the directory that holds the plugin's package.json".to_owned()
    } else {
        format!("name a plugin's directory: {}", plugins.join(", "))
    };
    invalid_source(format!("{} has no package.json", directory.display()), fix)
}

/// The shallowest few subdirectories whose package.json has a `dsh` field.
pub fn plugins_below(directory: &Path) -> Vec<PathBuf> {
    let mut plugins = Vec::new();
    let mut budget = MAX_ENTRIES;
    let mut queue = VecDeque::from([(directory.to_owned(), 1)]);
    while let Some((parent, depth)) = queue.pop_front() {
        let mut entries: Vec<_> = fs::read_dir(parent).into_iter().flatten().flatten().take(budget).collect();
        budget -= entries.len();
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name();
            let is_hidden = name == "node_modules" || name.as_encoded_bytes().starts_with(b".");
            if is_hidden || !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            if manifest::json_in(&entry.path()).is_some_and(|json| json.get("dsh").is_some()) {
                plugins.push(entry.path());
            } else if depth < MAX_DEPTH {
                queue.push_back((entry.path(), depth + 1));
            }
        }
    }
    plugins.truncate(MAX_SUGGESTIONS);
    plugins
}
