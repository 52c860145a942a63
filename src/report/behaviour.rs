//! What a report says of the scenario's tests, and of the lines of code that ran.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StageStatus;
use crate::scenario::{Step, Test};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TestResult {
    pub name: String,
    pub status: StageStatus,
    pub duration_ms: u64,
    /// One line: why it failed or did not run. Empty if it passed.
    pub summary: String,
    /// Its log, relative to the run directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

/// All that happened in one test, as the evidence keeps it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestLog {
    pub name: String,
    pub steps: Vec<StepLog>,
    /// The last request that the model was sent.
    pub conversation: Vec<Message>,
    pub requests: Vec<MockRequest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepLog {
    pub text: String,
    pub status: StageStatus,
    /// The start of what came of it, as text.
    pub result: String,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MockRequest {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub status: u16,
    /// The key in the scenario of the route that answered, if one did.
    pub route: Option<String>,
}

/// How much of one source file ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileCoverage {
    /// Relative to the package.
    pub file: String,
    /// How many have a statement.
    pub lines: usize,
    pub covered: usize,
    /// The first and the last line of each stretch that never ran.
    pub missed: Vec<[u32; 2]>,
}

impl TestLog {
    pub fn unstarted(test: &Test) -> Self {
        let step = |step: &Step| StepLog {
            text: step.describe(),
            status: StageStatus::Skipped,
            result: String::new(),
            duration_ms: 0,
        };
        Self { name: test.name.clone(), steps: test.steps.iter().map(step).collect(), ..Self::default() }
    }
}

impl FileCoverage {
    /// `hits` are by line.
    pub fn new(file: &str, hits: &BTreeMap<u32, u64>) -> Self {
        let lines: Vec<_> = hits.iter().map(|(line, count)| (*line, *count > 0)).collect();
        let stretches = lines.chunk_by(|first, second| first.1 == second.1).filter(|it| it.iter().all(|(_, ran)| !ran));
        Self {
            file: file.to_owned(),
            lines: lines.len(),
            covered: lines.iter().filter(|(_, ran)| *ran).count(),
            missed: stretches.filter_map(|it| Some([it.first()?.0, it.last()?.0])).collect(),
        }
    }
}
