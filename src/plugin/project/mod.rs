//! A source tree, ready to upload and pack in the sandbox.

mod archive;
mod head;
mod rc_file;
#[cfg(test)]
mod tests;
mod walk;
mod workspace;

use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Manifest, manifest, paths, suggest};
use crate::plugin::errors::{invalid_source, no_temporary_file, unreadable_source};
use crate::support::diagnostic::Diagnostic;
pub(super) use archive::header;
use walk::{Entry, Tree};
pub(super) use walk::{LIMITS, Tally};
use workspace::Workspace;

#[derive(Debug)]
pub struct Project {
    /// An uncompressed tar of the package, or of its whole workspace.
    pub archive: NamedTempFile,
    /// The package inside the archive: `.` or, say, `packages/plugin`.
    pub package_dir: String,
    pub manifest: Manifest,
    /// The workspace root's package.json, if the package is in a workspace or is its root.
    pub root_manifest: Option<serde_json::Value>,
    /// The lockfile at the archive's root.
    pub lockfile: Option<Lockfile>,
    pub is_pnpm_workspace: bool,
    /// Workspace packages needed at run time, dependencies first.
    pub siblings: Vec<Sibling>,
    /// `sha256:<hex>` of paths, exec bits and contents.
    pub digest: String,
    pub git_commit: Option<String>,
    /// Symlinks left out because they lead outside.
    pub omitted_links: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Sibling {
    pub dir: String,
    pub manifest: Manifest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lockfile {
    Pnpm,
    Npm,
    Yarn,
    Bun,
}

impl Project {
    /// `leave_out` names paths to skip, such as the output directory.
    pub fn from_directory(dir: &Path, leave_out: &[PathBuf]) -> Result<Project, Diagnostic> {
        let directory = dunce::canonicalize(dir).map_err(|error| unreadable_source(dir, &error))?;
        let project = Self::snapshot(&directory, None, leave_out)?;
        Ok(Self { git_commit: head::commit(&directory), ..project })
    }

    /// The files that would be uploaded, as far as they can be listed now.
    pub fn files(dir: &Path) -> Vec<PathBuf> {
        let Ok(directory) = dunce::canonicalize(dir) else { return Vec::new() };
        let manifest_path = directory.join("package.json");
        let Ok(manifest) = Manifest::read(&manifest_path, "") else { return vec![manifest_path] };
        let root = Workspace::around(&directory, None).map_or_else(|| directory.clone(), |workspace| workspace.root);
        let mut files = Vec::new();
        // The run itself says what is unreadable.
        let _ = Tree::new(&root, &directory, &manifest, std::iter::empty()).walk(&mut |path, entry| {
            files.extend(matches!(entry, Entry::File(_) | Entry::Link(_)).then(|| root.join(path)));
            Ok(())
        });
        files
    }

    /// `directory` is canonical. With a `checkout`, nothing above it is looked at and paths are shown relative to it.
    pub(super) fn snapshot(
        directory: &Path,
        checkout: Option<&Path>,
        leave_out: &[PathBuf],
    ) -> Result<Self, Diagnostic> {
        let manifest_path = directory.join("package.json");
        if !manifest_path.is_file() {
            return Err(suggest::no_manifest(directory));
        }
        let shown = checkout.and_then(|root| manifest_path.strip_prefix(root).ok()).unwrap_or(&manifest_path);
        let shown = shown.display().to_string();
        let workspace = Workspace::around(directory, checkout);
        let root = workspace.as_ref().map_or(directory, |workspace| &workspace.root);
        if !dunce::canonicalize(&manifest_path).is_ok_and(|real| real.starts_with(root)) {
            return Err(invalid_source(
                format!("{shown} is a link that leads outside the plugin"),
                "replace the link with the file",
            ));
        }
        let manifest = Manifest::read(&manifest_path, &shown)?;

        let archive = NamedTempFile::with_prefix("dsh-test-source-").map_err(no_temporary_file)?;
        // The temporary directory may itself be inside the tree.
        let left_out = leave_out.iter().map(PathBuf::as_path).chain([archive.path()]);
        let tree = Tree::new(root, directory, &manifest, left_out);
        let survey = tree.survey(LIMITS)?;
        let package_dir = paths::portable(directory.strip_prefix(root).unwrap_or(directory));
        let siblings = match &workspace {
            Some(workspace) => workspace.siblings(&package_dir, &manifest, &survey.package_dirs)?,
            None => Vec::new(),
        };
        let digest = archive::write(&tree, &survey.linked_rc_files, archive.as_file())?;
        // Callers may read through the handle as well as by path.
        std::io::Seek::rewind(&mut archive.as_file()).map_err(no_temporary_file)?;
        Ok(Self {
            archive,
            package_dir,
            manifest,
            root_manifest: workspace.as_ref().and_then(|workspace| manifest::json_in(&workspace.root)),
            lockfile: Lockfile::find(root),
            is_pnpm_workspace: workspace.as_ref().is_some_and(|workspace| workspace.is_pnpm),
            siblings,
            digest,
            git_commit: None,
            omitted_links: survey.omitted_links,
        })
    }
}

impl Lockfile {
    /// Among several, the one that `packageManager` names wins.
    fn find(root: &Path) -> Option<Self> {
        let known = [
            ("pnpm-lock.yaml", "pnpm@", Self::Pnpm),
            ("package-lock.json", "npm@", Self::Npm),
            ("npm-shrinkwrap.json", "npm@", Self::Npm),
            ("yarn.lock", "yarn@", Self::Yarn),
            ("bun.lock", "bun@", Self::Bun),
            ("bun.lockb", "bun@", Self::Bun),
        ];
        let json = manifest::json_in(root).unwrap_or_default();
        let pinned = json.get("packageManager").and_then(|value| value.as_str()).unwrap_or_default();
        let present = known.into_iter().filter(|(file, ..)| root.join(file).is_file());
        present.min_by_key(|(_, manager, _)| !pinned.starts_with(manager)).map(|(.., lockfile)| lockfile)
    }
}
