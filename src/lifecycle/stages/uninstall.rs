//! Stage 10: `dsh plugin remove`, and what outlives it.

use serde_json::json;

use crate::finding::Code;
use crate::host::diagnosis;
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::observe::Writer;

const CHANGES_LISTED: usize = 2000;

pub async fn uninstall(trial: &Trial<'_>, plugin: &Packed) -> Result<(), Stop> {
    remove(trial, plugin).await?;
    judge_files(trial).await;
    trial.log.summarise(format!("{} removed", plugin.name()));
    Ok(())
}

pub async fn remove(trial: &Trial<'_>, plugin: &Packed) -> Result<(), Stop> {
    let (dsh, log) = (trial.dsh(), trial.log);
    trial.kill().await?;
    let ran = dsh.plugin("remove", &["remove", plugin.name()]).await?;
    log.ran(&ran);
    trial.site.scan(Writer::PackageManager).await?;
    let failed = || {
        Code::UninstallFailed
            .because(format!("`dsh plugin remove` failed: {}", diagnosis::command_failure(&ran)))
            .with_evidence(&ran.logs)
    };
    let failure = (!ran.exit.is_success()).then(|| ran.limit_reached("`dsh plugin remove`").unwrap_or_else(failed));
    log.require("uninstall.command", "`dsh plugin remove` succeeds", failure)?;

    let state = dsh.state().await?;
    let evidence = trial.save("profile", &state);
    let left = checks::profile_residue(&state, &trial.control.emptied_profile);
    log.check(
        "uninstall.profile",
        "the profile's packages and bundles are the bare host's",
        left.map(|problem| problem.with_evidence([evidence])),
    );
    Ok(())
}

pub async fn judge_files(trial: &Trial<'_>) {
    if !trial.observes(trial.scenario.observers.filesystem) {
        return;
    }
    let files = trial.site.files.lock().await;
    let changes = checks::file_changes(&files, &trial.control);
    let evidence = trial.save(
        "files",
        &json!({ "count": changes.len(), "changes": changes.iter().take(CHANGES_LISTED).collect::<Vec<_>>() }),
    );
    let residue = checks::file_residue(&changes, files.overflow.as_deref(), &trial.scenario.expect);
    trial.log.check(
        "uninstall.filesystem.residue",
        "no undeclared file outlives the plugin",
        residue.into_iter().map(|problem| problem.with_evidence([&evidence])),
    );
}
