//! A source tree, ready to upload and pack in the sandbox.

mod archive;
mod head;
mod ignored;
#[cfg(test)]
mod ignored_tests;
mod rc_file;
mod rules;
#[cfg(test)]
mod tests;
mod unnamed;
mod walk;
mod workspace;

use std::path::{Path, PathBuf};

use super::Lockfile;
use super::{Manifest, manifest, paths, suggest};
use crate::plugin::errors::{invalid_source, no_temporary_file, unreadable_source};
use crate::support::diagnostic::Diagnostic;
pub use archive::header;
pub use ignored::{Ignored, Reason};
pub use unnamed::UnnamedFile;
use walk::{Entry, Tree};
pub(super) use walk::{LIMITS, Tally};
use workspace::Workspace;

#[derive(Debug)]
pub struct Project {
    /// An uncompressed tar of the package, or of its whole workspace.
    pub archive: UnnamedFile,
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
    /// Tells the user's folder from every other, also from a later one at its path. A temporary checkout has none.
    pub identity: Option<String>,
    /// Symlinks left out because they lead outside.
    pub omitted_links: Vec<String>,
    pub ignored: Ignored,
}

#[derive(Clone, Debug)]
pub struct Sibling {
    pub dir: String,
    pub manifest: Manifest,
}

impl Project {
    /// `leave_out` names paths to skip, such as the output directory.
    pub fn from_directory(dir: &Path, leave_out: &[PathBuf]) -> Result<Project, Diagnostic> {
        Self::including(dir, leave_out, &[])
    }

    /// `include` has globs of files that go in although Git ignores them.
    pub fn including(dir: &Path, leave_out: &[PathBuf], include: &[String]) -> Result<Project, Diagnostic> {
        let directory = dunce::canonicalize(dir).map_err(|error| unreadable_source(dir, &error))?;
        let project = Self::snapshot(&directory, None, leave_out, include)?;
        Ok(Self { git_commit: head::commit(&directory), identity: identity(&directory), ..project })
    }

    /// How many folders lead from the archive's root down to the package.
    pub fn depth(&self) -> usize {
        self.package_dir.split('/').filter(|part| *part != ".").count()
    }

    /// The files that would be uploaded, as far as they can be listed now.
    pub fn files(dir: &Path) -> Vec<PathBuf> {
        let Ok(directory) = dunce::canonicalize(dir) else { return Vec::new() };
        let manifest_path = directory.join("package.json");
        let Ok(manifest) = Manifest::read(&manifest_path, "") else { return vec![manifest_path] };
        let root = Workspace::around(&directory, None).map_or_else(|| directory.clone(), |workspace| workspace.root);
        let mut files = Vec::new();
        let mut tree = Tree::new(&root, &directory, &manifest, std::iter::empty());
        ignored::sift(&mut tree, &manifest, &[]);
        // The run itself says what is unreadable.
        let _ = tree.walk(&mut |path, entry| {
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
        include: &[String],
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

        let mut tree = Tree::new(root, directory, &manifest, leave_out.iter().map(PathBuf::as_path));
        // Every file of a fresh checkout is committed, whatever the ignore files say.
        let ignored =
            if checkout.is_some() { Ignored::default() } else { ignored::sift(&mut tree, &manifest, include) };
        let survey = tree.survey(LIMITS)?;
        let package_dir = paths::portable(directory.strip_prefix(root).unwrap_or(directory));
        let siblings = match &workspace {
            Some(workspace) => workspace.siblings(&package_dir, &manifest, &survey.package_dirs)?,
            None => Vec::new(),
        };
        let archive = tempfile::tempfile().map_err(no_temporary_file)?;
        let digest = archive::write(&tree, &survey.linked_rc_files, &archive)?;
        Ok(Self {
            archive: UnnamedFile::new(archive),
            lockfile: Lockfile::find(root, &package_dir),
            package_dir,
            manifest,
            root_manifest: workspace.as_ref().and_then(|workspace| manifest::json_in(&workspace.root)),
            is_pnpm_workspace: workspace.as_ref().is_some_and(|workspace| workspace.is_pnpm),
            siblings,
            digest,
            git_commit: None,
            identity: None,
            omitted_links: survey.omitted_links,
            ignored,
        })
    }
}

fn identity(directory: &Path) -> Option<String> {
    let metadata = directory.metadata().ok()?;
    #[cfg(unix)]
    let number = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let number = 0;
    Some(format!("{directory:?} {number} {:?}", metadata.created().ok()))
}
