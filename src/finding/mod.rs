//! What went wrong, whose fault it is, and how to mend it.

mod codes;
mod problem;
mod trouble;

pub use codes::{Blame, Code};
pub use problem::Problem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use trouble::Trouble;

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
    /// Where in the plugin to look, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

/// A place in one of the plugin's packed files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// Relative to the plugin's package directory, with forward slashes.
    pub file: String,
    /// Counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub line: Option<u32>,
}

impl Location {
    pub fn new(file: &str, line: Option<usize>) -> Self {
        Self { file: file.to_owned(), line: line.and_then(|line| u32::try_from(line).ok()).filter(|line| *line > 0) }
    }

    /// Has no line, since packing may rewrite the file.
    pub fn manifest() -> Self {
        Self::new("package.json", None)
    }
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
