//! A plugin's source directory, as far as it can be known without a build.

use std::path::{Path, PathBuf};

use super::package::patch;
use super::{Project, manifest, suggest};
use crate::plugin::errors::{invalid_source, unreadable_source};
use crate::support::diagnostic::Diagnostic;

pub struct Bundle {
    /// Canonical.
    pub directory: PathBuf,
    pub project: Project,
    /// The ids of the rows that its patches insert, sorted.
    pub rows: Vec<String>,
    /// Each patch whose rows could not be read, with the cause.
    pub unread_patches: Vec<String>,
}

impl Bundle {
    /// A patch that is missing or broken is no error, since a build may yet make it.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        if !path.exists() {
            return Err(suggest::missing_path(path, NAME_A_DIRECTORY));
        }
        if !path.is_dir() {
            return Err(invalid_source(format!("{} is not a directory", path.display()), NAME_A_DIRECTORY));
        }
        let directory = dunce::canonicalize(path).map_err(|error| unreadable_source(path, &error))?;
        // Asked first, since the root of a workspace often has no name or version to be valid with.
        if manifest::json_in(&directory).is_some_and(|json| json.pointer("/dsh/bundle/patch").is_none()) {
            return Err(not_a_bundle(&directory));
        }
        let project = Project::from_directory(&directory, &[])?;
        let (mut rows, mut unread_patches) = (Vec::new(), Vec::new());
        for file in project.manifest.bundle_patches() {
            match read_patch(&directory, &file) {
                Ok(inserted) => rows.extend(inserted.into_iter().filter_map(|row| row.id).filter(|id| !id.is_empty())),
                Err(cause) => unread_patches.push(cause),
            }
        }
        rows.sort();
        rows.dedup();
        Ok(Self { directory, project, rows, unread_patches })
    }

    /// The root of its workspace, or else its own directory.
    pub fn workspace_root(&self) -> &Path {
        let depth = self.project.depth();
        self.directory.ancestors().nth(depth).unwrap_or(&self.directory)
    }
}

fn read_patch(directory: &Path, file: &str) -> Result<Vec<patch::Row>, String> {
    let unreadable = |error| format!("the patch {file} cannot be read: {error}");
    let path = dunce::canonicalize(directory.join(file)).map_err(unreadable)?;
    if !path.starts_with(directory) {
        return Err(format!("the patch {file} lies outside the plugin"));
    }
    patch::parse(&manifest::read_small_file(&path).map_err(unreadable)?).map_err(|error| {
        let line = error.line.map(|line| format!(" at line {line}")).unwrap_or_default();
        format!("the patch {file} cannot be parsed{line}: {}", error.reason)
    })
}

const NAME_A_DIRECTORY: &str = "name the directory that holds the plugin's package.json";

fn not_a_bundle(directory: &Path) -> Diagnostic {
    let plugins: Vec<_> = suggest::plugins_below(directory).iter().map(|path| path.display().to_string()).collect();
    let fix = if plugins.is_empty() {
        r#"if it is a plugin, add "dsh": { "bundle": { "patch": "./cordis.patch.yml" } }"#.to_owned()
    } else {
        format!("name a plugin's directory: {}", plugins.join(", "))
    };
    invalid_source(format!("{} has no dsh.bundle.patch", directory.join("package.json").display()), fix)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::testing::{MANIFEST, tree};

    fn rows(patch: &str) -> Vec<String> {
        Bundle::read(tree(&[("package.json", MANIFEST), ("p.yml", patch)]).path()).unwrap().rows
    }

    #[test]
    fn only_inserted_rows_with_a_plain_id_are_listed() {
        let patch = "
- { id: patched, config: {} }
- insert:
    - { id: outer, name: 'cordis:group', group: true, config: [{ id: inner, name: demo }] }
    - { name: nameless }
    - { id: !!js process.pid, name: computed }
    - { id: 7, name: number }
";
        assert_eq!(rows(patch), ["inner", "outer"]);
        assert!(rows("- insert: [").is_empty());
    }
}
