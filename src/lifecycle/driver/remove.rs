//! The stages `uninstall`, `reboot` and `recover`: the plugin goes, and the host must be as it was.

use std::rc::Rc;

use serde_json::json;

use super::Driver;
use super::companions;
use crate::dsh::{Boot, LiveHost, Scope};
use crate::lifecycle::checks::table;
use crate::lifecycle::control::{Control, Surroundings};
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages;
use crate::lifecycle::stages::{FileChanges, boot};
use crate::sandbox::observe::Ending;
use crate::scenario::{BootOutcome, Requirement};
use crate::support::text::counted;

const OCCASION: &str = "after the plugin was removed";
const CHANGES_LISTED: usize = 2000;

pub async fn uninstall(driver: &mut Driver<'_>, plugin: &Packed) -> Result<(), Stop> {
    remove(driver, plugin).await?;
    let unjudged = judge_files(driver)?;
    let unjudged = match unjudged {
        0 => String::new(),
        count => format!("; {} not judged, as the host did not stop in good order", counted(count, "path")),
    };
    driver.log.summarise(format!("{} removed{unjudged}", plugin.name()));
    Ok(())
}

pub async fn reboot(driver: &mut Driver<'_>) -> Result<(), Stop> {
    let live = driver.start_again("reboot.outcome", OCCASION, None).await?;
    driver.costs().bare_boot_ms = Some(live.boot_time.as_millis() as u64);
    companions::check_survival(driver, &live).await?;
    driver.judge(table::REBOOTED, &driver.lookout(&live, &[]).look(Scope::DefaultPreset).await?, &[])?;
    let live = host_with_sessions(driver, live).await?;
    driver.reopen_sessions(&live, "reboot.session", OCCASION).await?;
    // No plugin code is left to judge, so an orderly stop would show nothing.
    driver.kill().await?;
    driver.log.summarise("the host is as it was");
    Ok(())
}

/// The reboot goes without the scenario's settings, which may need the plugin. But they may say where sessions are.
async fn host_with_sessions(driver: &mut Driver<'_>, plain: Rc<LiveHost>) -> Result<Rc<LiveHost>, Stop> {
    let settings = Surroundings::of(driver.scenario).on(&driver.control.dump).settings;
    if settings.is_empty() || boot::reopen(&plain, &driver.sessions).await?.is_empty() {
        return Ok(plain);
    }
    driver.kill().await?;
    let Control { launch, unproved, .. } = &*driver.control;
    if let Boot::Settled(live, _) = boot::boot(&driver.bed, "reboot-settings", launch, unproved, &settings).await? {
        return Ok(Rc::clone(driver.live.insert(Rc::from(live))));
    }
    boot::clear_up(&mut driver.bed, Ending::CutShort).await?;
    driver.start_again("reboot.again", OCCASION, None).await
}

/// What a user does when a plugin keeps the host from starting.
pub async fn recover(driver: &mut Driver<'_>, plugin: &Packed) -> Result<(), Stop> {
    remove(driver, plugin).await?;
    // A plugin that crashed could not tidy up. Files are judged only if it refused to start on purpose.
    if driver.scenario.expect.boot == BootOutcome::Failure {
        judge_files(driver)?;
    }
    driver.start_again("recover.outcome", OCCASION, None).await?;
    driver.kill().await?;
    driver.log.summarise("the profile boots once the plugin is removed");
    Ok(())
}

async fn remove(driver: &mut Driver<'_>, plugin: &Packed) -> Result<(), Stop> {
    driver.dismiss().await?;
    let facts = stages::install::uninstall(&mut driver.bed, plugin.name()).await?;
    driver.log.ran(&facts.ran);
    driver.judge(table::REMOVAL, &facts, &driver.save("profile", &facts.state)).map(drop)
}

/// Returns how many could not be judged.
fn judge_files(driver: &Driver<'_>) -> Result<usize, Stop> {
    if driver.scenario.observers.filesystem == Requirement::Off {
        return Ok(0);
    }
    let facts = FileChanges::between(&driver.control.files, &driver.bed.seen.files, &driver.bed.profile);
    let listed: Vec<_> = facts.changes.iter().take(CHANGES_LISTED).collect();
    let evidence = driver.save("files", &json!({ "count": facts.changes.len(), "changes": listed }));
    driver.judge(table::FILE_CHANGES, &facts, &evidence)?;
    Ok(facts.changes.iter().filter(|change| change.was_cut_short()).count())
}
