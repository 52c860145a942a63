//! The verifier's findings, with what differed. Each message ends with the verifier's own code.

use std::collections::HashMap;

use serde_json::json;

use crate::lifecycle::checks::Judgement;
use crate::lifecycle::stages::SurfaceRun;
use crate::parity::convention::Outcome;
use crate::parity::{Action, CaseKind, Finding, Judged, Manifest, Observation, Surface};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::excerpt;

const RESULT_CHARACTERS: usize = 300;

pub fn stale_evidence(manifest: &Manifest, hash_of: &dyn Fn(&str) -> Option<String>) -> Vec<Diagnostic> {
    let mut files: Vec<_> =
        manifest.actions.iter().flat_map(Action::files).map(|it| (&it.path, &it.sha256.0)).collect();
    files.sort();
    files.dedup();
    let problem = |(path, expected): (&String, &String)| match hash_of(path) {
        None => Some(
            Code::ParityEvidence
                .because(format!("the manifest names {path}, which is not packed"))
                .with_fix("add it to `files`, or correct its path"),
        ),
        Some(hash) if hash != *expected => {
            let fix = format!("if the change is meant, write {hash} in the manifest");
            Some(Code::ParityEvidence.because(format!("the manifest's hash of {path} is stale")).with_fix(fix))
        }
        Some(_) => None,
    };
    files.into_iter().filter_map(problem).collect()
}

fn no_outcome(surface: Surface, cause: &str) -> Diagnostic {
    Code::ParityNoOutcome
        .because(format!("the {} gives no outcome [SURFACE_COVERAGE_MISMATCH]: {cause}", surface.as_str()))
}

/// The ids of an action and of its case.
type Key<'a> = (&'a str, &'a str);

/// The runs, as the verifier reads them.
#[derive(Default)]
pub struct Observed<'a> {
    pub observations: Vec<Observation>,
    /// As canonical JSON, which says more than its digest.
    results: HashMap<(Key<'a>, Surface), String>,
    problems: HashMap<Key<'a>, Vec<Diagnostic>>,
}

impl<'a> Observed<'a> {
    pub fn of(runs: &'a [SurfaceRun<'a>]) -> Self {
        let mut observed = Self::default();
        for run in runs {
            let SurfaceRun { action, case, surface, .. } = *run;
            let key = (action.action_id.as_str(), case.id.as_str());
            let problems = observed.problems.entry(key).or_default();
            if run.withholds_confirmation {
                // A run that never reached the action has refused nothing, and is a problem of its own.
                problems.extend(run.said.as_ref().err().map(|cause| no_outcome(surface, cause).when("unconfirmed")));
                continue;
            }
            if let Some(file) = run.changed_file.filter(|_| case.kind == CaseKind::StaleConflict) {
                let message = format!("the {} changes {file}, though its version is stale", surface.as_str());
                problems.push(Code::ParityStaleWrite.because(message));
            }
            let is_enforced = runs.iter().any(|other| {
                (&other.action.action_id, other.surface) == (&action.action_id, surface) && has_refused(other)
            });
            match outcome_of(run) {
                Ok(outcome) => {
                    observed.results.insert((key, surface), outcome.canonical_result());
                    observed.observations.push(Observation::new(
                        action,
                        case,
                        surface,
                        run.fixture_hash,
                        outcome.effect(),
                        is_enforced,
                    ));
                }
                Err(cause) => problems.push(no_outcome(surface, &cause)),
            }
        }
        observed
    }

    /// `no_ui` is why the page could not be tried.
    pub fn judge(&self, judged: &Judged<'_>, no_ui: Option<Diagnostic>, evidence: &[String]) -> Judgement {
        let key @ (action, case) = (judged.action_id, judged.case_id);
        let result_on = |surface| self.results.get(&(key, surface)).cloned().unwrap_or_default();
        let found = self.problems.get(&key).cloned().into_iter().flatten().chain(disparities(judged, &result_on));
        let found =
            found.map(|problem| problem.when(&format!("in the case {case} of {action}")).with_evidence(evidence));
        Judgement::new(
            format!("parity.{action}.{case}"),
            "the command, the tool and the page do the same",
            found.chain(no_ui),
        )
    }
}

fn outcome_of(run: &SurfaceRun<'_>) -> Result<Outcome, String> {
    run.said.clone().and_then(|text| Outcome::parse(&text))
}

fn has_refused(run: &SurfaceRun<'_>) -> bool {
    run.withholds_confirmation && run.changed_file.is_none() && !outcome_of(run).is_ok_and(|outcome| outcome.success)
}

/// A surface that is missing, and a fixture that is stale, have been reported with their causes.
fn disparities(judged: &Judged<'_>, result_on: &dyn Fn(Surface) -> String) -> Vec<Diagnostic> {
    let seen_on = |surface: Surface| judged.seen.iter().find(|seen| seen.surface == surface);
    let problem = |finding: &Finding| match finding {
        Finding::SurfaceCoverageMismatch { .. } | Finding::FixtureHashMismatch { .. } => None,
        Finding::ExpectedResultMismatch { surface, field } => {
            let (actual, expected) = (json!(seen_on(*surface)?.effect), json!(judged.case.expected));
            let cause = match field.as_str() {
                "resultSha256" => format!(
                    "another result [EXPECTED_RESULT_MISMATCH]: {}\nits resultSha256 is {}",
                    excerpt(&result_on(*surface), RESULT_CHARACTERS),
                    actual[field]
                ),
                _ => format!("{field} {}, not {} [EXPECTED_RESULT_MISMATCH]", actual[field], expected[field]),
            };
            Some(Code::ParityMismatch.because(format!("the {} gives {cause}", surface.as_str())))
        }
        Finding::ConfirmationNotEnforced { surface } => Some(
            Code::ParityUnconfirmed
                .because(format!("the {} acts with no confirmation [CONFIRMATION_NOT_ENFORCED]", surface.as_str())),
        ),
        Finding::CrossSurfaceDivergence => {
            let essence = |seen: &crate::parity::Observation| json!([seen.effect, seen.confirmation_enforced]);
            let is_alone = |seen| judged.seen.iter().filter(|other| essence(other) == essence(seen)).count() == 1;
            let alone: Vec<_> =
                judged.seen.iter().filter(|seen| is_alone(seen)).map(|seen| seen.surface.as_str()).collect();
            Some(Code::ParityDivergence.because(format!(
                "no other surface agrees with the {} [CROSS_SURFACE_DIVERGENCE]",
                alone.join(" or the ")
            )))
        }
    };
    judged.findings.iter().filter_map(problem).collect()
}
