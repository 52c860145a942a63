//! The result of one source on one host: a line of the journal and of `results.jsonl`.

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};

use super::Cell;
use crate::report::output::elapsed_ms;
use crate::report::{Finding, Inventory, Report, StageId, StageStatus};
use crate::support::diagnostic::{Code, Diagnostic, Severity, Verdict};
use crate::support::text::excerpt;

const MESSAGE_CHARACTERS: usize = 300;

/// Later releases may add fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub source: String,
    pub host: String,
    pub verdict: Verdict,
    pub package_name: Option<String>,
    pub package_version: Option<String>,
    pub source_digest: Option<String>,
    pub passed_stages: Vec<StageId>,
    pub failed_stages: Vec<StageId>,
    /// The first of each code and severity. The one that explains the verdict leads.
    pub findings: Vec<Note>,
    pub inventory: Option<Inventory>,
    pub started_at: DateTime<Utc>,
    pub duration_ms: u64,
    pub testkit_version: String,
    /// The run directory. A line that was refused has none.
    pub run: Option<String>,
}

/// A finding in short. Its code is text, since another release may know other codes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub code: String,
    pub severity: Severity,
    pub stage: StageId,
    pub message: String,
    pub fix: String,
}

impl From<&Finding> for Note {
    fn from(Finding { diagnostic, stage }: &Finding) -> Self {
        let Diagnostic { code, severity, message, fix, .. } = diagnostic;
        let code = code.as_str().to_owned();
        Self { code, severity: *severity, stage: *stage, message: message.clone(), fix: fix.clone() }
    }
}

impl Note {
    pub fn known_code(&self) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.as_str() == self.code)
    }
}

impl Record {
    pub fn new(cell: Cell<'_>, report: &Report, findings: impl IntoIterator<Item = Note>) -> Self {
        let known = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let stages = |status| report.stages.iter().filter(|stage| stage.status == status).map(|it| it.id).collect();
        Self {
            source: cell.source.to_owned(),
            host: cell.host.to_owned(),
            verdict: report.verdict,
            package_name: known(&report.subject.package_name),
            package_version: known(&report.subject.package_version),
            source_digest: known(&report.subject.source_digest),
            passed_stages: stages(StageStatus::Passed),
            failed_stages: stages(StageStatus::Failed),
            findings: condense(findings, report.verdict),
            inventory: report.environment.inventory.clone(),
            started_at: report.started_at,
            duration_ms: elapsed_ms(report),
            testkit_version: report.testkit_version.clone(),
            run: Some(cell.run_directory()),
        }
    }

    /// For a cell whose run never started.
    pub fn refused(cell: Cell<'_>, verdict: Verdict, problem: Diagnostic) -> Self {
        Self {
            source: cell.source.to_owned(),
            host: cell.host.to_owned(),
            verdict,
            package_name: None,
            package_version: None,
            source_digest: None,
            passed_stages: Vec::new(),
            failed_stages: vec![StageId::Resolve],
            findings: condense([Note::from(&problem.in_stage(StageId::Resolve))], verdict),
            inventory: None,
            started_at: Utc::now().trunc_subsecs(3),
            duration_ms: 0,
            testkit_version: env!("CARGO_PKG_VERSION").to_owned(),
            run: None,
        }
    }

    pub fn notes(&self, severity: Severity) -> impl Iterator<Item = &Note> {
        self.findings.iter().filter(move |note| note.severity == severity)
    }

    pub fn codes(&self, severity: Severity) -> Vec<&str> {
        self.notes(severity).map(|note| note.code.as_str()).collect()
    }

    /// The error that explains the verdict.
    pub fn cause(&self) -> Option<&Note> {
        self.notes(Severity::Error).next()
    }

    pub fn has_error(&self, code: Code) -> bool {
        self.notes(Severity::Error).any(|note| note.code == code.as_str())
    }

    /// Whether the plugin works, and fails only for files that it leaves behind.
    pub fn only_leaves_data(&self) -> bool {
        let is_data = |code| matches!(code, Code::ResidueFile | Code::ResidueDirectory | Code::ResidueTemporary);
        // A mutable source is noted, and stops nothing.
        let is_harmless = |code| is_data(code) || code == Code::SourceMutable;
        self.verdict == Verdict::Failed
            && self.notes(Severity::Error).all(|it| it.known_code().is_some_and(is_harmless))
    }

    /// Whether the machine was stalled or starved, which may well have passed.
    pub fn was_disturbed(&self) -> bool {
        self.has_error(Code::MachineStalled) || self.has_error(Code::MachineStarved)
    }

    /// Whether there was no host to test on.
    pub fn lacks_host(&self) -> bool {
        self.notes(Severity::Error).any(|note| note.stage == StageId::InstallDsh)
    }

    /// Whether this says something of the source, rather than of the machine or the host on that day.
    pub fn is_answer(&self) -> bool {
        self.verdict != Verdict::InfrastructureError && !self.lacks_host()
    }
}

fn condense(findings: impl IntoIterator<Item = Note>, verdict: Verdict) -> Vec<Note> {
    let headline = |text: &str| excerpt(text.lines().next().unwrap_or_default(), MESSAGE_CHARACTERS);
    let mut notes: Vec<Note> = Vec::new();
    for note in findings {
        if !notes.iter().any(|known| (&known.code, known.severity) == (&note.code, note.severity)) {
            notes.push(Note { message: headline(&note.message), fix: headline(&note.fix), ..note });
        }
    }
    let explains = |note: &Note| note.known_code().is_some_and(|code| code.verdict() == verdict);
    // A mutable source is noted first, and stops nothing.
    let is_mutable = |note: &Note| note.code == Code::SourceMutable.as_str();
    notes.sort_by_key(|note| (note.severity != Severity::Error, !explains(note), is_mutable(note)));
    notes
}
