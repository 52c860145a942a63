//! Starting and stopping the host.

use serde_json::json;

use crate::dsh::{DumpRow, Row, RowState, Stopped, Tree, messages};
use crate::lifecycle::checks::Judgement;
use crate::lifecycle::control::Control;
use crate::sandbox::Ran;
use crate::scenario::{BootOutcome, Check, Scenario};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::list;

#[derive(Default)]
pub struct BootFailure {
    pub problems: Vec<Diagnostic>,
    /// Another profile may provide these.
    pub missing_services: Vec<String>,
}

impl BootFailure {
    fn of_rows<'a>(rows: impl Iterator<Item = &'a Row>) -> Self {
        let rows: Vec<_> = rows.collect();
        // If a row has failed, the rows that wait are not reported: they wait because of it.
        let has_failure = rows.iter().any(|row| row.state != RowState::Pending);
        let causes: Vec<_> = rows.into_iter().filter(|row| !has_failure || row.state != RowState::Pending).collect();
        let missing_services = crate::support::text::sorted(causes.iter().flat_map(|row| &row.missing));
        Self { problems: causes.into_iter().map(row_problem).collect(), missing_services }
    }

    pub fn of(problem: Diagnostic) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub fn with_evidence(self, paths: &[String]) -> Self {
        Self { problems: self.problems.into_iter().map(|problem| problem.with_evidence(paths)).collect(), ..self }
    }

    /// Only the host's own output says why it left a row out.
    pub fn explain_refusals(&mut self, ran: &Ran) {
        // A host that is giving up drops the row that failed, and the probe may look only then.
        let blamed = messages::failed_rows(&ran.stderr);
        if !blamed.is_empty() && self.problems.iter().any(|problem| problem.code == Code::BootRowRefused) {
            self.problems.retain(|problem| problem.code != Code::BootRowRefused);
            if self.problems.is_empty() {
                *self = Self::of_rows(blamed.iter());
            }
        }
        let reason = messages::incompatibility(&ran.stderr).or_else(|| messages::cause(&ran.stderr));
        for problem in self.problems.iter_mut().filter(|problem| problem.code == Code::BootRowRefused) {
            problem.message.extend(reason.iter().map(|reason| format!(": {reason}")));
        }
    }
}

/// Every enabled row must be active, the host's too, unless it is not on the bare host either.
pub fn inactive_rows(tree: &Tree, control: &Control, expected: &[DumpRow]) -> BootFailure {
    let mut failure = BootFailure::of_rows(tree.rows.iter().filter(|row| !row.is_settled() && !control.excuses(row)));
    let is_loaded = |own: &&DumpRow| tree.rows.iter().any(|row| own.is(row));
    let refused = expected.iter().filter(|own| own.surely_enabled && !is_loaded(own));
    failure.problems.extend(refused.map(|own| {
        Code::BootRowRefused
            .because(format!("the host did not load the row {}", own.label()))
            .about(TopicKind::Row, own.label())
    }));
    if failure.problems.is_empty() && !expected.is_empty() {
        failure.problems = broken_host_rows(tree, control);
    }
    failure
}

/// Newer hosts start parts of a row in fibers of their own, so the row is active although the plugin has broken it.
fn broken_host_rows(tree: &Tree, control: &Control) -> Vec<Diagnostic> {
    let broken = control.new_failed_children(tree).filter_map(|child| {
        let row = child.row.as_ref().filter(|row| control.dump.has(row))?;
        let problem = Code::BootRowFailed.because(format!("with the plugin, a part of the host's row {row} fails"));
        Some(problem.quoting(&child.error).with_fix("stop the clash with that row, such as by renaming a tool"))
    });
    broken.collect()
}

pub fn ended_boot(ran: &Ran) -> BootFailure {
    let rows = messages::failed_rows(&ran.stderr);
    let crash = messages::crash(ran, "while starting");
    match crash.code {
        Code::LingerCrashed if !rows.is_empty() => BootFailure::of_rows(rows.iter()),
        Code::LingerCrashed => BootFailure::of(Diagnostic { evidence: Vec::new(), ..crash }.recoded(Code::BootExited)),
        _ => BootFailure::of(Diagnostic { evidence: Vec::new(), ..crash }),
    }
}

pub fn timed_out_boot(tree: Option<&Tree>, own: &[DumpRow], boot_ms: u64) -> BootFailure {
    let loading = tree.into_iter().flat_map(|tree| &tree.rows).filter(|row| row.state == RowState::Loading);
    // Groups and includes are loading only because a row inside them is.
    let loading: Vec<_> = loading.filter(|row| !row.name.starts_with("cordis:")).map(|row| &row.id).collect();
    let cause = match tree {
        Some(_) if !loading.is_empty() => format!("the row {} is still starting", list(&loading)),
        Some(_) => "the loader never settled".to_owned(),
        None => {
            format!("the host's event loop is blocked; the plugin's rows are {}", list(own.iter().map(DumpRow::label)))
        }
    };
    BootFailure::of(
        Code::BootTimeout
            .because(format!("the boot timed out after {boot_ms} ms: {cause}"))
            .about_each(TopicKind::Row, loading),
    )
}

pub fn row_problem(row: &Row) -> Diagnostic {
    let (id, error) = (&row.id, &row.error);
    let problem = match row.state {
        RowState::Pending if row.missing.iter().any(|name| name == "required" || name == "optional") => Code::BootMissingService
            .because(format!("the row {id} waits for services named {}: the keys of `inject` are read as service names", list(&row.missing)))
            .with_fix("write `inject` as a list of the required services, and ask for optional ones with ctx.inject([...], callback)"),
        RowState::Pending => Code::BootMissingService.because(format!("the row {id} waits for the service {}, which nothing provides", list(&row.missing))),
        RowState::Unimported => Code::BootImportFailed.because(format!("the row {id} cannot import {}", row.name)).quoting(error),
        RowState::Failed => {
            let problem = Code::BootRowFailed.because(format!("the row {id} failed")).quoting(error);
            if let Some(package) = messages::thrower(&problem.details.stack).filter(|_| error.contains("without inject")) {
                let fix = format!("the host's own {package} reads that service, so the plugin's `inject` cannot help: avoid this call on this host, or leave the host out of engines.dsh");
                problem.with_fix(fix)
            } else if error.contains("without inject") {
                problem.with_fix("list the service in `inject`; if it is listed, remove the default export, which hides the named ones")
            } else if error.contains("already registered") || error.contains("has been registered") {
                problem.with_fix("choose a name that is not taken; the row named is only the one that came second")
            } else {
                problem
            }
        }
        _ => Code::BootRowFailed.because(format!("the row {id} is not active but {:?}", row.state).to_lowercase()),
    };
    problem.about(TopicKind::Row, id)
}

/// The host exits with 0 even when it has had to force its way out, so the rows tell.
pub fn shutdown(stopped: &Stopped, scenario: &Scenario) -> Vec<Diagnostic> {
    let cleanup_ms = scenario.timeouts.cleanup_ms;
    let Stopped { ran, stuck_rows, had_to_kill } = stopped;
    let problem = if *had_to_kill {
        Code::DisposeStuck
            .because(format!("the host did not stop within {cleanup_ms} ms of SIGTERM: a dispose blocks it"))
    } else if !ran.exit.is_success() {
        return vec![messages::crash(ran, "by the time it was told to stop")];
    } else {
        match stuck_rows.as_deref() {
            Ok([]) => return Vec::new(),
            _ if !scenario.runs(Check::Linger) => return Vec::new(),
            Ok(rows) => Code::DisposeStuck
                .because(format!("the dispose of the row {} never finished, so the host was forced out", list(rows)))
                .about_each(TopicKind::Row, rows),
            Err(cause) => Code::ProbeFailed.because(format!("the probe could not watch the host stop: {cause}")),
        }
    };
    vec![problem.with_evidence(&ran.logs)]
}

/// `active_rows` is how many there are, or why the host did not boot.
pub fn outcome(active_rows: Result<usize, Vec<Diagnostic>>, expected: BootOutcome) -> Judgement {
    use crate::scenario::BootOutcome::{Failure, Success};
    let actual = if active_rows.is_ok() { Success } else { Failure };
    let (passed, problems) = match (expected, active_rows) {
        (Success, Ok(count)) => (format!("{count} rows active"), Vec::new()),
        (Success, Err(problems)) => (String::new(), problems),
        (Failure, Ok(_)) => {
            let problem =
                Code::BootUnexpectedSuccess.because("the host booted, though the scenario expects it to fail");
            (String::new(), vec![problem.at_key("expect.boot").with_values("failure", "success")])
        }
        (Failure, Err(problems)) => {
            let passed = format!("failed as expected: {}", problems.first().map_or("", Diagnostic::headline));
            // Running into a limit is not a way of refusing to start.
            let is_limit = |problem: &Diagnostic| matches!(problem.code, Code::OutputFlood | Code::ResourceMemory);
            (passed, problems.into_iter().filter(is_limit).collect())
        }
    };
    Judgement::new("boot.outcome", passed, problems).with_values(Some(json!(expected)), Some(json!(actual)))
}

/// `causes` say why sessions did not open.
pub fn unreadable_sessions(causes: &[String]) -> impl Iterator<Item = Diagnostic> {
    causes.iter().map(|cause| Code::SessionUnreadable.because("the session does not open").quoting(cause))
}

pub fn unsaved_session(cause: &str) -> Diagnostic {
    Code::SessionUnreadable.because("the session cannot be saved").quoting(cause)
}
