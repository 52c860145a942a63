//! What the probe reports.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::report::Inventory;
use crate::support::text::sorted;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    /// The host has given up and is tearing its rows down.
    pub aborted: bool,
    pub rows: Vec<Row>,
    pub failed_children: Vec<FailedChild>,
    pub logged_errors: Vec<LoggedError>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    /// The module that it loads.
    pub name: String,
    pub state: RowState,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub error: String,
    /// The services that it waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// Whether it has registered anything, such as a listener.
    #[serde(default)]
    pub hooks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RowState {
    Pending,
    Loading,
    Active,
    Failed,
    Unimported,
    Disposed,
    Unloading,
    Disabled,
}

impl Row {
    pub fn is_settled(&self) -> bool {
        matches!(self.state, RowState::Active | RowState::Disabled)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedChild {
    pub row: Option<String>,
    pub name: String,
    pub error: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedError {
    pub row: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// What is visible without an agent.
    Global,
    DefaultPreset,
    EveryPreset,
}

/// All that a running host offers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Offer {
    pub services: Vec<Service>,
    pub tools: Vec<Tool>,
    pub commands: Vec<String>,
    pub skills: Vec<String>,
    pub routes: Vec<String>,
    pub clients: Vec<String>,
    /// Presets in which no agent could be made.
    pub failures: Vec<PresetFailure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub row: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    pub name: String,
    pub description: Value,
    pub parameters: Value,
    /// The first preset that has this tool. `None` if the default preset has it.
    pub preset: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PresetFailure {
    pub preset: Option<String>,
    pub error: String,
}

impl Offer {
    /// Rows are not part of an offer, so that list is empty.
    pub fn names(&self) -> Inventory {
        Inventory {
            rows: Vec::new(),
            services: sorted(self.services.iter().map(|service| &service.name)),
            tools: sorted(self.tools.iter().map(|tool| &tool.name)),
            commands: sorted(&self.commands),
            skills: sorted(&self.skills),
            routes: sorted(&self.routes),
            clients: sorted(&self.clients),
        }
    }

    /// The tools that `bare` lacks.
    pub fn tools_added_to<'a>(&'a self, bare: &'a Self) -> impl Iterator<Item = &'a Tool> {
        self.tools.iter().filter(|tool| bare.tool(&tool.name).is_none())
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub provider: String,
    pub model: String,
}

/// What came of a tool call, a command or a turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub timed_out: bool,
    pub result: Option<CallResult>,
    pub asked_approval: bool,
    /// A hook decided against the call, as opposed to failing.
    #[serde(default)]
    pub denied: bool,
    pub turn_error: Option<TurnError>,
    /// What the tool, the command or a hook threw, with the place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thrown: Option<String>,
    /// What it threw puts another error in the plugin's own words.
    #[serde(default)]
    pub is_reworded: bool,
    /// After it timed out and was cancelled, that function went on.
    #[serde(default)]
    pub ignores_abort: bool,
}

impl Call {
    /// For what the host threw in the place of a result.
    pub fn failed(text: String) -> Self {
        Self { result: Some(CallResult { is_error: true, text, ..CallResult::default() }), ..Self::default() }
    }

    /// Whether its session cannot be used again.
    pub fn has_broken_off(&self) -> bool {
        self.timed_out || self.turn_error.is_some()
    }

    pub fn has_succeeded(&self) -> bool {
        self.result.as_ref().is_some_and(|result| !result.is_error)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallResult {
    pub is_error: bool,
    pub text: String,
    pub value: Value,
    /// The text was cut, or the value left out, for its size.
    #[serde(default)]
    pub is_partial: bool,
    /// The host's code, for an error of a kind that it defines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    pub code: Option<String>,
    pub message: String,
    /// Nothing threw: a hook or a user ended it.
    #[serde(default)]
    pub was_stopped: bool,
}

/// A session as the web UI reads it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub message_ids: Vec<String>,
    pub projection_failure: Option<String>,
}

/// A stretch of time, and the processor time that the host and its children used in it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    pub wall_ms: f64,
    pub processor_ms: f64,
}

/// What the whole process shares, such as `fetch`, by name.
pub type Globals = std::collections::BTreeMap<String, Global>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Global {
    /// Within one process, the same for the same object.
    pub identity: Option<u32>,
    /// The same in every process that has the usual one.
    pub form: Option<String>,
}

/// The start of a response.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseHead {
    pub status: u16,
    pub content_type: String,
}

/// The state of the host after rows were disabled or enabled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Toggled {
    pub timed_out: bool,
    pub error: Option<String>,
    pub unloading: Vec<String>,
    /// Each interval that plugin code left running, and then the stack that started it.
    pub intervals: Vec<String>,
    pub process_listeners: std::collections::BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpResponse {
    pub status: u16,
    pub body: String,
    /// No route has the path, so the answer is the web UI's own.
    pub is_fallback: bool,
    /// The body was cut for its size.
    #[serde(default)]
    pub is_partial: bool,
    /// What the route threw, with the place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thrown: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstalledPackage {
    pub name: String,
    pub version: String,
    /// Inside another package's own `node_modules`.
    #[serde(default, skip_serializing)]
    pub nested: bool,
    #[serde(default, skip_serializing)]
    pub dependencies: Vec<String>,
    /// Its code keeps symbols or tables of objects that a second copy would not share.
    #[serde(default, skip_serializing, rename = "hasIdentity")]
    pub has_identity: bool,
}

impl InstalledPackage {
    pub fn is_of_host_family(&self) -> bool {
        super::release::is_of_host_family(&self.name)
    }

    /// Whether it is a part of DSH or of Cordis, which plugins are meant to take from the host.
    pub fn is_framework(&self) -> bool {
        self.is_of_host_family() || self.name.starts_with("@deepseek-ai/cordis")
    }
}
