//! Which files of a source tree go to the sandbox. The tree is walked more than once, so that no list of it is held.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::rc_file::RcFormat;
use crate::plugin::errors::{invalid_source, unreadable_source};
use crate::plugin::{Manifest, manifest, paths};
use crate::support::diagnostic::Diagnostic;

pub const LIMITS: Limits = Limits { files: 500_000, bytes: 2 << 30 };
const MAX_DEPTH: usize = 100;
const NEVER_COPIED: [&str; 3] = [".git", ".dsh-testkit", ".pnpm-store"];
const RUN_DIRECTORY_FILES: [&str; 3] = ["report.json", "findings.json", "junit.xml"];

#[derive(Clone, Copy)]
pub struct Limits {
    pub files: u64,
    pub bytes: u64,
}

pub struct Tree<'a> {
    pub root: &'a Path,
    pub package: &'a Path,
    left_out: BTreeSet<PathBuf>,
    bundled: BTreeSet<PathBuf>,
}

#[derive(Clone)]
pub enum Entry {
    Directory,
    File(Metadata),
    /// The target, relative to the root.
    Link(PathBuf),
    OutsideLink,
}

pub struct Child {
    /// Absolute.
    pub path: PathBuf,
    pub entry: Entry,
    /// It lies in `node_modules`, where only bundled dependencies are wanted.
    only_bundled: bool,
}

/// What a walk learns without opening a file.
#[derive(Default)]
pub struct Survey {
    pub package_dirs: Vec<String>,
    pub omitted_links: Vec<String>,
    /// Files that a link such as `.npmrc` stands for, and which hold its secrets.
    pub linked_rc_files: HashMap<PathBuf, RcFormat>,
}

type Visitor<'v> = dyn FnMut(&Path, Entry) -> Result<(), Diagnostic> + 'v;

impl<'a> Tree<'a> {
    pub fn new<'p>(
        root: &'a Path,
        package: &'a Path,
        manifest: &Manifest,
        left_out: impl Iterator<Item = &'p Path>,
    ) -> Self {
        let left_out = left_out.filter_map(|path| dunce::canonicalize(path).ok()).collect();
        Self { root, package, left_out, bundled: bundled_directories(root, package, manifest) }
    }

    pub fn survey(&self, limits: Limits) -> Result<Survey, Diagnostic> {
        let mut survey = Survey::default();
        let mut tally = Tally::new(limits);
        self.walk(&mut |path, entry| {
            let shown = paths::portable(path);
            tally.add(&shown, if let Entry::File(metadata) = &entry { metadata.len() } else { 0 })?;
            match entry {
                Entry::File(_) if path.ends_with("package.json") => {
                    survey.package_dirs.extend(path.parent().map(paths::portable));
                }
                Entry::Link(target) => {
                    survey
                        .linked_rc_files
                        .extend(path.file_name().and_then(RcFormat::of).map(|format| (target, format)));
                }
                Entry::OutsideLink => survey.omitted_links.push(shown),
                Entry::File(_) | Entry::Directory => {}
            }
            Ok(())
        })?;
        Ok(survey)
    }

    /// Visits entries in name order, by their path relative to the root.
    pub fn walk(&self, visit: &mut Visitor) -> Result<(), Diagnostic> {
        self.walk_directory(&self.top(), visit)
    }

    fn walk_directory(&self, directory: &Child, visit: &mut Visitor) -> Result<(), Diagnostic> {
        self.children(directory)?.iter().try_for_each(|child| {
            visit(child.path.strip_prefix(self.root).unwrap_or(&child.path), child.entry.clone())?;
            self.walk_directory(child, visit)
        })
    }

    pub fn top(&self) -> Child {
        Child { path: self.root.to_owned(), entry: Entry::Directory, only_bundled: false }
    }

    /// In name order, and none for what is no directory.
    pub fn children(&self, parent: &Child) -> Result<Vec<Child>, Diagnostic> {
        let Child { path: directory, entry: Entry::Directory, only_bundled } = parent else { return Ok(Vec::new()) };
        let mut names = fs::read_dir(directory)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, _>>())
            .map_err(|error| unreadable_source(directory, &error))?;
        names.sort();
        let mut children = Vec::new();
        for name in names {
            let path = directory.join(&name);
            let holds_package = self.package.starts_with(&path);
            let only_bundled = (*only_bundled || name == "node_modules") && !self.bundled.contains(&path);
            let is_unwanted = NEVER_COPIED.iter().any(|never| name == *never)
                || self.left_out.contains(&path)
                || (only_bundled && !self.leads_to_bundled(&path));
            if is_unwanted && !holds_package {
                continue;
            }
            let entry = match fs::symlink_metadata(&path) {
                // An editor's or a watcher's temporary file.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
                Err(error) => return Err(unreadable_source(&path, &error)),
                Ok(link) if link.is_symlink() => self.link_target(&path).map_or(Entry::OutsideLink, Entry::Link),
                Ok(file) if file.is_file() => Entry::File(file),
                Ok(folder) if folder.is_dir() && (holds_package || !is_cache_or_past_run(&path)) => Entry::Directory,
                Ok(_) => continue,
            };
            children.push(Child { path, entry, only_bundled });
        }
        Ok(children)
    }

    pub fn leave_out(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.left_out.extend(paths);
    }

    pub fn is_too_deep(&self, child: &Child) -> bool {
        child.path.strip_prefix(self.root).is_ok_and(|relative| relative.iter().count() > MAX_DEPTH)
    }

    /// Whether it is a part of a bundled dependency, or a folder on the way to one.
    pub fn is_bundled(&self, path: &Path) -> bool {
        self.leads_to_bundled(path) || path.ancestors().any(|folder| self.bundled.contains(folder))
    }

    fn leads_to_bundled(&self, path: &Path) -> bool {
        self.bundled.range(path.to_owned()..).next().is_some_and(|bundled| bundled.starts_with(path))
    }

    /// A dangling link is kept if it points inside, since a build may yet make its target.
    fn link_target(&self, link: &Path) -> Option<PathBuf> {
        let as_written = || Some(paths::fold_dots(&link.parent()?.join(fs::read_link(link).ok()?)));
        let target = dunce::canonicalize(link).ok().or_else(as_written)?;
        target.strip_prefix(self.root).ok().map(Path::to_owned)
    }
}

fn is_cache_or_past_run(directory: &Path) -> bool {
    directory.join("CACHEDIR.TAG").is_file() || RUN_DIRECTORY_FILES.iter().all(|file| directory.join(file).is_file())
}

/// Where `bundleDependencies` are installed, with what they need in turn, since npm packs that too.
fn bundled_directories(root: &Path, package: &Path, manifest: &Manifest) -> BTreeSet<PathBuf> {
    let needed_by = |json: &serde_json::Value| {
        let fields = ["dependencies", "optionalDependencies"].into_iter();
        fields.flat_map(|field| manifest::dependencies_of(json, field)).map(|(name, _)| name).collect::<Vec<_>>()
    };
    let names = match manifest.json.get("bundleDependencies").or(manifest.json.get("bundledDependencies")) {
        Some(serde_json::Value::Bool(true)) => needed_by(&manifest.json),
        list => manifest::strings(list),
    };
    let mut bundled = BTreeSet::new();
    let mut waiting = vec![(package.to_owned(), names)];
    while let Some((dependent, names)) = waiting.pop() {
        for name in names.iter().filter(|name| manifest::is_npm_name(name)) {
            let parents = dependent.ancestors().take_while(|parent| parent.starts_with(root));
            let installed = parents.map(|parent| parent.join("node_modules").join(name)).find(|path| path.exists());
            let Some(installed) = installed else { continue };
            let real = dunce::canonicalize(&installed).ok().filter(|real| real.starts_with(root));
            if let Some(real) = real.filter(|real| bundled.insert(real.clone())) {
                waiting.extend(manifest::json_in(&real).map(|json| (real, needed_by(&json))));
            }
            bundled.insert(installed);
        }
    }
    bundled
}

/// Counts a tree against the limits, remembering enough to say where the bulk is.
pub struct Tally {
    limits: Limits,
    total: Usage,
    by_directory: HashMap<String, Usage>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    files: u64,
    bytes: u64,
}

impl Tally {
    pub fn new(limits: Limits) -> Self {
        Self { limits, total: Usage::default(), by_directory: HashMap::new() }
    }

    pub fn add(&mut self, path: &str, bytes: u64) -> Result<(), Diagnostic> {
        let top = path.split_once('/').map_or(".", |(top, _)| top);
        for usage in [&mut self.total, self.by_directory.entry(top.to_owned()).or_default()] {
            usage.files += 1;
            usage.bytes = usage.bytes.saturating_add(bytes);
        }
        let biggest = |measure: fn(&Usage) -> u64| {
            self.by_directory.iter().max_by_key(|(_, usage)| measure(usage)).map_or(top, |(name, _)| name)
        };
        let (limit, directory) = if path.split('/').count() > MAX_DEPTH {
            (format!("{MAX_DEPTH} directory levels; the deepest"), top)
        } else if self.total.files > self.limits.files {
            (format!("{} files; the biggest", self.limits.files), biggest(|usage| usage.files))
        } else if self.total.bytes > self.limits.bytes {
            (format!("{} GiB; the biggest", self.limits.bytes >> 30), biggest(|usage| usage.bytes))
        } else {
            return Ok(());
        };
        Err(invalid_source(
            format!("the source tree is over the limit of {limit} directory is {directory}/, reached at {path:.200}"),
            "move what the build does not need, put a CACHEDIR.TAG file in its directory, or test a packed .tgz",
        ))
    }
}
