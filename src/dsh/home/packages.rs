//! The packages that are installed in a user's profile, and the versions of all that they depend on.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::MODULES;
use crate::plugin::Manifest;
use crate::support::diagnostic::Diagnostic;

#[derive(Clone)]
pub struct UserPackage {
    /// The name that it is installed under.
    pub name: String,
    pub manifest: Manifest,
    /// With links followed.
    pub folder: PathBuf,
    /// It came from a registry, and was not changed. Otherwise only its installed files say what it is.
    pub is_published: bool,
}

/// What one package has got for an entry in its `dependencies`.
#[derive(Clone)]
pub struct Dependency {
    /// As `name@version`.
    pub parent: String,
    pub package: UserPackage,
}

impl UserPackage {
    /// `spec` is how it was asked for, and `changed` names the packages that pnpm has patched or replaced.
    pub(super) fn read(folder: &Path, name: &str, spec: Option<&str>, changed: &[String]) -> Result<Self, Diagnostic> {
        let folder = dunce::canonicalize(folder).map_err(|error| Diagnostic::unreadable(folder, error))?;
        let path = folder.join("package.json");
        let manifest = Manifest::read(&path, &path.display().to_string())?;
        let is_published = spec.is_some_and(Self::is_from_registry)
            && !changed.contains(&manifest.name)
            && folder.components().any(|part| part.as_os_str() == MODULES);
        Ok(Self { name: name.to_owned(), manifest, folder, is_published })
    }

    pub(super) fn is_from_registry(spec: &str) -> bool {
        spec.starts_with("npm:") || spec.starts_with("catalog:") || !spec.contains([':', '/'])
    }

    /// As `name@version`.
    pub fn id(&self) -> String {
        format!("{}@{}", self.manifest.name, self.manifest.version)
    }

    /// Asks a registry for this very release.
    pub fn registry_spec(&self) -> String {
        if self.name == self.manifest.name { self.manifest.version.clone() } else { format!("npm:{}", self.id()) }
    }

    /// Packages that a linked folder can import only because its author has installed them there.
    pub fn development_packages(&self) -> impl Iterator<Item = String> {
        let names = self.manifest.dependencies("devDependencies").into_iter().map(|(name, _)| name);
        names.filter(|name| self.folder.join(MODULES).join(name).exists())
    }

    /// Looks for it as Node does. One that is not installed, such as another platform's, is left to pnpm.
    fn dependency(&self, name: &str, spec: &str, changed: &[String]) -> Option<Self> {
        let folder = self.folder.ancestors().map(|it| it.join(MODULES).join(name)).find(|it| it.is_dir())?;
        Self::read(&folder, name, Some(spec), changed).ok()
    }
}

impl Dependency {
    /// Those of the plugins, and of their dependencies in turn.
    pub(super) fn of_all(plugins: &[UserPackage], changed: &[String]) -> Vec<Self> {
        let (mut found, mut waiting, mut seen) = (Vec::new(), plugins.to_vec(), HashSet::new());
        while let Some(parent) = waiting.pop() {
            if !seen.insert(parent.id()) {
                continue;
            }
            let wanted = ["dependencies", "optionalDependencies"].map(|it| parent.manifest.dependencies(it)).concat();
            for package in wanted.iter().filter_map(|(name, spec)| parent.dependency(name, spec, changed)) {
                waiting.push(package.clone());
                found.push(Self { parent: parent.id(), package });
            }
        }
        found
    }
}
