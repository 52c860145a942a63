//! Reads one side of a comparison.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Rigour, Side};
use crate::report::{AssertionStatus, Report};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::survey::{Cell, DEFINITION_FILE, Note, Record, Survey, read_versioned, unreadable};

const REPORT_FILE: &str = "report.json";
/// Naming one of these names its folder.
const FOLDER_FILES: [&str; 4] = [REPORT_FILE, DEFINITION_FILE, "results.jsonl", "journal.jsonl"];

pub struct Results {
    pub sides: Vec<Side>,
    /// A run or a matrix has one plugin, whatever it is called.
    pub is_one_plugin: bool,
    /// What could not be read, and was passed over.
    pub damage: Option<String>,
}

#[derive(Deserialize)]
struct Notes {
    findings: Vec<Note>,
}

impl Results {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let is_folder = fs::metadata(path).map_err(|error| unreadable(path, error))?.is_dir();
        let stands_for_folder = FOLDER_FILES.iter().any(|name| path.ends_with(name));
        let folder = match path.parent() {
            _ if is_folder => path,
            Some(parent) if stands_for_folder => parent,
            _ => return Self::of_reports(&[path.to_owned()]),
        };
        if folder.join(DEFINITION_FILE).exists() {
            return Self::of_survey(&Survey::read(folder)?);
        }
        let cells = fs::read_dir(folder.join("hosts")).into_iter().flatten().flatten();
        let mut reports: Vec<_> = cells.map(|cell| cell.path().join(REPORT_FILE)).filter(|it| it.exists()).collect();
        reports.sort();
        if reports.is_empty() {
            reports.extend(Some(folder.join(REPORT_FILE)).filter(|report| report.exists()));
        }
        if reports.is_empty() {
            return Err(Code::SourceInvalid
                .because(format!("{} is neither a run nor a survey", path.display()))
                .with_fix("name a folder that holds report.json or survey.json, such as .dsh-testkit/runs/<run id>"));
        }
        Self::of_reports(&reports)
    }

    fn of_reports(files: &[PathBuf]) -> Result<Self, Diagnostic> {
        let sides = files.iter().map(|file| read_run(file)).collect::<Result<_, _>>()?;
        Ok(Self { sides, is_one_plugin: true, damage: None })
    }

    fn of_survey(survey: &Survey) -> Result<Self, Diagnostic> {
        let settings = &survey.definition.settings;
        let rigour = Rigour { skipped_checks: settings.skip.clone(), is_strict: settings.strict, is_repeated: false };
        let side = |cell: Cell<'_>| {
            let (source, host) = (cell.source.to_owned(), cell.host.to_owned());
            Ok(Side { source, host, record: survey.get(cell)?, rigour: rigour.clone(), failed_assertions: Vec::new() })
        };
        let sides = survey.definition.cells().map(side).collect::<Result<_, Diagnostic>>()?;
        Ok(Self { sides, is_one_plugin: false, damage: survey.damage() })
    }
}

fn read_run(file: &Path) -> Result<Side, Diagnostic> {
    let report: Report = read_versioned(file, "the report of a run")?;
    // A report that was saved alone, as from `--json`, has no findings beside it.
    let beside = Some(file.with_file_name("findings.json")).filter(|it| file.ends_with(REPORT_FILE) && it.exists());
    let notes = beside.map(|file| read_versioned::<Notes>(&file, "a list of findings")).transpose()?;
    Ok(Side::of_run(&report, notes.map(|notes| notes.findings).unwrap_or_default()))
}

impl Side {
    pub(super) fn of_run(report: &Report, findings: Vec<Note>) -> Self {
        let environment = &report.environment;
        let (source, host) = (report.subject.input.clone(), report.host());
        let rigour = Rigour {
            skipped_checks: environment.skipped_checks.clone(),
            is_strict: environment.strict,
            is_repeated: report.repeatability.is_some(),
        };
        let record = Record::new(Cell { source: &source, host: &host }, report, findings);
        let assertions =
            report.stages.iter().flat_map(|stage| stage.assertions.iter().map(|it| (stage.id, it.clone())));
        let failed_assertions = assertions.filter(|(_, it)| it.status == AssertionStatus::Failed).collect();
        Self { source, host, record: Some(record), rigour, failed_assertions }
    }
}
