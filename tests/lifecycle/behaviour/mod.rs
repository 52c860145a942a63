//! A scenario's `tests` and `mocks`, and the line at fault.

mod depwatch;
mod scenarios;
mod steps;

use crate::support::Run;

/// The name and the status of each test.
fn tests_of(run: &Run) -> Vec<String> {
    let line = |test: &serde_json::Value| ["status", "name"].map(|key| test[key].as_str().unwrap()).join(" ");
    run.report()["environment"]["tests"].as_array().unwrap().iter().map(line).collect()
}
