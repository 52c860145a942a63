//! Where the results of building a plugin are kept, and who may have them again.
//!
//! They hold what the plugin's own code wrote. So a result that outlasts the command serves only the folder that it was
//! built from, and never another folder that later has the same path.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::plugin::Project;
use crate::support::cache::{Folder, Section, key};
use crate::support::scratch::Scratch;

pub struct Builds {
    /// `None` if nothing may outlast the command.
    cache_dir: Option<PathBuf>,
    /// Serves the other attempts, hosts and scenarios of this command.
    temporary: OnceCell<Option<Scratch>>,
}

/// The places for one project's results.
pub struct BuildFolders {
    pub tarball: Folder,
    pub dependencies: Option<Folder>,
}

impl Builds {
    pub fn new(cache_dir: Option<PathBuf>) -> Self {
        Self { cache_dir, temporary: OnceCell::new() }
    }

    /// `conditions` stands for all that a build can see besides the source. `None` if there is no place to keep anything.
    pub fn folders(&self, project: &Project, conditions: &str) -> Option<BuildFolders> {
        let lasting =
            project.identity.as_ref().zip(self.cache_dir.as_deref()).filter(|(_, it)| make_private(it).is_ok());
        let (identity, root) = match lasting {
            Some((identity, cache_dir)) => (identity.as_str(), cache_dir),
            None => ("", self.temporary.get_or_init(|| Scratch::new().ok()).as_ref()?.path()),
        };
        let is_in_git = if project.git_commit.is_some() { "git" } else { "" };
        let common = key(&[identity, &project.package_dir, is_in_git, conditions, env!("SOURCE_DIGEST")]);
        let folder = |content: &str| Folder::new(root, Section::Builds, &key(&[&common, content]));
        let dependencies = (lasting.is_some() && project.lockfile.is_some()).then(|| folder("dependencies"));
        Some(BuildFolders { tarball: folder(&project.digest), dependencies })
    }
}

/// A build may hold private source, and the scenario's secrets.
fn make_private(cache_dir: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    std::fs::create_dir_all(cache_dir)?;
    builder.recursive(true).create(Section::Builds.folder(cache_dir))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::testing::tree;

    const FILES: [(&str, &str); 2] =
        [("package.json", r#"{"name":"a","version":"1.0.0"}"#), ("package-lock.json", "{}")];

    #[test]
    fn a_lasting_result_is_for_one_project_and_one_set_of_conditions() {
        let (cache, first, twin) = (tree(&[]), tree(&FILES), tree(&FILES));
        let builds = Builds::new(Some(cache.path().to_owned()));
        let places = |folder: &Path, conditions| {
            let folders = builds.folders(&Project::from_directory(folder, &[]).unwrap(), conditions).unwrap();
            [folders.tarball.path, folders.dependencies.unwrap().path]
        };
        let before = places(first.path(), "");
        assert_eq!(places(first.path(), ""), before);
        let is_new = |places: [PathBuf; 2]| places.map(|place| !before.contains(&place));
        assert_eq!(is_new(places(twin.path(), "")), [true, true]);
        assert_eq!(is_new(places(first.path(), "other")), [true, true]);

        std::fs::write(first.path().join("index.js"), "").unwrap();
        assert_eq!(is_new(places(first.path(), "")), [true, false]);

        std::fs::rename(first.path(), cache.path().join("moved")).unwrap();
        std::fs::rename(twin.path(), first.path()).unwrap();
        assert_eq!(is_new(places(first.path(), "")), [true, true], "another checkout at the same path");
    }

    #[test]
    fn with_no_cache_a_tarball_lasts_as_long_as_the_command() {
        let (builds, source) = (Builds::new(None), tree(&FILES));
        let folders = builds.folders(&Project::from_directory(source.path(), &[]).unwrap(), "").unwrap();
        folders.tarball.clear().unwrap();
        drop(builds);
        assert!(folders.dependencies.is_none() && !folders.tarball.path.exists());
    }
}
