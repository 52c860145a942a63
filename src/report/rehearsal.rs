//! What a report says of a rehearsal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// It is empty if the run ended before the rehearsal did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rehearsed {
    /// Each part of the change, in words.
    pub change: Vec<String>,
    /// Every plugin in its order, then each patch entry that is at fault, and then the stored sessions.
    pub parts: Vec<Part>,
    /// Lines for a POSIX shell, to run after the change. What no command can do is a comment.
    pub remedy: Vec<String>,
    /// Whether the profile passed with the remedy, less the parts that are not judged.
    pub remedy_passed: bool,
    /// How often a host was started with the profile, or with some of it.
    pub boots: u32,
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    pub name: String,
    pub kind: PartKind,
    pub before: Standing,
    /// With the change, and without the remedy.
    pub after: Standing,
    pub cause: Option<String>,
    pub remedy: Option<String>,
    /// Only for a plugin that the host refuses for the range of hosts that it declares.
    pub exemption: Option<Exemption>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PartKind {
    Plugin,
    Patch,
    Sessions,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub state: State,
    pub version: Option<String>,
}

/// `off` is installed, with nothing of it loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Works,
    Broken,
    #[strum(to_string = "not judged")]
    NotJudged,
    Off,
    Absent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exemption {
    /// It lets the plugin load all the same.
    pub command: String,
    /// Why the profile failed with it. Null if it passed.
    pub failure: Option<String>,
}
