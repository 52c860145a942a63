//! What one case did on one surface.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::reading::{self, Hash};
use super::{Action, Case, Effect, Invalid, Manifest, Surface};

const CODE: &str = "INVALID_OBSERVATION";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    event_version: Number,
    idempotency_key: String,
    pub action_id: String,
    pub case_id: String,
    pub surface: Surface,
    core_action_id: String,
    pub fixture_sha256: Hash,
    #[serde(flatten)]
    pub effect: Effect,
    pub confirmation_enforced: bool,
}

impl Observation {
    pub fn new(
        action: &Action,
        case: &Case,
        surface: Surface,
        fixture_sha256: &str,
        effect: Effect,
        confirmation_enforced: bool,
    ) -> Self {
        let id = &action.action_id;
        Self {
            event_version: 1.into(),
            idempotency_key: format!("{id}:{}:{}", case.id, surface.as_str()),
            action_id: id.clone(),
            case_id: case.id.clone(),
            surface,
            core_action_id: id.clone(),
            fixture_sha256: Hash(fixture_sha256.to_owned()),
            effect,
            confirmation_enforced,
        }
    }

    /// JSON Lines, which errors call `path`.
    pub(super) fn parse_all(bytes: &[u8], path: &str, manifest: &Manifest) -> Result<Vec<Self>, Invalid> {
        let cases =
            manifest.actions.iter().flat_map(|action| action.cases.iter().map(move |it| (&action.action_id, &it.id)));
        let (cases, mut keys): (HashSet<_>, _) = (cases.collect(), HashSet::new());
        let parse = |(number, line): (usize, &[u8])| {
            let place = format!("{path}:{number}");
            let json = reading::json(line, &place, "INVALID_JSONL")?;
            reading::refuse_forbidden(&json, &place)?;
            let seen: Self = reading::typed(json, &place, CODE)?;
            let (cause, fix) = if seen.event_version.as_f64() != Some(1.0) {
                ("eventVersion is not 1", "write 1")
            } else if !keys.insert(seen.idempotency_key.clone()) {
                ("an earlier line has this idempotencyKey", "give each observation its own")
            } else if seen.core_action_id != seen.action_id {
                ("coreActionId differs from actionId", "bind the surface to the action's own core")
            } else if !cases.contains(&(&seen.action_id, &seen.case_id)) {
                ("the manifest has no case with this actionId and caseId", "add the case, or remove the line")
            } else {
                return Ok(seen);
            };
            Err(Invalid::new(CODE, format!("{place}: {cause}"), fix))
        };
        let text = reading::text(bytes, "the file of observations", CODE)?;
        let lines = (1..).zip(text.as_bytes().split(|byte| *byte == b'\n'));
        lines.filter(|(_, line)| !line.trim_ascii().is_empty()).map(parse).collect()
    }
}
