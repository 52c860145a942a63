//! Disabling and enabling the plugin's rows in the running host.

use std::time::Duration;

use serde::Serialize;

use super::register::{LATE_REGISTRATION, Lookout};
use crate::dsh::{Globals, LiveHost, Row, RowState, Scope, Toggled, Tree};
use crate::lifecycle::stages::Registrations;
use crate::lifecycle::testbed::Testbed;
use crate::report::Inventory;
use crate::sandbox::observe::Activity;
use crate::support::diagnostic::Diagnostic;

/// What the host itself allows for disposal when it shuts down.
const DISPOSE_LIMIT: Duration = Duration::from_secs(5);
const EXIT_GRACE: Duration = Duration::from_millis(500);
/// A plugin that was enabled a moment ago may have started a short task, such as a check for updates.
const TASK_GRACE: Duration = Duration::from_secs(3);

#[derive(Serialize)]
pub struct Disabled {
    pub toggled: Toggled,
    pub activity: Activity,
    pub globals: Globals,
    /// What the plugin had added while it was enabled.
    pub before: Inventory,
    /// `None` if the plugin could not be disabled.
    pub after: Option<Inventory>,
}

#[derive(Serialize)]
pub struct Reenabled {
    pub toggled: Toggled,
    /// What the plugin had added before it was disabled.
    pub before: Inventory,
    pub earlier_tree: Tree,
    pub seen: Registrations,
}

/// The host after the first and the second time that the plugin was disabled.
#[derive(Serialize)]
pub struct Cycled {
    pub first: (Toggled, Activity),
    pub second: (Toggled, Activity),
    pub globals: [Globals; 2],
}

/// The ids of the plugin's rows that are running.
pub fn active_rows(seen: &Registrations) -> Vec<String> {
    let is_own = |row: &&Row| row.state == RowState::Active && seen.rows.iter().any(|own| own.is(row));
    seen.tree.rows.iter().filter(is_own).map(|row| row.id.clone()).collect()
}

pub async fn disable(bed: &Testbed, lookout: Lookout<'_>, ids: &[String]) -> Result<Disabled, Diagnostic> {
    let before = lookout.look(Scope::Global).await?.added;
    let (toggled, activity) = turn_off(bed, lookout.live, ids, EXIT_GRACE).await?;
    let is_off = !toggled.timed_out && toggled.error.is_none();
    let after = if is_off { Some(lookout.look(Scope::Global).await?.added) } else { None };
    Ok(Disabled { toggled, activity, globals: lookout.live.globals().await?, before, after })
}

/// `is_final` says whether waiting longer for late names could change the verdict.
pub async fn enable(
    bed: &Testbed,
    lookout: Lookout<'_>,
    ids: &[String],
    (before, earlier_tree): (&Inventory, &Tree),
    is_final: impl Fn(&Reenabled) -> bool,
) -> Result<Reenabled, Diagnostic> {
    let enable = async {
        let toggled = lookout.live.set_disabled(ids, false, Duration::from_millis(bed.timeouts.boot_ms)).await?;
        let facts = |seen| Reenabled {
            toggled: toggled.clone(),
            before: before.clone(),
            earlier_tree: earlier_tree.clone(),
            seen,
        };
        let deadline = lookout.live.clock.now() + LATE_REGISTRATION;
        lookout.look_until(Scope::Global, deadline, |seen| is_final(&facts(seen.clone()))).await.map(facts)
    };
    enable.await.map_err(|problem| problem.when("when the plugin was enabled again"))
}

pub async fn disable_again(
    bed: &Testbed,
    live: &LiveHost,
    ids: &[String],
    first: Disabled,
) -> Result<Cycled, Diagnostic> {
    let second = turn_off(bed, live, ids, TASK_GRACE).await?;
    Ok(Cycled { first: (first.toggled, first.activity), second, globals: [first.globals, live.globals().await?] })
}

async fn turn_off(
    bed: &Testbed,
    live: &LiveHost,
    ids: &[String],
    grace: Duration,
) -> Result<(Toggled, Activity), Diagnostic> {
    let toggled = live.set_disabled(ids, true, DISPOSE_LIMIT).await;
    let toggled = toggled.map_err(|problem| problem.when("when the plugin was disabled"))?;
    Ok((toggled, Activity::observe(&bed.sandbox.agent, grace, 1).await?))
}
