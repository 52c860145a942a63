//! The cassettes that the Echo tab may show. Only the row's settings name files, and none outside its root.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::row_settings;
use crate::support::diagnostic::Diagnostic;
use crate::support::files;
use crate::support::text::{excerpt, list};

const ROW: &str = "dsh-test-echo";

pub struct Bindings(pub Vec<Binding>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    root: Option<PathBuf>,
    bindings: Option<Vec<Binding>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a map with an id")]
pub struct Binding {
    pub id: String,
    server_name: Option<String>,
    cassette: Option<PathBuf>,
    snapshot: Option<PathBuf>,
    #[serde(skip)]
    root: PathBuf,
}

#[derive(Clone, Copy)]
pub enum File {
    Cassette,
    Snapshot,
    /// The replay's log, as `mcp profile patch` names it.
    Log,
    Calls,
}

impl Bindings {
    pub fn read(config: Value) -> Result<Self, Diagnostic> {
        let Settings { root, bindings } = row_settings(ROW, config)?;
        let refuse = |cause: String, fix: &str| Diagnostic::input(format!("the row {ROW} {cause}"), fix);
        let (mut bindings, mut ids) = (bindings.unwrap_or_default(), HashSet::new());
        for binding in &mut bindings {
            let id = &binding.id;
            if id.is_empty() || !id.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) {
                return Err(refuse(format!("has the cassette id {id:?}"), "use letters, digits, `_`, `-` and `.`"));
            }
            if !ids.insert(id.clone()) {
                return Err(refuse(format!("binds {id} twice"), "give each binding an id of its own"));
            }
            let no_root = || refuse("has bindings, and no root".to_owned(), "set root to the folder of the cassettes");
            binding.root = root.clone().ok_or_else(no_root)?;
        }
        Ok(Self(bindings))
    }

    pub fn with_id(&self, id: &str) -> Result<&Binding, Diagnostic> {
        self.0.iter().find(|binding| binding.id == id).ok_or_else(|| {
            let fix = format!("name one of those that the row {ROW} binds: {}", list(self.0.iter().map(|it| &it.id)));
            Diagnostic::input(format!("no cassette has the id {:?}", excerpt(id, 80)), fix)
        })
    }
}

impl Binding {
    pub fn server_name(&self) -> &str {
        self.server_name.as_deref().unwrap_or(&self.id)
    }

    /// Relative to the root.
    pub fn name_of(&self, file: File) -> PathBuf {
        let (named, ending) = match file {
            File::Cassette => (&self.cassette, "cassette.jsonl"),
            File::Snapshot => (&self.snapshot, "snapshot.json"),
            File::Log => (&None, "replay.jsonl"),
            File::Calls => (&None, "calls.jsonl"),
        };
        named.clone().unwrap_or_else(|| format!("{}.{ending}", self.id).into())
    }

    /// The file need not exist.
    pub fn path_of(&self, file: File) -> Result<PathBuf, Diagnostic> {
        let path = files::inside(&self.root, &self.name_of(file))?;
        if path.exists() && !path.is_file() {
            return Err(Diagnostic::input(format!("{} is not a file", path.display()), "name a file in the binding"));
        }
        Ok(path)
    }
}
