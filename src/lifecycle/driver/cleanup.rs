//! The stage `cleanup`: what the whole attempt left running, tried to reach and gave away.

use super::Driver;
use crate::lifecycle::checks::{leftovers, secrets, table};
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages::Leftovers;
use crate::lifecycle::stages::cleanup::traces;
use crate::report::StageId;
use crate::scenario::Requirement;

/// The part that needs a working sandbox.
pub async fn observe(driver: &mut Driver<'_>) -> Result<(), Stop> {
    let log = driver.log;
    if log.attribution().has_suspects() {
        return Ok(driver.kill().await?);
    }
    // Only a `--case` that ends early, or a boot that should have failed, leaves the host up.
    if log.last_failure().is_none() {
        log.report(driver.stop().await?);
    }
    driver.kill().await?;

    let facts = Leftovers(driver.bed.seen.leftovers.clone());
    // Without an orderly stop there is nothing to judge, and a pass would be a guess.
    if !facts.0.is_empty() && driver.bed.sandbox.abilities.has_procfs {
        driver.judge(table::LEFTOVERS, &facts, &driver.save("processes-and-ports", &facts))?;
    }
    if driver.scenario.observers.canary != Requirement::Off {
        let leaks = leftovers::canary_in_files(&driver.bed.seen.files, log.evidence.canary(), &driver.bed.seen.trace);
        log.check("canary.file-leak", "the canary is in no file that was left", leaks);
    }
    Ok(())
}

/// The part that needs only what was recorded, and so is done even for an attempt that was cut short.
pub fn judge_traces(driver: &mut Driver<'_>) {
    let (log, observers) = (driver.log, &driver.scenario.observers);
    if log.attribution().has_suspects() {
        let is_early = log.last_failure() < Some(StageId::Update);
        let reason = if is_early { "the plugin was never installed" } else { "the plugin was not upgraded" };
        return log.summarise(format!("the sandbox is removed; {reason}"));
    }
    if log.attribution().tries_bare_addresses {
        driver.bed.seen.bare_addresses.clear();
    }
    if observers.canary != Requirement::Off {
        log.check(
            "canary.log-leak",
            "the canary is in no output",
            leftovers::canary_in_output(&log.evidence.canary_leaks()),
        );
        log.report(secrets::printed(&log.evidence.printed_secrets(), |row| driver.control.dump.has(row)));
    }
    let mut summary = "the sandbox is removed".to_owned();
    if observers.network != Requirement::Off && driver.bed.sandbox.abilities.confines {
        let facts = traces(&driver.bed, &driver.control.hosts_attempted);
        // No check of the traces is required, so this cannot fail.
        let _ = driver.judge(table::TRACES, &facts, &driver.save("network", &facts));
        summary.extend(leftovers::describe_traffic(&facts.hosts).map(|hosts| format!("; hosts tried: {hosts}")));
    }
    log.summarise(summary);
}
