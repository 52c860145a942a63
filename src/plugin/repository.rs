//! Where a packed file lies in the plugin's repository.

use std::path::Path;

use super::{Manifest, Source, paths};
use crate::support::files::repository_top;

impl Source {
    /// `file` is relative to the package, and the result to the root of the repository, as far as that can be told.
    pub fn repository_path(&self, manifest: Option<&Manifest>, file: &str) -> String {
        let below = |folder: Option<&str>| paths::join(folder?, file);
        let path = match self {
            Self::Directory(directory) => {
                in_checkout(directory, file, &std::env::current_dir().unwrap_or_else(|_| directory.clone()))
            }
            Self::Git { subdirectory, .. } => below(subdirectory.as_deref()),
            Self::Tarball(_) | Self::Npm { .. } => {
                below(manifest.and_then(|manifest| manifest.json.pointer("/repository/directory")?.as_str()))
            }
        };
        path.unwrap_or_else(|| file.to_owned())
    }
}

/// `file` is relative to the working directory. `None` if it is in no repository, nor below that directory.
pub fn scenario_in_repository(file: &str) -> Option<String> {
    let (cwd, file) = (std::env::current_dir().ok()?, Path::new(file));
    in_checkout(cwd.join(file).parent()?, &file.file_name()?.to_string_lossy(), &cwd)
}

/// CI may unpack a repository without its `.git`, and then runs commands at its root.
fn in_checkout(directory: &Path, file: &str, cwd: &Path) -> Option<String> {
    let directory = dunce::canonicalize(directory).ok()?;
    let root = repository_top(&directory).map(Path::to_owned).or_else(|| dunce::canonicalize(cwd).ok())?;
    // Code scanning does not follow symlinks. A file that only the build makes is not on this disk.
    let path = directory.join(file);
    let real = dunce::canonicalize(&path).ok().filter(|real| real.starts_with(&root)).unwrap_or(path);
    Some(paths::portable(real.strip_prefix(&root).ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plugin::testing::{plugin, tree};

    #[test]
    fn a_directory_counts_from_its_checkout_or_else_from_the_working_directory() {
        let (checkout, bare) = (tree(&[(".git", ""), ("packages/a/index.js", "")]), tree(&[("a/index.js", "")]));
        let inside = checkout.path().join("packages/a");
        assert_eq!(in_checkout(&inside, "index.js", &inside).unwrap(), "packages/a/index.js");
        assert_eq!(in_checkout(&inside, "dist/built.js", bare.path()).unwrap(), "packages/a/dist/built.js");
        assert_eq!(in_checkout(&bare.path().join("a"), "index.js", bare.path()).unwrap(), "a/index.js");
        assert_eq!(Source::Directory(bare.path().join("a")).repository_path(None, "index.js"), "index.js");
    }

    #[cfg(unix)]
    #[test]
    fn a_symlink_gives_way_to_its_target() {
        let checkout = tree(&[(".git", ""), ("a/package.json", ""), ("common/p.yml", "")]);
        std::os::unix::fs::symlink("../common/p.yml", checkout.path().join("a/p.yml")).unwrap();
        assert_eq!(in_checkout(&checkout.path().join("a"), "p.yml", checkout.path()).unwrap(), "common/p.yml");
    }

    #[test]
    fn other_sources_name_their_own_folder() {
        let git = Source::Git { url: String::new(), reference: None, subdirectory: Some("/packages/a".into()) };
        assert_eq!(git.repository_path(None, "index.js"), "packages/a/index.js");
        for (folder, expected) in [("./packages/a/", "packages/a/index.js"), ("../a", "index.js")] {
            let manifest = plugin(json!({ "repository": { "directory": folder } }), &[]).manifest;
            assert_eq!(Source::Tarball("a.tgz".into()).repository_path(Some(&manifest), "index.js"), expected);
        }
    }
}
