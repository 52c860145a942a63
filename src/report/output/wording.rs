//! Names and phrases that all formats share. Text from a report is not yet safe when it leaves here.

use std::cmp::Reverse;

use chrono::SecondsFormat;

use crate::report::{Coverage, Finding, Outcome, Report, Stage, StageStatus};
use crate::support::diagnostic::{FailureKind, Severity, Verdict};
use crate::support::text::{as_text, counted};

pub fn verdict_name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "passed",
        Verdict::Failed => "failed",
        Verdict::Flaky => "flaky",
        Verdict::Unsupported => "unsupported",
        Verdict::Invalid => "invalid input",
        Verdict::InfrastructureError => "infrastructure error",
    }
}

pub fn status_name(status: StageStatus) -> &'static str {
    match status {
        StageStatus::Passed => "passed",
        StageStatus::Failed => "failed",
        StageStatus::Skipped => "skipped",
        StageStatus::Unsupported => "unsupported",
    }
}

pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

/// Who is at fault for a failed stage, when it is not the plugin.
pub fn other_culprit(stage: &Stage) -> Option<&'static str> {
    match stage.failure_kind? {
        FailureKind::Dsh => Some("the host"),
        FailureKind::Infrastructure => Some("the machine"),
        FailureKind::Assertion | FailureKind::Subject | FailureKind::Timeout | FailureKind::Cleanup => None,
    }
}

pub fn duration(ms: u64) -> String {
    let tenths = ms.saturating_add(50) / 100;
    let seconds = ms.saturating_add(500) / 1000;
    if tenths < 600 {
        format!("{}.{}s", tenths / 10, tenths % 10)
    } else {
        format!("{}m{:02}s", seconds / 60, seconds % 60)
    }
}

pub fn elapsed_ms(report: &Report) -> u64 {
    u64::try_from((report.ended_at - report.started_at).num_milliseconds()).unwrap_or(0)
}

/// Such as `3 stages passed, 1 failed, 2 warnings, in 4.2s`.
pub fn tally(outcome: &Outcome) -> String {
    if outcome.report.is_matrix() {
        return super::matrix::tally(&outcome.report);
    }
    if let Some(rehearsed) = outcome.report.rehearsed() {
        return super::rehearsal::tally(&outcome.report, rehearsed);
    }
    let stages = |status| outcome.report.stages.iter().filter(|stage| stage.status == status).count();
    let passed = stages(StageStatus::Passed);
    let mut parts = vec![format!("{} passed", counted(passed, "stage"))];
    for status in [StageStatus::Failed, StageStatus::Unsupported, StageStatus::Skipped] {
        if stages(status) > 0 {
            parts.push(format!("{} {}", stages(status), status_name(status)));
        }
    }
    let warnings = outcome.findings.iter().filter(|finding| finding.severity == Severity::Warning).count();
    if warnings > 0 {
        parts.push(counted(warnings, "warning"));
    }
    if let Some(repeat) = &outcome.report.repeatability {
        parts.push(if repeat.completed_runs < repeat.requested_runs {
            format!("{} of {} attempts", repeat.completed_runs, repeat.requested_runs)
        } else {
            format!("{} attempts", repeat.completed_runs)
        });
    }
    format!("{}, in {}", parts.join(", "), duration(elapsed_ms(&outcome.report)))
}

/// The tally, and who is at fault if the plugin is not.
pub fn lead(outcome: &Outcome) -> String {
    let culprit = decisive_stage(&outcome.report.stages, outcome.report.verdict).and_then(other_culprit);
    // In a matrix the plugin may be at fault on another host.
    let culprit = culprit.filter(|_| !outcome.report.is_matrix());
    let blame = culprit.map(|culprit| format!(" The fault lies with {culprit}, not the plugin."));
    format!("{}.{}", tally(outcome), blame.unwrap_or_default())
}

/// The stage that explains the verdict.
pub fn decisive_stage(stages: &[Stage], verdict: Verdict) -> Option<&Stage> {
    let having = |status| stages.iter().filter(move |stage| stage.status == status);
    let failed = || having(StageStatus::Failed);
    match verdict {
        Verdict::Passed => None,
        Verdict::InfrastructureError => failed().find(|stage| other_culprit(stage).is_some()).or(failed().next()),
        _ => failed().chain(having(StageStatus::Unsupported)).next(),
    }
}

/// Errors lead, so that a cut list never hides one behind warnings.
pub fn errors_first<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'a Finding> {
    let mut sorted: Vec<_> = findings.into_iter().collect();
    sorted.sort_by_key(|finding| Reverse(finding.severity));
    sorted
}

pub fn more_findings(hidden: usize) -> Option<String> {
    (hidden > 0).then(|| format!("and {hidden} more in findings.json"))
}

pub fn observers(report: &Report) -> [(&'static str, &Coverage); 5] {
    let coverage = &report.observer_coverage;
    [
        ("filesystem", &coverage.filesystem),
        ("process", &coverage.process),
        ("ports", &coverage.ports),
        ("network", &coverage.network),
        ("canary", &coverage.canary),
    ]
}

/// Each as `name@version`.
pub fn companions(report: &Report) -> Vec<String> {
    report.environment.companions.iter().map(|it| format!("{}@{}", it.package_name, it.package_version)).collect()
}

pub fn environment_facts(report: &Report) -> impl Iterator<Item = (&str, String)> {
    let known = [
        ("run", report.run_id.clone()),
        ("started", report.started_at.to_rfc3339_opts(SecondsFormat::Secs, true)),
        ("dsh-test", report.testkit_version.clone()),
        ("runner", report.environment.runner.clone()),
        ("embedded sandbox, since", report.environment.runner_reason.clone().unwrap_or_default()),
        ("reused", report.environment.reused.join(", ")),
        ("source digest", report.subject.source_digest.clone()),
        ("host integrity", report.dsh.integrity.clone().unwrap_or_default()),
        ("changes to the host", report.environment.host_changes.join("; ")),
        ("plain home, since", report.environment.plain_home_reason.clone().unwrap_or_default()),
        ("not proved on the host", report.environment.unproved.keys().cloned().collect::<Vec<_>>().join(", ")),
    ];
    let facts = report.environment.facts.iter().map(|(key, value)| (key.as_str(), as_text(value)));
    known.into_iter().chain(facts).filter(|(_, value)| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_into_the_next_unit() {
        let shown = [0, 1_250, 59_949, 59_950, 119_600].map(duration);
        assert_eq!(shown, ["0.0s", "1.3s", "59.9s", "1m00s", "2m00s"]);
    }
}
