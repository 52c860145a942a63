//! The checked-out commit, read from `.git` without running git in a tree that we do not trust.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::plugin::manifest::read_small_file;
use crate::plugin::source::{is_commit, is_git_reference};
use crate::support::files::repository_top;

pub struct Repository<'a> {
    /// The top of the working tree.
    pub top: &'a Path,
    git_dir: PathBuf,
    /// Holds what all its worktrees share.
    pub common: PathBuf,
}

pub fn repository(directory: &Path) -> Option<Repository<'_>> {
    let top = repository_top(directory)?;
    // In a linked worktree or a submodule, .git is a file that points at the real directory.
    let git_dir = match read_line(&top.join(".git")) {
        Some(pointer) => top.join(pointer.strip_prefix("gitdir: ")?),
        None => top.join(".git"),
    };
    let common = git_dir.join(read_line(&git_dir.join("commondir")).unwrap_or_default());
    Some(Repository { top, git_dir, common })
}

pub fn commit(directory: &Path) -> Option<String> {
    let Repository { git_dir, common, .. } = repository(directory)?;
    let head = read_line(&git_dir.join("HEAD"))?;
    let commit = match head.strip_prefix("ref: ") {
        Some(branch) if branch.starts_with("refs/") && is_git_reference(branch) => {
            read_line(&common.join(branch)).or_else(|| packed_reference(&common.join("packed-refs"), branch))?
        }
        _ => head,
    };
    is_commit(&commit).then_some(commit)
}

fn read_line(path: &Path) -> Option<String> {
    Some(String::from_utf8(read_small_file(path).ok()?).ok()?.trim().to_owned())
}

fn packed_reference(path: &Path, branch: &str) -> Option<String> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let mut lines = BufReader::new(file).lines().map_while(Result::ok);
    lines.find_map(|line| Some(line.strip_suffix(branch)?.strip_suffix(' ')?.to_owned()))
}
