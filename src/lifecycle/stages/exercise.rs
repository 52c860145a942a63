//! Stage 8: the plugin is used, left running, toggled, stopped and started again.

use std::time::Duration;

use super::calls::make_calls;
use super::parity::verify_parity;
use super::register::Sighting;
use super::toggle::toggle;
use crate::finding::Problem;
use crate::host::{Capability, DumpRow, LiveHost, Scope};
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::lifecycle::{checks, plan};
use crate::render::counted;
use crate::scenario::Check;

pub async fn exercise(
    trial: &Trial<'_>,
    plugin: &Packed,
    rows: &[DumpRow],
    live: &LiveHost,
    mut seen: Sighting,
) -> Result<(), Stop> {
    if let Some(guest) = &trial.attempt.run.request.guest {
        return guest.stay(trial, live, &seen.offer).await;
    }
    let (log, runs) = (trial.log, |check| plugin.is_subject && trial.scenario.runs(check));
    live.tree().await?;
    log.check("exercise.runtime-probe", "the host answers its probe", []);
    let calls = make_calls(trial, live, &seen.offer).await?;
    if runs(Check::Parity) {
        Box::pin(verify_parity(trial, plugin, live, &seen.offer)).await?;
    }

    if runs(Check::Linger) {
        seen = linger(trial, rows, live, seen).await?;
    }
    if runs(Check::Inventory) && trial.lists_everything() && trial.control.can(Capability::Fibers) {
        checks::adds_nothing(&seen.added, &seen.tree, rows).into_iter().for_each(|warning| log.report(warning));
    }
    let mut is_orderly = !calls.has_hung;
    if runs(Check::Toggle) && is_orderly {
        is_orderly = toggle(trial, rows, live, &seen).await?;
    }
    if is_orderly {
        is_orderly =
            log.check("exercise.shutdown", "the host stops in good order", trial.stop(plugin.is_subject).await?);
    }
    trial.kill().await?;

    if runs(Check::Restart) {
        let occasion = "on the second boot";
        let live = trial.start_again("restart.outcome", occasion, Some(rows)).await?;
        trial.reopen_sessions(&live, "restart.session", "after a restart").await?;
        // What was wrong with the first stop would only be wrong again.
        if is_orderly {
            log.check(
                "restart.shutdown",
                "the host stops in good order again",
                trial.stop(true).await?.into_iter().map(|problem| problem.when(occasion)),
            );
        }
        trial.kill().await?;
    }
    if plugin.is_subject && trial.observes(trial.scenario.observers.filesystem) {
        checks::writes_in_package(&*trial.site.files.lock().await).into_iter().for_each(|warning| log.report(warning));
    }
    let parity = trial.scenario.parity.iter().map(|_| Check::Parity);
    let done = parity.chain([Check::Turn, Check::Linger, Check::Toggle, Check::Restart]).filter(|check| runs(*check));
    let mut made = counted(calls.made, "call");
    let left_out = trial.scenario.exercise.len() - calls.made;
    if left_out > 0 && !plan::has_update(trial.scenario) {
        made += &format!(" ({left_out} left out for want of an update)");
    }
    log.summarise(done.fold(made, |text, check| format!("{text}, {}", check.as_str())));
    Ok(())
}

/// The other checks have used up part of the time. Afterwards, what was registered late is judged too.
async fn linger(trial: &Trial<'_>, rows: &[DumpRow], live: &LiveHost, before: Sighting) -> Result<Sighting, Stop> {
    let milliseconds = trial.scenario.timeouts.linger_ms;
    let crash = live.stay_up_until(live.settled_at + Duration::from_millis(milliseconds)).await.err();
    trial.log.require("linger.alive", format!("the host is still up {milliseconds} ms after it settled"), crash)?;

    let mut after = Sighting::take(trial, rows, live, Scope::DefaultPreset).await?;
    let mut late = checks::inactive_rows(&after.tree, &trial.control, &[]).problems;
    if trial.scenario.runs(Check::Inventory) {
        let known = checks::unsound_registrations(&before.tree, &before.offer, &trial.control);
        late.extend(
            checks::unsound_registrations(&after.tree, &after.offer, &trial.control)
                .into_iter()
                .filter(|problem| !known.contains(problem)),
        );
    }
    trial.log.check(
        "linger.sound",
        "nothing fails after the host has settled",
        late.into_iter().map(|problem: Problem| problem.when("after the host had settled")),
    );
    after.added = checks::union(&before.added, &after.added);
    trial.attempt.identity.borrow_mut().environment.inventory = Some(after.added.clone());
    Ok(after)
}
