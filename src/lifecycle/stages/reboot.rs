//! Stages 11 and 12: the profile boots once the plugin has gone.

use super::companions;
use super::uninstall::{judge_files, remove};
use crate::host::{Capability, Scope};
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::scenario::BootOutcome;

const OCCASION: &str = "after the plugin was removed";

pub async fn reboot(trial: &Trial<'_>) -> Result<(), Stop> {
    let live = trial.start_again("reboot.outcome", OCCASION, None).await?;
    companions::check_survival(trial, &live).await?;
    let (offer, tree) = (live.offer(Scope::DefaultPreset).await?, live.tree().await?);
    let mut differences = checks::differences_from_control(&tree, &offer, &trial.control);
    let lists = [Capability::ToolList, Capability::CommandList, Capability::RouteList, Capability::ClientList];
    differences.extend(trial.control.unproved.problems("comparing the host with the bare one", &lists));
    trial.log.check("reboot.inventory", "the host offers what the bare host does", differences);
    trial.reopen_sessions(&live, "reboot.session", OCCASION).await?;
    // No plugin code is left to judge, so an orderly stop would show nothing.
    trial.kill().await?;
    trial.log.summarise("the host is as it was");
    Ok(())
}

/// What a user does when a plugin keeps the host from starting.
pub async fn recover(trial: &Trial<'_>, plugin: &Packed) -> Result<(), Stop> {
    remove(trial, plugin).await?;
    // A plugin that crashed had no chance to tidy up; one that refuses to start on purpose had.
    if trial.scenario.expect.boot == BootOutcome::Failure {
        judge_files(trial).await;
    }
    trial.start_again("recover.outcome", OCCASION, None).await?;
    trial.kill().await?;
    trial.log.summarise("the profile boots once the plugin is removed");
    Ok(())
}
