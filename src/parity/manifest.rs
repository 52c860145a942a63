//! The actions, the files that implement them, and what each case should do.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use super::reading::{self, Hash};
use super::{Invalid, MAX_MANIFEST_BYTES, Root};

use crate::support::text::sha256;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    schema_version: Number,
    pub system: System,
    pub required_surfaces: Vec<Surface>,
    pub actions: Vec<Action>,
    /// Of the file.
    #[serde(skip)]
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct System {
    name: String,
    revision: String,
    #[serde(flatten)]
    more: Map<String, Value>,
}

/// In the order of their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Surface {
    Cli,
    Gui,
    Mcp,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub action_id: String,
    pub kind: ActionKind,
    pub confirmation: Confirmation,
    pub core: Core,
    pub bindings: Vec<Binding>,
    pub cases: Vec<Case>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    Query,
    Mutation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confirmation {
    Never,
    Required,
}

/// A file, with the hash that it should have.
#[derive(Debug, Deserialize)]
pub struct Pinned {
    pub path: String,
    pub sha256: Hash,
}

#[derive(Debug, Deserialize)]
pub struct Core {
    #[serde(flatten)]
    pub file: Pinned,
    pub export: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub surface: Surface,
    pub binding_id: String,
    pub core_action_id: String,
    #[serde(flatten)]
    pub file: Pinned,
}

#[derive(Debug, Deserialize)]
pub struct Case {
    pub id: String,
    pub kind: CaseKind,
    pub fixture: Pinned,
    pub expected: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaseKind {
    Success,
    StaleConflict,
}

/// What one run of a case should do, or did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub result_sha256: Hash,
    pub success: bool,
    pub state_version_before: String,
    pub state_version_after: String,
    /// It may be `null`, but not absent.
    #[serde(deserialize_with = "Option::deserialize")]
    pub conflict_code: Option<String>,
}

impl Surface {
    pub const ALL: [Self; 3] = [Self::Cli, Self::Mcp, Self::Gui];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cli => "cli",
            Self::Gui => "gui",
            Self::Mcp => "mcp",
        }
    }

    pub(super) fn is_each_once(surfaces: impl Iterator<Item = Self> + Clone) -> bool {
        Self::ALL.iter().all(|wanted| surfaces.clone().filter(|surface| surface == wanted).count() == 1)
    }
}

impl Manifest {
    pub fn read(root: &Root, path: &str) -> Result<Self, Invalid> {
        Self::parse(&root.read(path, MAX_MANIFEST_BYTES)?, path)
    }

    /// Errors call the text `path`.
    pub(super) fn parse(bytes: &[u8], path: &str) -> Result<Self, Invalid> {
        let json = reading::json(bytes, path, "INVALID_JSON")?;
        reading::refuse_forbidden(&json, path)?;
        let manifest = Self { sha256: sha256(bytes), ..reading::typed(json, path, "INVALID_SCHEMA")? };
        match manifest.first_fault() {
            Some((field, fix)) => Err(Invalid::new("INVALID_SCHEMA", format!("{path}: {field} is wrong"), fix)),
            None => Ok(manifest),
        }
    }

    /// The field and the fix.
    fn first_fault(&self) -> Option<(String, String)> {
        let mut ids = HashSet::new();
        let own = first_broken([
            (self.schema_version.as_f64() == Some(1.0), "schemaVersion", "write 1"),
            (
                Surface::is_each_once(self.required_surfaces.iter().copied()),
                "requiredSurfaces",
                "list cli, mcp and gui",
            ),
            (!self.actions.is_empty(), "actions", "list at least one"),
        ]);
        own.or_else(|| within("actions", &self.actions, |action| action.first_fault(ids.insert(&action.action_id))))
    }
}

impl Action {
    /// The core, the bindings and the fixtures.
    pub fn files(&self) -> impl Iterator<Item = &Pinned> {
        let bindings = self.bindings.iter().map(|binding| &binding.file);
        [&self.core.file].into_iter().chain(bindings).chain(self.cases.iter().map(|case| &case.fixture))
    }

    fn first_fault(&self, is_first_of_its_id: bool) -> Option<(String, String)> {
        let (id, mut case_ids) = (&self.action_id, HashSet::new());
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
        let is_stable = id.starts_with(|first: char| first.is_ascii_lowercase())
            && id.contains(['.', '_', '-'])
            && id.split(['.', '_', '-']).all(is_word);
        let own = first_broken([
            (is_stable, "actionId", "join two or more lower-case words with `.`, `_` or `-`, as in note.add"),
            (is_first_of_its_id, "actionId", "give each action its own id"),
            (!self.core.export.is_empty(), "core.export", "name the function"),
            (
                Surface::is_each_once(self.bindings.iter().map(|it| it.surface)),
                "bindings",
                "give one each for cli, mcp and gui",
            ),
            (!self.cases.is_empty(), "cases", "list at least one"),
        ]);
        let of_binding = |binding: &Binding| {
            let kind = if binding.surface == Surface::Gui { "data-action-id" } else { binding.surface.as_str() };
            first_broken([
                (binding.binding_id == format!("{kind}:{id}"), "bindingId", &format!("write {kind}:{id}")),
                (binding.core_action_id == *id, "coreActionId", &format!("write {id}")),
            ])
        };
        let of_case = |case: &Case| {
            let Effect { success, state_version_before: before, state_version_after: after, conflict_code, .. } =
                &case.expected;
            let fails_closed = !success && before == after && conflict_code.as_deref() == Some("STALE_STATE");
            first_broken([
                (case_ids.insert(case.id.clone()), "id", "give each of the action's cases its own id"),
                (
                    case.kind == CaseKind::Success || fails_closed,
                    "expected",
                    "expect success false, equal versions and STALE_STATE",
                ),
            ])
        };
        own.or_else(|| within("bindings", &self.bindings, of_binding)).or_else(|| within("cases", &self.cases, of_case))
    }
}

/// Each rule is whether it holds, its field and its fix.
fn first_broken<const N: usize>(rules: [(bool, &str, &str); N]) -> Option<(String, String)> {
    rules.into_iter().find(|(holds, ..)| !holds).map(|(_, field, fix)| (field.to_owned(), fix.to_owned()))
}

fn within<'a, T>(
    list: &str,
    items: &'a [T],
    mut fault: impl FnMut(&'a T) -> Option<(String, String)>,
) -> Option<(String, String)> {
    let placed = |(index, item)| fault(item).map(|(field, fix)| (format!("{list}[{index}].{field}"), fix));
    items.iter().enumerate().find_map(placed)
}
