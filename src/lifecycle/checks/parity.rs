//! The verifier's findings, with what differed. Each message ends with the verifier's own code.

use serde_json::json;

use crate::finding::{Code, Problem};
use crate::parity::{Action, Finding, Judged, Manifest, Surface};
use crate::redact::excerpt;

const RESULT_CHARACTERS: usize = 300;

pub fn stale_evidence(manifest: &Manifest, hash_of: &dyn Fn(&str) -> Option<String>) -> Vec<Problem> {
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

pub fn no_outcome(surface: Surface, cause: &str) -> Problem {
    Code::ParityNoOutcome
        .because(format!("the {} gives no outcome [SURFACE_COVERAGE_MISMATCH]: {cause}", surface.as_str()))
}

/// A surface that is missing, and a fixture that is stale, have been reported with their causes.
pub fn disparities(judged: &Judged<'_>, result_on: &dyn Fn(Surface) -> String) -> Vec<Problem> {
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
