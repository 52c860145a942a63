//! Processor time and stalls.

use super::Criteria;
use crate::lifecycle::stages::idle::BUSY_SHARE;
use crate::lifecycle::stages::{Rested, Stalled};
use crate::support::diagnostic::{Code, Diagnostic};

/// A user notices a stall of this length.
const NOTICED_MS: f64 = 1000.0;

pub fn busy(rested: &Rested, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let message = format!("while nothing happens, the host keeps using {:.0}% of a processor", rested.share() * 100.0);
    Vec::from_iter((rested.share() >= BUSY_SHARE).then(|| Code::IdleBusy.because(message)))
}

pub fn stall(stalled: &Stalled, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    Vec::from_iter(blocked(stalled, criteria.control.stall_ms))
}

/// The bare host stalls too, for up to `bare_ms`, as when it loads a preset.
fn blocked(stalled: &Stalled, bare_ms: f64) -> Option<Diagnostic> {
    let own_ms = stalled.own_ms();
    let message = format!("the host's event loop is blocked for {:.1} s", own_ms / 1000.0);
    (own_ms >= NOTICED_MS + 2.0 * bare_ms).then(|| Code::IdleStall.because(message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsh::Span;

    #[test]
    fn a_stall_counts_only_as_far_as_the_machine_and_the_host_do_not_explain_it() {
        let is_found = |wall_ms, processor_ms, pause_ms| {
            blocked(&Stalled { stall: Span { wall_ms, processor_ms }, pause_ms }, 200.0).is_some()
        };
        assert!(is_found(4000.0, 5.0, 250.0), "it waits");
        assert!(is_found(8000.0, 2000.0, 250.0), "it works, on a busy machine");
        assert!(!is_found(4000.0, 500.0, 250.0), "a busy machine draws short work out");
        assert!(!is_found(20_000.0, 5.0, 20_100.0), "the sandbox was paused");
        assert!(!is_found(1200.0, 1200.0, 250.0), "the bare host comes near that");
    }
}
