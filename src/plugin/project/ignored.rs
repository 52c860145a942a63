//! Which of the files that Git ignores stay out of the sandbox.
//!
//! Most go in, since a build may need what an earlier one made. Secrets stay out, and so does what would block the
//! run. Whatever the tarball would ship goes in regardless, so that the checks see what users would get.

use std::cell::LazyCell;
use std::fs::File;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use serde::Serialize;

use super::rc_file::RcFormat;
use super::rules::{self, GitRules, PackRules};
use super::walk::{Child, Entry, Limits, Tree};
use crate::plugin::inspect::credentials::{CredentialScanner, secret_settings};
use crate::plugin::{Manifest, manifest, paths};

/// For one ignored file or folder. All of them together may have `SHARES` times as much.
const ALLOWANCE: Limits = Limits { files: 10_000, bytes: 64 << 20 };
const SHARES: u64 = 4;
/// A larger file is judged by its name alone.
const SEARCHED_BYTES: u64 = 64 << 10;

#[derive(Debug, Default)]
pub struct Ignored {
    pub left_out: Vec<LeftOut>,
    /// The values in the secret files that go in.
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    /// Relative to the plugin's directory, as `subject.includeIgnored` would name it.
    pub path: String,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Secret,
    Unreadable,
    TooLarge,
}

struct Sieve<'t, 'a> {
    tree: &'t Tree<'a>,
    git: GitRules,
    pack: PackRules<'a>,
    /// The scenario's patterns, from the tree's root, and the same as a matcher.
    wanted: (Vec<String>, Gitignore),
    scanner: LazyCell<CredentialScanner>,
    room: Limits,
    left_out: Vec<(PathBuf, Reason)>,
    secrets: Vec<String>,
}

/// Takes them out of the tree. `include` is the scenario's `subject.includeIgnored`.
pub fn sift(tree: &mut Tree<'_>, manifest: &Manifest, include: &[String]) -> Ignored {
    let package_dir = paths::portable(tree.package.strip_prefix(tree.root).unwrap_or(tree.package));
    let patterns: Vec<_> = include.iter().filter_map(|it| paths::join(&package_dir, &it.replace('\\', "/"))).collect();
    let mut sieve = Sieve {
        tree,
        git: GitRules::around(tree.root),
        pack: PackRules::of(tree.package, manifest),
        wanted: (patterns.clone(), rules::anchored(&patterns)),
        scanner: LazyCell::new(CredentialScanner::new),
        room: Limits { files: SHARES * ALLOWANCE.files, bytes: SHARES * ALLOWANCE.bytes },
        left_out: Vec::new(),
        secrets: Vec::new(),
    };
    sieve.search(&tree.top());
    let Sieve { left_out, secrets, .. } = sieve;
    let shown =
        |(path, reason): &(PathBuf, Reason)| LeftOut { path: paths::between(tree.package, path), reason: *reason };
    let ignored = Ignored { left_out: left_out.iter().map(shown).collect(), secrets };
    tree.leave_out(left_out.into_iter().map(|(path, _)| path));
    ignored
}

impl Sieve<'_, '_> {
    /// Looks for ignored paths in a folder that is not ignored. If that is unreadable, the upload says so.
    fn search(&mut self, folder: &Child) {
        for child in self.tree.children(folder).unwrap_or_default() {
            let is_dir = matches!(child.entry, Entry::Directory);
            if !self.tree.package.starts_with(&child.path) && self.git.ignores(&child.path, is_dir) {
                let obstacle = self.admit(&child).err();
                self.pick(&child, obstacle);
            } else if is_dir {
                self.search(&child);
            }
        }
    }

    /// Makes room for all of an ignored path, or says why there is none.
    fn admit(&mut self, top: &Child) -> Result<(), Reason> {
        let mut used = Limits { files: 0, bytes: 0 };
        self.weigh(top, &mut used)?;
        self.room = Limits { files: self.room.files - used.files, bytes: self.room.bytes - used.bytes };
        Ok(())
    }

    fn weigh(&self, child: &Child, used: &mut Limits) -> Result<(), Reason> {
        used.files += 1;
        if let Entry::File(metadata) = &child.entry {
            used.bytes = used.bytes.saturating_add(metadata.len());
            File::open(&child.path).map_err(|_| Reason::Unreadable)?;
        }
        let is_over = |limit: Limits| used.files > limit.files || used.bytes > limit.bytes;
        if is_over(ALLOWANCE) || is_over(self.room) || self.tree.is_too_deep(child) {
            return Err(Reason::TooLarge);
        }
        let children = self.tree.children(child).map_err(|_| Reason::Unreadable)?;
        children.iter().try_for_each(|inner| self.weigh(inner, used))
    }

    /// With an obstacle, only what is needed goes in.
    fn pick(&mut self, child: &Child, obstacle: Option<Reason>) {
        let (path, is_dir) = (&child.path, matches!(child.entry, Entry::Directory));
        let is_needed = self.tree.is_bundled(path)
            || self.pack.ships(path, is_dir)
            || rules::decide(&self.wanted.1, self.tree.root, path, is_dir) == Some(true);
        let reason = match &child.entry {
            Entry::Directory if obstacle.is_none() || is_needed || self.may_need_below(path) => {
                let children = self.tree.children(child);
                children.iter().flatten().for_each(|inner| self.pick(inner, obstacle));
                children.err().map(|_| Reason::Unreadable)
            }
            Entry::File(_) if is_needed => {
                let content = || manifest::read_small_file(path).unwrap_or_default();
                return self.secrets.extend(secret_settings(&paths::portable(path), content));
            }
            Entry::File(metadata) if obstacle.is_none() => {
                self.holds_secret(path, metadata.len()).then_some(Reason::Secret)
            }
            _ => obstacle,
        };
        self.left_out.extend(reason.filter(|_| !is_needed).map(|reason| (path.clone(), reason)));
    }

    fn may_need_below(&self, folder: &Path) -> bool {
        let relative = folder.strip_prefix(self.tree.root).unwrap_or(folder);
        self.pack.may_ship_below(folder) || self.wanted.0.iter().any(|pattern| rules::reaches(pattern, relative))
    }

    fn holds_secret(&self, path: &Path, bytes: u64) -> bool {
        // These lose their logins on the way in, and the build needs the rest.
        let is_filtered = path.file_name().and_then(RcFormat::of).is_some();
        let content = || (bytes <= SEARCHED_BYTES).then(|| manifest::read_small_file(path).ok())?;
        !is_filtered && self.scanner.is_secret_file(&paths::portable(path), &content().unwrap_or_default())
    }
}
