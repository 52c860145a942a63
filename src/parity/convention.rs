//! What a plugin and its fixtures agree to, so that observations can be captured and need not be trusted.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reading::{self, Hash};
use super::{Action, Confirmation, Effect, Invalid, MAX_FILE_BYTES, Manifest, Root};
use crate::support::text::{as_text, excerpt, sha256};

const QUOTED_CHARACTERS: usize = 300;
const STATE_ROOTS: [&str; 4] = ["~", "$DSH_HOME", "$WORKSPACE", "$TMPDIR"];

/// A manifest with its fixtures, by path.
pub struct Plan {
    pub manifest: Manifest,
    pub fixtures: HashMap<String, Fixture>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fixture {
    /// What the action is asked.
    pub request: Map<String, Value>,
    /// The files that every run starts from. A string is written as it is, and anything else as JSON.
    #[serde(default)]
    state: BTreeMap<String, Value>,
    #[serde(skip)]
    pub sha256: String,
}

/// What each surface answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub success: bool,
    #[serde(default)]
    pub result: Value,
    state_version_before: Version,
    state_version_after: Version,
    conflict_code: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a version is a string or a whole number")]
enum Version {
    Text(String),
    Count(u64),
}

impl Plan {
    pub fn read(root: &Root, manifest: &str) -> Result<Self, Invalid> {
        let manifest = Manifest::read(root, manifest)?;
        let is_untestable = |action: &&Action| {
            action.confirmation == Confirmation::Required && !action.cases.iter().any(|case| case.expected.success)
        };
        if let Some(Action { action_id, .. }) = manifest.actions.iter().find(is_untestable) {
            let cause = format!("no case of {action_id} succeeds, so none can show that it needs a confirmation");
            return Err(Invalid::new("INVALID_SCHEMA", cause, "add a case that expects success"));
        }
        let paths = manifest.actions.iter().flat_map(|action| &action.cases).map(|case| &case.fixture.path);
        let fixtures = paths.map(|path| Ok((path.clone(), Fixture::read(root, path)?))).collect::<Result<_, _>>()?;
        Ok(Self { manifest, fixtures })
    }
}

impl Fixture {
    fn read(root: &Root, path: &str) -> Result<Self, Invalid> {
        let bytes = root.read(path, MAX_FILE_BYTES)?;
        let fixture: Self =
            reading::typed(reading::json(&bytes, path, "INVALID_JSON")?, path, "INVALID_SCHEMA").map_err(
                |invalid| Invalid { fix: r#"write {"state": {PATH: CONTENT}, "request": {…}}"#.into(), ..invalid },
            )?;
        let is_rooted = |file: &str| {
            file.split_once('/').is_some_and(|(root, rest)| {
                STATE_ROOTS.contains(&root) && rest.split(['/', '\\']).all(|name| !["", ".", ".."].contains(&name))
            })
        };
        if let Some(file) = fixture.state.keys().find(|file| !is_rooted(file)) {
            let fix = format!("start it with one of {}, and leave out `..`", STATE_ROOTS.join(", "));
            return Err(Invalid::new("UNSAFE_PATH", format!("{path}: the state file {file:?} has no place"), fix));
        }
        Ok(Self { sha256: sha256(&bytes), ..fixture })
    }

    /// Each path as it is written, with the file's text.
    pub fn state(&self) -> impl Iterator<Item = (&str, String)> {
        self.state.iter().map(|(path, it)| (path.as_str(), as_text(it)))
    }
}

impl Outcome {
    /// All of the text, or else its last line, so that a command may log before it answers. Other text is its own error.
    pub fn parse(text: &str) -> Result<Self, String> {
        let last = text.trim().lines().last().unwrap_or_default();
        let json = serde_json::from_str(text).or_else(|_| serde_json::from_str(last));
        let json = json.map_err(|_| excerpt(text.trim(), QUOTED_CHARACTERS))?;
        reading::typed(json, "its JSON", "").map_err(|invalid| invalid.error)
    }

    pub fn effect(&self) -> Effect {
        let text = |version: &Version| match version {
            Version::Text(text) => text.clone(),
            Version::Count(count) => count.to_string(),
        };
        Effect {
            result_sha256: Hash(sha256(self.canonical_result())),
            success: self.success,
            state_version_before: text(&self.state_version_before),
            state_version_after: text(&self.state_version_after),
            conflict_code: self.conflict_code.clone(),
        }
    }

    /// RFC 8785, which fails only on what a `Value` cannot hold.
    pub fn canonical_result(&self) -> String {
        serde_json_canonicalizer::to_string(&self.result).unwrap_or_default()
    }
}

/// The tool's name for an action, unless the scenario gives another.
pub fn tool_name(action_id: &str) -> String {
    action_id.replace(['.', '-'], "_")
}
