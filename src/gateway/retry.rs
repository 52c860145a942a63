//! Tries again when that could help.

use std::time::Duration;

use super::fault::Failure;

const TRIES: u32 = 3;
const BACKOFF: Duration = Duration::from_millis(150);
/// Someone is waiting for the result, so a registry's `Retry-After` is honoured only so far.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub(super) async fn with_retries<T, Attempt>(mut attempt: impl FnMut() -> Attempt) -> Result<T, Failure>
where
    Attempt: Future<Output = Result<T, Failure>>,
{
    let mut tries = 1;
    loop {
        match attempt().await {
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
    backoff.max(asked).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_honoured_up_to_a_cap() {
        assert_eq!(pause(1, Duration::from_secs(2)), Duration::from_secs(2));
        assert_eq!(pause(1, Duration::MAX), LONGEST_PAUSE);
    }
}
