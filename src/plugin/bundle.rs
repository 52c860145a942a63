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
}

impl Bundle {
    /// A patch that is missing or broken gives no rows: a build may yet make it, and a run says what is wrong with it.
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
        let read = |file: String| {
            let file = dunce::canonicalize(directory.join(file)).ok().filter(|file| file.starts_with(&directory))?;
            patch::parse(&manifest::read_small_file(&file).ok()?).ok()
        };
        let inserted = project.manifest.bundle_patches().into_iter().filter_map(read).flatten();
        let mut rows: Vec<_> = inserted.filter_map(|row| row.id).filter(|id| !id.is_empty()).collect();
        rows.sort();
        rows.dedup();
        Ok(Self { directory, project, rows })
    }

    /// The root of its workspace, or else its own directory.
    pub fn workspace_root(&self) -> &Path {
        let depth = self.project.package_dir.split('/').filter(|segment| *segment != ".").count();
        self.directory.ancestors().nth(depth).unwrap_or(&self.directory)
    }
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
