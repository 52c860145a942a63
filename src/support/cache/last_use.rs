//! When each host was last used, so that those long unused can go, and the oldest when there are too many.
//!
//! A run notes a use before it looks for the host, and an eviction holds the same lock. So a run either keeps the
//! host, or finds it gone and builds it again.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Entry, Section, key};

const UNUSED_DAYS: i64 = 30;

/// The day of each host's last use, by the host's key.
type Days = BTreeMap<String, i64>;

/// A cache that cannot be written fails no run, and evicts nothing.
pub struct LastUse {
    entry: Entry,
    today: i64,
    /// The bytes that the stored hosts may take.
    limit: u64,
}

impl LastUse {
    pub fn new(cache: &Path, limit: u64) -> Self {
        let today = chrono::Utc::now().timestamp() / (24 * 60 * 60);
        Self { entry: Entry::new(cache, Section::Hosts, &key(&["last use"])), today, limit }
    }

    pub async fn note(&self, host: &str) {
        if self.days().get(host) == Some(&self.today) {
            return;
        }
        let Ok(_lock) = self.entry.lock(|| {}).await else { return };
        let mut days = self.days();
        days.insert(host.to_owned(), self.today);
        let _ = self.entry.write(&days);
    }

    /// Calls `remove` on each of the `stored` hosts that is long unused, and on the oldest of the others until they fit
    /// the limit. Returns for how many it succeeded. Each comes with its key and its size.
    ///
    /// One that was used today stays, since a run may need it next. One that was never noted counts as used today.
    pub async fn evict<T>(
        &self,
        stored: impl IntoIterator<Item = (String, u64, T)>,
        remove: impl AsyncFn(T) -> bool,
    ) -> usize {
        let Ok(_lock) = self.entry.lock(|| {}).await else { return 0 };
        let mut days = self.days();
        let dated = stored.into_iter().map(|(key, bytes, host)| (*days.entry(key).or_insert(self.today), bytes, host));
        let mut dated: Vec<_> = dated.collect();
        if self.entry.write(&days).is_err() {
            return 0;
        }
        dated.sort_by_key(|(day, ..)| *day);
        let (mut removed, mut total) = (0, dated.iter().map(|(_, bytes, _)| bytes).sum::<u64>());
        for (day, bytes, host) in dated {
            if (day < self.today - UNUSED_DAYS || day < self.today && total > self.limit) && remove(host).await {
                (removed, total) = (removed + 1, total - bytes);
            }
        }
        removed
    }

    fn days(&self) -> Days {
        self.entry.read().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures_util::FutureExt;

    use super::*;

    async fn evicted(record: &LastUse) -> Vec<&'static str> {
        let removed = RefCell::new(Vec::new());
        let remove = async |host| {
            assert!(record.note("of another run").now_or_never().is_none(), "a run must wait for the eviction");
            removed.borrow_mut().push(host);
            true
        };
        let count = record.evict(["old", "fresh", "unknown"].map(|key| (key.to_owned(), 10, key)), remove).await;
        assert_eq!(count, removed.borrow().len());
        removed.into_inner()
    }

    #[tokio::test]
    async fn a_host_goes_a_month_after_it_was_last_used_or_first_seen() {
        let cache = tempfile::tempdir().unwrap();
        let on = |today| LastUse { today, ..LastUse::new(cache.path(), u64::MAX) };
        on(0).note("old").await;
        on(0).note("fresh").await;
        assert_eq!(evicted(&on(30)).await, [""; 0]);
        on(31).note("fresh").await;
        assert_eq!(evicted(&on(31)).await, ["old"]);
        assert_eq!(evicted(&on(61)).await, ["old", "unknown"]);
        assert_eq!(evicted(&on(-400)).await, [""; 0], "the clock was set back");
    }

    #[tokio::test]
    async fn past_the_limit_the_oldest_go_but_none_that_was_used_today() {
        let cache = tempfile::tempdir().unwrap();
        let on = |today, limit| LastUse { today, ..LastUse::new(cache.path(), limit) };
        on(2, 0).note("fresh").await;
        on(1, 0).note("old").await;
        assert_eq!(evicted(&on(3, 30)).await, [""; 0]);
        assert_eq!(evicted(&on(3, 29)).await, ["old"]);
        assert_eq!(evicted(&on(3, 0)).await, ["old", "fresh"]);
    }
}
