//! Folds the attempts of a repeated run into one outcome.

mod digest;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use digest::semantic_digest;
use digest::{inventory_names, mask_random, stage_meaning};
use serde_json::json;
use strum::IntoEnumIterator;

use super::{Assertion, AssertionStatus, AttemptSummary, Outcome, Repeatability, Stage, StageId, StageStatus};
use crate::report::Finding;
use crate::report::output::elapsed_ms;
use crate::support::diagnostic::{Code, FailureKind, Severity, Verdict};

const NAMES_SHOWN: usize = 10;

/// The outcome of a whole run, from each attempt's folder and outcome. `None` without attempts.
pub fn aggregate(run_id: &str, requested: u32, attempts: &[(String, Outcome)]) -> Option<Outcome> {
    let attempts: Vec<_> = attempts.iter().map(|(folder, outcome)| Attempt::new(folder, outcome)).collect();
    let representative = attempts.iter().min_by_key(|attempt| attempt.summary.verdict.rank())?;
    let consistent = attempts.iter().all(|one| one.summary.semantic_digest == representative.summary.semantic_digest);
    let reports = || attempts.iter().map(|attempt| &attempt.outcome.report);
    let completed = u32::try_from(attempts.len()).unwrap_or(u32::MAX);

    let mut whole = representative.outcome.clone();
    whole.report.run_id = run_id.to_owned();
    whole.report.started_at = reports().map(|report| report.started_at).min()?;
    whole.report.ended_at = reports().map(|report| report.ended_at).max()?;
    whole.report.artifacts = reports().flat_map(|report| report.artifacts.clone()).collect();
    whole.report.repeatability = (completed >= 2).then(|| Repeatability {
        requested_runs: requested.max(completed),
        completed_runs: completed,
        consistent,
        attempts: attempts.iter().map(|attempt| attempt.summary.clone()).collect(),
    });
    // A fault of the machine is not flakiness.
    if !consistent && !reports().any(|report| report.verdict == Verdict::InfrastructureError) {
        mark_flaky(&mut whole, &first_split(&attempts), &attempts);
    }
    for attempt in &attempts {
        add_new(&mut whole.findings, attempt.outcome.findings.iter().filter(|one| one.severity == Severity::Warning));
    }
    whole.findings.sort_by_key(|finding| finding.stage);
    Some(whole)
}

/// An attempt whose paths are relative to the run directory.
struct Attempt {
    outcome: Outcome,
    summary: AttemptSummary,
}

impl Attempt {
    fn new(folder: &str, original: &Outcome) -> Self {
        let folder = folder.trim_end_matches('/');
        let mut outcome = original.relocated(folder);
        let report = &mut outcome.report;
        let summary = AttemptSummary {
            run_id: report.run_id.clone(),
            verdict: report.verdict,
            duration_ms: elapsed_ms(report),
            semantic_digest: semantic_digest(original),
            report: format!("{folder}/report.json"),
        };
        if !report.artifacts.contains(&summary.report) {
            report.artifacts.push(summary.report.clone());
        }
        Self { outcome, summary }
    }

    fn status(&self, id: StageId) -> Option<StageStatus> {
        self.outcome.report.stage(id).map(|stage| stage.status)
    }

    fn errors(&self, id: StageId) -> impl Iterator<Item = &Finding> {
        self.outcome.findings.iter().filter(move |one| one.stage == id && one.is_error())
    }

    fn cause(&self, id: StageId) -> &str {
        let message = self.errors(id).next().map(|finding| finding.headline());
        message.or(self.outcome.report.stage(id).map(|stage| stage.summary.as_str())).unwrap_or_default()
    }
}

/// Where the attempts first part ways, and how.
struct Split {
    stage: StageId,
    summary: String,
}

fn first_split(attempts: &[Attempt]) -> Split {
    let differs = |id| varies(attempts.iter().map(|attempt| stage_meaning(&attempt.outcome, id)));
    if let Some(stage) = StageId::iter().find(|&id| differs(id)) {
        return Split { stage, summary: describe_stage_split(attempts, stage) };
    }
    let names = uneven(attempts.iter().map(|attempt| inventory_names(&attempt.outcome)).collect());
    match names {
        Some(names) => Split { stage: StageId::Register, summary: format!("the attempts registered {names}") },
        None => Split { stage: StageId::Cleanup, summary: "the attempts ended with different verdicts".to_owned() },
    }
}

fn describe_stage_split(attempts: &[Attempt], id: StageId) -> String {
    let total = attempts.len();
    let statuses = [
        (StageStatus::Failed, "failed"),
        (StageStatus::Unsupported, "was unsupported"),
        (StageStatus::Skipped, "was skipped"),
    ];
    for (status, verb) in statuses {
        let matching: Vec<_> = attempts.iter().filter(|attempt| attempt.status(id) == Some(status)).collect();
        let Some(first) = matching.first() else { continue };
        let manner = if matching.len() == total { ", in different ways" } else { "" };
        return format!("{verb} in {} of {total} attempts{manner}: {}", matching.len(), first.cause(id));
    }
    let checks = attempts.iter().map(|attempt| {
        let assertions = attempt.outcome.report.stage(id).into_iter().flat_map(|stage| &stage.assertions);
        assertions.filter(|one| one.status == AssertionStatus::Passed).map(|one| mask_random(&one.id)).collect()
    });
    match uneven(checks.collect()) {
        Some(checks) => format!("the attempts passed {checks}"),
        None => format!("the {total} attempts did not all make the same checks"),
    }
}

fn varies<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|value| value != first))
}

/// The names that only some attempts have, such as `tool a in 1 of 3`.
fn uneven(by_attempt: Vec<BTreeSet<String>>) -> Option<String> {
    let total = by_attempt.len();
    let all: BTreeSet<_> = by_attempt.iter().flatten().collect();
    let counted = all.into_iter().map(|name| (name, by_attempt.iter().filter(|names| names.contains(name)).count()));
    let mut listed: Vec<_> = counted
        .filter(|&(_, count)| count < total)
        .map(|(name, count)| format!("{name} in {count} of {total}"))
        .collect();
    if listed.len() > NAMES_SHOWN {
        let more = format!("and {} more", listed.len() - NAMES_SHOWN);
        listed.truncate(NAMES_SHOWN);
        listed.push(more);
    }
    (!listed.is_empty()).then(|| listed.join(", "))
}

fn mark_flaky(whole: &mut Outcome, split: &Split, attempts: &[Attempt]) {
    let mut digests = BTreeSet::new();
    let distinct = attempts.iter().map(|attempt| &attempt.summary).filter(|one| digests.insert(&one.semantic_digest));
    let evidence: Vec<_> = distinct.map(|summary| summary.report.clone()).collect();

    // The representative may have passed this stage, and failed a later one.
    let culprit = attempts.iter().find(|attempt| attempt.status(split.stage) == Some(StageStatus::Failed));
    add_new(&mut whole.findings, culprit.into_iter().flat_map(|attempt| attempt.errors(split.stage)));
    let finding = Code::RunFlaky.because(&split.summary).with_evidence(&evidence).in_stage(split.stage);
    whole.findings.insert(0, finding);

    let mut stage = whole
        .report
        .stage(split.stage)
        .cloned()
        .unwrap_or_else(|| Stage::blank(split.stage, StageStatus::Skipped, whole.report.ended_at));
    stage.status = StageStatus::Failed;
    stage.failure_kind.get_or_insert(FailureKind::Assertion);
    stage.summary.clone_from(&split.summary);
    stage.assertions.push(Assertion {
        id: "repeat.consistent".to_owned(),
        status: AssertionStatus::Failed,
        message: split.summary.clone(),
        expected: Some(json!({ "distinctResults": 1 })),
        actual: Some(json!({ "distinctResults": evidence.len() })),
        evidence,
    });
    let report = &mut whole.report;
    report.stages.retain(|other| other.id != split.stage);
    report.stages.push(stage);
    report.stages.sort_by_key(|stage| stage.id);
    report.verdict = Verdict::Flaky;
}

/// Adds one attempt's findings, less those that another attempt has already given.
fn add_new<'a>(findings: &mut Vec<Finding>, candidates: impl Iterator<Item = &'a Finding>) {
    let identity = |finding: &Finding| (finding.code, finding.severity, finding.stage, mask_random(finding.headline()));
    let known: BTreeSet<_> = findings.iter().map(identity).collect();
    findings.extend(candidates.filter(|finding| !known.contains(&identity(finding))).cloned());
}
