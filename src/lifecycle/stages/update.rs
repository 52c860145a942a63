//! Stage 9: the subject replaces the old version, over the data that it left, and is checked in full.

use super::{assemble, exercise, install, register};
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::scenario::Check;

const OCCASION: &str = "after the update";

pub async fn update(trial: &Trial<'_>, subject: &Packed) -> Result<(), Stop> {
    trial.kill().await?;
    let state = checks::state_in_package(&*trial.site.files.lock().await);
    install(trial, subject).await?;
    if trial.observes(trial.scenario.observers.filesystem) {
        let lost = checks::lost_state(&state, &*trial.site.files.lock().await);
        trial.log.check("update.state", "the update destroys nothing that the old version stored", lost);
    }

    let rows = assemble(trial).await?;
    let live = trial.start_again("update.boot", OCCASION, Some(&rows)).await?;
    trial.reopen_sessions(&live, "update.session", OCCASION).await?;
    let inventory = || trial.attempt.identity.borrow().environment.inventory.clone().unwrap_or_default();
    let (before, old_tools) = (inventory(), trial.site.tools.take());
    let seen = register(trial, subject, &rows, &live).await?;
    exercise(trial, subject, &rows, &live, seen).await?;
    if trial.scenario.runs(Check::Inventory) {
        let breaking = checks::breaking_update(&old_tools, &trial.site.tools.borrow());
        checks::vanished(&before, &inventory())
            .into_iter()
            .chain(breaking)
            .for_each(|warning| trial.log.report(warning));
    }
    trial.log.summarise(format!("updated to {}, which works", subject.label()));
    Ok(())
}
