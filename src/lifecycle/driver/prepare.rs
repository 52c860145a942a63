//! The stages `resolve` and `install-dsh`: what is to be tested, and a sandbox on a host that is known to work.

use serde_json::json;

use super::Driver;
use crate::dsh::{DEFAULT_PROFILE, Habit, Host, WEB_PROFILE};
use crate::gateway::Gateway;
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::checks::{secrets, setup};
use crate::lifecycle::control::Control;
use crate::lifecycle::inputs::{Input, Inputs, Sources};
use crate::lifecycle::plan::{Attachments, selection};
use crate::lifecycle::recorder::{Recorder, Stop};
use crate::lifecycle::replays::Replays;
use crate::lifecycle::testbed::Testbed;
use crate::report::{Event, HostIdentity, Report};
use crate::sandbox::observe::coverage;
use crate::sandbox::{Abilities, Backend, Sandbox};
use crate::scenario::{Check, Requirement, Scenario, Test};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::sorted;

pub async fn resolve<'a>(
    log: &Recorder<'_>,
    scenario: &Scenario,
    inputs: &'a Inputs,
    abilities: Abilities,
    gateway: &Gateway,
) -> Result<Sources<'a>, Stop> {
    log.evidence.save_json("scenario.json", &secrets::without_settings(scenario));
    let unavailable = setup::missing_coverage(&scenario.observers, &coverage(&scenario.observers, abilities));
    log.require("observers.coverage", "every required observer is available", unavailable)?;

    setup::unavailable_mocks(scenario, abilities.confines).map_or(Ok(()), Err)?;

    let sources = inputs.fetch(gateway).await?;
    let subject = sources.subject.manifest();
    let companions: Vec<_> =
        inputs.companions.iter().filter_map(|it| Some((it.text.as_str(), it.manifest()?))).collect();
    let unfit = setup::other_package(subject, sources.previous.map(|previous| previous.manifest()));
    unfit.or_else(|| setup::unfit_companion(subject, &companions)).map_or(Ok(()), Err)?;
    log.identity().environment.companions = inputs.companions.iter().map(Input::identity).collect();
    if let Some(ignored) = inputs.subject.ignored().filter(|ignored| !ignored.left_out.is_empty()) {
        log.evidence.save_json("left-out.json", &ignored.left_out);
    }
    log.attribution().subject.clone_from(&subject.name);

    let mutable = inputs.all().filter_map(|input| setup::mutable_source(&input.text, &input.source));
    log.check("subject.pinned", "the source is pinned", mutable);
    log.summarise(format!("{}@{}", subject.name, subject.version));
    Ok(sources)
}

pub async fn install_dsh<'a>(
    attempt: Attempt<'a>,
    log: &'a Recorder<'a>,
    sources: &Sources<'_>,
) -> Result<Driver<'a>, Stop> {
    let (run, manifest) = (attempt.host, sources.subject.manifest());
    let scenario = &run.scenario;
    let with_client = sources.companions.iter().map(|source| source.manifest()).find(|it| it.has_client());
    let web_reason = setup::declared_web_need(scenario, manifest)
        .or_else(|| with_client.map(|companion| format!("the companion {} has a browser client", companion.name)))
        .or_else(|| run.web_reason.borrow().clone());
    let profile =
        scenario.profile.as_deref().unwrap_or(if web_reason.is_some() { WEB_PROFILE } else { DEFAULT_PROFILE });
    name_profile(log, profile, web_reason.filter(|_| scenario.profile.is_none()));
    run.no_host.clone().map_or(Ok(()), Err)?;

    let wants_page =
        manifest.has_client() || scenario.browser != Default::default() || scenario.chosen_tests().any(Test::uses_page);
    let with_browser =
        (wants_page && scenario.runs(Check::Browser) || scenario.checks_parity()) && profile == WEB_PROFILE;
    open(attempt, log, profile, with_browser).await
}

/// Gets the hosts and their controls, and starts the attempt's sandbox on the first.
pub async fn open<'a>(
    attempt: Attempt<'a>,
    log: &'a Recorder<'a>,
    profile: &str,
    with_browser: bool,
) -> Result<Driver<'a>, Stop> {
    let Attempt { plan, host: run, controls, gateway, habits, branch_jobs, .. } = attempt;
    let (scenario, preparation) = (&run.scenario, log.preparation());
    let old = selection::old_host(scenario, plan.case);
    let host = controls.working_host(old.as_ref().unwrap_or(&scenario.dsh), with_browser, profile, preparation).await?;
    let control = controls.control(&host, profile, preparation).await?;
    let mut new_host = None;
    if old.is_some() {
        log.identity().environment.facts.insert(Report::OLD_HOST.into(), host.installed.spec().to_string().into());
        let new = new_host.insert(controls.working_host(&scenario.dsh, with_browser, profile, preparation).await?);
        controls.control(new, profile, preparation).await?;
        // Measured now, so that no deadline of the plugin's covers it. A failure is for the `update` stage to report.
        if let Ok(upgrade) = controls.upgrade(&host, new, profile, preparation).await {
            log.report(setup::mixed_host(&new.installed.version, &upgrade.control.packages));
        }
    }
    describe(log, new_host.as_ref().unwrap_or(&host), &*plan.backend);
    disclose(log, &control);

    let version = &host.installed.version;
    let packages =
        log.evidence.save_json("host-packages.json", &json!({ "host": version, "packages": control.packages }));
    log.evidence.save_json(
        "control.json",
        &json!({ "profile": profile, "rows": control.tree.rows, "offers": control.offer.names() }),
    );
    log.check("dsh.control", format!("the bare host boots on the {profile} profile"), []);
    log.report(setup::mixed_host(version, &control.packages).map(|mixed| mixed.with_evidence([packages])));
    log.summarise(summary(&host, new_host.as_deref(), &control));

    let sandbox = match attempt.kept.and_then(|it| it.for_build.take()).filter(|sandbox| !sandbox.agent.is_gone()) {
        Some(kept) => Sandbox { evidence: log.evidence.clone(), ..kept },
        None => controls.hosts.open(&host, gateway, log.evidence).await?,
    };
    log.identity().environment.facts.insert("agentShielded".into(), sandbox.is_agent_shielded.into());
    if let warnings @ [_, ..] = sandbox.handle.warnings() {
        log.identity().environment.facts.insert("engineWarnings".into(), warnings.into());
        log.emit(Event::Caution(warnings.join("\n")));
    }
    let bed = testbed(sandbox, &host, profile, scenario, &plan.attachments, habits).await?;
    bed.create_home().await?;
    let Scenario { env, network, observers, timeouts, .. } = scenario;
    let limits = (timeouts.install_ms, plan.options.memory_mib, plan.options.offline);
    Ok(Driver {
        builds: plan.builds.as_deref(),
        kept_dependencies: None,
        reached: plan.reached.as_deref().filter(|_| attempt.kept.is_none()),
        installed: None,
        build_conditions: json!([host.base, bed.sandbox.runtime.lacks, env, network, observers.canary, limits])
            .to_string(),
        bed,
        control,
        scenario,
        log,
        controls,
        gateway,
        host,
        new_host,
        companions_home: None,
        attachments: &plan.attachments,
        is_subject: false,
        has_booted: false,
        is_abandoned: false,
        live: None,
        sessions: Vec::new(),
        registered: None,
        habits,
        branch_jobs,
        origin: None,
        test_origin: None,
        counts_lines: plan.options.coverage,
        opened: Vec::new(),
        outcomes: Default::default(),
    })
}

/// An empty one like the attempt's own, on another host.
pub(super) async fn testbed_on(driver: &Driver<'_>, host: &Host) -> Result<Testbed, Diagnostic> {
    let sandbox = driver.controls.hosts.open(host, driver.gateway, driver.log.evidence).await?;
    testbed(sandbox, host, &driver.bed.profile, driver.scenario, driver.attachments, driver.habits).await
}

/// With the scenario's variables, cassettes, mocks and network.
pub(super) async fn testbed(
    sandbox: Sandbox,
    host: &Host,
    profile: &str,
    scenario: &Scenario,
    attachments: &Attachments,
    habits: &[Habit],
) -> Result<Testbed, Diagnostic> {
    let mut bed = Testbed::open(sandbox, host, profile, scenario.timeouts, habits).await?;
    bed.replays = Replays::start(&bed.sandbox, scenario, attachments).await?;
    for (name, value) in &scenario.env {
        bed.layout.set_env(name, value);
    }
    if let Some(mocks) = attachments.mocks(scenario, None) {
        bed.layout.trust(&bed.sandbox, &mocks.authority.certificate).await?;
        bed.sandbox.traffic.mock(mocks);
    }
    let observers = &scenario.observers;
    if observers.canary != Requirement::Off {
        bed.layout.set_env("DSH_TESTKIT_CANARY", bed.sandbox.evidence.canary().value());
    }
    bed.watches_files = [observers.filesystem, observers.canary] != [Requirement::Off; 2];
    bed.sandbox.traffic.allow(&scenario.network.allow);
    Ok(bed)
}

/// `reason` is why, if the user named none.
pub(super) fn name_profile(log: &Recorder<'_>, profile: &str, reason: Option<String>) {
    let mut identity = log.identity();
    identity.profile = profile.to_owned();
    identity.environment.profile_reason = reason;
}

/// Puts in the report how the host in use differs from its users', and what cannot be seen in it.
pub(super) fn disclose(log: &Recorder<'_>, control: &Control) {
    let environment = &mut log.identity().environment;
    let preload = control.launch.preload.iter().map(|_| "a script of the user's is loaded before it".to_owned());
    let changes: Vec<_> = control.mends.iter().cloned().chain(preload).collect();
    environment.host_changes = sorted(environment.host_changes.iter().chain(&changes));
    let failures = control.unproved.failures();
    environment.unproved.extend(failures.map(|(capability, cause)| (capability.to_string(), cause.to_owned())));
}

fn describe(log: &Recorder<'_>, host: &Host, backend: &dyn Backend) {
    let (mut identity, installed) = (log.identity(), &host.installed);
    identity.dsh = HostIdentity { version: installed.version.clone(), integrity: installed.integrity.clone() };
    let facts = [
        (Report::HOST_ORIGIN, json!(installed.from)),
        ("dshResolvedAsOf", json!(installed.released_at)),
        (Report::HOST_WAS_CACHED, json!(host.was_cached)),
        ("node", json!(installed.node)),
        ("pnpm", json!(installed.pnpm)),
    ];
    let of_backend = backend.describe(&host.base, &host.id).into_iter().map(|(name, text)| (name, text.into()));
    let known = facts.into_iter().filter(|(_, value)| !value.is_null()).chain(of_backend);
    identity.environment.facts.extend(known.map(|(name, value)| (name.to_owned(), value)));
}

fn summary(host: &Host, new_host: Option<&Host>, control: &Control) -> String {
    let origin = if host.was_cached { "cached" } else { "installed" };
    let mut summary = format!("DSH {} ({origin}), profile {}", host.installed.version, control.profile);
    summary.extend(new_host.map(|new| format!("; update upgrades it to {}", new.installed.version)));
    let unproved: Vec<_> = control.unproved.failures().map(|(capability, _)| capability.to_string()).collect();
    summary.extend((!unproved.is_empty()).then(|| format!("; not proved: {}", sorted(&unproved).join(", "))));
    summary
}
