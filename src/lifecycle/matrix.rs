//! A matrix is one run on each of several hosts. This folds them into one outcome: that of the worst host, with a row and the findings of each.

use crate::dsh::Declaration;
use crate::plugin::Manifest;
use crate::report::output::{decisive_stage, elapsed_ms};
use crate::report::{Finding, HostResult, Outcome, StageId};
use crate::scenario::Dsh;
use crate::support::diagnostic::{Code, Location, Severity, Verdict};
use crate::support::text::excerpt;

const DECLARATION_CHARS: usize = 200;
const LONGEST_NAME: usize = 64;

pub struct Cell<'a> {
    pub host: &'a Dsh,
    pub folder: &'a str,
    pub outcome: &'a Outcome,
}

/// `None` without cells.
pub fn fold(cells: &[Cell<'_>], manifest: Option<&Manifest>) -> Option<Outcome> {
    let reports = || cells.iter().map(|cell| &cell.outcome.report);
    let worst = cells.iter().min_by_key(|cell| cell.outcome.report.verdict.rank())?;
    let mut report = worst.outcome.relocated(worst.folder).report;
    report.started_at = reports().map(|report| report.started_at).min()?;
    report.ended_at = reports().map(|report| report.ended_at).max()?;
    (report.repeatability, report.artifacts) = (None, Vec::new());

    let declaration = manifest.and_then(Declaration::of);
    let mut findings = Vec::new();
    for cell in cells {
        let result = cell.result(declaration.as_ref());
        let own = cell.outcome.relocated(cell.folder).findings.into_iter();
        let all = own.chain(declaration.as_ref().and_then(|declaration| cell.broken_promise(&result, declaration)));
        findings.extend(all.map(|one| one.diagnostic.after(format!("on DSH {}, ", cell.host)).in_stage(one.stage)));
        report.environment.hosts.push(result);
    }
    Some(Outcome { report, findings })
}

/// Safe on every file system, and distinct even where case is ignored.
pub fn folder_names<'a>(hosts: impl Iterator<Item = &'a Dsh>) -> Vec<String> {
    let mut taken = std::collections::HashSet::new();
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || "._".contains(letter) { letter } else { '-' };
    hosts
        .map(|host| {
            let stem: String = host.to_string().chars().take(LONGEST_NAME).map(safe).collect();
            let stem = stem.trim_end_matches('.');
            let mut name = stem.to_owned();
            for number in 2_usize.. {
                if taken.insert(name.to_ascii_lowercase()) {
                    break;
                }
                name = format!("{stem}_{number}");
            }
            name
        })
        .collect()
}

impl Cell<'_> {
    fn result(&self, declaration: Option<&Declaration>) -> HostResult {
        let report = &self.outcome.report;
        let decisive = decisive_stage(&report.stages, report.verdict);
        let cause = decisive.map(|stage| stage.summary.clone());
        HostResult {
            host: self.host.to_string(),
            verdict: report.verdict,
            duration_ms: elapsed_ms(report),
            stage: decisive.map(|stage| stage.id),
            cause,
            declared: declaration.and_then(|declaration| declaration.covers(&report.dsh.version)),
            report: format!("{}/report.json", self.folder),
        }
    }

    /// The host that a stage ran on, if it was not the cell's own.
    fn old_host_at(&self, stage: StageId) -> Option<&str> {
        self.outcome.report.old_host().filter(|_| (StageId::Package..StageId::Update).contains(&stage))
    }

    fn broken_promise(&self, result: &HostResult, declaration: &Declaration) -> Option<Finding> {
        let is_broken = result.declared? && matches!(result.verdict, Verdict::Failed | Verdict::Flaky);
        let stage = result.stage.filter(|stage| is_broken && self.old_host_at(*stage).is_none())?;
        let message = format!(
            "the plugin fails, though it declares this host: {}",
            excerpt(&declaration.text, DECLARATION_CHARS)
        );
        let severity = if self.outcome.report.environment.strict { Severity::Error } else { Severity::Warning };
        let problem = Code::HostDeclared.because(message).with_severity(severity);
        Some(problem.at(Location::manifest()).with_evidence([&result.report]).in_stage(stage))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::Report;
    use crate::report::output::samples;

    /// The hosts are 1.0.0, 2.0.0 and so on, of which the plugin declares the first two.
    fn folded(mut outcomes: Vec<Outcome>) -> Outcome {
        let versions: Vec<_> = (1..=outcomes.len()).map(|major| format!("{major}.0.0")).collect();
        outcomes.iter_mut().zip(&versions).for_each(|(one, version)| one.report.dsh.version.clone_from(version));
        let hosts: Vec<_> = versions.iter().map(|version| Dsh::parse(version).unwrap()).collect();
        let cells: Vec<_> =
            hosts.iter().zip(&outcomes).map(|(host, outcome)| Cell { host, folder: &host.version, outcome }).collect();
        let json = json!({ "engines": { "dsh": "<3.0.0" } });
        fold(&cells, Some(&Manifest { name: "a".into(), version: "1.0.0".into(), has_bom: false, json })).unwrap()
    }

    fn flagged(whole: &Outcome) -> Vec<&str> {
        let flags = whole.findings.iter().filter(|finding| finding.code == Code::HostDeclared);
        flags.map(|finding| finding.message.as_str()).collect()
    }

    #[test]
    fn hosts_that_look_alike_get_folders_of_their_own() {
        let long = "a".repeat(300);
        let hosts = ["pypi:1.0.0", "pypi-1.0.0", "1.0.0+b", "1.0.0-b", "next", "Next", "next..", &long];
        let names = folder_names(hosts.map(|host| Dsh::parse(host).unwrap()).iter());
        assert_eq!(names[..7], ["pypi-1.0.0", "pypi-1.0.0_2", "1.0.0-b", "1.0.0-b_2", "next", "Next_2", "next_3"]);
        assert_eq!(names[7].len(), LONGEST_NAME);
    }

    #[test]
    fn the_worst_verdict_wins_in_any_order() {
        use Verdict::*;
        for pair in [Invalid, InfrastructureError, Failed, Flaky, Unsupported, Passed].windows(2) {
            for verdicts in [[pair[0], pair[1]], [pair[1], pair[0]]] {
                let having =
                    |verdict| Outcome { report: Report { verdict, ..samples::passed().report }, findings: vec![] };
                assert_eq!(folded(verdicts.map(having).into()).report.verdict, pair[0]);
            }
        }
    }

    #[test]
    fn findings_name_their_host_and_its_files() {
        let whole = folded(vec![samples::passed(), samples::passed(), samples::failed()]);
        assert!(whole.findings[0].message.starts_with("on DSH 3.0.0, ~/.dsh-notes"));
        assert_eq!(whole.findings[0].evidence, ["3.0.0/evidence/files.json"]);
        assert_eq!(whole.report.stages[0].artifacts, ["3.0.0/evidence/install-dsh.log"]);
    }

    #[test]
    fn only_a_declared_host_on_which_the_plugin_is_at_fault_is_flagged() {
        let whole = folded(vec![samples::host_fault(), samples::failed(), samples::failed()]);
        assert_eq!(
            flagged(&whole),
            ["on DSH 2.0.0, the plugin fails, though it declares this host: engines.dsh <3.0.0"]
        );
        let declared: Vec<_> = whole.report.environment.hosts.iter().map(|host| host.declared).collect();
        assert_eq!(declared, [Some(true), Some(true), Some(false)]);
    }

    #[test]
    fn a_failure_before_the_upgrade_is_not_the_new_hosts() {
        let mut early = samples::failed_at(StageId::Register, "no tool", "no tool");
        early.report.environment.facts.insert(Report::OLD_HOST.into(), "0.9.0".into());
        let whole = folded(vec![early]);
        assert_eq!(flagged(&whole), [""; 0]);
    }
}
