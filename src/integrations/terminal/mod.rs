//! A run for a person: progress while it works, and a summary at its end.

mod several;
pub mod shell;
mod watch;

use std::cell::RefCell;
use std::io::Write;

use console::Term;
use serde::Deserialize;
use serde::Serialize;
pub use several::Scenarios;
use tokio_util::sync::CancellationToken;
pub use watch::watch;

use crate::lifecycle::{Completed, Options, Plan, Rehearse, complete};
use crate::report::output::{Progress, summary};
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{Style, block_on_interruptible, environment, print_json, show_traces};

/// How a run is shown. Each field is the flag of that name.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct View {
    pub json: bool,
    pub no_color: bool,
    pub verbose: bool,
}

impl View {
    /// People read standard output unless the report has it.
    fn stream(self) -> Term {
        if self.json { Term::stderr() } else { Term::stdout() }
    }
}

pub fn run(options: Options, view: View) -> Result<Completed, Diagnostic> {
    block_on_interruptible(async |interrupted| show_run(Plan::new(options, environment())?, view, interrupted).await)
}

pub fn rehearse(options: Options, asked: Rehearse, view: View) -> Result<Verdict, Diagnostic> {
    let plan = Plan::of_rehearsal(options, asked, environment())?;
    Ok(block_on_interruptible(async |interrupted| show_run(plan, view, interrupted).await)?.outcome.report.verdict)
}

/// Runs each scenario, and returns the worst verdict.
pub fn run_all(scenarios: &Scenarios, options: &Options, view: View) -> Result<Verdict, Diagnostic> {
    if scenarios.are_several() {
        let runs = scenarios.runs(options)?;
        return block_on_interruptible(async |interrupted| several::show_each(runs, view, interrupted).await);
    }
    Ok(run(options.clone(), view)?.outcome.report.verdict)
}

async fn show_run(plan: Plan, view: View, interrupted: &CancellationToken) -> Result<Completed, Diagnostic> {
    let mut completed = show_plan(&plan, view, interrupted).await?;
    if view.json {
        print_json(&completed.outcome.report);
    }
    completed.unsaved.take().map_or(Ok(completed), Err)
}

/// Also returns whether the stream takes colours.
fn progress(plan: &Plan, view: View) -> (RefCell<Progress>, bool) {
    let stream = view.stream();
    let style = Style::of(&stream, &plan.env, view.no_color);
    if view.verbose {
        show_traces();
    }
    // Redrawing would wipe out the traces.
    (RefCell::new(Progress::new(style.is_live && !view.verbose, style.has_color, stream)), style.has_color)
}

async fn show_plan(plan: &Plan, view: View, interrupted: &CancellationToken) -> Result<Completed, Diagnostic> {
    let (progress, has_color) = progress(plan, view);
    let completed = Box::pin(complete(plan, &|event| progress.borrow_mut().show(&event), interrupted)).await;
    progress.borrow_mut().finish();

    let completed = completed?;
    let _ = write!(&view.stream(), "{}", summary(&completed.outcome, &completed.directory, has_color));
    Ok(completed)
}
