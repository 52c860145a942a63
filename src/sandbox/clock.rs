//! The time that deadlines count. It stands still while the agent is not heard.
//!
//! That covers both a sandbox that is paused and this process being suspended, since a suspended process hears nothing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// How long the clock runs on after the agent was last heard. The agent sends four heartbeats in that time.
const RUN_ON: Duration = Duration::from_secs(1);
/// Keeps a wait on a clock that stands still from spinning.
const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

/// It runs freely until it first hears the agent, and again once the agent has gone.
#[derive(Clone, Default)]
pub struct Clock(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    last_heard: Option<Instant>,
    /// For how long it has stood still, until the agent was last heard.
    lost: Duration,
    longest_stall: Duration,
}

impl Clock {
    pub fn now(&self) -> Instant {
        let (state, now) = (self.0.lock(), Instant::now());
        state.last_heard.map_or(now, |heard| now.min(heard + RUN_ON)) - state.lost
    }

    pub async fn sleep_until(&self, deadline: Instant) {
        while let Some(left) = deadline.checked_duration_since(self.now()).filter(|left| !left.is_zero()) {
            sleep(left.max(SHORTEST_SLEEP)).await;
        }
    }

    /// `None` if the deadline passed first.
    pub async fn timeout_at<T>(&self, deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            () = self.sleep_until(deadline) => None,
        }
    }

    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.timeout_at(self.now() + limit, work).await
    }

    /// The longest time for which the agent was not heard.
    pub fn longest_stall(&self) -> Duration {
        self.0.lock().longest_stall
    }

    pub(super) fn silence(&self) -> Duration {
        self.0.lock().last_heard.map_or(Duration::ZERO, |heard| heard.elapsed())
    }

    pub(super) fn hear(&self) {
        let (mut state, now) = (self.0.lock(), Instant::now());
        let silence = state.last_heard.replace(now).map_or(Duration::ZERO, |heard| now - heard);
        state.lost += silence.saturating_sub(RUN_ON);
        state.longest_stall = state.longest_stall.max(silence);
    }

    pub(super) fn release(&self) {
        self.0.lock().last_heard = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_deadline_does_not_count_the_time_in_which_the_agent_is_not_heard() {
        let (clock, start) = (Clock::default(), Instant::now());
        clock.hear();
        let heartbeats = async {
            sleep(30 * SECOND).await;
            loop {
                clock.hear();
                sleep(SECOND / 4).await;
            }
        };
        assert_eq!(clock.timeout(5 * SECOND, heartbeats).await, None::<()>);
        assert_eq!((start.elapsed().as_secs(), clock.longest_stall()), (34, 30 * SECOND));
    }
}
