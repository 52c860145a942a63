//! The stage `exercise`: the plugin is used, left running, toggled, stopped and started again.

use std::time::Duration;

use futures_util::future::{OptionFuture, join3};
use tokio::sync::Semaphore;

use super::behaviour::{self, Suite};
use super::branch::{PATIENCE, Trunk};
use super::{Driver, coverage, machine};
use crate::dsh::{Capability, LiveHost};
use crate::lifecycle::checks::{self, Criteria, table};
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::plan::selection;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages::exercises::Caller;
use crate::lifecycle::stages::{Reenabled, Registrations, Used, idle, register, toggle};
use crate::lifecycle::{BridgeSession, HostTools};
use crate::scenario::{Check, Phase};
use crate::support::diagnostic::{Diagnostic, TopicKind};
use crate::support::text::counted;

/// Longer than a container lives.
const LONGEST_BRIDGE: Duration = Duration::from_secs(24 * 60 * 60);

pub async fn exercise(driver: &mut Driver<'_>, plugin: &Packed, live: &LiveHost) -> Result<(), Stop> {
    let log = driver.log;
    let seen = driver.registered.clone().ok_or(Stop::Recorded)?;
    live.tree().await?;
    log.check("exercise.runtime-probe", "the host answers its probe", []);
    let is_orderly = make_calls(driver, live, &seen).await?;
    if driver.runs(Check::Parity) {
        Box::pin(super::parity::verify(driver, plugin, live, &seen.offer)).await?;
    }

    // After an error the branches would mostly meet the same one again.
    let trunk = Trunk::of(driver, plugin.name(), &seen).filter(|_| log.errors().is_empty());
    let suite = Suite::of(driver, &seen);
    // Hosts that are not confined would take each other's ports.
    let is_early = driver.bed.sandbox.abilities.confines && (trunk.is_some() || suite.is_some());
    let (boot_ms, slots) = (driver.bed.timeouts.boot_ms, &Semaphore::new(driver.branch_jobs));
    driver.bed.timeouts.boot_ms *= if is_early { PATIENCE } else { 1 };
    let growing = OptionFuture::from(trunk.as_ref().filter(|_| is_early).map(|it| it.grow(slots)));
    let testing = OptionFuture::from(suite.as_ref().filter(|_| is_early).map(|it| it.run(slots)));
    let (outlasted, harvest, tested) = Box::pin(join3(outlast(driver, live, seen, is_orderly), growing, testing)).await;
    driver.bed.timeouts.boot_ms = boot_ms;
    let seen = outlasted?;

    // What was registered late must be used too, so work that began without it is done again.
    if let Some(mut trunk) = trunk.filter(|_| log.errors().is_empty()) {
        let harvest = match harvest.filter(|_| seen.added == trunk.seen.added) {
            Some(harvest) => harvest,
            None => {
                trunk.seen = seen.clone();
                Box::pin(trunk.grow(slots)).await
            }
        };
        harvest.record(driver)?;
    }
    let mut counts = Vec::new();
    if let Some(mut suite) = suite {
        let tested = match tested.filter(|_| seen.added == suite.seen.added) {
            Some(tested) => tested,
            None => {
                suite.seen = seen;
                Box::pin(suite.run(slots)).await
            }
        };
        counts = behaviour::record_all(driver, tested?);
    }
    if driver.side() == Phase::AfterUpdate {
        coverage::measure(driver, plugin, counts).await?;
    }
    log.summarise(summary(driver));
    Ok(())
}

/// Waits, turns the plugin off and on, and restarts the host. Returns all that the plugin has registered by then.
async fn outlast(
    driver: &mut Driver<'_>,
    live: &LiveHost,
    mut seen: Registrations,
    mut is_orderly: bool,
) -> Result<Registrations, Stop> {
    let log = driver.log;
    if driver.runs(Check::Linger) {
        seen = linger(driver, live, seen).await?;
    }
    driver.judge(table::LATE_REGISTRATIONS, &seen, &[])?;
    if driver.runs(Check::Idle) {
        judge_stall(driver, live).await?;
    }
    if driver.runs(Check::Toggle) && is_orderly {
        is_orderly = toggle(driver, live, &seen).await?;
    }
    if is_orderly {
        is_orderly = stop(driver).await?;
    }
    driver.dismiss().await?;

    if driver.runs(Check::Restart) {
        const OCCASION: &str = "on the second boot";
        let live = driver.start_again("restart.outcome", OCCASION, Some(&seen.rows)).await?;
        driver.reopen_sessions(&live, "restart.session", "after a restart").await?;
        // What was wrong with the first stop would only be wrong again.
        if is_orderly {
            let problems = driver.stop().await?.into_iter().map(|problem| problem.when(OCCASION));
            log.check("restart.shutdown", "the host stops in good order again", problems);
        }
        driver.dismiss().await?;
    }
    driver.judge(table::USED, &Used::of(&driver.bed.seen.files), &[])?;
    Ok(seen)
}

/// In place of the exercises, serves the host's tools until the client has gone.
pub async fn serve(driver: &mut Driver<'_>, live: &LiveHost, session: &BridgeSession) -> Result<(), Stop> {
    let is_supported = driver.supports("bridge.tools", "the bridge", &[Capability::ToolList, Capability::ToolCall]);
    let seen = driver.registered.as_ref().filter(|_| is_supported).ok_or(Stop::Recorded)?;
    let _ = session.tools.send(HostTools::of(live, &seen.offer, &driver.control.offer));
    driver.log.announce("serving the host's tools");
    session.ended.run_until_cancelled(live.stay_up_for(LONGEST_BRIDGE)).await.transpose()?;
    stop(driver).await?;
    driver.log.summarise("served over MCP, with no exercise");
    Ok(())
}

/// Returns whether the host can still be stopped in good order.
pub(super) async fn make_calls(driver: &mut Driver<'_>, live: &LiveHost, seen: &Registrations) -> Result<bool, Stop> {
    let mut outcomes = Vec::new();
    let mut caller = Caller::new(&driver.bed, live, &driver.control.unproved, driver.control.model.clone());
    if driver.scenario.runs(Check::Turn) && driver.supports("turn.completed", "the turn check", &[Capability::Turn]) {
        let turn = caller.harmless_turn().await?;
        let has_passed = driver.judge(table::TURN, &turn, &driver.save("turn", &turn))?;
        let sizes = turn.prompt_size().zip(driver.control.prompt_size);
        driver.costs().prompt_characters = sizes.map(|(with, without)| with as i64 - without as i64);
        caller.after_turn(&turn, has_passed);
        if has_passed && driver.supports("turn.session", "opening the session again", &[Capability::Sessions]) {
            driver.sessions.push(caller.session.clone());
        }
    }
    for (number, exercise) in selection::exercises(driver.scenario, driver.bed.stage()) {
        let (id, name) = (checks::exercises::exercise_id(number, exercise), exercise.name());
        if !driver.supports(&id, &format!("calling {name}"), caller.needs(exercise)) {
            continue;
        }
        let tool = seen.offer.tool(name);
        if exercise.tool.is_some() && tool.is_none() {
            let missing = checks::inventory::missing(TopicKind::Tool, name, &seen.added.tools, &[]);
            driver.log.check(&id, "", [missing.at_key(format!("exercise[{}].tool", number - 1))]);
            continue;
        }
        let mut facts = caller.exercise(number, exercise, tool.and_then(|tool| tool.preset.clone())).await?;
        facts.misses = driver.bed.take_misses().await?;
        driver.sessions.retain(|kept| !caller.hung_sessions.contains(&kept.session));
        driver.judge(table::EXERCISE, &facts, &driver.save(&format!("call-{number:02}"), &facts))?;
        outcomes.push((name, checks::calls::outcome_of(&facts.outcome)));
    }
    driver.log.report(caller.save_sessions().await?.as_deref().map(checks::boot::unsaved_session));
    let is_orderly = caller.hung_sessions.is_empty();
    outcomes.into_iter().for_each(|(name, outcome)| driver.note_call(name, outcome));
    Ok(is_orderly)
}

/// Covers all that the host has done since it settled.
async fn judge_stall(driver: &Driver<'_>, live: &LiveHost) -> Result<(), Stop> {
    let stalled = idle::stall(live).await?;
    let mut judgements: Vec<_> = checks::judge(table::STALLED, &stalled, driver.criteria()).collect();
    machine::excuse_slowness(&driver.bed.sandbox, &mut judgements).await;
    driver.log.record_all(judgements).map(drop)
}

/// The other checks have used up part of the time. Afterwards, what was registered late is judged too.
async fn linger(driver: &mut Driver<'_>, live: &LiveHost, before: Registrations) -> Result<Registrations, Stop> {
    let milliseconds = driver.scenario.timeouts.linger_ms;
    let crash = register::linger(live, milliseconds).await.err();
    driver.log.require("linger.alive", format!("the host is still up {milliseconds} ms after it settled"), crash)?;
    let facts = driver.lookout(live, &before.rows.clone()).look_again(before).await?;
    driver.judge(table::LINGERING, &facts, &[])?;
    // The first look covered every preset, so its offer is the one to compare after an update.
    driver.remember(Registrations { added: facts.after.added.clone(), ..facts.before });
    Ok(facts.after)
}

/// Disables, enables and disables the plugin. Returns whether the host can still be stopped in good order.
async fn toggle(driver: &Driver<'_>, live: &LiveHost, seen: &Registrations) -> Result<bool, Stop> {
    let (ids, lookout) = (toggle::active_rows(seen), driver.lookout(live, &seen.rows));
    if ids.is_empty() || !driver.supports("toggle.disable", "the toggle check", &[Capability::Toggle]) {
        return Ok(true);
    }
    let disabled = toggle::disable(&driver.bed, lookout, &ids).await?;
    let criteria = Criteria { trace: &driver.bed.trace().await?, ..driver.criteria() };
    driver.log.record_all(checks::judge(table::DISABLED, &disabled, criteria))?;
    if disabled.after.is_none() {
        return Ok(false);
    }
    let is_final = |facts: &Reenabled| {
        !checks::toggle::failed_to_start(facts, &driver.control).is_empty()
            || checks::toggle::not_back(facts, &driver.criteria()).is_empty()
    };
    let enabled = toggle::enable(&driver.bed, lookout, &ids, (&disabled.before, &seen.tree), is_final).await?;
    if !driver.judge(table::REENABLED, &enabled, &[])? {
        return Ok(false);
    }
    let cycled = toggle::disable_again(&driver.bed, live, &ids, disabled).await?;
    let criteria = Criteria { trace: &driver.bed.trace().await?, ..driver.criteria() };
    driver.log.record_all(checks::judge(table::CYCLED, &cycled, criteria))?;
    Ok(!cycled.second.0.timed_out)
}

/// Returns whether the stop was orderly. That of an older version is not judged.
async fn stop(driver: &mut Driver<'_>) -> Result<bool, Diagnostic> {
    let mut problems = driver.stop().await?;
    if !driver.is_subject {
        problems.clear();
        driver.bed.seen.leftovers.clear();
    }
    Ok(driver.log.check("exercise.shutdown", "the host stops in good order", problems))
}

fn summary(driver: &Driver<'_>) -> String {
    let scenario = driver.scenario;
    let made = selection::exercises(scenario, driver.bed.stage()).count();
    let (mut text, left_out) = (counted(made, "call"), scenario.exercise.len() - made);
    if left_out > 0 && !selection::has_update(scenario) {
        text += &format!(" ({left_out} left out for want of an update)");
    }
    let parity = scenario.parity.iter().map(|_| Check::Parity);
    let done = parity.chain([Check::Turn, Check::Linger, Check::Toggle, Check::Restart]).filter(|it| driver.runs(*it));
    let mut text = done.fold(text, |text, check| format!("{text}, {}", check.as_str()));
    let on_copies = Check::ON_COPIES.into_iter().filter(|it| driver.runs(*it)).count();
    text.extend((on_copies > 0).then(|| format!(", {on_copies} more on copies")));
    text
}
