//! `--watch`: a run now, and another whenever the plugin or its scenario changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Scenarios, View, show_all};
use crate::lifecycle::{Options, local_inputs};
use crate::plugin::Project;
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{block_on_interruptible, note, show_error};

/// A build writes many files, so a run starts only when they have been still for this long.
const QUIET: Duration = Duration::from_millis(200);
/// The shared folders of virtual machines send no events, so the files are also looked at this often.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

/// Returns the last verdict, once a signal has come.
pub fn watch(scenarios: &Scenarios, options: &Options, view: View) -> Result<Verdict, Diagnostic> {
    let all_inputs = || -> Result<Vec<_>, Diagnostic> {
        let lists = scenarios.runs(options)?.iter().map(local_inputs).collect::<Result<Vec<_>, _>>()?;
        Ok(lists.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().collect())
    };
    let mut inputs = all_inputs()?;
    if inputs.is_empty() {
        return Err(Diagnostic::input(
            "--watch has no file to watch",
            "name a plugin directory, a tarball or a scenario",
        ));
    }
    block_on_interruptible(async |stopped| {
        let run = async || show_all(scenarios, options, view, stopped).await;
        // Taken before a run, so that an edit made during it is not missed.
        let mut known = stamps(&inputs);
        let mut verdict = run().await?;
        while !stopped.is_cancelled() {
            note("\nWatching for changes. Ctrl-C ends it.");
            let Some(changed) = stopped.run_until_cancelled(next_change(&inputs, &known)).await else { break };
            note(format!("\nChanged: {}\n", changed.display()));
            // A scenario that is half written names nothing, and the old inputs still hold.
            inputs = all_inputs().unwrap_or(inputs);
            known = stamps(&inputs);
            verdict = run().await.unwrap_or_else(|error| show_error(&error));
        }
        Ok(verdict)
    })
}

async fn next_change(inputs: &[PathBuf], known: &Stamps) -> PathBuf {
    let woken = Arc::new(Notify::new());
    let _watcher = wake_on_writes(known, woken.clone());
    let mut previous = stamps(inputs);
    loop {
        if previous == *known {
            let _ = timeout(LONGEST_WAIT, woken.notified()).await;
        } else {
            sleep(QUIET).await;
        }
        let current = stamps(inputs);
        match current.keys().chain(known.keys()).find(|path| current.get(*path) != known.get(*path)) {
            Some(path) if current == previous => return path.clone(),
            _ => previous = current,
        }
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
