//! Stage 2: a host that is known to work, in a fresh sandbox.

use serde_json::json;

use crate::host::{Control, DEFAULT_PROFILE, Host, WEB_PROFILE};
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::site::Site;
use crate::lifecycle::{HostChoice, checks};
use crate::report::HostIdentity;
use crate::scenario::Check;
use crate::subject::Manifest;
use crate::workbench::Runner;

pub async fn install_dsh<'a>(attempt: &'a Attempt<'_>, manifest: &Manifest) -> Result<&'a Site, Stop> {
    let (run, scenario, log) = (attempt.run, attempt.scenario, &attempt.log);
    let with_client = run.request.companions.iter().filter_map(|input| input.manifest()).find(|it| it.has_client());
    let web_reason = checks::declared_web_need(scenario, manifest)
        .or_else(|| with_client.map(|companion| format!("the companion {} has a browser client", companion.name)))
        .or_else(|| run.web_reason.borrow().clone());
    let profile =
        scenario.profile.as_deref().unwrap_or(if web_reason.is_some() { WEB_PROFILE } else { DEFAULT_PROFILE });
    attempt.choose_profile(profile, web_reason.filter(|_| scenario.profile.is_none()));

    if let HostChoice::Failed(problem) = &run.request.host {
        return Err(problem.clone().into());
    }
    let hosts = run.hosts().await?;
    let announce = |text: &str| log.announce(text);
    let preparation = attempt.preparation(&announce);
    let wants_page = manifest.has_client() || scenario.browser != Default::default();
    let with_browser =
        (wants_page && scenario.runs(Check::Browser) || scenario.checks_parity()) && profile == WEB_PROFILE;
    let host = run.host(with_browser, profile, &preparation).await?;
    let control = run.control(&host, profile, &preparation).await?;
    let new_host = super::upgrade_host::prepare(attempt, &host, &control).await?;
    describe(attempt, new_host.as_ref().unwrap_or(&host), &hosts.runner);

    disclose(attempt, &control);

    let tree = attempt
        .evidence
        .save_json("host-packages.json", &json!({ "host": host.installed.version, "packages": control.packages }));
    attempt.evidence.save_json(
        "control.json",
        &json!({ "profile": profile, "rows": control.tree.rows, "offers": control.offer.names() }),
    );
    log.check("dsh.control", format!("the bare host boots on the {profile} profile"), []);
    if let Some(mixed) = checks::mixed_host(&host.installed.version, &control.packages) {
        log.report(mixed.with_evidence([tree]));
    }

    let unproved: Vec<_> = control.unproved.failures().map(|(capability, _)| capability.to_string()).collect();
    let unproved = if unproved.is_empty() { String::new() } else { format!("; not proved: {}", unproved.join(", ")) };

    let bench = hosts.open(&host, &run.gateway, attempt.evidence).await?;
    attempt
        .identity
        .borrow_mut()
        .environment
        .facts
        .insert("agentShielded".into(), bench.sandbox.is_agent_shielded.into());
    let site = Site::furnish(bench, &host.installation, control, run.request).await?;
    let origin = if host.was_cached { "cached" } else { "installed" };
    let upgrade = new_host.map(|new| format!("; update upgrades it to {}", new.installed.version)).unwrap_or_default();
    log.summarise(format!("DSH {} ({origin}), profile {profile}{upgrade}{unproved}", host.installed.version));
    Ok(attempt.site.get_or_init(|| site))
}

/// Puts in the report how the host in use differs from its users', and what cannot be seen in it.
pub(super) fn disclose(attempt: &Attempt<'_>, control: &Control) {
    let environment = &mut attempt.identity.borrow_mut().environment;
    let preload = control.launch.preload.iter().map(|_| "a script of the user's is loaded before it".to_owned());
    let changes: Vec<_> = control.mends.iter().cloned().chain(preload).collect();
    environment.host_changes = crate::host::sorted(environment.host_changes.iter().chain(&changes));
    let failures = control.unproved.failures();
    environment.unproved.extend(failures.map(|(capability, cause)| (capability.to_string(), cause.to_owned())));
}

fn describe(attempt: &Attempt<'_>, host: &Host, runner: &Runner) {
    let (identity, installed) = (&mut *attempt.identity.borrow_mut(), &host.installed);
    identity.dsh = HostIdentity { version: installed.version.clone(), integrity: installed.integrity.clone() };
    let mut facts = vec![
        ("dshFrom", json!(installed.from)),
        ("dshResolvedAsOf", json!(installed.released_at)),
        ("hostCached", json!(host.was_cached)),
        ("node", json!(installed.node)),
        ("pnpm", json!(installed.pnpm)),
    ];
    if let Runner::Docker(engine) = runner {
        facts.extend([
            ("engine", json!(engine.version)),
            ("baseImage", json!(attempt.run.request.base_image)),
            ("baseImageId", json!(host.base_image)),
            ("hostImageId", json!(host.image)),
        ]);
    }
    identity
        .environment
        .facts
        .extend(facts.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_owned(), value)));
}
