//! Tries again when that could help.

use std::time::Duration;

use super::fault::Failure;

const TRIES: u32 = 3;
const BACKOFF: Duration = Duration::from_millis(150);
/// Someone is waiting for the result, so a registry that asks for a longer pause is given up at once.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) async fn with_retries<T, Attempt>(mut attempt: impl FnMut() -> Attempt) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    let mut tries = 1;
    loop {
        match attempt().await {
            Err(Failure { retry_after: Some(asked), kind, message }) if asked > LONGEST_PAUSE => {
                let pause =
                    format!("a pause of {} s, past the limit of {} s", asked.as_secs(), LONGEST_PAUSE.as_secs());
                return Err(Failure::new(kind, format!("{message}, and asks for {pause}")));
            }
            Err(Failure { retry_after: Some(asked), .. }) if tries < TRIES => {
                tokio::time::sleep(pause(tries, asked)).await;
            }
            Err(Failure { retry_after: Some(_), kind, message }) => {
                return Err(Failure::new(kind, format!("{message} ({TRIES} tries)")));
            }
            outcome => return outcome,
        }
        tries += 1;
    }
}

fn pause(tries: u32, asked: Duration) -> Duration {
    // Jitter keeps parallel downloads that failed together from coming back together.
    let backoff = BACKOFF * tries + Duration::from_millis(fastrand::u64(..100));
    backoff.max(asked)
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::gateway::FaultKind;

    /// A registry that is busy for this long, and says so. Time is simulated.
    async fn busy_for(seconds: u64) -> Result<(), Failure> {
        let (start, busy) = (tokio::time::Instant::now(), Duration::from_secs(seconds));
        let refusal = Failure { kind: FaultKind::Unavailable, message: "429".into(), retry_after: Some(busy) };
        with_retries(|| async { if start.elapsed() < busy { Err(refusal.clone()) } else { Ok(()) } }).await
    }

    #[tokio::test(start_paused = true)]
    async fn retry_after_is_honoured_up_to_a_minute() {
        assert!(busy_for(10).await.is_ok() && busy_for(60).await.is_ok());
        assert_eq!(
            busy_for(61).await.unwrap_err().message,
            "429, and asks for a pause of 61 s, past the limit of 60 s"
        );
    }
}
