//! Stage 5: the configuration that the host composes with the plugin's patch.

use std::sync::Arc;

use serde_json::Value;

use crate::finding::Code;
use crate::host::{Dump, DumpRow, diagnosis, sorted};
use crate::lifecycle::checks;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::render::counted;
use crate::report::StageId;
use crate::scenario::BootOutcome;
use crate::workbench::Ran;

/// Returns the plugin's rows.
pub async fn assemble(trial: &Trial<'_>) -> Result<Vec<DumpRow>, Stop> {
    let log = trial.log;
    let (dump, ran) = compose(trial, "the plugin", &trial.row_settings()).await?;
    let evidence =
        trial.attempt.evidence.save_text(&format!("{}-config.yml", trial.site.stage().as_str()), &ran.stdout);

    let rows = dump.added_to(&trial.control.dump);
    let labels = sorted(rows.iter().map(DumpRow::label));
    for id in &trial.scenario.expect.rows {
        let missing = (!dump.has(id)).then(|| checks::missing("row", id, &labels, &[]).with_evidence([&evidence]));
        log.check(&format!("config.row.{id}"), format!("the row {id} is in the configuration"), missing);
    }
    // The version that is updated from may not have had the row yet.
    if trial.scenario.subject.update_from.is_none() || trial.site.stage() == StageId::Update {
        let unbound =
            trial.site.replays.unbound().map(|id| checks::unbound_row(id, &dump, &labels).with_evidence([&evidence]));
        if !trial.scenario.mcp.is_empty() {
            log.require("config.mcp", "each row under `mcp` goes to its cassette", unbound)?;
        }
    }
    for warning in new_warnings(trial, &dump) {
        log.report(checks::patch_warning(warning).with_evidence(&ran.logs));
    }
    // When the boot is meant to fail, this may be the very reason.
    if trial.scenario.expect.boot == BootOutcome::Success {
        let duplicates = checks::duplicate_rows(&dump, &trial.control.dump)
            .into_iter()
            .map(|problem| problem.with_evidence([&evidence]));
        log.require("config.unique-ids", "every row id is unique", duplicates)?;
    }
    log.summarise(counted(rows.len(), "row") + " added");
    Ok(rows)
}

/// Has the host print its configuration. `newcomer` is what was installed last.
pub async fn compose(trial: &Trial<'_>, newcomer: &str, settings: &[Value]) -> Result<(Dump, Arc<Ran>), Stop> {
    let ran = trial.dsh().dump("dump-config", settings).await?;
    trial.log.ran(&ran);
    let dump = if ran.exit.is_success() { Dump::parse(&ran) } else { Err(diagnosis::command_failure(&ran)) };
    let dump = dump.map_err(|cause| {
        Code::AssembleFailed.because(format!("the configuration cannot be composed: {cause}")).with_evidence(&ran.logs)
    })?;
    trial.site.replays.bind(&ran.stdout);
    let missed: Vec<_> = new_warnings(trial, &dump).filter_map(diagnosis::missed_patch_target).collect();
    if !missed.is_empty()
        && let Some(web) = trial.web_alternative().await?
        && let Some(row) = missed.iter().find(|row| web.dump.has(row))
    {
        return Err(Stop::NeedsWeb(format!("{newcomer} patches the row {row}, which only that profile has")));
    }
    Ok((dump, ran))
}

fn new_warnings<'a>(trial: &'a Trial<'_>, dump: &'a Dump) -> impl Iterator<Item = &'a str> {
    let known = &trial.control.dump.warnings;
    dump.warnings.iter().filter(move |warning| !known.contains(warning)).map(String::as_str)
}
