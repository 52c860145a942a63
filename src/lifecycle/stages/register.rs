//! What is registered in the running host.

use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use crate::dsh::{DumpRow, HttpResponse, LiveHost, Offer, Scope, Tree};
use crate::lifecycle::checks::inventory::{additions, union};
use crate::lifecycle::inputs::PackageId;
use crate::lifecycle::testbed::Testbed;
use crate::report::Inventory;
use crate::scenario::Route;
use crate::support::diagnostic::Diagnostic;

/// A healthy plugin may register from a timer, or when a server of its own has answered.
pub const LATE_REGISTRATION: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// One look at the host.
#[derive(Clone, Default, Serialize)]
pub struct Registrations {
    /// The plugin's rows.
    pub rows: Vec<DumpRow>,
    pub tree: Tree,
    pub offer: Offer,
    /// What the bare host lacks of that.
    pub added: Inventory,
}

/// Before and after the host was left running for a while.
#[derive(Serialize)]
pub struct Lingered {
    pub before: Registrations,
    pub after: Registrations,
}

/// Before and after an update of the plugin or of the host.
#[derive(Serialize)]
pub struct Updated {
    pub before: Registrations,
    pub after: Registrations,
}

#[derive(Serialize)]
pub struct RouteAnswer {
    /// Its place in the scenario's list.
    pub index: usize,
    pub route: Route,
    pub package: PackageId,
    /// The error is why there was none.
    pub response: Result<HttpResponse, String>,
}

impl Registrations {
    /// By their numbers, since a name may have a random part.
    pub fn has_all_of(&self, earlier: &Self) -> bool {
        let count = |seen: &Self| [&seen.added.tools, &seen.added.commands, &seen.added.routes].map(Vec::len);
        count(self).into_iter().zip(count(earlier)).all(|(now, then)| now >= then)
    }
}

/// Looks at a running host for what one plugin has added to it.
#[derive(Clone, Copy)]
pub struct Lookout<'a> {
    pub live: &'a LiveHost,
    /// The plugin's rows.
    pub rows: &'a [DumpRow],
    /// What the host offers without the plugin.
    pub bare: &'a Offer,
}

impl Lookout<'_> {
    pub async fn look(self, scope: Scope) -> Result<Registrations, Diagnostic> {
        let offer = self.live.offer(scope).await?;
        let added = additions(&offer, self.rows, self.bare);
        Ok(Registrations { rows: self.rows.to_vec(), tree: self.live.tree().await?, offer, added })
    }

    /// Looks again and again, until nothing more is awaited or the deadline has passed.
    pub async fn look_until(
        self,
        scope: Scope,
        deadline: Instant,
        is_complete: impl Fn(&Registrations) -> bool,
    ) -> Result<Registrations, Diagnostic> {
        loop {
            let seen = self.look(scope).await?;
            if is_complete(&seen) || self.live.clock.now() > deadline {
                return Ok(seen);
            }
            self.live.stay_up_for(LOOK_AGAIN).await?;
        }
    }

    /// Waits until this host has as many tools, commands and routes as were seen in an earlier one.
    pub async fn await_all_of(self, earlier: &Registrations) -> Result<(), Diagnostic> {
        let has_presets = earlier.offer.tools_added_to(self.bare).any(|tool| tool.preset.is_some());
        let scope = if has_presets { Scope::EveryPreset } else { Scope::DefaultPreset };
        self.look_until(scope, self.live.settled_at + LATE_REGISTRATION, |now| now.has_all_of(earlier)).await.map(drop)
    }

    /// A name that came and went still counts as added.
    pub async fn look_again(self, before: Registrations) -> Result<Lingered, Diagnostic> {
        let mut after = self.look(Scope::DefaultPreset).await?;
        after.added = union(&before.added, &after.added);
        Ok(Lingered { before, after })
    }
}

/// Leaves the host running until this long after it settled. Fails as soon as it ends.
pub async fn linger(live: &LiveHost, milliseconds: u64) -> Result<(), Diagnostic> {
    live.stay_up_until(live.settled_at + Duration::from_millis(milliseconds)).await
}

pub async fn get(
    bed: &Testbed,
    live: &LiveHost,
    (index, route): (usize, &Route),
    package: &PackageId,
) -> Result<RouteAnswer, Diagnostic> {
    let response = live.get(&route.path).await?;
    if let Ok(response) = &response {
        bed.sandbox.evidence.search_for_leaks(&format!("the response of {}", route.path), response.body.as_bytes());
    }
    Ok(RouteAnswer { index, route: route.clone(), package: package.clone(), response })
}
