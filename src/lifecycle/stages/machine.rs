//! How the machine treats a sandbox. It is looked at only after a failure.

use std::time::Duration;

use serde::Serialize;

use crate::dsh::{Boot, DshCli, Launch, Unproved, messages};
use crate::lifecycle::testbed::Testbed;
use crate::sandbox::Sandbox;
use crate::sandbox::protocol::MeasureProcessorShare;
use crate::scenario::Timeouts;
use crate::support::diagnostic::Diagnostic;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    /// The longest time for which the sandbox, or this process, has stood still.
    pub longest_stall: Duration,
    /// How much of one processor the sandbox gets now. `None` if its agent has gone.
    pub processor_share: Option<f64>,
    /// `None` if it was not tried.
    pub bare_boot: Option<BareBoot>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum BareBoot {
    Took(Duration),
    TimedOut,
    Failed(String),
}

pub async fn conditions(sandbox: &Sandbox) -> Conditions {
    // Asked first, since the answer ends a stall that is still going on.
    let processor_share = sandbox.agent.call(MeasureProcessorShare {}).await.ok();
    Conditions { longest_stall: sandbox.clock.longest_stall(), processor_share, bare_boot: None }
}

/// Boots a host with no plugin in the same sandbox, since the machine may limit that one alone. It has a home of its own.
pub async fn boot_bare_host(bed: &Testbed, launch: &Launch, unproved: &Unproved) -> Result<BareBoot, Diagnostic> {
    let layout = bed.layout.apart(&format!("bare-{}", bed.stage().as_str()));
    let timeouts = Timeouts { boot_ms: bed.timeouts.boot_ms, ..Timeouts::default() };
    let dsh = DshCli { layout: &layout, timeouts: &timeouts, log_prefix: "bare-", ..bed.dsh() };
    layout.create(&bed.sandbox).await?;
    let created = dsh.create_profile().await?;
    if !created.exit.is_success() {
        return Ok(BareBoot::Failed(messages::command_failure(&created)));
    }
    let start = bed.sandbox.clock.now();
    Ok(match dsh.boot("boot", launch, unproved, &[]).await? {
        Boot::Settled(live, _) => live.kill().await.map(|_| BareBoot::Took(live.settled_at - start))?,
        Boot::TimedOut(..) => BareBoot::TimedOut,
        Boot::Ended(ran) => BareBoot::Failed(messages::command_failure(&ran)),
        Boot::Undrivable(thrown) => BareBoot::Failed(thrown.message),
    })
}
