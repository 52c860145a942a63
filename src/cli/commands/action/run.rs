//! The step that tests the plugin.

use std::path::Path;

use super::job::Job;
use super::plan::Plan;
use crate::cli::Refusal;
use crate::cli::run::{Completed, once};
use crate::render::github;
use crate::report::{Report, Verdict};

pub fn run(job: &Job) -> Result<Verdict, Refusal> {
    let plan = Plan::of(job)?;
    let Completed { outcome, directory } = once(&plan.arguments()?)?;
    for line in github::annotations(&outcome.findings, |file| in_workspace(plan.plugin_folder.as_deref()?, file)) {
        job.command(&line);
    }
    job.summarise(&github::job_summary(&outcome, &plan.artifact_name));
    job.set_output("report", &directory.join("report.json").display().to_string())?;
    if let Some(version) = newly_built_host(&outcome.report).filter(|_| plan.cache_prefix.is_some()) {
        job.set_output("built-host", version)?;
    }
    Ok(outcome.report.verdict)
}

/// A file that only packing makes is not in the repository, so it cannot be annotated.
fn in_workspace(plugin_folder: &Path, file: &str) -> Option<String> {
    let path = plugin_folder.join(file);
    path.is_file().then(|| path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}

/// The exact version, also when a dist-tag was asked for.
fn newly_built_host(report: &Report) -> Option<&str> {
    (report.environment.facts.get("hostCached")? == false).then_some(&report.dsh.version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::samples;

    #[test]
    fn only_a_host_that_this_run_built_is_worth_saving() {
        let mut report = samples::passed().report;
        assert_eq!(newly_built_host(&report), None);
        report.environment.facts.insert("hostCached".into(), true.into());
        assert_eq!(newly_built_host(&report), None);
        report.environment.facts.insert("hostCached".into(), false.into());
        assert_eq!(newly_built_host(&report), Some("0.1.0"));
    }
}
