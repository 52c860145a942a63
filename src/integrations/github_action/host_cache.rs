//! Carries a host from one job to the next.

use std::path::PathBuf;

use super::host_archive::HostArchive;
use super::job::Job;
use super::plan::Plan;
use crate::lifecycle;
use crate::sandbox::backend::docker::Engine;
use crate::scenario::Dsh;
use crate::support::cache::Section;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::block_on;

/// None if the engine has the host already, or does not answer, which the run will report.
/// An entry holds one host, so a matrix has none.
pub fn key_prefix(job: &Job, run: &lifecycle::Plan) -> Option<String> {
    if !run.backend.abilities().has_images || run.is_matrix() {
        return None;
    }
    let dsh = &run.scenario.dsh;
    let family = with_archive(job, &run.options.base_image, async |archive| {
        Ok(archive.tags(dsh).await?.is_empty().then(|| archive.family(dsh)))
    });
    // An entry holds the base image too, which would otherwise never be pulled again.
    let month = chrono::Utc::now().format("%Y-%m");
    Some(format!("dsh-test-host-{}-{month}-{}-", std::env::consts::ARCH, family.ok()??))
}

/// One on each line. Downloaded packages stay out: they may be private, and pull requests can read a cache.
pub fn paths(job: &Job, run: &lifecycle::Plan) -> String {
    format!("{}\n{}", folder(job).display(), Section::Controls.folder(&run.cache_dir()).display())
}

pub fn load(job: &Job) -> Result<(), Diagnostic> {
    let plan = Plan::of(job)?;
    if with_archive(job, &plan.options.base_image, async |archive| archive.load().await)? {
        job.say("loaded the host from the cache");
    } else {
        job.say(&format!("the cached host was built on another {} than this engine has", plan.options.base_image));
    }
    Ok(())
}

pub fn save(job: &Job) -> Result<(), Diagnostic> {
    let plan = Plan::of(job)?;
    let dsh = Dsh { version: job.variable("DSH_TEST_BUILT_HOST").to_owned(), from: plan.dsh.from };
    let content = with_archive(job, &plan.options.base_image, async |archive| archive.save(&dsh).await)?;
    job.say(&format!("exported DSH {dsh} for the cache"));
    job.set_output("key", &(plan.cache_prefix.unwrap_or_default() + &content))
}

fn folder(job: &Job) -> PathBuf {
    job.temporary.join("dsh-test-host")
}

fn with_archive<T>(
    job: &Job,
    base_image: &str,
    work: impl AsyncFnOnce(&HostArchive<'_>) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    block_on(async {
        let engine = Engine::connect(&job.env).await?;
        work(&HostArchive { engine: &engine, folder: folder(job), base_image }).await
    })
}
