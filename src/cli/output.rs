//! Writes the reports.

use crate::evidence::RunDir;
use crate::finding::{Findings, Problem};
use crate::lifecycle::Finished;
use crate::render::{junit, markdown};
use crate::report::Outcome;

/// `report.json` comes first, so that it has the first claim on a disk that is nearly full.
const FILES: [&str; 4] = ["report.json", "findings.json", "junit.xml", "report.md"];

pub fn list_reports(finished: &mut Finished) {
    let Finished { outcome, attempts } = finished;
    outcome.report.artifacts.extend(FILES.map(str::to_owned));
    for (folder, attempt) in attempts {
        attempt.report.artifacts.extend(FILES.map(str::to_owned));
        outcome.report.artifacts.extend(FILES.map(|file| format!("{folder}/{file}")));
    }
    let mut seen = std::collections::HashSet::new();
    outcome.report.artifacts.retain(|path| seen.insert(path.clone()));
}

pub fn write_reports(directory: &RunDir, finished: &Finished) -> Result<(), Problem> {
    directory.release_reserve();
    write_one(directory, "", &finished.outcome)?;
    finished.attempts.iter().try_for_each(|(folder, attempt)| write_one(directory, &format!("{folder}/"), attempt))
}

fn write_one(directory: &RunDir, prefix: &str, outcome: &Outcome) -> Result<(), Problem> {
    let findings = Findings { schema_version: 1, findings: outcome.findings.clone() };
    let texts = [json(&outcome.report), json(&findings), junit(outcome), markdown(outcome)];
    FILES.iter().zip(texts).try_for_each(|(file, text)| directory.write(&format!("{prefix}{file}"), &text))
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}
