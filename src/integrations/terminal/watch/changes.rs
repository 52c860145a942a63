//! Notices when the files of a run's inputs change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::plugin::Project;

/// A build writes many files, so a run starts only when they have been still for this long.
const QUIET: Duration = Duration::from_millis(100);
/// The shared folders of virtual machines send no events, so the files are also looked at this often.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

pub struct Changes {
    inputs: Vec<PathBuf>,
    known: Stamps,
}

impl Changes {
    pub fn of(inputs: &[PathBuf]) -> Self {
        Self { inputs: inputs.to_vec(), known: stamps(inputs) }
    }

    /// From now on these are the inputs.
    pub fn follow(&mut self, inputs: &[PathBuf]) {
        if self.inputs != inputs {
            *self = Self::of(inputs);
        }
    }

    /// The files that have been written, added or removed since the last time.
    pub async fn next(&mut self) -> Vec<PathBuf> {
        let woken = Arc::new(Notify::new());
        let _watcher = wake_on_writes(&self.known, woken.clone());
        let mut previous = self.look().await;
        loop {
            if previous == self.known {
                let _ = timeout(LONGEST_WAIT, woken.notified()).await;
            } else {
                sleep(QUIET).await;
            }
            let current = self.look().await;
            if current == previous && current != self.known {
                let known = std::mem::replace(&mut self.known, current);
                let all: BTreeSet<_> = known.keys().chain(self.known.keys()).collect();
                return all.into_iter().filter(|path| known.get(*path) != self.known.get(*path)).cloned().collect();
            }
            previous = current;
        }
    }

    /// On another thread, since a run may be under way on this one.
    async fn look(&self) -> Stamps {
        let inputs = self.inputs.clone();
        tokio::task::spawn_blocking(move || stamps(&inputs)).await.unwrap_or_else(|_| self.known.clone())
    }
}

/// Watches only the folders of these files, since `node_modules` would use up the system's watches.
fn wake_on_writes(files: &Stamps, woken: Arc<Notify>) -> notify::Result<impl Watcher + use<>> {
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| !event.kind.is_access()) {
            woken.notify_one();
        }
    })?;
    for folder in files.keys().filter_map(|file| file.parent()).collect::<BTreeSet<_>>() {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}

fn stamps(inputs: &[PathBuf]) -> Stamps {
    let files =
        inputs.iter().flat_map(|input| if input.is_dir() { Project::files(input) } else { vec![input.clone()] });
    files.filter_map(|path| path.metadata().ok().map(|it| (path, (it.len(), it.modified().ok())))).collect()
}
