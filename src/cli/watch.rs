//! `--watch`: a run now, and another whenever the plugin or its scenario changes.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::args::Arguments;
use super::{Refusal, request, run, signals};
use crate::render::plain_lines;
use crate::report::Verdict;
use crate::subject::Project;

/// Polling works on every file system, shared folders of virtual machines included.
const POLL: Duration = Duration::from_millis(300);

type Stamps = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

/// Returns the last verdict, once a signal has come.
pub fn watch(arguments: &Arguments) -> Result<Verdict, Refusal> {
    let (runtime, stopped) = (super::runtime()?, CancellationToken::new());
    runtime.block_on(async { signals::watch(stopped.clone()) }).map_err(Refusal::machine)?;
    let mut inputs = request::local_inputs(arguments)?;
    if inputs.is_empty() {
        return Err(Refusal::input("--watch has no file to watch", "name a plugin directory, a tarball or a scenario"));
    }
    // Taken before a run, so that an edit made during it is not missed.
    let mut known = stamps(&inputs);
    let mut verdict = run::once(arguments)?.outcome.report.verdict;
    while !stopped.is_cancelled() {
        say("\nWatching for changes. Ctrl-C ends it.");
        let Some(changed) = runtime.block_on(stopped.run_until_cancelled(next_change(&inputs, &known))) else { break };
        say(&format!("\nChanged: {}\n", changed.display()));
        // A scenario that is half written names nothing, and the old inputs still hold.
        inputs = request::local_inputs(arguments).unwrap_or(inputs);
        known = stamps(&inputs);
        verdict = run::once(arguments).map_or_else(Refusal::show, |completed| completed.outcome.report.verdict);
    }
    Ok(verdict)
}

/// Waits until the files have changed and then kept still, as a build writes many.
async fn next_change(inputs: &[PathBuf], known: &Stamps) -> PathBuf {
    let mut previous = stamps(inputs);
    loop {
        tokio::time::sleep(POLL).await;
        let current = stamps(inputs);
        let changed = current.keys().chain(known.keys()).find(|path| current.get(*path) != known.get(*path));
        match changed {
            Some(path) if current == previous => return path.clone(),
            _ => previous = current,
        }
    }
}

fn stamps(inputs: &[PathBuf]) -> Stamps {
    let files =
        inputs.iter().flat_map(|input| if input.is_dir() { Project::files(input) } else { vec![input.clone()] });
    files.filter_map(|path| path.metadata().ok().map(|it| (path, (it.len(), it.modified().ok())))).collect()
}

fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", plain_lines(text));
}
