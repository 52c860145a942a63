//! What two attempts must share to count as the same result.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::report::{Outcome, StageId};
use crate::support::text::sha256;

const UUID_SHAPE: &str = "00000000-0000-0000-0000-000000000000";
/// No ordinary word holds this many hexadecimal digits in a row.
const RANDOM_HEX_DIGITS: usize = 8;

/// `sha256:` and a hash of what happened, without times, paths, pids, ports, messages or warnings.
pub fn semantic_digest(outcome: &Outcome) -> String {
    let stages = StageId::iter().map(|id| stage_meaning(outcome, id)).collect::<Vec<_>>();
    let meaning = json!([outcome.report.verdict, stages, inventory_names(outcome)]);
    format!("sha256:{}", sha256(meaning.to_string()))
}

/// One stage's share of the digest.
pub(super) fn stage_meaning(outcome: &Outcome, id: StageId) -> Value {
    let errors = outcome.findings.iter().filter(|finding| finding.stage == id && finding.is_error());
    let codes: BTreeSet<_> = errors.map(|finding| finding.code.as_str()).collect();
    let stage = outcome.report.stage(id).map(|stage| {
        // Ids such as `tool.<name>` hold inventory names.
        let assertions: BTreeSet<_> =
            stage.assertions.iter().map(|one| json!([mask_random(&one.id), one.status]).to_string()).collect();
        json!([stage.status, stage.failure_kind, assertions])
    });
    json!([id, stage, codes])
}

/// Each name after its kind, such as `tool notes_add`.
pub(super) fn inventory_names(outcome: &Outcome) -> BTreeSet<String> {
    let kinds = outcome.report.environment.inventory.iter().flat_map(|inventory| inventory.kinds());
    kinds.flat_map(|(kind, names)| names.iter().map(move |name| format!("{kind} {}", mask_random(name)))).collect()
}

/// Replaces UUIDs and long runs of hexadecimal digits with `*`.
pub(super) fn mask_random(text: &str) -> String {
    // UUIDs go first: their groups of four are too short to be noticed once the rest is gone.
    mask(&mask(text, leading_uuid), leading_hex_run)
}

fn mask(text: &str, leading_match: fn(&str) -> Option<usize>) -> String {
    let mut masked = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let (shown, length) = leading_match(rest).map_or((first, first.len_utf8()), |length| ('*', length));
        masked.push(shown);
        rest = rest.get(length..).unwrap_or_default();
    }
    masked
}

fn leading_uuid(text: &str) -> Option<usize> {
    // Tool names often have `_` for `-`.
    let fits = |(byte, shape): (u8, u8)| if shape == b'-' { b"-_".contains(&byte) } else { byte.is_ascii_hexdigit() };
    (text.len() >= UUID_SHAPE.len() && text.bytes().zip(UUID_SHAPE.bytes()).all(fits)).then_some(UUID_SHAPE.len())
}

fn leading_hex_run(text: &str) -> Option<usize> {
    Some(text.bytes().take_while(u8::is_ascii_hexdigit).count()).filter(|&digits| digits >= RANDOM_HEX_DIGITS)
}
