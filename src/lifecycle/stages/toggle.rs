//! The `toggle` check: the plugin's rows are disabled, enabled and disabled again in the live host.

use std::time::Duration;

use tokio::time::Instant;

use super::register::Sighting;
use crate::finding::Problem;
use crate::host::{Capability, DumpRow, LiveHost, RowState, Scope, Toggled, Tree};
use crate::lifecycle::checks;
use crate::lifecycle::trial::Trial;
use crate::observe::Activity;
use crate::report::Inventory;

/// What the host itself allows for disposal when it shuts down.
const DISPOSE_LIMIT: Duration = Duration::from_secs(5);
const LATE_REGISTRATION: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(100);
const EXIT_GRACE: Duration = Duration::from_millis(500);
/// Of what must go when the plugin is disabled.
const LISTS: [Capability; 4] =
    [Capability::ServiceList, Capability::ToolList, Capability::CommandList, Capability::RouteList];

/// Returns whether the host can still be stopped in good order.
pub async fn toggle(trial: &Trial<'_>, rows: &[DumpRow], live: &LiveHost, seen: &Sighting) -> Result<bool, Problem> {
    let log = trial.log;
    let active =
        seen.tree.rows.iter().filter(|row| row.state == RowState::Active && rows.iter().any(|own| own.is(row)));
    let ids: Vec<String> = active.map(|row| row.id.clone()).collect();
    if ids.is_empty() || !trial.supports("toggle.disable", "the toggle check", &[Capability::Toggle]) {
        return Ok(true);
    }
    let enabled = checks::additions(&live.offer(Scope::Global).await?, rows, &trial.control);

    let first = disable(trial, live, &ids, 1).await?;
    if let Some(stuck) = checks::stuck_when_disabled(&first.0) {
        log.check("toggle.disable", "", [stuck]);
        return Ok(false);
    }
    let disabled = checks::additions(&live.offer(Scope::Global).await?, rows, &trial.control);
    log.check(
        "toggle.disable",
        "nothing stays registered while the plugin is disabled",
        [
            checks::leaked_registrations(&enabled, &disabled),
            trial.control.unproved.problems("the toggle check", &LISTS),
        ]
        .concat(),
    );

    let failures = enable(trial, rows, live, &ids, &enabled, &seen.tree)
        .await
        .map_err(|problem| problem.when("when the plugin was enabled again"))?;
    if !log.check("toggle.enable", "the plugin comes back when it is enabled", failures) {
        return Ok(false);
    }
    // Whatever there is more of the second time is the plugin's, however much the host has of its own.
    let second = disable(trial, live, &ids, first.1.processes.len()).await?;
    checks::growth(&first, &second, &trial.scenario.observers).into_iter().for_each(|warning| log.report(warning));
    Ok(!second.0.timed_out)
}

async fn disable(
    trial: &Trial<'_>,
    live: &LiveHost,
    ids: &[String],
    expected_processes: usize,
) -> Result<(Toggled, Activity), Problem> {
    let toggled = live
        .set_disabled(ids, true, DISPOSE_LIMIT)
        .await
        .map_err(|problem| problem.when("when the plugin was disabled"))?;
    Ok((toggled, Activity::observe(trial.site.bench.agent(), EXIT_GRACE, expected_processes).await?))
}

async fn enable(
    trial: &Trial<'_>,
    rows: &[DumpRow],
    live: &LiveHost,
    ids: &[String],
    before: &Inventory,
    tree: &Tree,
) -> Result<Vec<Problem>, Problem> {
    let toggled = live.set_disabled(ids, false, Duration::from_millis(trial.scenario.timeouts.boot_ms)).await?;
    let deadline = Instant::now() + LATE_REGISTRATION;
    loop {
        let seen = Sighting::take(trial, rows, live, Scope::Global).await?;
        let failures = checks::failed_to_start_again(&toggled, &seen.tree, &trial.control, tree);
        let absent = checks::not_back(before, &seen.added);
        if !failures.is_empty() {
            return Ok(failures);
        }
        if absent.is_none() || Instant::now() > deadline {
            return Ok(absent.into_iter().collect());
        }
        live.stay_up_until(Instant::now() + LOOK_AGAIN).await?;
    }
}
