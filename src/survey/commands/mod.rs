//! Runs a survey, or merges its shards, and prints what came of it.

mod merge;
mod queue;
mod tester;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;
use std::time::Duration;

use console::Term;
use futures_util::StreamExt;
pub use merge::merge_shards;

use self::queue::Queue;
use self::tester::Tester;
use super::output::{self, Names, Progress};
use super::{Definition, Folder, Settings, Shard, Tally, list};
use crate::gateway::{self, Gateway};
use crate::lifecycle::{Options, check_case, scheduler};
use crate::report::Event;
use crate::scenario::{Dsh, Scenario};
use crate::support::cache;
use crate::support::diagnostic::{Code, Diagnostic, Verdict};
use crate::support::process::{Env, Style, block_on, block_on_interruptible, environment, say, show_error, warn};
use crate::support::text::inline;

const TICK: Duration = Duration::from_millis(500);
const RESUME: &str = "run the same command again, which tests only what has no answer";

/// Tests every source of `list` on each host of `options`, whose `output` is the survey's folder.
pub fn run(list: &Path, shard: Option<Shard>, options: &Options, no_color: bool) -> Result<Verdict, Diagnostic> {
    if let Some((case, host)) = options.case.zip(options.dsh.first()) {
        let plain = Scenario::new(String::new(), String::new(), host.clone());
        check_case(&plain, case).map_err(|cause| Diagnostic::input(cause, "choose another stage"))?;
    }
    let (env, entries) = (environment(), list::read(list)?);
    let hosts = block_on(pinned_hosts(options, &env))?;
    let definition = Definition {
        schema_version: 1,
        hosts: hosts.iter().map(Dsh::to_string).collect(),
        settings: settings(options),
        shard,
        sources: entries.iter().map(|entry| entry.name.clone()).collect(),
    };
    let path = options.output.clone().unwrap_or_else(|| default_folder(list, shard));

    block_on_interruptible(async |interrupted| {
        let jobs = scheduler::jobs(options.jobs, &*options.backend(&env)?).await;
        // Held throughout, or `clean` could remove a host between two plugins.
        let _lease = interrupted.run_until_cancelled(cache::share(&cache::root(&env))).await;
        let mut folder = Folder::claim(&path, definition.clone())?;
        folder.survey.damage().into_iter().for_each(warn);
        let path = std::path::absolute(&path).map_err(|error| Diagnostic::no_storage(&path, &error))?;
        let tester = Tester { options, folder: path, env: &env, interrupted };
        let queue = RefCell::new(Queue::plan(&definition, &entries, &hosts, &mut folder, &tester)?);

        let (total, left) = (definition.cells().count(), queue.borrow().remaining());
        let (kept, style) = (total - left, Style::of(&Term::stdout(), &env, no_color));
        let progress = Progress::new(style.is_live, style.has_color, Term::stdout(), kept, total);
        progress.say(&format!("Surveying {}: {left} to test, {kept} already done, {jobs} at a time", list.display()));
        let mut worked = work_through(&queue, jobs, &tester, &mut folder, &progress).await;
        // One at a time, since the survey itself may be what overloads the machine.
        queue.borrow_mut().put_back_disturbed();
        worked = worked.and(work_through(&queue, 1, &tester, &mut folder, &progress).await);
        progress.finish();

        say("");
        let published = publish(&folder);
        worked?;
        match published?.unanswered() {
            0 => Ok(Verdict::Passed),
            _ if interrupted.is_cancelled() => {
                Err(Code::RunInterrupted.because("the survey was interrupted").with_fix(RESUME))
            }
            _ => Ok(explain_gaps(&queue.borrow(), &folder)),
        }
    })
}

/// The same for the same command, which is what lets it resume.
fn default_folder(list: &Path, shard: Option<Shard>) -> PathBuf {
    let list = list.file_stem().unwrap_or_default().to_string_lossy();
    let shard = shard.map(|shard| format!("-{}", shard.to_string().replace('/', "-of-"))).unwrap_or_default();
    Path::new(".dsh-testkit/surveys").join(format!("{list}{shard}"))
}

fn settings(options: &Options) -> Settings {
    Settings {
        profile: options.profile.clone(),
        skip: BTreeSet::from_iter(&options.skip).into_iter().map(|check| check.as_str().to_owned()).collect(),
        case: options.case,
        strict: options.strict,
        base_image: options.base_image.clone(),
        memory_mib: options.memory_mib,
    }
}

/// Each once. A dist-tag is looked up now, since it could move while the survey runs.
async fn pinned_hosts(options: &Options, env: &Env) -> Result<Vec<Dsh>, Diagnostic> {
    let gateway = Gateway::new(gateway::Settings::for_hosts(cache::root(env), options.offline, env.clone()));
    let mut hosts = Vec::new();
    for wanted in &options.dsh {
        let host = crate::dsh::pin(&gateway, wanted).await?;
        if !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    Ok(hosts)
}

/// Returns when the queue is empty, or the survey is interrupted, or it cannot keep its results.
async fn work_through(
    queue: &RefCell<Queue<'_>>,
    jobs: usize,
    tester: &Tester<'_>,
    folder: &mut Folder,
    progress: &Progress,
) -> Result<(), Diagnostic> {
    let emit = |event| {
        if let Event::Activity { text, .. } = event {
            progress.activity(&text);
        }
    };
    let waiting = std::iter::from_fn(|| queue.borrow_mut().take().filter(|_| !tester.interrupted.is_cancelled()));
    let test = async |job| (job, tester.test(job, &emit).await);
    let mut results = std::pin::pin!(scheduler::side_by_side(waiting, jobs, test));
    let mut outcome = Ok(());
    loop {
        let Ok(next) = tokio::time::timeout(TICK, results.next()).await else {
            progress.tick();
            continue;
        };
        let Some((job, tested)) = next else { return outcome };
        let kept = tested.and_then(|record| {
            let Some(record) = record else { return Ok(()) };
            folder.record([Ok(record.clone())])?;
            if queue.borrow_mut().sets_aside(job, &record) {
                progress.say(&format!(
                    "{} will be tested again at the end: the machine disturbed it",
                    inline(&record.source)
                ));
            } else {
                queue.borrow_mut().note(&record);
                progress.result(&record);
            }
            Ok(())
        });
        // The runs that have started are still waited for, so that their containers are gone.
        if kept.is_err() {
            tester.interrupted.cancel();
            outcome = outcome.and(kept);
        }
    }
}

/// Writes the files that are made from the journal, and prints the counts.
fn publish(folder: &Folder) -> Result<Tally, Diagnostic> {
    let survey = &folder.survey;
    let tally = Tally::of(survey).map_err(|error| Diagnostic::no_storage(&survey.path, error))?;
    let summary = |name, names| {
        folder.write(name, |out| out.write_all(output::markdown(&survey.definition, &tally, names).as_bytes()))
    };
    summary("summary.md", Names::Shown)
        .and_then(|()| summary("summary-anonymous.md", Names::Omitted))
        .and_then(|()| folder.write("results.jsonl", |out| output::json_lines(survey, out)))
        .and_then(|()| folder.write("results.csv", |out| output::csv(survey, out)))
        .and_then(|()| folder.write("results.html", |out| output::html(survey, &tally, out)))?;
    say(output::terminal(&survey.definition, &tally));
    say(format!("Results: {}", survey.path.join("results.html").display()));
    Ok(tally)
}

/// Shows why some sources have no answer. Returns the verdict of the result that it quotes.
fn explain_gaps(queue: &Queue<'_>, folder: &Folder) -> Verdict {
    // A short list ends before its host is given up.
    let unanswered = || folder.survey.rows().filter_map(|row| row.ok()?.1).find(|record| !record.is_answer());
    let (lead, record) = match queue.given_up.values().next() {
        Some(record) => (format!("gave up on DSH {}", record.host), Some(record.clone())),
        None => ("some sources have no answer".to_owned(), unanswered()),
    };
    let Some((verdict, note)) = record.as_ref().and_then(|record| Some((record.verdict, record.cause()?))) else {
        return show_error(&Diagnostic::machine(lead).with_fix(RESUME));
    };
    show_error(
        &Diagnostic::machine(format!("{lead}: {}", note.message)).with_fix(format!("{}\nthen {RESUME}", note.fix)),
    );
    verdict
}
