//! A scenario's `tests`, as data. The doc comments are the descriptions in the published schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::model::{is_default, keep_null};
use super::{Approval, Exercise, Mock, ResultExpectation};

/// Steps that run in order, on a fresh copy of the home in which the plugin was installed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    #[schemars(length(min = 1))]
    pub name: String,
    /// Files to write before the host starts, by paths that start `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: BTreeMap<String, String>,
    /// Mocks of this test alone. Their routes are tried before the scenario's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mocks: Vec<Mock>,
    pub steps: Vec<Step>,
    /// By `--test`.
    #[serde(skip)]
    pub is_left_out: bool,
}

/// Give exactly one of `tool`, `command`, `request`, `file`, `restart`, `say`, `open`, `click`, `fill` and `see`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    /// The tool to call.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub tool: Option<String>,
    /// The tool's arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: Map<String, Value>,
    /// The user's answer if the tool asks for approval.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: Option<Approval>,
    /// A slash command as a user types it, such as `/notes list`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(pattern("^/"))]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<Request>,
    /// A file to read, by a path that starts `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub file: Option<String>,
    /// Stops the host in good order, and starts it again.
    #[serde(skip_serializing_if = "is_default")]
    pub restart: Option<bool>,
    /// What the user says to the agent.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub say: Option<String>,
    /// What the scripted model answers, one reply for each request.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Vec<ModelReply>,
    #[serde(skip_serializing_if = "is_default")]
    pub sent: SentExpectation,
    /// Loads the web UI, and goes to `start`, `session` or `settings`. A path such as `/notes` loads that page.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub open: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub click: Option<Target>,
    /// Values by the label, the placeholder or the CSS selector of their field.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub fill: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub see: Option<Target>,
    #[serde(skip_serializing_if = "is_default")]
    pub expect: StepExpectation,
    /// Parts of the result by name. A later step uses one as `${name}`.
    #[serde(skip_serializing_if = "is_default")]
    pub capture: BTreeMap<String, Capture>,
    /// This step's deadline. By default 5000 on the page, 2000 for a file, and otherwise `timeouts.exerciseMs`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 100, max = 600_000))]
    pub timeout_ms: Option<u64>,
}

/// A request to the host's web server, from a user who has logged in. A path alone is a GET.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"]))]
pub struct Request {
    /// The path, starting with `/`.
    #[schemars(pattern("^/"))]
    pub path: String,
    /// By default `GET`, or `POST` if there is a body.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub method: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// The body, as JSON.
    #[serde(default, deserialize_with = "keep_null", skip_serializing_if = "is_default")]
    pub json: Option<Value>,
    /// The body, as text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
}

/// Give exactly one of `call` and `text`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelReply {
    /// The tool that the model calls.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub call: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: Map<String, Value>,
    /// The user's answer if the call asks for approval.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: Option<Approval>,
    #[serde(skip_serializing_if = "is_default")]
    pub expect: ResultExpectation,
    /// Parts of the call's result by name. A later step uses one as `${name}`.
    #[serde(skip_serializing_if = "is_default")]
    pub capture: BTreeMap<String, Capture>,
    /// What the model says.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub text: Option<String>,
}

/// What the model must be sent in this turn: in the system prompt, the messages or the list of tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SentExpectation {
    /// Pieces of text that must be in it.
    #[schemars(inner(length(min = 1)))]
    pub contains: Vec<String>,
    /// Regular expressions that must each match a part of it.
    #[schemars(inner(length(min = 1)))]
    pub matches: Vec<String>,
    /// Pieces of text that must not be in it.
    #[schemars(inner(length(min = 1)))]
    pub absent: Vec<String>,
}

/// A visible element that fits every key given. Text alone stands for `text`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"]))]
pub struct Target {
    /// Text that it shows.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub text: Option<String>,
    /// Its ARIA role, such as `button`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub role: Option<String>,
    /// Its whole accessible name.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub name: Option<String>,
    /// A CSS selector.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub selector: Option<String>,
    /// For `see`: how many there must be. By default one or more.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(max = 1000))]
    pub count: Option<u32>,
}

/// What the result must be. Every key given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct StepExpectation {
    #[serde(flatten)]
    pub result: ResultExpectation,
    /// For a request. By default any from 200 to 299.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 100, max = 599))]
    pub status: Option<u16>,
    /// For a file. By default `true`.
    #[serde(skip_serializing_if = "is_default")]
    pub exists: Option<bool>,
}

/// Give exactly one of `pointer` and `matches`. Text alone stands for `pointer`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("type" = ["object", "string"]))]
pub struct Capture {
    /// A JSON pointer into the result, such as `/items/0/id`.
    #[serde(skip_serializing_if = "is_default")]
    pub pointer: Option<String>,
    /// A regular expression. Its first group is taken, or all of its match if it has none.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub matches: Option<String>,
}

/// What a step does.
pub enum Action<'a> {
    /// Of a tool or a command.
    Call(Box<Exercise>),
    Request(&'a Request),
    File(&'a str),
    Restart,
    Say(&'a str),
    Page(PageStep<'a>),
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PageStep<'a> {
    Open(&'a str),
    Click(&'a Target),
    Fill(&'a Map<String, Value>),
    See(&'a Target),
}

impl Step {
    /// With the key that names it. Loading has made sure that there is just one.
    pub fn action(&self) -> (&'static str, Action<'_>) {
        let call = || {
            let Self { tool, arguments, command, approval, timeout_ms, expect, .. } = self.clone();
            let expect = expect.result;
            Action::Call(Box::new(Exercise { tool, arguments, command, approval, when: None, expect, timeout_ms }))
        };
        match self {
            Self { tool: Some(_), .. } => ("tool", call()),
            Self { command: Some(_), .. } => ("command", call()),
            Self { request: Some(request), .. } => ("request", Action::Request(request)),
            Self { file: Some(path), .. } => ("file", Action::File(path)),
            Self { say: Some(words), .. } => ("say", Action::Say(words)),
            Self { open: Some(place), .. } => ("open", Action::Page(PageStep::Open(place))),
            Self { click: Some(target), .. } => ("click", Action::Page(PageStep::Click(target))),
            Self { see: Some(target), .. } => ("see", Action::Page(PageStep::See(target))),
            Self { restart: Some(_), .. } => ("restart", Action::Restart),
            Self { fill, .. } => ("fill", Action::Page(PageStep::Fill(fill))),
        }
    }

    pub fn reads_result(&self) -> bool {
        self.expect.result != ResultExpectation::default() || !self.capture.is_empty()
    }

    /// In one line, such as `tool notes_add {"text":"a"}`.
    pub fn describe(&self) -> String {
        let (key, action) = self.action();
        let object = match action {
            Action::Call(call) if !call.arguments.is_empty() => {
                format!("{} {}", call.name(), Value::from(call.arguments.clone()))
            }
            Action::Call(call) => call.tool.or(call.command).unwrap_or_default(),
            Action::Request(request) => format!("{} {}", request.method(), request.path),
            Action::File(text) | Action::Say(text) | Action::Page(PageStep::Open(text)) => text.to_owned(),
            Action::Restart => "the host".to_owned(),
            Action::Page(PageStep::Click(target) | PageStep::See(target)) => target.to_string(),
            Action::Page(PageStep::Fill(fields)) => Value::from(fields.clone()).to_string(),
        };
        format!("{key} {object}")
    }
}

impl Test {
    pub fn uses_page(&self) -> bool {
        self.steps.iter().any(|step| step.open.is_some())
    }

    pub fn uses_web(&self) -> bool {
        self.uses_page() || self.steps.iter().any(|step| step.request.is_some())
    }
}

impl Request {
    pub fn method(&self) -> String {
        let usual = if self.json.is_some() || self.text.is_some() { "POST" } else { "GET" };
        self.method.as_deref().unwrap_or(usual).to_ascii_uppercase()
    }
}

impl ModelReply {
    /// `None` if the model only speaks.
    pub fn exercise(&self) -> Option<Exercise> {
        let Self { call, arguments, approval, expect, .. } = self.clone();
        Some(Exercise { tool: Some(call?), arguments, approval, expect, ..Exercise::default() })
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { text, role, name, selector, count: _ } = self;
        let is_text_alone = role.is_none() && name.is_none() && selector.is_none();
        let text = text.as_ref().map(|text| format!("{}{text:?}", if is_text_alone { "" } else { "with " }));
        let parts = [role.clone(), name.as_ref().map(|name| format!("named {name:?}")), selector.clone(), text];
        formatter.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}
