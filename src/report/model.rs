//! Report v1 as data. Its shape is dsh-testkit's, so new facts go in `environment`, `expected` or `actual`.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Costs, FileCoverage, HostResult, Rehearsed, TestResult, Usage};
use crate::report::Finding;
use crate::scenario::Suite;
use crate::support::diagnostic::{FailureKind, TopicKind, Verdict};

/// All that a run or one attempt found: the input of every renderer.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub report: Report,
    pub findings: Vec<Finding>,
}

impl Outcome {
    /// The same outcome as seen from above `folder`, in which its files are.
    pub fn relocated(&self, folder: &str) -> Self {
        let Self { mut report, mut findings } = self.clone();
        let in_stages = report.stages.iter_mut().flat_map(|stage| {
            stage.artifacts.iter_mut().chain(stage.assertions.iter_mut().flat_map(|one| &mut one.evidence))
        });
        let in_findings = findings.iter_mut().flat_map(|finding| &mut finding.evidence);
        let in_tests = report.environment.tests.iter_mut().flat_map(|test| &mut test.log);
        for path in report.artifacts.iter_mut().chain(in_stages).chain(in_findings).chain(in_tests) {
            *path = format!("{folder}/{path}");
        }
        Self { report, findings }
    }
}

/// The content of `report.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Report {
    #[schemars(extend("const" = 1))]
    pub schema_version: u32,
    pub run_id: String,
    pub started_at: DateTime<Utc>,
    pub ended_at: DateTime<Utc>,
    pub verdict: Verdict,
    pub subject: SubjectIdentity,
    pub dsh: HostIdentity,
    pub scenario: ScenarioIdentity,
    /// The version of dsh-test.
    pub testkit_version: String,
    pub environment: Environment,
    pub observer_coverage: ObserverCoverage,
    pub stages: Vec<Stage>,
    /// Files in the run directory.
    pub artifacts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeatability: Option<Repeatability>,
    /// A POSIX shell command that repeats the run.
    pub reproduction_command: String,
}

impl Report {
    pub fn stage(&self, id: StageId) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.id == id)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SubjectIdentity {
    pub input: String,
    pub kind: SourceKind,
    pub package_name: String,
    pub package_version: String,
    pub source_digest: String,
    pub git_commit: Option<String>,
    pub mutable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    LocalDirectory,
    Tarball,
    Npm,
    Git,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HostIdentity {
    pub version: String,
    pub integrity: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScenarioIdentity {
    pub name: String,
    pub suite: Suite,
    #[schemars(extend("const" = 1))]
    pub schema_version: u32,
    pub profile: String,
    /// `sha256:` and the hash of the resolved scenario.
    pub digest: String,
    /// The last stage asked for with `--case`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<StageId>,
}

/// Where and how the run took place. Later releases may add keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Environment {
    /// `docker`, `namespaces` or `local`.
    pub runner: String,
    /// Why the embedded sandbox stood in for Docker, when the user named no runner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner_reason: Option<String>,
    /// What was taken from an earlier build of this project, and not made again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reused: Vec<String>,
    /// Whether warnings fail the run.
    pub strict: bool,
    /// The checks that the user turned off.
    pub skipped_checks: Vec<String>,
    /// Why this profile, when the user named none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile_reason: Option<String>,
    /// The other plugins that were installed first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<SubjectIdentity>,
    /// How the host was changed from the one that users have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub host_changes: Vec<String>,
    /// The capabilities that could not be proved on the bare host, each with the cause.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unproved: BTreeMap<String, String>,
    /// What the plugin adds to the bare host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub costs: Option<Costs>,
    /// The scenario's tests, in its order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestResult>,
    /// With `--coverage`, how much of each source file ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Vec<FileCoverage>>,
    /// Why the user's home had a plain path, where it usually has a space and a Chinese character.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plain_home_reason: Option<String>,
    /// In the summary of a matrix, the result on each host.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostResult>,
    /// Only in the report of a rehearsal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsed>,
    /// Versions and identities: the platform, the engine, the images, Node and pnpm.
    #[serde(flatten)]
    pub facts: Map<String, Value>,
}

/// Names of what a host offers, each list sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inventory {
    pub rows: Vec<String>,
    pub services: Vec<String>,
    pub tools: Vec<String>,
    pub commands: Vec<String>,
    pub skills: Vec<String>,
    pub routes: Vec<String>,
    pub clients: Vec<String>,
}

impl Inventory {
    pub fn of(&self, kind: TopicKind) -> &[String] {
        self.kinds().into_iter().find(|(name, _)| kind.to_string() == *name).map_or(&[], |(_, names)| names)
    }

    pub fn has(&self, kind: TopicKind, name: &str) -> bool {
        self.of(kind).iter().any(|known| known == name)
    }

    /// Each list with the singular name of its kind.
    pub fn kinds(&self) -> [(&'static str, &[String]); 7] {
        [
            ("row", &self.rows),
            ("service", &self.services),
            ("tool", &self.tools),
            ("command", &self.commands),
            ("skill", &self.skills),
            ("route", &self.routes),
            ("client", &self.clients),
        ]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObserverCoverage {
    pub filesystem: Coverage,
    pub process: Coverage,
    pub ports: Coverage,
    pub network: Coverage,
    pub canary: Coverage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coverage {
    pub available: bool,
    pub mode: String,
    pub limitations: Vec<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StageId {
    Resolve,
    InstallDsh,
    Package,
    InstallPlugin,
    Assemble,
    Boot,
    Register,
    Exercise,
    Update,
    Uninstall,
    Reboot,
    Recover,
    Cleanup,
}

impl StageId {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stage {
    pub id: StageId,
    pub status: StageStatus,
    pub started_at: DateTime<Utc>,
    pub ended_at: DateTime<Utc>,
    pub duration_ms: u64,
    /// One line: what the stage showed, why it failed, or why it was skipped.
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_kind: Option<FailureKind>,
    /// The stage's main command, as run in the sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    pub assertions: Vec<Assertion>,
    pub artifacts: Vec<String>,
}

impl Stage {
    pub fn blank(id: StageId, status: StageStatus, at: DateTime<Utc>) -> Self {
        Self {
            id,
            status,
            started_at: at,
            ended_at: at,
            duration_ms: 0,
            summary: String::new(),
            failure_kind: None,
            command: None,
            exit_code: None,
            signal: None,
            assertions: Vec::new(),
            artifacts: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StageStatus {
    Passed,
    Failed,
    Skipped,
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assertion {
    pub id: String,
    pub status: AssertionStatus,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actual: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
}

/// The id of the assertion whose `actual` lists the files that outlive the plugin.
pub const RESIDUE_ASSERTION: &str = "uninstall.filesystem.residue";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AssertionStatus {
    Passed,
    Failed,
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Repeatability {
    pub requested_runs: u32,
    pub completed_runs: u32,
    pub consistent: bool,
    pub attempts: Vec<AttemptSummary>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AttemptSummary {
    pub run_id: String,
    pub verdict: Verdict,
    pub duration_ms: u64,
    /// `sha256:` and a hash of what happened, without times, paths, pids or tool output.
    pub semantic_digest: String,
    /// The attempt's `report.json`, relative to the run directory.
    pub report: String,
}
