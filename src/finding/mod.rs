//! What went wrong, whose fault it is, and how to mend it.

mod codes;
mod problem;

pub use codes::{Blame, Code};
pub use problem::Problem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::report::StageId;

/// A failed check or a warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// A stable code, listed in `docs/checks.md`.
    #[schemars(with = "String")]
    pub code: Code,
    pub severity: Severity,
    pub stage: StageId,
    /// The cause. The first line stands alone; any others are detail.
    pub message: String,
    pub fix: String,
    /// Files that show it, relative to the run directory.
    pub evidence: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Warning,
    Error,
}

/// The content of `findings.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    #[schemars(extend("const" = 1))]
    pub schema_version: u32,
    pub findings: Vec<Finding>,
}
