//! The step that tests the plugin.

use std::path::Path;

use super::job::Job;
use super::plan::Plan;
use crate::lifecycle::Completed;
use crate::report::output::github;
use crate::support::diagnostic::{Diagnostic, Verdict};

pub fn run(job: &Job) -> Result<Verdict, Diagnostic> {
    let plan = Plan::of(job)?;
    let Completed { outcome, directory, .. } = crate::integrations::terminal::run(plan.options, plan.view)?;
    let in_plugin = |file: &str| in_workspace(plan.plugin_folder.as_deref()?, file);
    // A scenario's path is relative if it lies in the workspace.
    let in_scenario = |file: &str| in_workspace(Path::new(""), file).filter(|_| Path::new(file).is_relative());
    for line in github::annotations(&outcome.findings, &|finding| finding.place(in_plugin, in_scenario)) {
        job.command(&line);
    }
    job.summarise(&github::job_summary(&outcome, &plan.artifact_name));
    job.set_output("report", &directory.join("report.json").display().to_string())?;
    if outcome.report.has_built_host() && plan.cache_prefix.is_some() {
        job.set_output("built-host", &outcome.report.dsh.version)?;
    }
    Ok(outcome.report.verdict)
}

/// A file that only packing makes is not in the repository, so it cannot be annotated.
fn in_workspace(plugin_folder: &Path, file: &str) -> Option<String> {
    let path = plugin_folder.join(file);
    path.is_file().then(|| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}
