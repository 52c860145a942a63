//! What a scenario expects of a plugin and of a result. The doc comments are the descriptions in the published schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::model::{is_default, keep_null};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    pub boot: BootOutcome,
    /// Row ids that the assembled configuration must hold.
    pub rows: Vec<Expected>,
    /// Services that must be provided.
    pub services: Vec<Expected>,
    /// Tools that must be registered.
    pub tools: Vec<Expected>,
    /// Slash commands that must be registered.
    #[serde(skip_serializing_if = "is_default")]
    pub commands: Vec<Expected>,
    /// Skills that must be listed.
    pub skills: Vec<Expected>,
    /// Globs of files that the plugin keeps on purpose, starting `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`.
    #[schemars(inner(length(min = 1)))]
    pub keeps: Vec<String>,
    /// A snapshot that the plugin's tools may not break, relative to this file.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub contract: Option<String>,
}

/// Whether the host should start with the plugin installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BootOutcome {
    #[default]
    Success,
    Failure,
}

/// A name, alone or with the side of an update on which it is expected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Spelling", into = "Spelling")]
#[schemars(!from, !into, deny_unknown_fields, extend("type" = ["object", "string"], "minLength" = 1))]
pub struct Expected {
    #[schemars(length(min = 1))]
    pub name: String,
    /// A run with no update has only the new version, so it counts as `after-update`.
    pub when: Option<Phase>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Short(String),
    Long { name: String, when: Option<Phase> },
}

impl From<Spelling> for Expected {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Short(name) => Self { name, when: None },
            Spelling::Long { name, when } => Self { name, when },
        }
    }
}

impl From<Expected> for Spelling {
    fn from(Expected { name, when }: Expected) -> Self {
        if when.is_none() { Self::Short(name) } else { Self::Long { name, when } }
    }
}

impl Expected {
    pub fn always(names: Vec<String>) -> Vec<Self> {
        names.into_iter().map(|name| Self { name, when: None }).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    BeforeUpdate,
    AfterUpdate,
}

/// What the result must be. Every key given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResultExpectation {
    /// The exact value, or the exact text.
    #[serde(deserialize_with = "keep_null", skip_serializing_if = "Option::is_none")]
    pub equals: Option<Value>,
    /// Pieces of text that the result must contain.
    pub contains: Vec<String>,
    /// Regular expressions that must each match a part of the result.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(inner(length(min = 1)))]
    pub matches: Vec<String>,
    /// Pieces of text that the result must not contain.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(inner(length(min = 1)))]
    pub absent: Vec<String>,
    /// A JSON subset of the result.
    #[serde(deserialize_with = "keep_null", skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ExpectedError>,
}

/// `true` if the call must fail, or text that its error must contain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ExpectedError {
    Any(bool),
    Containing(String),
}
