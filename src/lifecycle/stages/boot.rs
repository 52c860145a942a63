//! Starting and stopping the host.

use std::time::Duration;

use serde_json::Value;

use crate::dsh::{Boot, Conversation, Launch, LiveHost, Stopped, Unproved};
use crate::lifecycle::testbed::Testbed;
use crate::sandbox::observe::{Activity, Ending, Writer, kill_all};
use crate::support::diagnostic::Diagnostic;

/// For children that were told to end and have not quite.
pub const EXIT_GRACE: Duration = Duration::from_secs(1);
const BRIEF_STOP: Duration = Duration::from_secs(2);

/// Starts the host with the probe in it, and waits until its rows have settled.
pub async fn boot(
    bed: &Testbed,
    label: &str,
    launch: &Launch,
    unproved: &Unproved,
    patches: &[Value],
) -> Result<Boot, Diagnostic> {
    bed.dsh().boot(label, launch, unproved, patches).await
}

/// Stops the host as a user who quits does. Also returns what was still running then, which is killed.
pub async fn stop(bed: &mut Testbed, live: &LiveHost) -> Result<(Stopped, Activity), Diagnostic> {
    let stopped = live.stop().await?;
    let left = Activity::observe(&bed.sandbox.agent, EXIT_GRACE, 0).await?;
    clear_up(bed, stopped.ending()).await?;
    Ok((stopped, left))
}

/// Stops a host that has failed already, and may well be stuck. If it is not, the files that it leaves can be judged.
pub async fn dismiss(bed: &mut Testbed, live: &LiveHost) -> Result<(), Diagnostic> {
    clear_up(bed, live.stop_within(BRIEF_STOP).await?.ending()).await
}

pub async fn kill(bed: &mut Testbed, live: &LiveHost) -> Result<(), Diagnostic> {
    live.kill().await.map(drop).and(clear_up(bed, Ending::CutShort).await)
}

/// Kills whatever a host has left running, and looks at the files that it wrote.
pub async fn clear_up(bed: &mut Testbed, ending: Ending) -> Result<(), Diagnostic> {
    kill_all(&bed.sandbox.agent).await?;
    bed.seen.trace = bed.trace().await?;
    bed.scan(Writer::Host).await.map(|()| bed.seen.files.host_ended(ending))
}

/// Opens each stored session. Returns why those that did not open failed.
pub async fn reopen(live: &LiveHost, sessions: &[Conversation]) -> Result<Vec<String>, Diagnostic> {
    let mut causes = Vec::new();
    for session in sessions {
        causes.extend(live.reopen(session).await?.err());
    }
    Ok(causes)
}
