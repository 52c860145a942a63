//! Which paths Git ignores, and which of them npm and pnpm would pack. No program is run to find out.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::head;
use crate::plugin::{Manifest, manifest, paths};

pub struct GitRules {
    top: PathBuf,
    files: IgnoreFiles,
    /// The repository's `info/exclude`, and then the user's own list.
    outer: [Gitignore; 2],
}

pub struct PackRules<'a> {
    package: &'a Path,
    files: IgnoreFiles,
    /// The manifest's `files`, as a matcher and as it is written.
    listed: Option<(Gitignore, Vec<String>)>,
    /// What is packed whatever the rules say.
    entries: Vec<PathBuf>,
}

/// In each folder, the first of these files that is there.
struct IgnoreFiles {
    names: &'static [&'static str],
    read: RefCell<HashMap<PathBuf, Gitignore>>,
}

impl GitRules {
    /// Outside a repository, the `.gitignore` files at and below `root` still count.
    pub fn around(root: &Path) -> Self {
        let repository = head::repository(root);
        let excluded = repository.as_ref().and_then(|it| read(&it.common.join("info/exclude")));
        let outer = [excluded.unwrap_or_else(Gitignore::empty), Gitignore::global().0];
        let top = repository.map_or(root, |repository| repository.top).to_owned();
        Self { top, files: IgnoreFiles::new(&[".gitignore"]), outer }
    }

    pub fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let outer = || self.outer.iter().find_map(|rules| decide(rules, &self.top, path, is_dir));
        self.files.decide(path, is_dir, |folder| folder.starts_with(&self.top)).or_else(outer).unwrap_or(false)
    }
}

impl<'a> PackRules<'a> {
    pub fn of(package: &'a Path, manifest: &Manifest) -> Self {
        let listed = manifest.json.get("files").filter(|files| files.is_array()).map(|files| {
            let patterns = manifest::strings(Some(files));
            (anchored(&patterns), patterns)
        });
        let commands = manifest.json["bin"].as_object().into_iter().flat_map(|commands| commands.values());
        let named = commands.chain([&manifest.json["bin"], &manifest.json["main"]]).filter_map(|file| file.as_str());
        let entries = named.filter_map(|entry| Some(package.join(paths::join("", entry)?))).collect();
        Self { package, files: IgnoreFiles::new(&[".npmignore", ".gitignore"]), listed, entries }
    }

    pub fn ships(&self, path: &Path, is_dir: bool) -> bool {
        let Ok(relative) = path.strip_prefix(self.package) else { return false };
        // With `files`, the ignore files at the package's top count for nothing.
        let counts =
            |folder: &Path| folder.starts_with(self.package) && (self.listed.is_none() || folder != self.package);
        let is_ignored = || self.files.decide(path, is_dir, counts) == Some(true);
        self.entries.iter().any(|entry| entry == path)
            || match &self.listed {
                None => !is_ignored(),
                Some((listed, _)) => {
                    listed.matched(relative, is_dir).is_ignore()
                        || (decide(listed, self.package, path, is_dir) == Some(true) && !is_ignored())
                }
            }
    }

    /// Whether a folder that is not shipped whole may hold something that is.
    pub fn may_ship_below(&self, folder: &Path) -> bool {
        let Ok(relative) = folder.strip_prefix(self.package) else { return false };
        self.entries.iter().any(|entry| entry.starts_with(folder))
            || self.listed.as_ref().is_some_and(|(_, patterns)| patterns.iter().any(|it| reaches(it, relative)))
    }
}

impl IgnoreFiles {
    fn new(names: &'static [&'static str]) -> Self {
        Self { names, read: RefCell::default() }
    }

    /// The nearest file that says anything of the path decides. Only those in folders that count are asked.
    fn decide(&self, path: &Path, is_dir: bool, counts: impl Fn(&Path) -> bool) -> Option<bool> {
        let mut known = self.read.borrow_mut();
        path.ancestors().skip(1).take_while(|folder| counts(folder)).find_map(|folder| {
            let first = || self.names.iter().find_map(|name| read(&folder.join(name))).unwrap_or_else(Gitignore::empty);
            decide(known.entry(folder.to_owned()).or_insert_with(first), folder, path, is_dir)
        })
    }
}

/// Whether rules written in `folder` match the path or a folder around it, or `None` if they say nothing of it.
pub fn decide(rules: &Gitignore, folder: &Path, path: &Path, is_dir: bool) -> Option<bool> {
    let found = rules.matched_path_or_any_parents(path.strip_prefix(folder).ok()?, is_dir);
    (!found.is_none()).then(|| found.is_ignore())
}

/// Whether an anchored glob could match something below this folder.
pub fn reaches(pattern: &str, folder: &Path) -> bool {
    let (pattern, folder) = (pattern.trim_start_matches("./").trim_start_matches('/'), paths::portable(folder) + "/");
    let (fixed, rest) = pattern.split_at(pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len()));
    fixed.starts_with(&folder) || (folder.starts_with(fixed) && (rest.contains('/') || rest.contains("**")))
}

/// Globs that start at one folder, as those of `files` do. An exception such as `!.env` holds at any depth.
pub fn anchored(patterns: &[String]) -> Gitignore {
    compile(patterns.iter().map(|pattern| match pattern.trim_start_matches("./").trim_matches('/') {
        "" => "/*".to_owned(),
        exception if exception.starts_with('!') => exception.replacen("!./", "!/", 1),
        glob => format!("/{glob}"),
    }))
}

/// As UTF-8 and nothing else, since Git and npm read it so.
fn read(file: &Path) -> Option<Gitignore> {
    let bytes = manifest::read_small_file(file).ok()?;
    Some(compile(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(str::to_owned)))
}

/// A line that is no pattern is passed over, as Git does.
fn compile(lines: impl Iterator<Item = String>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    // globset recurses on nested braces.
    for line in lines.filter(|line| line.matches('{').count() < 32) {
        let _ = builder.add_line(None, &line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
