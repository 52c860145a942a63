//! A run: every attempt on every host, and the reports that come of them.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::PathBuf;

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::attempt::Attempt;
use super::control::Controls;
use super::inputs::Input;
use super::plan::selection;
use super::{Plan, checks, matrix, scheduler};
use crate::dsh::{Declaration, choose_host};
use crate::gateway::Gateway;
use crate::plugin::{Reason, scenario_in_repository};
use crate::report::evidence::{Evidence, RunDir, Secrets};
use crate::report::output::files::{Finished, list_reports, write_reports};
use crate::report::{Event, Outcome, StageId, aggregate};
use crate::scenario::{Dsh, Scenario};
use crate::support::diagnostic::{Code, Diagnostic, Verdict};
use crate::support::redact::Redactor;
use crate::support::text::list;
use crate::support::{cache, scratch};

/// A run whose reports are written.
pub struct Completed {
    pub outcome: Outcome,
    pub directory: PathBuf,
    /// Why the reports are not in the directory that was asked for.
    pub unsaved: Option<Diagnostic>,
}

/// What the attempts on one host share.
#[derive(Clone)]
pub(super) struct HostRun {
    pub run_id: String,
    /// With this host alone.
    pub scenario: Scenario,
    /// Why no host could be chosen.
    pub no_host: Option<Diagnostic>,
    /// Relative to the run directory. Empty unless the run is a matrix.
    pub folder: String,
    pub reproduction: String,
    /// Once one attempt has found that the plugin needs the web profile, the others start there.
    pub web_reason: RefCell<Option<String>>,
    /// A failure has been tried again without a user's habits.
    pub has_retried: Cell<bool>,
}

impl HostRun {
    pub fn new(plan: &Plan, scenario: Scenario, reproduction: String) -> Self {
        let (folder, web_reason, has_retried) = Default::default();
        Self { run_id: plan.run_id.clone(), scenario, no_host: None, folder, reproduction, web_reason, has_retried }
    }
}

impl Completed {
    pub fn was_interrupted(&self) -> bool {
        self.outcome.findings.iter().any(|finding| finding.code == Code::RunInterrupted)
    }
}

/// Returns when the sandboxes are gone and the reports are written, also after an interruption.
pub async fn complete(
    plan: &Plan,
    emit: &dyn Fn(Event),
    interrupted: &CancellationToken,
) -> Result<Completed, Diagnostic> {
    scratch::sweep(&std::env::temp_dir());
    let mut directory = RunDir::create(plan.output.clone())?;
    let finished = Box::pin(run(plan, emit, interrupted)).await;
    cache::trim(&plan.cache_dir(), plan.cache_limit);
    let mut finished = finished.ok_or_else(|| Diagnostic::machine("no attempt was run"))?;
    list_reports(&mut finished);
    let subject = &plan.inputs.subject;
    let in_plugin = |file: &str| Some(subject.source.repository_path(subject.manifest(), file));
    let in_repository = |finding: &Diagnostic| finding.place(in_plugin, scenario_in_repository);
    let unsaved = write_reports(&directory, &finished, &plan.output, &in_repository).err();
    if let Some(problem) = &unsaved {
        finished.outcome.report.verdict = Verdict::InfrastructureError;
        finished.outcome.findings.push(problem.clone().in_stage(StageId::Cleanup));
        let elsewhere = RunDir::create(std::env::temp_dir().join(format!("dsh-test-{}", plan.run_id))).ok();
        let is_saved = |elsewhere: &RunDir| write_reports(elsewhere, &finished, &plan.output, &in_repository).is_ok();
        directory = elsewhere.filter(is_saved).unwrap_or(directory);
    }
    Ok(Completed { outcome: finished.outcome, directory: directory.path, unsaved })
}

pub(super) async fn run(plan: &Plan, emit: &dyn Fn(Event), interrupted: &CancellationToken) -> Option<Finished> {
    let _lease = interrupted.run_until_cancelled(cache::share(&plan.cache_dir())).await;
    let gateway = &plan.gateway();
    let controls = &Controls::new(plan);
    let secrets = &known_secrets(plan, gateway);
    let redactor = Redactor::new(secrets.hidden.clone());
    let chosen = interrupted.run_until_cancelled(chosen_host(plan, gateway, &controls.hosts.gateway, emit)).await;
    let hosts = host_runs(plan, chosen.flatten());
    announce(plan, &hosts, &redactor, emit);

    let attempts = hosts.iter().flat_map(|host| (1..=plan.attempts).map(move |number| (host, number)));
    let reaches_exercise =
        plan.rehearsal.is_none() && selection::exclusion(&plan.scenario, plan.case, StageId::Exercise).is_none();
    let jobs = match (attempts.clone().count(), reaches_exercise) {
        (1, false) => 1,
        _ => interrupted.run_until_cancelled(scheduler::jobs(plan.options.jobs, &*plan.backend)).await.unwrap_or(1),
    };
    // The attempts share the room for branches, if they get as far as having any.
    let branch_jobs = if reaches_exercise { (jobs / attempts.clone().count().max(1)).max(1) } else { 0 };
    // After an interruption, only one more attempt starts on each host, to report that the run was cut short.
    let mut cut_short = HashSet::new();
    let attempts =
        (1..).zip(attempts).filter(|(_, (host, _))| !interrupted.is_cancelled() || cut_short.insert(&host.folder));
    let work = async |(id, (host, number)): (u32, (&HostRun, u32))| {
        let (run_id, folder) = match plan.attempts {
            1 => (host.run_id.clone(), String::new()),
            _ => (format!("{}-{number:02}", host.run_id), format!("attempts/{number:02}")),
        };
        let evidence = &Evidence::new(plan.output.join(&host.folder).join(&folder), secrets);
        let attempt = Attempt {
            plan,
            host,
            controls,
            gateway,
            evidence,
            secrets,
            interrupted,
            case: plan.case,
            habits: plan.habits(),
            branch_jobs,
            kept: None,
        };
        (host.folder.clone(), folder, Box::pin(attempt.run(id, run_id, emit)).await)
    };
    let mut outcomes: Vec<_> = scheduler::side_by_side(attempts, jobs, work).collect().await;
    plan.backend.finish().await;

    outcomes.sort_by(|first, second| first.1.cmp(&second.1));
    let fold = |host: &HostRun| {
        let own = outcomes.extract_if(.., |(folder, ..)| *folder == host.folder);
        let mut attempts: Vec<_> = own.map(|(_, folder, outcome)| (folder, outcome)).collect();
        let outcome =
            if plan.attempts == 1 { attempts.pop()?.1 } else { aggregate(&host.run_id, plan.attempts, &attempts)? };
        Some((host.folder.clone(), Finished { outcome, attempts, cells: Vec::new() }))
    };
    let mut cells: Vec<_> = hosts.iter().map(fold).collect::<Option<_>>()?;
    if !plan.is_matrix() {
        return cells.pop().map(|(_, finished)| finished);
    }
    let parts = hosts.iter().zip(&cells).map(|(host, (folder, run))| matrix::Cell {
        host: &host.scenario.dsh,
        folder,
        outcome: &run.outcome,
    });
    let mut outcome = matrix::fold(&parts.collect::<Vec<_>>(), plan.inputs.subject.manifest())?;
    outcome.report.run_id.clone_from(&plan.run_id);
    outcome.report.reproduction_command = redactor.redact(&plan.reproduction(&plan.options.dsh));
    Some(Finished { outcome, attempts: Vec::new(), cells })
}

pub(super) fn known_secrets(plan: &Plan, gateway: &Gateway) -> Secrets {
    let mut secrets = checks::secrets::of_scenario(&plan.scenario);
    secrets.hidden.extend(gateway.secrets());
    secrets.hidden.extend(plan.inputs.all().filter_map(Input::ignored).flat_map(|ignored| ignored.secrets.clone()));
    secrets.hidden.extend(plan.rehearsal.iter().flat_map(|it| it.profile.credentials.values.iter().cloned()));
    secrets
}

/// `None` if the user named one, or if the source cannot be fetched, which `resolve` then reports.
async fn chosen_host(
    plan: &Plan,
    plugins: &Gateway,
    hosts: &Gateway,
    emit: &dyn Fn(Event),
) -> Option<Result<Dsh, Diagnostic>> {
    if plan.names_host() {
        return None;
    }
    let declaration = Declaration::of(plan.inputs.subject.fetch(plugins).await.ok()?.manifest());
    Some(choose_host(hosts, declaration.as_ref(), &|notice| emit(Event::Notice(notice))).await)
}

fn host_runs(plan: &Plan, chosen: Option<Result<Dsh, Diagnostic>>) -> Vec<HostRun> {
    let on = |host: &Dsh, flags: &[Dsh]| HostRun::new(plan, plan.scenario.on(host), plan.reproduction(flags));
    match chosen {
        Some(Ok(host)) => vec![on(&host, std::slice::from_ref(&host))],
        Some(Err(problem)) => vec![HostRun { no_host: Some(problem), ..on(&plan.scenario.dsh, &[]) }],
        None if !plan.is_matrix() => vec![on(&plan.scenario.dsh, &plan.options.dsh)],
        None => (plan.scenario.hosts().zip(matrix::folder_names(plan.scenario.hosts())))
            .map(|(host, name)| HostRun {
                run_id: format!("{}-{name}", plan.run_id),
                folder: format!("hosts/{name}"),
                ..on(host, std::slice::from_ref(host))
            })
            .collect(),
    }
}

fn announce(plan: &Plan, hosts: &[HostRun], redactor: &Redactor, emit: &dyn Fn(Event)) {
    let old_host = hosts.iter().find_map(|host| selection::old_host(&host.scenario, plan.case));
    let upgrade = old_host.map(|old| format!(", upgraded from {old}")).unwrap_or_default();
    let names: Vec<_> = hosts.iter().map(|host| host.scenario.dsh.to_string()).collect();
    emit(Event::RunStarted {
        scenario: redactor.redact(&plan.scenario.name),
        source: redactor.redact(&plan.inputs.subject.text),
        host: format!("DSH {}{upgrade}", names.join(", ")),
        attempts: plan.attempts,
        is_rehearsal: plan.rehearsal.is_some(),
    });
    if let Some(file) = &plan.file {
        plan.unread_scenarios.iter().for_each(|it| emit(Event::Caution(crate::scenario::passed_over(it, &file.path))));
    }
    for notice in plan.inputs.all().flat_map(|input| left_out(input, std::ptr::eq(input, &plan.inputs.subject))) {
        emit(Event::Notice(redactor.redact(&notice)));
    }
    if let Some(reason) = &plan.runner_reason {
        emit(Event::Notice(format!("{reason}, so the plugin runs in the embedded sandbox (--runner {})", plan.runner)));
    }
    if !plan.backend.abilities().confines {
        emit(Event::Caution(
            "no sandbox: the plugin and its scripts run as you, with your files and your network\n\
             the network is not observed, nor are writes outside the run's own folders"
                .to_owned(),
        ));
    }
    if plan.is_matrix() {
        let name = |host: &String, number: u32| {
            if plan.attempts == 1 { host.clone() } else { format!("{host}, attempt {number:02}") }
        };
        emit(Event::MatrixStarted(
            names.iter().flat_map(|host| (1..=plan.attempts).map(move |number| name(host, number))).collect(),
        ));
    }
}

/// Says which of a source's ignored files stay out of the sandbox.
fn left_out(input: &Input, is_subject: bool) -> impl Iterator<Item = String> {
    let reasons = [(Reason::Secret, "secret"), (Reason::Unreadable, "unreadable"), (Reason::TooLarge, "large")];
    reasons.into_iter().filter_map(move |(reason, kind)| {
        let paths = list(input.ignored()?.left_out.iter().filter(|it| it.reason == reason).map(|it| &it.path));
        let ending = match reason {
            _ if !is_subject => format!(" (in {})", input.text),
            Reason::Unreadable => String::new(),
            _ => "; if the build needs one, list it under subject.includeIgnored".to_owned(),
        };
        (!paths.is_empty()).then(|| format!("{kind} files that Git ignores stay out of the sandbox: {paths}{ending}"))
    })
}
