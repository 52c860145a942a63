//! `--watch`: a run now, and after each change a preview and another run. A change cancels whatever is under way.

mod changes;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use futures_util::future::join;
use tokio_util::sync::CancellationToken;

use self::changes::Changes;
use super::{Scenarios, View, progress, several};
use crate::lifecycle::{Options, Plan, Preview, Watched, complete, local_inputs};
use crate::report::output::summary;
use crate::report::{Event, Outcome, StageStatus};
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{block_on_interruptible, environment, note, show_error};

/// One scenario, from run to run.
#[derive(Default)]
struct Entry {
    config: Option<PathBuf>,
    watched: Watched,
    outcome: Option<Outcome>,
    /// The files that have changed since `outcome`.
    changed: Vec<PathBuf>,
}

struct Session<'a> {
    scenarios: &'a Scenarios,
    options: &'a Options,
    view: View,
    stopped: &'a CancellationToken,
    entries: Vec<Entry>,
    verdict: Option<Verdict>,
}

/// Returns the last verdict, once a signal has come.
pub fn watch(scenarios: &Scenarios, options: &Options, view: View) -> Result<Verdict, Diagnostic> {
    let all_inputs = || -> Result<Vec<_>, Diagnostic> {
        let lists = scenarios.runs(options)?.iter().map(local_inputs).collect::<Result<Vec<_>, _>>()?;
        Ok(lists.into_iter().flatten().collect::<BTreeSet<_>>().into_iter().collect())
    };
    let mut inputs = all_inputs()?;
    if inputs.is_empty() {
        let fix = "name a plugin directory, a tarball or a scenario";
        return Err(Diagnostic::input("--watch has no file to watch", fix));
    }
    block_on_interruptible(async |stopped| {
        let mut session = Session { scenarios, options, view, stopped, entries: Vec::new(), verdict: None };
        // Taken before a run, so that an edit made during it is not missed.
        let mut changes = Changes::of(&inputs);
        let mut plans = Some(session.plans()?);
        loop {
            let outdated = stopped.child_token();
            let change = async {
                let changed = stopped.run_until_cancelled(changes.next()).await;
                outdated.cancel();
                changed
            };
            let ((), Some(changed)) = join(session.round(plans.take(), &outdated), change).await else { break };
            changed.first().inspect(|path| note(format!("\nChanged: {}\n", path.display())));
            session.entries.iter_mut().for_each(|entry| entry.changed.extend(changed.iter().cloned()));
            // A scenario that is half written names nothing, and the old inputs still hold.
            inputs = all_inputs().unwrap_or(inputs);
            changes.follow(&inputs);
        }
        for entry in session.entries {
            entry.watched.close().await;
        }
        Ok(session.verdict.unwrap_or(Verdict::InfrastructureError))
    })
}

impl Session<'_> {
    fn plans(&self) -> Result<Vec<Plan>, Diagnostic> {
        Plan::several(self.scenarios.runs(self.options)?, &environment())
    }

    /// All that one change calls for.
    async fn round(&mut self, plans: Option<Vec<Plan>>, outdated: &CancellationToken) {
        let mut plans = plans.map_or_else(|| self.plans(), Ok).unwrap_or_else(|error| {
            self.verdict = Some(show_error(&error));
            Vec::new()
        });
        if !plans.is_empty() {
            self.match_entries(&mut plans).await;
            match self.judge(&plans, outdated).await {
                Ok(Some(verdict)) => self.verdict = Some(verdict),
                Ok(None) if self.stopped.is_cancelled() => self.verdict = None,
                Ok(None) => {}
                Err(error) => self.verdict = Some(show_error(&error)),
            }
        }
        if outdated.is_cancelled() {
            return;
        }
        note("\nWatching for changes. Ctrl-C ends it.");
        for (entry, plan) in self.entries.iter_mut().zip(&plans) {
            outdated.run_until_cancelled(entry.watched.get_ready(plan)).await;
        }
    }

    /// Afterwards there is an entry for each plan, in the same order.
    async fn match_entries(&mut self, plans: &mut [Plan]) {
        let mut earlier = std::mem::take(&mut self.entries);
        for plan in plans {
            let config = plan.options.config.clone();
            let entry = earlier.extract_if(.., |entry| entry.config == config).next();
            let entry = entry.unwrap_or_else(|| Entry { config, ..Entry::default() });
            entry.watched.attach(plan);
            self.entries.push(entry);
        }
        for entry in earlier {
            entry.watched.close().await;
        }
    }

    /// `None` if it was cancelled.
    async fn judge(&mut self, plans: &[Plan], outdated: &CancellationToken) -> Result<Option<Verdict>, Diagnostic> {
        let (view, stopped) = (self.view, self.stopped);
        let mut due: Vec<_> = self.entries.iter_mut().zip(plans).collect();
        due.retain_mut(|(entry, plan)| !entry.watched.is_unaffected(plan, &entry.changed));
        due.sort_by_key(|(entry, plan)| (!entry.watched.has_failures(), plan.scenario.tests.is_empty()));

        let (mut affected, mut has_failed) = (Vec::new(), false);
        for (entry, plan) in due {
            if !has_failed {
                let previewed = outdated.run_until_cancelled(preview(&mut entry.watched, plan, view)).await;
                let Some(previewed) = previewed else { return Ok(None) };
                has_failed = previewed == Preview::Failed;
                if previewed == Preview::Unchanged {
                    continue;
                }
            }
            affected.push((entry, plan));
        }
        if affected.is_empty() {
            note("The tarball and the scenario are as they were, so the verdict stands.");
        }
        for (entry, plan) in affected {
            let (progress, has_color) = progress(plan, view);
            let is_current = || !outdated.is_cancelled() || stopped.is_cancelled();
            let show = |event| {
                if is_current() {
                    progress.borrow_mut().show(&event);
                }
            };
            let (completed, _) = join(Box::pin(complete(plan, &show, outdated)), async {
                outdated.run_until_cancelled(entry.watched.get_ready(plan)).await
            })
            .await;
            progress.borrow_mut().finish();
            let completed = completed?;
            if !is_current() {
                let _ = std::fs::remove_dir_all(&completed.directory);
                note("That run is out of date, so it was cancelled.");
                return Ok(None);
            }
            let _ = write!(&view.stream(), "{}", summary(&completed.outcome, &completed.directory, has_color));
            entry.watched.note_verdict(plan, &completed);
            entry.outcome = Some(completed.outcome);
            completed.unsaved.map_or(Ok(()), Err)?;
            if outdated.is_cancelled() {
                return Ok(None);
            }
        }

        self.entries.iter_mut().for_each(|entry| entry.changed.clear());
        let outcomes = self.entries.iter().zip(plans);
        let outcomes = outcomes.filter_map(|(entry, plan)| Some((several::name(plan), entry.outcome.clone()?)));
        let outcomes: Vec<_> = outcomes.collect();
        if self.scenarios.are_several() {
            several::sum_up(&outcomes, view);
        }
        Ok(Some(Verdict::worst(outcomes.iter().map(|(_, outcome)| outcome.report.verdict))))
    }
}

/// Shows only the tests, and a stage that fails.
async fn preview(watched: &mut Watched, plan: &Plan, view: View) -> Preview {
    let (started, (progress, _), heading) =
        (Instant::now(), progress(plan, view), RefCell::new(Some(format!("Preview of {}", plan.scenario.name))));
    let say = |text: &str| drop(view.stream().write_line(&crate::support::text::inline(text)));
    let show = |mut event| {
        match &mut event {
            Event::TestEnded(_) => {}
            Event::StageEnded { stage, findings, .. } if stage.status == StageStatus::Failed => {
                // No file of a preview is kept.
                findings.iter_mut().for_each(|finding| finding.evidence.clear());
            }
            _ => return,
        }
        heading.take().inspect(|heading| say(heading));
        progress.borrow_mut().show(&event);
    };
    let previewed = watched.preview(plan, &show).await;
    if let Preview::Passed | Preview::Failed = previewed {
        heading.take().inspect(|heading| say(heading));
        let (result, seconds) =
            (if previewed == Preview::Passed { "passed" } else { "failed" }, started.elapsed().as_secs_f64());
        say(&format!(
            "The preview {result} in {seconds:.1}s. It skips the install and most checks, so the full run follows."
        ));
        say("");
    }
    previewed
}
