//! Companions go through the same stages before the plugin is installed, and what they do joins the control.
//!
//! That happens in the attempt's own sandbox, and to its own copy of the control, so no other run sees any of it.

mod upgrade;

use std::rc::Rc;
use std::time::Duration;

use serde_json::json;

pub use self::upgrade::upgrade;
use super::install::{bring_in, compose};
use super::{Booted, Driver, prepare};
use crate::dsh::{Capability, LiveHost, Scope};
use crate::lifecycle::checks::{self, Criteria, Judgement, inventory, leftovers};
use crate::lifecycle::inputs::{Fetched, Packed};
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages;
use crate::lifecycle::stages::Registrations;
use crate::lifecycle::stages::exercises::Caller;
use crate::lifecycle::stages::register::{LATE_REGISTRATION, linger};
use crate::lifecycle::testbed::Sender;
use crate::scenario::Check;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::redact::Encoding;

pub(super) async fn package(driver: &mut Driver<'_>, sources: &[&Fetched]) -> Result<Vec<Packed>, Stop> {
    let mut companions = Vec::new();
    for (number, source) in (1..).zip(sources) {
        let name = &source.manifest().name;
        driver.log.attribution().suspect(&[name]);
        companions.push(bring_in(driver, source, &format!("companion-{number}"), None).await?);
        let faults = escapes(driver, &[], Sender::Other).await?;
        driver.log.require(&format!("companion.{name}.package"), format!("{name} is packed"), faults)?;
        driver.bed.sandbox.traffic.take_contacts_of_stage();
    }
    driver.log.attribution().clear_suspects();
    Ok(companions)
}

/// The host is booted after each companion, since nothing else tells whose a tool or a route is.
pub async fn install(driver: &mut Driver<'_>, companions: &[Packed]) -> Result<(), Stop> {
    if companions.is_empty() {
        return Ok(());
    }
    let log = driver.log;
    let mut newcomers = Vec::new();
    for (number, companion) in (1..).zip(companions) {
        let (name, known_leaks) = (companion.name(), log.evidence.canary_leaks());
        log.announce(&format!("installing and running the companion {}", companion.id()));
        log.attribution().suspect(&[name]);
        add(driver, companion).await?;
        newcomers.push(name);
        log.attribution().suspect(&newcomers);
        if let Some(live) = boot(driver, name, number, companions.len()).await? {
            try_out(driver, name, &live).await?;
            newcomers.clear();
        }
        let faults = escapes(driver, &known_leaks, Sender::Plugin).await?;
        log.require(&format!("companion.{name}.contained"), "it leaks no secret and reaches no limit", faults)?;
    }
    log.attribution().suspect(&companions.iter().map(Packed::name).collect::<Vec<_>>());
    boot_again(driver).await?;
    admit_traces(driver);
    log.attribution().clear_suspects();
    if let Some(new_host) = &driver.new_host {
        let bed = prepare::testbed_on(driver, new_host).await?;
        bed.sandbox.copy_files_from(&driver.bed.sandbox).await?;
        driver.companions_home = Some(bed);
    }
    Ok(())
}

/// In a host that has booted after the plugin's removal. That their rows are active is part of that boot.
pub(super) async fn check_survival(driver: &Driver<'_>, live: &LiveHost) -> Result<(), Diagnostic> {
    if !driver.log.attribution().is_empty() {
        let offered = look_for_their_names(driver, live).await?.offer.names();
        let lacking = driver.log.attribution().lacking(&offered);
        driver.log.check("reboot.companions", "the companions offer all that they did before", lacking);
    }
    Ok(())
}

async fn add(driver: &mut Driver<'_>, companion: &Packed) -> Result<(), Stop> {
    let (log, name) = (driver.log, companion.name());
    let installed = stages::install::install(&mut driver.bed, &companion.installable).await?;
    log.ran(&installed.ran);
    let mut faults = driver.bed.limits_reached(Sender::Other).await?;
    // These checks hold for any plugin, so a companion is judged as the subject is.
    let criteria = Criteria { is_subject: true, ..driver.criteria() };
    let judgements = checks::judge(checks::table::INSTALLATION, &installed, criteria);
    faults.extend(judgements.map(|it| it.diagnostics).find(|found| !found.is_empty()).unwrap_or_default());
    log.require(&format!("companion.{name}.install"), format!("the profile holds {}", companion.id()), faults)?;

    let assembly = compose(driver, &format!("the companion {name}"), &[]).await?;
    let duplicates = checks::install::duplicate_rows(&assembly, &criteria).into_iter();
    log.require(
        &format!("companion.{name}.config"),
        "every row id is unique",
        duplicates.map(|it| it.with_evidence(&assembly.ran.logs)),
    )?;
    log.attribution().add(name, assembly.dump.added_to(&driver.control.dump));
    let control = Rc::make_mut(&mut driver.control);
    control.dump = assembly.dump;
    control.emptied_profile = installed.state;
    Ok(())
}

/// Returns no host if a row waits for a service, which a later companion may provide.
async fn boot(driver: &mut Driver<'_>, name: &str, number: usize, count: usize) -> Result<Option<Rc<LiveHost>>, Stop> {
    let id = format!("companion.{name}.boot");
    match driver.start(&format!("companion-{number}"), None).await? {
        Booted::Up { live, active_rows } => {
            driver.log.check(&id, format!("{active_rows} rows are active"), []);
            Ok(Some(live))
        }
        Booted::Down(failure) => {
            driver.require_no_web(&format!("the companion {name}"), &failure.missing_services).await?;
            if !failure.missing_services.is_empty() && number < count {
                return Ok(None);
            }
            driver.log.check(&id, "", failure.problems);
            Err(Stop::Recorded)
        }
    }
}

/// Puts the host through what it will go through with the plugin, so that no fault of a companion first shows then.
async fn try_out(driver: &mut Driver<'_>, name: &str, live: &LiveHost) -> Result<(), Stop> {
    let (log, scenario) = (driver.log, driver.scenario);
    let mut turn = None;
    if scenario.runs(Check::Turn) && driver.control.can(Capability::Turn) {
        let mut caller = Caller::new(&driver.bed, live, &driver.control.unproved, driver.control.model.clone());
        let failure = checks::exercises::failed_turn(turn.insert(caller.harmless_turn().await?));
        log.attribution().denies_turn |= failure.as_ref().is_some_and(|problem| problem.code == Code::TurnDenied);
        log.require(&format!("companion.{name}.turn"), "an agent turn completes", failure)?;
        caller.save_sessions().await?.map_or(Ok(()), |cause| Err(checks::boot::unsaved_session(&cause)))?;
        driver.sessions.extend(driver.control.can(Capability::Sessions).then_some(caller.session));
    }
    if scenario.runs(Check::Linger) {
        linger(live, scenario.timeouts.linger_ms).await?;
    }
    let seen = driver.lookout(live, &[]).look(Scope::EveryPreset).await?;
    let mut faults = checks::boot::inactive_rows(&seen.tree, &driver.control, &[]).problems;
    if scenario.runs(Check::Inventory) {
        faults.extend(inventory::unsound_registrations(&seen.tree, &seen.offer, &driver.control));
    }
    Rc::make_mut(&mut driver.control).note_usual(live, turn.as_ref()).await?;
    faults.extend(driver.stop().await?);
    let sound = Judgement::new(format!("companion.{name}.sound"), inventory::describe_additions(&seen.added), faults);
    log.record_all([sound.required().with_values(None, Some(json!(seen.added)))])?;
    log.attribution().credit(&seen.added, &seen.offer);
    Rc::make_mut(&mut driver.control).take_in(seen);
    Ok(())
}

/// The plugin's first boot is their second, so this one shows what they make of their own data.
async fn boot_again(driver: &mut Driver<'_>) -> Result<(), Stop> {
    const OCCASION: &str = "on a later boot";
    let known_leaks = driver.log.evidence.canary_leaks();
    let live = driver.start_again("companions.restart", OCCASION, None).await?;
    let causes = stages::boot::reopen(&live, &std::mem::take(&mut driver.sessions)).await?;
    let mut faults: Vec<_> = checks::boot::unreadable_sessions(&causes).map(|problem| problem.when(OCCASION)).collect();
    let seen = look_for_their_names(driver, &live).await?;
    let by_default = live.offer(Scope::DefaultPreset).await?.names();
    driver.log.attribution().keep_only(&seen.offer.names());
    let control = Rc::make_mut(&mut driver.control);
    // `check_survival` looks for the companions' own names. This list is of the host's, less those that they remove.
    control.default_offer = inventory::intersection(&control.default_offer, &by_default);
    control.take_in(seen);

    if let Some(bare) = control.page.clone().filter(|bare| bare.load_failure().is_none()) {
        let (tour, allow) = (super::register::itinerary(driver, &live).await?, &driver.scenario.network.allow);
        let mut page =
            stages::browser::browse(&mut driver.bed, &live, &Default::default(), tour, allow, None).await?.load;
        if page.load_failure().is_some() {
            faults.extend(checks::browser::page_problems(&page, &bare));
        }
        page.stops.extend(bare.stops);
        Rc::make_mut(&mut driver.control).page = Some(page);
    }
    Rc::make_mut(&mut driver.control).note_usual(&live, None).await?;
    faults.extend(driver.stop().await?);
    faults.extend(escapes(driver, &known_leaks, Sender::Plugin).await?);
    driver.log.require("companions.sound", "the companions work without the plugin", faults)
}

/// What they have left behind and tried to reach is not the plugin's.
fn admit_traces(driver: &mut Driver<'_>) {
    let leftovers = std::mem::take(&mut driver.bed.seen.leftovers);
    let bare = std::mem::take(&mut driver.bed.seen.bare_addresses);
    let contacts = driver.bed.sandbox.traffic.take_contacts_of_stage();
    driver.save("companions", &json!({ "leftovers": leftovers, "hosts": contacts, "bareAddresses": bare }));
    driver.log.attribution().tries_bare_addresses = !bare.is_empty();
    let control = Rc::make_mut(&mut driver.control);
    control.files.admit(&driver.bed.seen.files);
    control.leftover_commands.extend(leftovers.into_iter().flat_map(|stop| stop.processes).map(|it| it.command));
    control.hosts_attempted.extend(contacts.into_iter().filter(|it| it.at_run_time).map(|it| it.host));
}

async fn look_for_their_names(driver: &Driver<'_>, live: &LiveHost) -> Result<Registrations, Diagnostic> {
    // Boots differ, so they get longer than the time within which their names were first seen.
    let deadline = live.settled_at + Duration::from_millis(driver.scenario.timeouts.linger_ms) + LATE_REGISTRATION;
    let is_complete = |seen: &Registrations| driver.log.attribution().lacking(&seen.offer.names()).is_empty();
    driver.lookout(live, &[]).look_until(Scope::EveryPreset, deadline, is_complete).await
}

/// New leaks of the canary, and limits reached. Beside the plugin, nothing would tell whose they are.
async fn escapes(
    driver: &mut Driver<'_>,
    known_leaks: &[(String, Encoding)],
    sender: Sender,
) -> Result<Vec<Diagnostic>, Diagnostic> {
    let evidence = driver.log.evidence;
    let mut leaks = evidence.canary_leaks();
    leaks.retain(|leak| !known_leaks.contains(leak));
    let stored = leftovers::canary_in_files(&driver.bed.seen.files, evidence.canary(), &driver.bed.seen.trace);
    Ok([leftovers::canary_in_output(&leaks), stored, driver.bed.limits_reached(sender).await?].concat())
}
