//! Scenario v1 as data. The doc comments are the descriptions in the published schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{Expect, Mock, Phase, ResultExpectation, Test};

pub const SCHEMA_VERSION: u32 = 1;

/// One plugin, one host and what to expect of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    /// The version of this format.
    #[schemars(extend("const" = SCHEMA_VERSION))]
    pub schema_version: u32,
    /// The name shown in reports.
    #[schemars(length(min = 1))]
    pub name: String,
    /// `full` runs five attempts or more, to find flakiness.
    #[serde(default)]
    pub suite: Suite,
    pub subject: Subject,
    pub dsh: Dsh,
    /// The hosts after the first, when `dsh.version` is a list.
    #[serde(skip)]
    pub more_hosts: Vec<Dsh>,
    /// An older host to install and use the plugin on first, then upgrade from. Written like `dsh.version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub upgrade_host_from: Option<String>,
    /// The DSH profile to install into. By default `web` if the plugin needs it, or else `dsh-testkit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[A-Za-z0-9_-]+$"))]
    pub profile: Option<String>,
    /// Other plugins to install first, as prerequisites or as neighbours. Each is written like `subject.source`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(length(min = 1)))]
    pub with: Vec<String>,
    /// Configuration for rows, by row id, as a user's patch would set it.
    #[serde(default)]
    pub config: BTreeMap<String, Map<String, Value>>,
    /// Environment variables for the host.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// MCP rows to answer from cassettes, so that their servers need not be there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mcp: Vec<McpBinding>,
    /// Hosts whose HTTP and HTTPS requests are answered from here, so that the real ones need not be there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mocks: Vec<Mock>,
    #[serde(default)]
    pub expect: Expect,
    /// Tool calls and commands, run in order in an agent's scope.
    #[serde(default)]
    pub exercise: Vec<Exercise>,
    /// Named tests of the plugin's behaviour. Each starts from a fresh copy of the home.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests: Vec<Test>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Calls,
    #[serde(default)]
    pub http: Http,
    #[serde(default)]
    pub browser: Browser,
    /// Runs each action of a manifest on the plugin's command, tool and page, which must all do the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parity: Option<Parity>,
    #[serde(default)]
    pub network: Network,
    #[serde(default)]
    pub recovery: Recovery,
    #[serde(default)]
    pub observers: Observers,
    /// Checks to turn off.
    #[serde(default)]
    pub skip: Vec<Check>,
    #[serde(default)]
    pub timeouts: Timeouts,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Suite {
    #[default]
    Quick,
    Full,
}

/// The plugin under test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subject {
    /// A directory, a tarball, an exact npm spec, or a Git spec with a full commit.
    #[schemars(length(min = 1))]
    pub source: String,
    /// An older version to install and use first, then update from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub update_from: Option<String>,
    /// A shell command that builds the plugin, for one that its pack scripts do not build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub build: Option<String>,
    /// Globs of files that go into the sandbox although Git ignores them, such as a `.env` that the build needs.
    /// They are relative to the plugin's directory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(length(min = 1)))]
    pub include_ignored: Vec<String>,
}

/// The host to test on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dsh {
    /// An exact version or a dist-tag, or a list of them to test side by side.
    #[schemars(length(min = 1))]
    #[schemars(extend("type" = ["string", "array"], "items" = { "type": "string", "minLength": 1 }, "minItems" = 1))]
    pub version: String,
    #[serde(default)]
    pub from: HostOrigin,
}

/// Where the host comes from: the npm package or the makers' wheel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HostOrigin {
    #[default]
    Npm,
    Pypi,
}

/// A row of DSH's MCP client, and the recording that stands in for its server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct McpBinding {
    /// The row's id.
    #[schemars(length(min = 1))]
    pub row: String,
    /// The cassette, relative to this file.
    #[schemars(length(min = 1))]
    pub cassette: String,
    /// Parts of a request that may differ from the recording, such as `/arguments/time`.
    #[serde(default)]
    pub volatile: Vec<String>,
    /// The row's `serverName`, if its own is a `!!js` expression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub server_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parity {
    /// The manifest, relative to this file, as its fixtures are. Its core and bindings are paths in the package.
    #[schemars(length(min = 1))]
    pub manifest: String,
    /// The name in the package's `bin`, if it has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub command: Option<String>,
    /// Tools by action id. By default an action's tool is its id, with `_` for `.` and `-`.
    #[serde(default)]
    pub tools: BTreeMap<String, String>,
}

/// A call of one tool or one command. Give exactly one of `tool` and `command`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Exercise {
    /// The tool to call.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub tool: Option<String>,
    /// The tool's arguments.
    pub arguments: Map<String, Value>,
    /// A slash command as a user types it, such as `/notes list`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^/"))]
    pub command: Option<String>,
    /// The user's answer if the call asks for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Limits the call to the old version or to the new one. A run with no update leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Phase>,
    pub expect: ResultExpectation,
    /// This call's deadline. By default `timeouts.exerciseMs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 100, max = 600_000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    Allow,
    Deny,
}

/// Such a key is left out of the JSON, so that a scenario without it keeps its digest.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads `null` as a value, where serde would read it as none.
pub fn keep_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// The `calls` check, which calls each of the plugin's tools and commands with made-up arguments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Calls {
    /// Tools, and commands with their slash, that it must not call. A name that ends in `*` stands for all that start so.
    #[schemars(inner(length(min = 1)))]
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// GET requests to the web profile.
    pub routes: Vec<Route>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Route {
    #[schemars(length(min = 1))]
    pub id: String,
    /// The path, starting with `/`.
    #[schemars(pattern("^/"))]
    pub path: String,
    /// Limits the request to the old version or to the new one. A run with no update leaves it out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Option<Phase>,
    #[serde(default)]
    pub expect: RouteExpectation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RouteExpectation {
    #[schemars(range(min = 100, max = 599))]
    pub status: u16,
    /// Values by dotted path. `$subject.packageName` and `$subject.packageVersion` stand for the plugin's own.
    pub json: Map<String, Value>,
}

impl Default for RouteExpectation {
    fn default() -> Self {
        Self { status: 200, json: Map::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Browser {
    /// Elements that the web UI must show.
    pub expect: Vec<ElementExpectation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub smoke: Option<Smoke>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ElementExpectation {
    /// A CSS selector.
    #[schemars(length(min = 1))]
    pub selector: String,
    /// Text that a matching element must contain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// How long to wait for it. By default 5000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 100, max = 600_000))]
    pub timeout_ms: Option<u64>,
}

/// dsh-testkit's fixed test of the turn status text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Smoke {
    #[schemars(extend("enum" = ["turn-status-text"]))]
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^/"))]
    pub path: Option<String>,
    #[schemars(length(min = 1))]
    pub expected_text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 100, max = 600_000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// Hosts that the plugin may reach at run time: `name`, `name:port` or `*.name`.
    pub allow: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Recovery {
    pub on_boot_failure: OnBootFailure,
}

/// What to do after a failed boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnBootFailure {
    #[default]
    RemovePlugin,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Observers {
    pub filesystem: Requirement,
    pub process: Requirement,
    pub ports: Requirement,
    pub network: Requirement,
    pub canary: Requirement,
}

/// `required` makes the run unsupported if the observer is missing, `preferred` uses it if present, `off` never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Requirement {
    Required,
    #[default]
    Preferred,
    Off,
}

/// A check that is on by default.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    Tarball,
    InstallPolicy,
    Inventory,
    Linger,
    Toggle,
    Restart,
    Turn,
    Browser,
    Parity,
    Tests,
    Calls,
    History,
    Prompt,
    Routes,
    Headless,
    Homes,
    Crash,
    Patches,
    Idle,
}

/// Times in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Timeouts {
    /// Each pack, install or remove command.
    #[schemars(range(min = 1_000, max = 1_800_000))]
    pub install_ms: u64,
    /// Each boot of the host.
    #[schemars(range(min = 1_000, max = 300_000))]
    pub boot_ms: u64,
    /// Each exercise. By default `bootMs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 100, max = 600_000))]
    pub exercise_ms: Option<u64>,
    /// Each shutdown of the host.
    #[schemars(range(min = 1_000, max = 120_000))]
    pub cleanup_ms: u64,
    /// How long the host stays up after it has settled.
    #[schemars(range(min = 0, max = 120_000))]
    pub linger_ms: u64,
    /// One whole attempt, not counting the preparation of the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1_000, max = 7_200_000))]
    pub overall_ms: Option<u64>,
}

impl Timeouts {
    /// For a call that has no deadline of its own.
    pub fn exercise(&self) -> std::time::Duration {
        std::time::Duration::from_millis(self.exercise_ms.unwrap_or(self.boot_ms))
    }
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            install_ms: 300_000,
            boot_ms: 30_000,
            exercise_ms: None,
            cleanup_ms: 30_000,
            linger_ms: 2_000,
            overall_ms: None,
        }
    }
}
