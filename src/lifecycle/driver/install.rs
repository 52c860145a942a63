//! The stages `package`, `install-plugin`, `assemble` and `boot`: from a source to a running host.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::join;
use serde_json::Value;

use super::Driver;
use super::behaviour::TestOrigin;
use super::branch::{self, Origin};
use super::preview::Installed;
use super::{Booted, companions, machine, prepare};
use crate::dsh::{Capability, DumpRow, LiveHost, Traced, WEB_PROFILE, messages};
use crate::lifecycle::checks::{self, table};
use crate::lifecycle::inputs::{Fetched, Packed, Sources};
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages;
use crate::lifecycle::stages::copy::SavedHome;
use crate::lifecycle::stages::package::Packer;
use crate::lifecycle::stages::{Assembly, Tarball};
use crate::plugin::{Manifest, Package};
use crate::scenario::BootOutcome;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::counted;

pub struct Plugins {
    pub subject: Packed,
    /// The version to update from.
    pub previous: Option<Packed>,
    pub companions: Vec<Packed>,
}

pub async fn package(driver: &mut Driver<'_>, sources: &Sources<'_>) -> Result<Plugins, Stop> {
    let (log, build) = (driver.log, driver.scenario.subject.build.as_deref());
    let companions = companions::package(driver, &sources.companions).await?;
    let previous = match sources.previous {
        Some(previous) => Some(bring_in(driver, previous, "previous", build).await?),
        None => None,
    };
    let subject = package_subject(driver, sources).await?;

    let mut summary = format!("{} files in {}", subject.package.files.len(), subject.id());
    let others = companions.iter().map(|companion| (format!("the companion {}", companion.name()), companion));
    for (user, plugin) in [("the plugin".to_owned(), &subject)].into_iter().chain(others) {
        if let Some(reason) = switch_to_web(driver, &user, &plugin.package).await? {
            summary += &format!("; using the web profile: {reason}");
            break;
        }
    }
    log.summarise(summary);
    Ok(Plugins { subject, previous, companions })
}

pub async fn package_subject(driver: &mut Driver<'_>, sources: &Sources<'_>) -> Result<Packed, Stop> {
    let log = driver.log;
    driver.is_subject = true;
    let subject = bring_in(driver, sources.subject, "subject", driver.scenario.subject.build.as_deref()).await?;
    let listing = driver.save("files", &subject.package.files);
    log.identity().environment.facts.insert("tarballDigest".into(), subject.package.digest.clone().into());
    log.trace_to(Some(&subject.maps));
    driver.judge(table::TARBALL, &Tarball::of(&subject, sources.subject), &listing)?;
    log.trace_to(None);
    Ok(subject)
}

pub(super) async fn bring_in(
    driver: &mut Driver<'_>,
    source: &Fetched,
    folder: &str,
    build: Option<&str>,
) -> Result<Packed, Diagnostic> {
    let Driver { bed, log, builds, build_conditions: conditions, .. } = &*driver;
    let packer = Packer { bed, build, builds: *builds, conditions, announce: log.preparation().announce };
    let (packed, notes) = stages::package::package(packer, source, folder).await;
    if let Some(reused) = notes.reused {
        let Manifest { name, version, .. } = source.manifest();
        log.identity().environment.reused.push(format!("the {reused} of {name}@{version}"));
    }
    notes.last_command.iter().for_each(|ran| log.ran(ran));
    log.report(checks::pack::detours(&notes, driver.is_subject));
    driver.kept_dependencies = notes.kept_dependencies;
    packed
}

/// Changes the profile if the package uses a service that only the web profile has, and returns the reason.
async fn switch_to_web(driver: &mut Driver<'_>, user: &str, package: &Package) -> Result<Option<String>, Diagnostic> {
    let mut services = package.injected_services();
    services.extend(package.optional_services());
    services.retain(|service| !driver.control.provides(service));
    if !services.is_empty()
        && driver.control.can(Capability::ServiceList)
        && let Some(web) = driver.web_control().await?
        && let Some(reason) = checks::setup::web_only_services(user, &services, &web)
    {
        prepare::name_profile(driver.log, WEB_PROFILE, Some(reason.clone()));
        prepare::disclose(driver.log, &web);
        driver.bed.profile = WEB_PROFILE.to_owned();
        driver.control = web;
        return Ok(Some(reason));
    }
    Ok(None)
}

/// From now on, what this package does is traced to its lines.
pub(super) fn trace(driver: &mut Driver<'_>, plugin: &Packed) {
    driver.installed = Some(Arc::clone(&plugin.package));
    driver.bed.watched_package = Some(plugin.name().to_owned());
    driver.log.trace_to(Some(&plugin.maps).filter(|_| driver.is_subject));
    driver.bed.layout.traced = driver.is_subject.then(|| Traced {
        package: plugin.name().to_owned(),
        client: plugin.package.client_file().map(str::to_owned),
        counts_lines: driver.counts_lines,
    });
}

pub async fn install(driver: &mut Driver<'_>, plugin: &Packed) -> Result<(), Stop> {
    trace(driver, plugin);
    driver.log.set_old_side(match &driver.new_host {
        _ if !driver.is_subject => Some(format!("before the update, in the old version {}", plugin.id().version)),
        Some(_) => Some(format!("before the upgrade from {}", driver.host.installed.spec())),
        None => None,
    });
    let opening = branch::open_early(driver);
    let (facts, opened) = join(stages::install::install(&mut driver.bed, &plugin.installable), opening).await;
    driver.opened = opened;
    let facts = facts?;
    driver.log.ran(&facts.ran);
    driver.judge(table::INSTALLATION, &facts, &driver.save("profile", &facts.state))?;
    driver.log.summarise(checks::install::describe(&facts, &driver.control));
    Ok(())
}

/// Returns the plugin's rows.
pub async fn assemble(driver: &mut Driver<'_>) -> Result<Vec<DumpRow>, Stop> {
    let facts = compose(driver, "the plugin", &driver.scenario.row_settings()).await?;
    let evidence =
        driver.log.evidence.save_text(&format!("{}-config.yml", driver.bed.stage().as_str()), &facts.ran.stdout);
    // dsh-testkit's users read it under these names.
    let suffix = if driver.bed.stage() == crate::report::StageId::Update { "-update" } else { "" };
    driver.log.evidence.save_text(&format!("effective-config{suffix}.yml"), &facts.ran.stdout);
    driver.judge(table::ASSEMBLY, &facts, &[evidence])?;
    if driver.has_branches() {
        driver.origin = Some(Origin::save(driver, &facts).await?);
    }
    if driver.has_tests() || driver.reached.is_some() {
        // After an update the home holds what the exercises left, so only its packages are taken.
        let home = match (driver.test_origin.take(), &driver.origin) {
            (Some(earlier), _) => earlier.home.with_profiles_of(&driver.bed).await?,
            (None, Some(origin)) => origin.home.clone(),
            (None, None) => SavedHome::of(&driver.bed).await?,
        };
        driver.test_origin = Some(TestOrigin { home, config: facts.ran.stdout.clone() });
    }
    let rows = facts.dump.added_to(&driver.control.dump);
    Installed::note(driver, &rows);
    driver.log.summarise(counted(rows.len(), "row") + " added");
    Ok(rows)
}

/// `newcomer` is what was installed last.
pub(super) async fn compose(driver: &Driver<'_>, newcomer: &str, settings: &[Value]) -> Result<Assembly, Stop> {
    let (ran, dump) = stages::assemble::assemble(&driver.bed, settings).await?;
    driver.log.ran(&ran);
    let dump = dump.map_err(|cause| checks::install::failed_assembly(&ran, &cause))?;
    driver.bed.replays.bind(&ran.stdout);
    let missed: Vec<_> =
        checks::install::new_warnings(&dump, &driver.control).filter_map(messages::missed_patch_target).collect();
    if !missed.is_empty()
        && let Some(web) = driver.web_control().await?
        && let Some(row) = missed.iter().find(|row| web.dump.has(row))
    {
        return Err(Stop::NeedsWeb(format!("{newcomer} patches the row {row}, which only that profile has")));
    }
    Ok(Assembly { ran, dump })
}

/// Returns no host if the boot failed.
pub async fn boot(driver: &mut Driver<'_>, rows: &[DumpRow]) -> Result<Option<Rc<LiveHost>>, Stop> {
    let (live, active_rows) = match driver.start("boot", Some(rows)).await? {
        Booted::Up { live, active_rows } => (Some(live), Ok(active_rows)),
        Booted::Down(failure) => {
            driver.require_no_web("the plugin", &failure.missing_services).await?;
            // A boot that is meant to fail must not pass because the machine made it fail.
            if driver.scenario.expect.boot == BootOutcome::Failure
                && let Some(fault) = machine::excuse(driver, &failure.problems).await
            {
                return Err(fault.into());
            }
            (None, Err(failure.problems))
        }
    };
    let outcome = checks::boot::outcome(active_rows, driver.scenario.expect.boot);
    driver.log.summarise(&outcome.passed);
    driver.log.record(outcome);
    driver.has_booted = live.is_some();
    if driver.has_booted {
        // Some hosts keep a row active when a part of it has failed, or when its dispose is stuck.
        driver.supports("boot.fibers", "looking inside the rows", &[Capability::Fibers]);
    }
    Ok(live)
}
