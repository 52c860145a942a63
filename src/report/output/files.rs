//! Writes the reports of a run into its directory.

use std::path::Path;

use super::{InRepository, html, junit, junit_of_matrix, markdown, sarif};
use crate::report::evidence::RunDir;
use crate::report::evidence::exhibits::Exhibits;
use crate::report::{Findings, Outcome};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::pretty_json as json;

/// `report.json` is written first, in case the disk is nearly full.
const FILES: [&str; 6] = ["report.json", "findings.json", JUNIT, "report.md", "report.sarif", PAGE];
const JUNIT: &str = "junit.xml";
/// The largest, so written last.
const PAGE: &str = "report.html";

/// The outcome of a run, and of its parts.
pub struct Finished {
    pub outcome: Outcome,
    /// With more than one attempt: each one's folder and outcome.
    pub attempts: Vec<(String, Outcome)>,
    /// With more than one host: each one's folder and run.
    pub cells: Vec<(String, Finished)>,
}

pub fn list_reports(finished: &mut Finished) {
    let Finished { outcome, attempts, cells } = finished;
    outcome.report.artifacts.extend(FILES.map(str::to_owned));
    for (folder, attempt) in attempts {
        attempt.report.artifacts.extend(FILES.map(str::to_owned));
        outcome.report.artifacts.extend(FILES.map(|file| format!("{folder}/{file}")));
    }
    for (folder, cell) in cells {
        list_reports(cell);
        outcome.report.artifacts.extend(cell.outcome.report.artifacts.iter().map(|file| format!("{folder}/{file}")));
    }
    let mut seen = std::collections::HashSet::new();
    outcome.report.artifacts.retain(|path| seen.insert(path.clone()));
}

pub fn write_reports(
    directory: &RunDir,
    finished: &Finished,
    evidence_dir: &Path,
    in_repository: &InRepository<'_>,
) -> Result<(), Diagnostic> {
    directory.release_reserve();
    // A run whose reports cannot all be written has not passed, so CI must not find a green one.
    write_each(directory, finished, evidence_dir, in_repository)
        .inspect_err(|_| drop(std::fs::remove_file(directory.path.join(JUNIT))))
}

fn write_each(
    directory: &RunDir,
    finished: &Finished,
    evidence_dir: &Path,
    in_repository: &InRepository<'_>,
) -> Result<(), Diagnostic> {
    let folders = folders("", finished);
    let cells: Vec<_> = finished.cells.iter().map(|(_, cell)| &cell.outcome).collect();
    for (prefix, outcome, _) in &folders {
        let findings = Findings { schema_version: 1, findings: outcome.findings.clone() };
        let xml = if outcome.report.is_matrix() { junit_of_matrix(outcome, &cells) } else { junit(outcome) };
        let texts = [json(&outcome.report), json(&findings), xml, markdown(outcome), sarif(outcome, in_repository)];
        FILES.iter().zip(texts).try_for_each(|(file, text)| directory.write(&format!("{prefix}{file}"), &text))?;
    }
    let hosts: Vec<_> = finished.cells.iter().map(|(folder, cell)| (folder.clone(), cell.outcome.clone())).collect();
    // The evidence stays in its own directory, even when the reports cannot be written there.
    folders.iter().try_for_each(|(prefix, outcome, attempts)| {
        let exhibits = Exhibits::read(&evidence_dir.join(prefix), outcome);
        let parts = if outcome.report.is_matrix() { &hosts[..] } else { attempts };
        directory.write(&format!("{prefix}{PAGE}"), &html(outcome, parts, &exhibits))
    })
}

/// Where one set of reports goes, with its outcome and that outcome's attempts.
type Folder<'a> = (String, &'a Outcome, &'a [(String, Outcome)]);

fn folders<'a>(prefix: &str, finished: &'a Finished) -> Vec<Folder<'a>> {
    let attempts = finished.attempts.iter().map(|(folder, attempt)| (format!("{prefix}{folder}/"), attempt, &[][..]));
    let cells = finished.cells.iter().flat_map(|(folder, cell)| folders(&format!("{prefix}{folder}/"), cell));
    [(prefix.to_owned(), &finished.outcome, &finished.attempts[..])].into_iter().chain(attempts).chain(cells).collect()
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;

    #[test]
    fn no_green_junit_stays_when_a_later_report_cannot_be_written() {
        let folder = tempfile::tempdir().unwrap();
        let directory = RunDir::create(folder.path().join("run")).unwrap();
        std::fs::create_dir(directory.path.join(PAGE)).unwrap();
        let finished = Finished { outcome: samples::passed(), attempts: Vec::new(), cells: Vec::new() };
        assert!(write_reports(&directory, &finished, &directory.path, &|_| None).is_err());
        assert!(directory.path.join("report.md").exists() && !directory.path.join(JUNIT).exists());
    }
}
