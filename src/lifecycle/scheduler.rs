//! Runs work side by side. Repeats, hosts, surveys and the selftest all go through here.

use futures_util::{Stream, StreamExt, stream};

use crate::sandbox::Backend;

/// How many attempts to run at once. `wanted` is the user's choice.
pub async fn jobs(wanted: Option<u16>, backend: &dyn Backend) -> usize {
    match wanted {
        Some(jobs) => jobs.into(),
        // An attempt is idle for about a quarter of its time, so one more than the processors keeps them busy.
        None => backend.processors().await.map_or(1, |processors| processors.clamp(1, 7) + 1),
    }
}

/// Yields each result as its work ends. An item is taken only when there is room for it, so `items` can stop early.
pub fn side_by_side<T, F: Future>(
    items: impl Iterator<Item = T>,
    jobs: usize,
    work: impl FnMut(T) -> F,
) -> impl Stream<Item = F::Output> {
    stream::iter(items).map(work).buffer_unordered(jobs.max(1))
}
