//! Writes the reports.

use crate::evidence::RunDir;
use crate::evidence::exhibits::Exhibits;
use crate::finding::{Findings, Problem};
use crate::lifecycle::{Finished, Request};
use crate::render::{html, junit, junit_of_matrix, markdown, sarif};
use crate::report::Outcome;

/// `report.json` comes first, so that it has the first claim on a disk that is nearly full.
const FILES: [&str; 6] = ["report.json", "findings.json", "junit.xml", "report.md", "report.sarif", PAGE];
/// The largest, so written last.
const PAGE: &str = "report.html";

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

pub fn write_reports(directory: &RunDir, finished: &Finished, request: &Request) -> Result<(), Problem> {
    directory.release_reserve();
    let folders = folders("", finished);
    let cells: Vec<_> = finished.cells.iter().map(|(_, cell)| &cell.outcome).collect();
    let in_repository = |file: &str| request.subject.source.repository_path(request.subject.manifest(), file);
    for (prefix, outcome, _) in &folders {
        let findings = Findings { schema_version: 1, findings: outcome.findings.clone() };
        let xml = if outcome.report.is_matrix() { junit_of_matrix(outcome, &cells) } else { junit(outcome) };
        let texts = [json(&outcome.report), json(&findings), xml, markdown(outcome), sarif(outcome, &in_repository)];
        FILES.iter().zip(texts).try_for_each(|(file, text)| directory.write(&format!("{prefix}{file}"), &text))?;
    }
    // The evidence is in the requested directory, even when the reports cannot be.
    folders.iter().try_for_each(|(prefix, outcome, attempts)| {
        let exhibits = Exhibits::read(&request.output.join(prefix), outcome);
        directory.write(&format!("{prefix}{PAGE}"), &html(outcome, attempts, &exhibits))
    })
}

/// Where one set of reports goes, with its outcome and that outcome's attempts.
type Folder<'a> = (String, &'a Outcome, &'a [(String, Outcome)]);

fn folders<'a>(prefix: &str, finished: &'a Finished) -> Vec<Folder<'a>> {
    let attempts = finished.attempts.iter().map(|(folder, attempt)| (format!("{prefix}{folder}/"), attempt, &[][..]));
    let cells = finished.cells.iter().flat_map(|(folder, cell)| folders(&format!("{prefix}{folder}/"), cell));
    [(prefix.to_owned(), &finished.outcome, &finished.attempts[..])].into_iter().chain(attempts).chain(cells).collect()
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}
