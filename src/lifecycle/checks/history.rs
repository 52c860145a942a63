//! Whether a session can still be shown and compacted.

use std::collections::BTreeSet;

use super::exercises::broken_turn;
use super::{Criteria, Judgement};
use crate::dsh::{Call, History, messages};
use crate::lifecycle::stages::Compacted;
use crate::support::diagnostic::{Code, Diagnostic, Severity};
use crate::support::text::excerpt;

const QUOTED_CHARACTERS: usize = 600;
/// The package of the web UI that throws on a repeated id. Newer hosts do without it, and show such a session.
pub const STRICT_READER: &str = "@deepseek-ai/dsh-client-runtime";

pub fn unshowable(Compacted { history, .. }: &Compacted, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let History { message_ids, projection_failure } = history;
    let mut seen = BTreeSet::new();
    let repeated = message_ids.iter().find(|id| !seen.insert(*id)).map(|id| {
        let lead = format!("several messages have the id {}", excerpt(id, QUOTED_CHARACTERS));
        if criteria.control.packages.iter().any(|package| package.name == STRICT_READER) {
            Code::HistoryRepeatedId.because(format!("{lead}, so the web UI cannot show the session"))
        } else {
            Code::HistoryRepeatedId
                .because(format!("{lead}, which breaks the web UI of older hosts"))
                .with_severity(Severity::Warning)
        }
    });
    let thrown = projection_failure.iter().map(|cause| {
        Code::HistoryProjection.because("a view of the session throws, so the web UI cannot open it").quoting(cause)
    });
    repeated.into_iter().chain(thrown).collect()
}

/// There is no assertion if the plugin has taken `/compact` away.
pub fn compaction(
    Compacted { turns, compaction, tried_network, services, .. }: &Compacted,
    criteria: &Criteria<'_>,
) -> Vec<Judgement> {
    let occasion = if compaction.has_succeeded() { "after /compact" } else { "later in a session" };
    let turn = turns.iter().find_map(broken_turn).map(|problem| problem.when(occasion));
    if turn.is_none() && compaction.result.is_none() && !compaction.timed_out {
        return Vec::new();
    }
    let is_hosts =
        |row: &Option<String>| criteria.control.tree.rows.iter().any(|known| Some(&known.id) == row.as_ref());
    let compacts = services.iter().any(|service| service.name == "compaction" && !is_hosts(&service.row));
    let problems = turn.into_iter().chain(failed_compaction(compaction, compacts || *tried_network));
    vec![Judgement::new("history.compaction", "/compact works, and the session goes on after it", problems)]
}

/// A plugin that compacts by itself, or reaches out to do so, `needs_more` of a model than the scripted one gives.
fn failed_compaction(call: &Call, needs_more: bool) -> Option<Diagnostic> {
    if call.timed_out {
        return Some(Code::HistoryCompaction.because("/compact does not end in time").with_severity(Severity::Warning));
    }
    let cause = &call.result.as_ref().filter(|result| result.is_error)?.text;
    let is_certain = messages::is_programming_error(cause) || !(needs_more || messages::names_a_missing_model(cause));
    let problem = Code::HistoryCompaction.because("/compact fails").quoting(excerpt(cause, QUOTED_CHARACTERS));
    Some(problem.with_severity(if is_certain { Severity::Error } else { Severity::Warning }))
}

/// A made-up call may have switched the plugin to a model that is not here, or to a mode that refuses turns.
pub fn after_calls(problem: Diagnostic) -> Option<Diagnostic> {
    match problem.code {
        Code::HistoryRepeatedId | Code::HistoryProjection => Some(problem),
        _ => (!messages::names_a_missing_model(&problem.details.quoted))
            .then(|| problem.with_severity(Severity::Warning)),
    }
}
