//! What the host does while nothing is asked of it.

use std::time::Duration;

use serde::Serialize;

use crate::dsh::protocol::MeasureWork;
use crate::dsh::{LiveHost, Span};
use crate::support::diagnostic::Diagnostic;

/// The share of one processor above which a host is not idle.
pub const BUSY_SHARE: f64 = 0.1;
/// A quiet host is watched for only the first. The second lets work that follows a start come to its end.
const WATCHES: [Duration; 3] = [Duration::from_millis(1100), Duration::from_secs(3), Duration::from_secs(3)];

/// The last stretch that was watched.
#[derive(Serialize)]
pub struct Rested(pub Span);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stalled {
    pub stall: Span,
    /// The longest time for which the whole sandbox stood still.
    pub pause_ms: f64,
}

impl Rested {
    pub fn share(&self) -> f64 {
        self.0.processor_ms / self.0.wall_ms.max(1.0)
    }
}

pub async fn rest(live: &LiveHost) -> Result<Rested, Diagnostic> {
    let work = || live.ask(MeasureWork {}, "say how hard it works");
    let mut rested = Rested(Span::default());
    for time in WATCHES {
        let before = work().await?;
        live.stay_up_for(time).await?;
        let after = work().await?;
        rested.0 =
            Span { wall_ms: after.wall_ms - before.wall_ms, processor_ms: after.processor_ms - before.processor_ms };
        if rested.share() < BUSY_SHARE {
            break;
        }
    }
    Ok(rested)
}

/// Since this was last asked.
pub async fn stall(live: &LiveHost) -> Result<Stalled, Diagnostic> {
    Ok(Stalled { stall: live.take_stall().await?, pause_ms: live.clock.longest_stall().as_secs_f64() * 1000.0 })
}

impl Stalled {
    /// The part of the stall that a busy or paused machine does not explain.
    pub fn own_ms(&self) -> f64 {
        const WAITING_SHARE: f64 = 0.05;
        let Span { wall_ms, processor_ms } = self.stall;
        // Work takes longer on a busy machine, and waiting does not.
        if processor_ms < wall_ms * WAITING_SHARE { wall_ms - self.pause_ms } else { processor_ms.min(wall_ms) }
    }
}
