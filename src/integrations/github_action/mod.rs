//! The steps of `action.yml`. They take everything from the environment, and are private to the same version's action.

mod comment;
mod gate;
mod host_archive;
mod host_cache;
mod inputs;
mod job;
mod plan;
mod run;

#[cfg(test)]
pub use self::inputs::Inputs;
use self::inputs::ParseFlags;
use self::job::Job;
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::environment;

const NO_CACHE: &str = "the host cache was not used";

#[derive(clap::Subcommand)]
pub enum Step {
    /// Check the inputs, and name the output, the artifact and the cache
    Plan,
    /// Give the engine the host that the cache held
    LoadHost,
    /// Run the lifecycle, and write the annotations and the job summary
    Run,
    /// Export a newly built host for the cache
    SaveHost,
    /// Check an MCP server and its contract
    Gate,
    /// Put the gate's summary on the pull request
    Comment,
}

impl Step {
    pub fn run(self, parse: ParseFlags) -> Result<Verdict, Diagnostic> {
        let job = Job::new(environment())?;
        match self {
            Self::Plan => {
                plan::plan(&job, parse).map_or_else(|error| conclude(&job, Err(error)), |()| Ok(Verdict::Passed))
            }
            Self::Run => conclude(&job, run::run(&job)),
            Self::LoadHost => Ok(without_failing(&job, NO_CACHE, host_cache::load(&job))),
            Self::SaveHost => Ok(without_failing(&job, NO_CACHE, host_cache::save(&job))),
            Self::Gate => {
                let verdict = conclude(&job, gate::run(&job))?;
                job.set_output("summary", &job.summary()).map(|()| verdict)
            }
            Self::Comment => Ok(without_failing(&job, "there is no comment", comment::post(&job))),
        }
    }
}

/// Gives the action its exit code.
fn conclude(job: &Job, outcome: Result<Verdict, Diagnostic>) -> Result<Verdict, Diagnostic> {
    let verdict = outcome.unwrap_or_else(|error| job.refuse(&error));
    job.set_output("exit-code", &verdict.exit_code().to_string()).map(|()| verdict)
}

/// For a step that the verdict does not depend on.
fn without_failing(job: &Job, consequence: &str, outcome: Result<(), Diagnostic>) -> Verdict {
    if let Err(error) = outcome {
        job.warn(&format!("{consequence}: {error}"));
    }
    Verdict::Passed
}
