//! The judgement of a manifest against files and observations. It holds no time, so equal input gives equal bytes.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::manifest::{Binding, Pinned, System};
use super::{Action, Case, CaseKind, Confirmation, Manifest, Observation, Surface};

use crate::support::text::sha256;

/// The hash of the file at a path, if there is one.
type Hashes<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    schema_version: u32,
    operation: &'static str,
    /// The verifier runs nothing, wherever the observations come from.
    executes_actions: bool,
    system: &'a System,
    inputs: Value,
    status: &'static str,
    disclosure: Disclosure,
    evidence: Vec<Value>,
    pub cases: Vec<Judged<'a>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Disclosure {
    stale_evidence_ids: Vec<String>,
    missing_evidence_ids: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Judged<'a> {
    pub action_id: &'a str,
    pub case_id: &'a str,
    kind: CaseKind,
    status: &'static str,
    surfaces: Vec<Surface>,
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub case: &'a Case,
    #[serde(skip)]
    pub seen: Vec<&'a Observation>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Finding {
    SurfaceCoverageMismatch { expected: [Surface; 3], actual: Vec<Surface> },
    FixtureHashMismatch { surface: Surface },
    ExpectedResultMismatch { surface: Surface, field: String },
    ConfirmationNotEnforced { surface: Surface },
    CrossSurfaceDivergence,
}

impl<'a> Report<'a> {
    /// `observations_file` is the text that the observations are kept as.
    pub fn new(
        manifest: &'a Manifest,
        observations: &'a [Observation],
        observations_file: &[u8],
        hashes: Hashes<'_>,
    ) -> Self {
        let mut by_case = HashMap::<_, Vec<_>>::new();
        observations.iter().for_each(|seen| by_case.entry((&seen.action_id, &seen.case_id)).or_default().push(seen));
        let cases = manifest.actions.iter().flat_map(|action| action.cases.iter().map(move |case| (action, case)));
        let cases: Vec<_> = cases
            .map(|(action, case)| {
                judge(action, case, by_case.remove(&(&action.action_id, &case.id)).unwrap_or_default())
            })
            .collect();
        let mut disclosure = Disclosure::default();
        let evidence = manifest.actions.iter().map(|action| disclosure.examine(action, hashes)).collect();
        let is_current = disclosure.stale_evidence_ids.is_empty() && disclosure.missing_evidence_ids.is_empty();
        Self {
            schema_version: 1,
            operation: "verify",
            executes_actions: false,
            system: &manifest.system,
            inputs: json!({ "manifestSha256": manifest.sha256, "observationsSha256": sha256(observations_file) }),
            status: status(is_current && cases.iter().all(|case| case.findings.is_empty())),
            disclosure,
            evidence,
            cases,
        }
    }

    /// For a report that has looked at no file, and so can never be `verified`.
    pub(super) fn without_evidence(&self) -> Value {
        let mut json = json!(self);
        json.as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|key, _| key != "evidence" && key != "disclosure"));
        let is_agreed = self.cases.iter().all(|case| case.findings.is_empty());
        json["status"] = if is_agreed { "structurally-verified" } else { "failed" }.into();
        json
    }

    /// Its name, which holds its hash, and its text.
    pub fn file(&self) -> (String, String) {
        let mut json = json!(self);
        json.sort_all_objects();
        let text = format!("{json:#}\n");
        (format!("action-parity-{}.json", sha256(&text)), text)
    }
}

impl Disclosure {
    fn examine(&mut self, action: &Action, hashes: Hashes<'_>) -> Value {
        let mut look = |name: &str, file: &Pinned, mut facts: Value| {
            let (id, actual) = (format!("{}:{name}", action.action_id), hashes(&file.path));
            let (status, list) = match &actual {
                None => ("missing", Some(&mut self.missing_evidence_ids)),
                Some(hash) if *hash != file.sha256.0 => ("stale", Some(&mut self.stale_evidence_ids)),
                Some(_) => ("current", None),
            };
            list.into_iter().for_each(|list| list.push(id.clone()));
            (facts["expectedSha256"], facts["actualSha256"], facts["status"]) =
                (json!(file.sha256), json!(actual), json!(status));
            facts
        };
        let core = look("core", &action.core.file, json!({}));
        let bindings: Vec<_> =
            action.bindings.iter().map(|it| look(it.surface.as_str(), &it.file, names(it))).collect();
        let case = |case: &Case| look(&format!("case:{}", case.id), &case.fixture, json!({ "id": case.id }));
        let cases: Vec<_> = action.cases.iter().map(case).collect();
        json!({ "actionId": action.action_id, "core": core, "bindings": bindings, "cases": cases })
    }
}

fn judge<'a>(action: &'a Action, case: &'a Case, seen: Vec<&'a Observation>) -> Judged<'a> {
    let (mut findings, mut surfaces) = (Vec::new(), seen.iter().map(|it| it.surface).collect::<Vec<_>>());
    surfaces.sort();
    if !Surface::is_each_once(surfaces.iter().copied()) {
        findings.push(Finding::SurfaceCoverageMismatch { expected: Surface::ALL, actual: surfaces.clone() });
    }
    let expected = json!(case.expected);
    for Observation { surface, fixture_sha256, effect, confirmation_enforced, .. } in seen.iter().copied() {
        let (surface, actual) = (*surface, json!(effect));
        findings.extend((*fixture_sha256 != case.fixture.sha256).then_some(Finding::FixtureHashMismatch { surface }));
        let differing = expected.as_object().into_iter().flatten().filter(|(field, value)| actual[field] != **value);
        findings.extend(differing.map(|(field, _)| Finding::ExpectedResultMismatch { surface, field: field.clone() }));
        if action.confirmation == Confirmation::Required && !confirmation_enforced {
            findings.push(Finding::ConfirmationNotEnforced { surface });
        }
    }
    let essence = |it: &'a Observation| (&it.fixture_sha256, &it.effect, it.confirmation_enforced);
    if seen.iter().zip(seen.iter().skip(1)).any(|(first, second)| essence(first) != essence(second)) {
        findings.push(Finding::CrossSurfaceDivergence);
    }
    let (action_id, case_id, status) = (&action.action_id, &case.id, status(findings.is_empty()));
    Judged { action_id, case_id, kind: case.kind, status, surfaces, findings, case, seen }
}

pub(super) fn inspection(manifest: &Manifest) -> Value {
    let binding = |binding: &Binding| {
        let mut facts = names(binding);
        facts["expectedSha256"] = json!(binding.file.sha256);
        facts
    };
    let case = |case: &Case| json!({ "id": case.id, "kind": case.kind, "fixtureSha256": case.fixture.sha256 });
    let action = |action: &Action| {
        json!({
            "actionId": action.action_id,
            "kind": action.kind,
            "confirmation": action.confirmation,
            "core": { "export": action.core.export, "expectedSha256": action.core.file.sha256 },
            "bindings": action.bindings.iter().map(binding).collect::<Vec<_>>(),
            "cases": action.cases.iter().map(case).collect::<Vec<_>>(),
        })
    };
    json!({
        "schemaVersion": 1,
        "operation": "inspect",
        "executesActions": false,
        "system": manifest.system,
        "manifestSha256": manifest.sha256,
        "requiredSurfaces": manifest.required_surfaces,
        "actions": manifest.actions.iter().map(action).collect::<Vec<_>>(),
    })
}

fn names(binding: &Binding) -> Value {
    json!({ "surface": binding.surface, "bindingId": binding.binding_id, "coreActionId": binding.core_action_id })
}

fn status(is_verified: bool) -> &'static str {
    if is_verified { "verified" } else { "failed" }
}
