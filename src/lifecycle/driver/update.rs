//! The stage `update`: the plugin, or the host under it, is replaced. The plugin is then checked in full again.

use std::rc::Rc;

use super::Driver;
use super::{companions, exercise, install, prepare, register};
use crate::dsh::{Capability, DumpRow, Host, LiveHost};
use crate::lifecycle::checks::{self, table};
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages::{Updated, Used};
use crate::support::diagnostic::{Code, Diagnostic};

pub async fn update(driver: &mut Driver<'_>, subject: &Packed) -> Result<(), Stop> {
    if !driver.is_subject {
        update_plugin(driver, subject).await?;
        // After an update that failed, going on would replace the evidence of that.
        if driver.log.has_failed() {
            return Ok(());
        }
    }
    match driver.new_host.take() {
        Some(new_host) => Box::pin(upgrade_host(driver, subject, new_host)).await,
        None => Ok(()),
    }
}

/// The subject replaces the old version, over the data that it left.
async fn update_plugin(driver: &mut Driver<'_>, subject: &Packed) -> Result<(), Stop> {
    const OCCASION: &str = "after the update";
    driver.kill().await?;
    let used = Used::of(&driver.bed.seen.files);
    driver.is_subject = true;
    driver.bed.forget_trace().await?;
    install::install(driver, subject).await?;
    driver.judge(table::OVERWRITTEN, &used.overwritten_in(&driver.bed.seen.files), &[])?;

    let rows = install::assemble(driver).await?;
    let live = driver.start_again("update.boot", OCCASION, Some(&rows)).await?;
    driver.reopen_sessions(&live, "update.session", OCCASION).await?;
    if let Some(facts) = use_again(driver, subject, &rows, &live).await? {
        driver.judge(table::UPDATED, &facts, &[])?;
    }
    driver.log.summarise(format!("updated to {}, which works", subject.id()));
    Ok(())
}

/// The home that the plugin was used in moves to a sandbox of the new host.
async fn upgrade_host(driver: &mut Driver<'_>, subject: &Packed, new_host: Rc<Host>) -> Result<(), Stop> {
    let (log, profile) = (driver.log, driver.bed.profile.clone());
    driver.kill().await?;
    log.set_old_side(None);
    let bare = driver.controls.upgrade(&driver.host, &new_host, &profile, log.preparation()).await?;
    let (from, to) = (driver.host.installed.version.clone(), new_host.installed.version.clone());
    log.check("upgrade.control", format!("with no plugin, the home of DSH {from} boots on {to}"), []);

    let occasion = format!("after the upgrade from DSH {from} to {to}");
    prepare::disclose(log, &bare.control);
    let old_control = std::mem::replace(&mut driver.control, Rc::new(bare.control.clone()));
    companions::upgrade(driver, &old_control, &occasion).await?;
    move_to(driver, new_host).await?;

    // Sessions go on with the new host's model. They are dropped if the bare new host cannot open old sessions.
    let unjudged = bare.session_failure.as_ref().filter(|_| !driver.sessions.is_empty());
    driver.sessions.retain(|_| unjudged.is_none() && bare.control.can(Capability::Sessions));
    driver.sessions.iter_mut().for_each(|session| session.model.clone_from(&bare.control.model));

    let rows = install::assemble(driver).await?;
    let live = driver.start_again("upgrade.boot", &occasion, Some(&rows)).await?;
    if let Some(cause) = unjudged {
        let problem = Code::HostUpgradeSessions.because("a session does not open with no plugin either").quoting(cause);
        log.check("upgrade.session", "", [problem.when(&occasion)]);
    }
    driver.reopen_sessions(&live, "upgrade.session", &occasion).await?;
    if let Some(facts) = use_again(driver, subject, &rows, &live).await? {
        let found = checks::judge(table::UPGRADED, &facts, driver.criteria()).flat_map(|it| it.diagnostics);
        log.report(found.map(|problem| problem.when(&occasion)));
    }
    log.summarise(format!("upgraded from DSH {from} to {to}, where {} works", subject.id()));
    Ok(())
}

/// Goes on in a sandbox of another host, with the same files.
pub(super) async fn move_to(driver: &mut Driver<'_>, host: Rc<Host>) -> Result<(), Diagnostic> {
    let mut bed = prepare::testbed_on(driver, &host).await?;
    bed.take_home_from(&mut driver.bed).await?;
    driver.host = host;
    std::mem::replace(&mut driver.bed, bed).sandbox.handle.dismiss().await
}

/// `None` if nothing was seen before, because `register` had failed.
async fn use_again(
    driver: &mut Driver<'_>,
    subject: &Packed,
    rows: &[DumpRow],
    live: &LiveHost,
) -> Result<Option<Updated>, Stop> {
    let before = driver.registered.take();
    driver.outcomes.clear();
    *driver.usage() = Default::default();
    register::register(driver, subject, rows, live).await?;
    exercise::exercise(driver, subject, live).await?;
    Ok(before.zip(driver.registered.clone()).map(|(before, after)| Updated { before, after }))
}
