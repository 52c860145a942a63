//! The branch in which a user talks to the agent, and leaves it alone for a while.

use std::time::Duration;

use super::{Branch, Found, Trunk};
use crate::dsh::{Capability, LiveHost, WEB_PROFILE};
use crate::lifecycle::checks::{self, Criteria, table};
use crate::lifecycle::stages::{copy, history, idle};
use crate::report::Activity;
use crate::scenario::{Check, Requirement};
use crate::support::diagnostic::Diagnostic;

pub async fn converse(branch: &Branch<'_>, found: &mut Found) -> Result<(), Diagnostic> {
    let live = branch.start("boot", &[]).await?;
    let speaker = branch.speaker(&live);
    let opened =
        if branch.runs(Check::Prompt, &[Capability::Turn], found) { Some(speaker.open().await?) } else { None };
    if branch.runs(Check::Idle, &[], found) {
        found.judgements.extend(branch.judge(table::RESTED, "idle", &idle::rest(&live).await?));
    }
    if let Some(opened) = opened {
        found.judgements.extend(branch.judge(table::PROMPTED, "prompt", &speaker.go_on(opened).await?));
        // Any further turn would only fail again.
        if found.problems().any(Diagnostic::is_error) {
            return Ok(());
        }
    }
    if branch.runs(Check::History, &[Capability::History], found) {
        let facts = history::compact(speaker, &speaker.new_session()).await?;
        found.judgements.extend(branch.judge(table::COMPACTED, "history", &facts));
    }
    let sees_ports =
        branch.bed.sandbox.abilities.has_procfs && branch.criteria().scenario.observers.ports != Requirement::Off;
    if sees_ports && branch.runs(Check::Routes, &[], found) {
        let activity = Activity::observe(&branch.bed.sandbox.agent, Duration::ZERO, 0).await?;
        let (criteria, evidence) =
            (Criteria { trace: &branch.bed.trace().await?, ..branch.criteria() }, branch.save("listeners", &activity));
        found
            .judgements
            .extend(checks::judge(table::LISTENERS, &activity, criteria).map(|it| it.with_evidence(&evidence)));
    }
    if branch.trunk.runs(Check::Prompt) && branch.takes_turns() {
        try_presets(branch, &live, found).await?;
        // Last, since a plugin that keeps the user's words may fail in every session from then on.
        found.judgements.extend(branch.judge(table::BRACED, "prompt-braces", &speaker.write_braces().await?));
    }
    branch.spare.set(Some(live));
    Ok(())
}

/// Users add a plugin that needs no web UI to the web profile too, and only that one has presets.
pub async fn try_web_presets(branch: &mut Branch<'_>, found: &mut Found) -> Result<(), Diagnostic> {
    let Trunk { controls, host, log, .. } = branch.trunk;
    branch.control = controls.control(host, WEB_PROFILE, log.preparation()).await?;
    copy::change_profile(&mut branch.bed, WEB_PROFILE).await?;
    // One that does not start there is not meant for it.
    let Ok(live) = branch.starter().start("boot", &[]).await?.outcome else { return Ok(()) };
    if branch.runs(Check::Prompt, &[Capability::Turn], found) {
        try_presets(branch, &live, found).await?;
    }
    live.kill().await.map(drop)
}

async fn try_presets(branch: &Branch<'_>, live: &LiveHost, found: &mut Found) -> Result<(), Diagnostic> {
    let facts = branch.speaker(live).try_presets().await?;
    if !facts.0.is_empty() {
        found.judgements.extend(branch.judge(table::IN_PRESETS, "prompt-presets", &facts));
    }
    Ok(())
}
