//! Runs work side by side. Repeats, hosts, surveys and the selftest all go through here.

use futures_util::{Stream, StreamExt, stream};

use crate::sandbox::{Backend, Capacity};

/// How many attempts to run at once. `wanted` is the user's choice.
pub async fn jobs(wanted: Option<u16>, backend: &dyn Backend) -> usize {
    match wanted {
        Some(jobs) => jobs.into(),
        None => backend.capacity().await.map_or(1, default_jobs),
    }
}

/// An attempt is idle for about a quarter of its time, so one more than the processors keeps them busy.
fn default_jobs(Capacity { processors, sandboxes }: Capacity) -> usize {
    (processors.clamp(1, 7) + 1).min(sandboxes).max(1)
}

/// Yields each result as its work ends. An item is taken only when there is room for it, so `items` can stop early.
pub fn side_by_side<T, F: Future>(
    items: impl Iterator<Item = T>,
    jobs: usize,
    work: impl FnMut(T) -> F,
) -> impl Stream<Item = F::Output> {
    stream::iter(items).map(work).buffer_unordered(jobs.max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_bounded_by_processors_and_by_memory() {
        let jobs = |(processors, sandboxes)| default_jobs(Capacity { processors, sandboxes });
        assert_eq!([(2, 5), (64, 64), (16, 2), (8, 0)].map(jobs), [3, 8, 2, 1]);
    }
}
