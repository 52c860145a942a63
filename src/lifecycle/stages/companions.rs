//! Companions: each is installed and run before the plugin is, and what it does joins the control.
//!
//! That happens in the attempt's own sandbox, and to its own copy of the control, so no other run sees any of it.

use std::rc::Rc;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::assemble::compose;
use super::install::{self, install};
use super::package::bring_in;
use super::register::Sighting;
use crate::finding::{Code, Problem};
use crate::host::{Capability, Control, Conversation, LiveHost, Offer, Scope, Tree};
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::checks;
use crate::lifecycle::plugin::{Fetched, Packed, Role};
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::site::Site;
use crate::lifecycle::trial::{Started, Trial};
use crate::observe::Writer;
use crate::redact::Encoding;
use crate::scenario::Check;

/// Added to the time within which a name was first seen, since boots differ.
const LATE_REGISTRATION: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// Fetches them. Only plugins pass, so a scenario cannot have just any package on the disk uploaded.
pub async fn resolve<'a>(attempt: &Attempt<'a>, subject: &str) -> Result<Vec<&'a Fetched>, Problem> {
    let inputs = &attempt.run.request.companions;
    let mut companions: Vec<&Fetched> = Vec::new();
    for input in inputs {
        let fetched = input.fetch(&attempt.run.gateway).await.map_err(|problem| problem.when("for a companion"))?;
        let name = &fetched.manifest().name;
        let (fault, fix) = if name == subject {
            ("is the plugin under test", "to start from another version of it, use --update-from")
        } else if companions.iter().any(|other| other.manifest().name == *name) {
            ("is named twice", "name each package once; --with adds to the scenario's `with`")
        } else if fetched.manifest().bundle_patches().is_empty() {
            ("declares no dsh.bundle, so it is no plugin", "make a library a dependency of the plugin instead")
        } else {
            companions.push(fetched);
            continue;
        };
        return Err(Code::SourceInvalid
            .because(format!("the companion {name} ({}) {fault}", input.text))
            .with_fix(fix));
    }
    attempt.identity.borrow_mut().environment.companions = inputs.iter().map(|input| input.identity()).collect();
    attempt.log.company().subject = subject.to_owned();
    Ok(companions)
}

pub async fn pack(trial: &Trial<'_>, sources: &[&Fetched]) -> Result<Vec<Packed>, Stop> {
    let mut companions = Vec::new();
    for (number, source) in (1..).zip(sources) {
        let name = &source.manifest().name;
        trial.log.company().put_on_trial(&[name]);
        companions.push(bring_in(trial, source, Role::Companion(number)).await?);
        let faults = [leaks_since(trial, &[]).await, trial.site.count(false).await?].concat();
        trial.log.require(&format!("companion.{name}.package"), format!("{name} is packed"), faults)?;
        trial.site.bench.traffic.take_attempts_of_stage();
    }
    trial.log.company().end_trial();
    Ok(companions)
}

/// Stage 4. The host is booted after each companion, since nothing else tells whose a tool or a route is.
pub async fn install_after(
    attempt: &Attempt<'_>,
    site: &Site,
    companions: &[Packed],
    plugin: &Packed,
) -> Result<(), Stop> {
    let names: Vec<_> = companions.iter().map(Packed::name).collect();
    let mut newcomers = Vec::new();
    for (number, companion) in (1..).zip(companions) {
        let trial = Trial::new(attempt, site);
        let known_leaks = attempt.evidence.canary_leaks();
        trial.log.announce(&format!("installing and running the companion {}", companion.label()));
        trial.log.company().put_on_trial(&[companion.name()]);
        add(&trial, companion).await?;
        newcomers.push(companion.name());
        trial.log.company().put_on_trial(&newcomers);
        if let Some(live) = boot(&trial, companion.name(), number, number == companions.len()).await? {
            try_out(&trial, companion.name(), &live).await?;
            newcomers.clear();
        }
        let faults = [leaks_since(&trial, &known_leaks).await, site.count(true).await?].concat();
        trial.log.require(
            &format!("companion.{}.contained", companion.name()),
            "it leaks no secret and reaches no limit",
            faults,
        )?;
    }
    if !names.is_empty() {
        attempt.log.company().put_on_trial(&names);
        boot_again(&Trial::new(attempt, site)).await?;
        admit_traces(&Trial::new(attempt, site)).await;
        attempt.log.company().end_trial();
    }
    install(&Trial::new(attempt, site), plugin).await
}

/// In a host that has booted after the plugin's removal. That their rows are active is part of that boot.
pub async fn check_survival(trial: &Trial<'_>, live: &LiveHost) -> Result<(), Problem> {
    if !trial.log.company().is_empty() {
        let offered = await_offers(trial, live).await?.names();
        let lacking = trial.log.company().lacking(&offered);
        trial.log.check("reboot.companions", "the companions offer all that they did before", lacking);
    }
    Ok(())
}

async fn add(trial: &Trial<'_>, companion: &Packed) -> Result<(), Stop> {
    let (log, name) = (trial.log, companion.name());
    let ran = install::add(trial, companion).await?.ran;
    log.ran(&ran);
    trial.site.scan(Writer::PackageManager).await?;
    let state = trial.dsh().state().await?;
    let mut faults = trial.site.count(false).await?;
    faults.extend(checks::failed_install(&ran).or_else(|| checks::not_installed(&state, companion, &ran)));
    if trial.scenario.runs(Check::InstallPolicy) {
        faults.extend(checks::install_policy(&state, &trial.control, &checks::Approval::default(), &ran));
    }
    log.require(&format!("companion.{name}.install"), format!("the profile holds {}", companion.label()), faults)?;

    let (dump, ran) = compose(trial, &format!("the companion {name}"), &[]).await?;
    let duplicates = checks::duplicate_rows(&dump, &trial.control.dump).into_iter();
    let duplicates = duplicates.map(|problem| problem.with_evidence(&ran.logs));
    log.require(&format!("companion.{name}.config"), "every row id is unique", duplicates)?;
    log.company().enrol(name, dump.added_to(&trial.control.dump));
    amend_control(trial, |control| (control.dump, control.emptied_profile) = (dump, state));
    Ok(())
}

/// Returns no host if a row waits for a service, which a later companion may provide.
async fn boot(trial: &Trial<'_>, name: &str, number: usize, is_last: bool) -> Result<Option<Rc<LiveHost>>, Stop> {
    let id = format!("companion.{name}.boot");
    let (problems, missing_services) = match trial.start(&format!("companion-{number}"), None).await? {
        Started::Up { live, active_rows } => {
            trial.log.check(&id, format!("{active_rows} rows are active"), []);
            return Ok(Some(live));
        }
        Started::Down { problems, missing_services } => (problems, missing_services),
    };
    if !missing_services.is_empty() {
        if let Some(web) = trial.web_alternative().await?
            && let Some(reason) = checks::web_only_services(&format!("the companion {name}"), &missing_services, &web)
        {
            return Err(Stop::NeedsWeb(reason));
        }
        if !is_last {
            return Ok(None);
        }
    }
    trial.log.check(&id, "", problems);
    Err(Stop::Recorded)
}

/// Puts the host through what it will go through with the plugin, so that no fault of a companion first shows then.
async fn try_out(trial: &Trial<'_>, name: &str, live: &LiveHost) -> Result<(), Stop> {
    let (log, site, scenario) = (trial.log, trial.site, trial.scenario);
    if scenario.runs(Check::Turn) && trial.control.can(Capability::Turn) {
        let conversation = Conversation::new(trial.control.model.clone(), None);
        let failure = checks::failed_turn(&live.harmless_turn(&site.model, &site.layout, &conversation).await?);
        log.company().denies_turn |= failure.as_ref().is_some_and(|problem| problem.code == Code::TurnDenied);
        log.require(&format!("companion.{name}.turn"), "an agent turn completes", failure)?;
        let unsaved = |cause| Code::SessionUnreadable.because(format!("the session cannot be saved: {cause}"));
        if trial.control.can(Capability::Sessions) {
            live.close_sessions().await?.map_err(unsaved)?;
            site.conversations.borrow_mut().push(conversation);
        }
    }
    if scenario.runs(Check::Linger) {
        live.stay_up_until(live.settled_at + Duration::from_millis(scenario.timeouts.linger_ms)).await?;
    }
    let Sighting { tree, offer, added } = Sighting::take(trial, &[], live, Scope::EveryPreset).await?;
    let mut faults = checks::inactive_rows(&tree, &trial.control, &[]).problems;
    if scenario.runs(Check::Inventory) {
        faults.extend(checks::unsound_registrations(&tree, &offer, &trial.control));
    }
    faults.extend(trial.stop(true).await?);
    log.require(&format!("companion.{name}.sound"), checks::describe_additions(&added), faults)?;
    log.values(None, Some(json!(added)));
    log.company().credit(&added, &offer);
    amend_control(trial, |control| take_in(control, tree, offer));
    Ok(())
}

/// The plugin's first boot is their second, so this one shows what they make of their own data.
async fn boot_again(trial: &Trial<'_>) -> Result<(), Stop> {
    let (site, known_leaks) = (trial.site, trial.attempt.evidence.canary_leaks());
    let live = trial.start_again("companions.restart", "on a later boot", None).await?;
    let mut faults = Vec::new();
    for conversation in site.conversations.take() {
        let unreadable = |cause| Code::SessionUnreadable.because(format!("a session does not open again: {cause}"));
        faults.extend(live.reopen(&conversation).await?.err().map(unreadable));
    }
    let offer = await_offers(trial, &live).await?;
    let (tree, by_default) = (live.tree().await?, live.offer(Scope::DefaultPreset).await?.names());
    trial.log.company().keep_only(&offer.names());
    amend_control(trial, |control| {
        // `check_survival` looks for the companions' own names; this list is of the host's that they leave in place.
        control.default_offer = checks::intersection(&control.default_offer, &by_default);
        take_in(control, tree, offer);
    });

    if let Some(bare) = trial.control.visit.as_ref().filter(|bare| bare.load_failure().is_none()) {
        faults.extend(site.count(true).await?);
        let visit = live.visit(&trial.dsh(), &[], &trial.scenario.network.allow).await?;
        // Chromium probes for routes of its own accord.
        faults.extend(site.count(false).await?);
        if visit.load_failure().is_some() {
            faults.extend(checks::page_problems(&visit, bare));
        }
        amend_control(trial, |control| {
            control.hosts_attempted.extend(visit.hosts.clone());
            control.visit = Some(visit);
        });
    }
    faults.extend(trial.stop(true).await?);
    faults.extend([leaks_since(trial, &known_leaks).await, site.count(true).await?].concat());
    trial.log.require("companions.sound", "the companions work without the plugin", faults)
}

/// What they have left behind and tried to reach is not the plugin's.
async fn admit_traces(trial: &Trial<'_>) {
    let site = trial.site;
    let (leftovers, attempts) = (site.leftovers.take(), site.bench.traffic.take_attempts_of_stage());
    let bare = site.bare_attempts.take();
    trial.save("companions", &json!({ "leftovers": leftovers, "hosts": attempts, "bareAddresses": bare }));
    trial.log.company().tries_bare_addresses = !bare.is_empty();
    let files = site.files.lock().await;
    amend_control(trial, |control| {
        control.files.admit(&files);
        control.leftover_commands.extend(leftovers.into_iter().flat_map(|stop| stop.processes).map(|it| it.command));
        control.hosts_attempted.extend(attempts.into_iter().filter(|it| it.at_run_time).map(|it| it.host));
    });
}

/// What the host offers once the companions' names are all there, or the time for them is up.
async fn await_offers(trial: &Trial<'_>, live: &LiveHost) -> Result<Offer, Problem> {
    let patience = Duration::from_millis(trial.scenario.timeouts.linger_ms) + LATE_REGISTRATION;
    loop {
        let offer = live.offer(Scope::EveryPreset).await?;
        if trial.log.company().lacking(&offer.names()).is_empty() || live.settled_at.elapsed() > patience {
            return Ok(offer);
        }
        live.stay_up_until(Instant::now() + LOOK_AGAIN).await?;
    }
}

/// A companion that leaks the canary would go on doing so beside the plugin, where nothing tells who did.
async fn leaks_since(trial: &Trial<'_>, known: &[(String, Encoding)]) -> Vec<Problem> {
    let evidence = trial.attempt.evidence;
    let mut leaks = evidence.canary_leaks();
    leaks.retain(|leak| !known.contains(leak));
    let stored = checks::canary_in_files(&*trial.site.files.lock().await, evidence.canary());
    [checks::canary_in_output(&leaks), stored].concat()
}

/// The run holds the bare control too, so this changes a copy. A `Trial` made before goes on seeing the old one.
fn amend_control(trial: &Trial<'_>, change: impl FnOnce(&mut Control)) {
    change(Rc::make_mut(&mut trial.site.control.borrow_mut()));
}

/// The control is only ever searched, so an entry that it holds twice does no harm.
fn take_in(control: &mut Control, tree: Tree, offer: Offer) {
    control.tree.rows.extend(tree.rows);
    control.tree.failed_children.extend(tree.failed_children);
    let known = &mut control.offer;
    known.services.extend(offer.services);
    known.tools.extend(offer.tools);
    known.commands.extend(offer.commands);
    known.skills.extend(offer.skills);
    known.routes.extend(offer.routes);
    known.clients.extend(offer.clients);
    known.failures.extend(offer.failures);
}
