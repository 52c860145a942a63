//! Stage 9 for a host upgrade: the home that the plugin was used in moves to the new host, where it is checked in full.

use std::rc::Rc;

use super::{assemble, exercise, register};
use crate::finding::{Code, Problem};
use crate::host::{Capability, Control, Host, LiveHost, UpgradeControl};
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::report::Report;
use crate::scenario::{Check, Dsh};

/// The share of `install-dsh`, so that no deadline of the plugin's covers it. Returns the new host, if there is one.
pub(super) async fn prepare(attempt: &Attempt<'_>, old: &Host, control: &Control) -> Result<Option<Host>, Problem> {
    if attempt.run.old_host.is_none() {
        return Ok(None);
    }
    let exact = Dsh { version: old.installed.version.clone(), from: old.installed.from };
    attempt.identity.borrow_mut().environment.facts.insert(Report::OLD_HOST.into(), exact.to_string().into());
    let upgrade = Box::pin(attempt.upgrade(old, control)).await?;
    let packages = upgrade.control.as_ref().map_or(&[][..], |bare| &bare.control.packages);
    checks::mixed_host(&upgrade.host.installed.version, packages).into_iter().for_each(|it| attempt.log.report(it));
    Ok(Some(upgrade.host.clone()))
}

pub async fn upgrade_host(before: &Trial<'_>, subject: &Packed) -> Result<(), Stop> {
    let (attempt, run, log) = (before.attempt, before.attempt.run, before.log);
    // After an update of the plugin that failed, going on would replace the evidence of that.
    if run.old_host.is_none() || (run.request.previous.is_some() && log.has_failed()) {
        return Ok(());
    }
    before.kill().await?;
    let old = run.host(false, &before.control.profile, &attempt.preparation(&|_| ())).await?;
    let upgrade = Box::pin(attempt.upgrade(&old, &before.control)).await?;
    let bare = upgrade.control.as_ref().map_err(|problem| attempt.with_own_evidence(problem.clone()))?;
    let (from, to) = (&old.installed.version, &upgrade.host.installed.version);
    log.check("upgrade.control", format!("with no plugin, the home of DSH {from} boots on {to}"), []);

    let bench = run.hosts().await?.open(&upgrade.host, &run.gateway, attempt.evidence).await?;
    super::install_dsh::disclose(attempt, &bare.control);
    let control = Rc::new(bare.control.clone());
    let site = before.site.move_to(bench, &upgrade.host.installation, control, run.request).await?;
    let trial = Trial::new(attempt, attempt.upgraded_site.get_or_init(|| site));
    let had_sessions = adapt_sessions(&trial, bare);

    let occasion = format!("after the upgrade from DSH {from} to {to}");
    let rows = assemble(&trial).await?;
    let live = trial.start_again("upgrade.boot", &occasion, Some(&rows)).await?;
    if had_sessions {
        reopen_sessions(&trial, &live, bare, &occasion).await?;
    }
    let inventory = || attempt.identity.borrow().environment.inventory.clone().unwrap_or_default();
    let offered = inventory();
    let seen = register(&trial, subject, &rows, &live).await?;
    exercise(&trial, subject, &rows, &live, seen).await?;
    if trial.scenario.runs(Check::Inventory) && trial.lists_everything() {
        // What the new host offers by itself no longer counts as the plugin's, and is still there.
        let now = checks::union(&inventory(), &trial.control.offer.names());
        checks::vanished(&offered, &now).into_iter().for_each(|warning| log.report(warning.when(&occasion)));
    }
    log.summarise(format!("upgraded from DSH {from} to {to}, where {} works", subject.label()));
    Ok(())
}

/// Sessions go on with the new host's model, unless it opens none of the old one's. Returns whether there were any.
fn adapt_sessions(trial: &Trial<'_>, bare: &UpgradeControl) -> bool {
    let mut conversations = trial.site.conversations.borrow_mut();
    let had_any = !conversations.is_empty();
    conversations.retain(|_| bare.session_failure.is_none() && bare.control.can(Capability::Sessions));
    conversations.iter_mut().for_each(|conversation| conversation.model.clone_from(&bare.control.model));
    had_any
}

async fn reopen_sessions(
    trial: &Trial<'_>,
    live: &LiveHost,
    bare: &UpgradeControl,
    occasion: &str,
) -> Result<(), Problem> {
    const ID: &str = "upgrade.session";
    let Some(cause) = &bare.session_failure else { return trial.reopen_sessions(live, ID, occasion).await };
    let problem = Code::HostUpgradeSessions.because(format!("a session does not open with no plugin either: {cause}"));
    trial.log.check(ID, "", [problem.when(occasion)]);
    Ok(())
}
