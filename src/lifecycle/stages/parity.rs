//! The `parity` check: each case of the manifest is run on each surface, and what they did is verified.

use std::collections::HashMap;

use serde_json::json;

use super::browser::working_ui;
use super::surfaces::Surfaces;
use crate::finding::{Code, Problem};
use crate::host::{Capability, LiveHost, Offer};
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::trial::Trial;
use crate::parity::convention::{Fixture, Outcome, Plan};
use crate::parity::{Action, Case, CaseKind, Confirmation, Observation, Report, Surface};

pub async fn verify_parity(trial: &Trial<'_>, plugin: &Packed, live: &LiveHost, offer: &Offer) -> Result<(), Problem> {
    let (Some(settings), Some(plan)) = (&trial.scenario.parity, &trial.attempt.run.request.attachments.parity) else {
        return Ok(());
    };
    let Plan { manifest, fixtures } = plan;
    let hash_of = |path: &str| fixtures.get(path).map(|it| it.sha256.clone()).or_else(|| plugin.package.hash_of(path));
    let stale = checks::stale_evidence(manifest, &hash_of);
    trial.log.check("parity.evidence", "the packed files and the fixtures have the manifest's hashes", stale);

    if !trial.supports("parity.tools", "the parity check", &[Capability::ToolList, Capability::ToolCall]) {
        return Ok(());
    }
    let no_ui = working_ui(trial, "parity").err();
    let reachable = Surface::ALL.into_iter().filter(|surface| *surface != Surface::Gui || no_ui.is_none());
    let mut capture =
        Capture { surfaces: Surfaces::new(trial, plugin, live, offer, settings), plan, taken: Taken::default() };
    for action in &manifest.actions {
        for surface in reachable.clone() {
            capture.action_on(action, surface).await?;
        }
    }

    let Taken { observations, results, mut problems } = capture.taken;
    let lines: String = observations.iter().map(|seen| format!("{}\n", json!(seen))).collect();
    let report = Report::new(manifest, &observations, lines.as_bytes(), &hash_of);
    let ((name, text), evidence) = (report.file(), trial.attempt.evidence);
    let observed = format!("{}-parity-observations.jsonl", trial.site.stage().as_str());
    let files = [evidence.save_text(&name, &text), evidence.save_text(&observed, &lines)];
    for judged in &report.cases {
        let key = (judged.action_id, judged.case_id);
        let result_on = |surface| results.get(&(key, surface)).cloned().unwrap_or_default();
        let found = problems.remove(&key).into_iter().flatten().chain(checks::disparities(judged, &result_on));
        let found =
            found.map(|problem| problem.when(&format!("in the case {} of {}", key.1, key.0)).with_evidence(&files));
        let id = format!("parity.{}.{}", judged.action_id, judged.case_id);
        trial.log.check(&id, "the command, the tool and the page do the same", found.chain(no_ui.clone()));
    }
    Ok(())
}

struct Capture<'a> {
    surfaces: Surfaces<'a>,
    plan: &'a Plan,
    taken: Taken<'a>,
}

/// The ids of an action and of its case.
type Key<'a> = (&'a str, &'a str);

#[derive(Default)]
struct Taken<'a> {
    observations: Vec<Observation>,
    /// As canonical JSON, which says more than its digest.
    results: HashMap<(Key<'a>, Surface), String>,
    problems: HashMap<Key<'a>, Vec<Problem>>,
}

impl<'a> Capture<'a> {
    async fn action_on(&mut self, action: &'a Action, surface: Surface) -> Result<(), Problem> {
        let (plan, confirms, name) = (self.plan, action.confirmation == Confirmation::Required, surface.as_str());
        let cases = action.cases.iter().filter_map(|case| Some((case, plan.fixtures.get(&case.fixture.path)?)));
        // Only a case that would succeed can show that the lack of a confirmation is what stops it.
        let telling = cases.clone().find(|(case, _)| case.expected.success).filter(|_| confirms);
        let is_enforced = match telling {
            Some((case, fixture)) => self.refuses_unconfirmed(action, case, fixture, surface).await?,
            None => false,
        };
        for (case, fixture) in cases {
            let key = (action.action_id.as_str(), case.id.as_str());
            let (said, changed) = self.surfaces.run(action, fixture, surface, confirms).await?;
            let problems = self.taken.problems.entry(key).or_default();
            if let Some(file) = changed.filter(|_| case.kind == CaseKind::StaleConflict) {
                problems.push(
                    Code::ParityStaleWrite.because(format!("the {name} changes {file}, though its version is stale")),
                );
            }
            match said.and_then(|text| Outcome::parse(&text)) {
                Ok(outcome) => {
                    self.taken.results.insert((key, surface), outcome.canonical_result());
                    let seen = Observation::new(action, case, surface, &fixture.sha256, outcome.effect(), is_enforced);
                    self.taken.observations.push(seen);
                }
                Err(cause) => problems.push(checks::no_outcome(surface, &cause)),
            }
        }
        Ok(())
    }

    /// A run that never reached the action has refused nothing, and is a problem of its own.
    async fn refuses_unconfirmed(
        &mut self,
        action: &'a Action,
        case: &'a Case,
        fixture: &Fixture,
        surface: Surface,
    ) -> Result<bool, Problem> {
        let (said, changed) = self.surfaces.run(action, fixture, surface, false).await?;
        let unreached = said.as_ref().err().map(|cause| checks::no_outcome(surface, cause).when("unconfirmed"));
        self.taken.problems.entry((&action.action_id, &case.id)).or_default().extend(unreached);
        Ok(changed.is_none() && !said.and_then(|text| Outcome::parse(&text)).is_ok_and(|outcome| outcome.success))
    }
}
