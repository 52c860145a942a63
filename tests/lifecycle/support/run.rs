//! What a finished run left.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::{assert_contains, files_under};

pub struct Run {
    /// `None` when a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub pid: u32,
    pub output: PathBuf,
    pub scratch: TempDir,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Finding {
    pub code: String,
    pub severity: String,
    pub stage: String,
    pub message: String,
    pub fix: String,
    pub evidence: Vec<String>,
}

impl Run {
    pub fn terminal(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    pub fn has_report(&self) -> bool {
        self.output.join("report.json").exists()
    }

    /// A file in the output directory.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match std::fs::read_to_string(self.output.join(path)) {
            Ok(text) => text,
            Err(error) => panic!("{path}: {error}\n{}", self.terminal()),
        }
    }

    /// The logs whose names end so, in order. Their numbers depend on what was cached.
    pub fn logs(&self, ending: &str) -> Vec<String> {
        let matching = files_under(&self.output.join("logs")).into_iter().filter(|(name, _)| name.ends_with(ending));
        matching.map(|(_, log)| String::from_utf8(log).unwrap()).collect()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).expect(path)
    }

    #[track_caller]
    pub fn report(&self) -> Value {
        self.json("report.json")
    }

    #[track_caller]
    pub fn stages(&self) -> Vec<Value> {
        self.report()["stages"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn stage(&self, id: &str) -> Value {
        self.stages().into_iter().find(|stage| stage["id"] == id).expect(id)
    }

    #[track_caller]
    pub fn assertion(&self, stage: &str, id: &str) -> Value {
        let stage = self.stage(stage);
        let found = stage["assertions"].as_array().unwrap().iter().find(|assertion| assertion["id"] == id);
        found.unwrap_or_else(|| panic!("no {id} in {stage:#}")).clone()
    }

    /// The ids of the stages with this status, in order.
    #[track_caller]
    pub fn stages_that(&self, status: &str) -> Vec<String> {
        let matching = self.stages().into_iter().filter(|stage| stage["status"] == status);
        matching.map(|stage| stage["id"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn findings(&self) -> Vec<Finding> {
        serde_json::from_value(self.json("findings.json")["findings"].take()).unwrap()
    }

    #[track_caller]
    pub fn codes(&self) -> Vec<String> {
        self.findings().into_iter().map(|finding| finding.code).collect()
    }

    /// The first finding with this code, which must exist.
    #[track_caller]
    pub fn finding(&self, code: &str) -> Finding {
        match self.findings().into_iter().find(|finding| finding.code == code) {
            Some(finding) => finding,
            None => panic!("no {code} among {:?}\n{}", self.codes(), self.terminal()),
        }
    }

    #[track_caller]
    pub fn assert_exit(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "exit code, after:\n{}", self.terminal());
        self
    }

    #[track_caller]
    pub fn assert_says(&self, part: &str) -> &Self {
        assert_contains(&self.terminal(), part);
        self
    }

    /// Passed, without a warning.
    #[track_caller]
    pub fn assert_clean(&self) -> &Self {
        assert_eq!(self.assert_exit(0).findings(), []);
        self
    }
}
