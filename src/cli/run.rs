//! The main job: one plugin through its lifecycle.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use console::Term;
use tokio_util::sync::CancellationToken;

use super::args::Arguments;
use super::{Refusal, output, request, signals};
use crate::evidence::RunDir;
use crate::finding::Problem;
use crate::lifecycle::{self, Finished};
use crate::render::{Progress, summary};
use crate::report::{Event, Outcome, Verdict};

/// A run whose reports are written.
pub struct Completed {
    pub outcome: Outcome,
    pub directory: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Refusal> {
    once(arguments).map(|completed| completed.outcome.report.verdict)
}

/// Shows progress and the summary, and handles signals.
pub fn once(arguments: &Arguments) -> Result<Completed, Refusal> {
    let env = super::environment();
    // People read standard output unless the report has it.
    let stream = if arguments.json { Term::stderr() } else { Term::stdout() };
    let (is_live, color) = abilities(&stream, &env, arguments.no_color);

    let runtime = super::runtime()?;
    let interrupted = CancellationToken::new();
    runtime.block_on(async { signals::watch(interrupted.clone()) }).map_err(Refusal::machine)?;
    let request = request::build(arguments, env)?;
    let directory = RunDir::create(request.output.clone()).map_err(Refusal::machine)?;

    let progress = RefCell::new(Progress::new(is_live, color, stream.clone()));
    let finished =
        runtime.block_on(lifecycle::run(&request, &|event| progress.borrow_mut().show(&event), &interrupted));
    progress.borrow_mut().finish();
    // Blocking work that an interruption cut off, such as a Git fetch, is not waited for.
    runtime.shutdown_background();

    let mut finished = finished.ok_or_else(|| Refusal::machine("no attempt was run"))?;
    let (directory, lost) = save(&mut finished, directory, &request);
    let _ = write!(&stream, "{}", summary(&finished.outcome, &directory.path, color));
    if arguments.json {
        let _ = std::io::stdout().write_all(output::json(&finished.outcome.report).as_bytes());
    }
    let completed = Completed { outcome: finished.outcome, directory: directory.path.clone() };
    lost.map_or(Ok(completed), |problem| Err(Refusal::machine(problem)))
}

/// Whether the stream may be redrawn, and whether it may have colours.
pub fn abilities(stream: &Term, env: &BTreeMap<String, String>, no_color: bool) -> (bool, bool) {
    let is_set = |name: &str| env.get(name).is_some_and(|value| !value.is_empty());
    let is_live = stream.is_term() && !is_set("CI") && env.get("TERM").is_none_or(|term| term != "dumb");
    (is_live, stream.features().colors_supported() && !no_color && !is_set("NO_COLOR"))
}

/// Runs on a runtime of its own, so that in a server or a survey no task outlives its run.
pub fn apart(
    request: &lifecycle::Request,
    emit: &dyn Fn(Event),
    interrupted: &CancellationToken,
) -> Result<Option<Finished>, Refusal> {
    let runtime = super::runtime()?;
    let finished = runtime.block_on(lifecycle::run(request, emit, interrupted));
    runtime.shutdown_background();
    Ok(finished)
}

/// Writes the reports. Returns where they are, and why if that is not in `directory`.
pub fn save(finished: &mut Finished, directory: RunDir, request: &lifecycle::Request) -> (RunDir, Option<Problem>) {
    output::list_reports(finished);
    match output::write_reports(&directory, finished, request) {
        Ok(()) => (directory, None),
        Err(problem) => (rescue(finished, &problem, request).unwrap_or(directory), Some(problem)),
    }
}

/// Saves the reports in the temporary directory, when the run's own cannot take them.
fn rescue(finished: &mut Finished, problem: &Problem, request: &lifecycle::Request) -> Option<RunDir> {
    finished.outcome.report.verdict = Verdict::InfrastructureError;
    finished.outcome.findings.push(problem.clone().in_stage(crate::report::StageId::Cleanup));
    let directory = RunDir::create(std::env::temp_dir().join(format!("dsh-test-{}", request.run_id))).ok()?;
    output::write_reports(&directory, finished, request).ok().map(|()| directory)
}
