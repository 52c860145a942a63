//! A run for a person: progress while it works, and a summary at its end.

pub mod shell;
mod watch;

use std::cell::RefCell;
use std::io::Write;

use console::Term;
use serde::Deserialize;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
pub use watch::watch;

use crate::lifecycle::{Completed, Options, Plan, complete};
use crate::report::output::{Progress, summary};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{Style, block_on_interruptible, environment, print_json, show_traces};

/// How a run is shown. Each field is the flag of that name.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct View {
    pub json: bool,
    pub no_color: bool,
    pub verbose: bool,
}

pub fn run(options: Options, view: View) -> Result<Completed, Diagnostic> {
    block_on_interruptible(async |interrupted| show_run(options, view, interrupted).await)
}

async fn show_run(options: Options, view: View, interrupted: &CancellationToken) -> Result<Completed, Diagnostic> {
    let plan = Plan::new(options, environment())?;
    // People read standard output unless the report has it.
    let stream = if view.json { Term::stderr() } else { Term::stdout() };
    let style = Style::of(&stream, &plan.env, view.no_color);
    if view.verbose {
        show_traces();
    }
    // Redrawing would wipe out the traces.
    let progress = RefCell::new(Progress::new(style.is_live && !view.verbose, style.has_color, stream.clone()));
    let completed = complete(&plan, &|event| progress.borrow_mut().show(&event), interrupted).await;
    progress.borrow_mut().finish();

    let mut completed = completed?;
    let _ = write!(&stream, "{}", summary(&completed.outcome, &completed.directory, style.has_color));
    if view.json {
        print_json(&completed.outcome.report);
    }
    completed.unsaved.take().map_or(Ok(completed), Err)
}
