//! The first step: refuses bad input before anything is downloaded, and decides what the later steps do.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::host_cache;
use super::inputs::{self, Inputs};
use super::job::Job;
use crate::cli::args::Arguments;
use crate::cli::{Refusal, request};
use crate::lifecycle::Request;
use crate::scenario::Dsh;
use crate::subject::Source;

const LONGEST_SLUG: usize = 48;

/// Travels to the later steps as JSON, in the variable `DSH_TEST_PLAN`.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    words: Vec<String>,
    directory: PathBuf,
    /// The plugin's directory relative to the workspace, if it lies inside.
    pub plugin_folder: Option<PathBuf>,
    pub artifact_name: String,
    pub dsh: Dsh,
    pub base_image: String,
    /// How the keys of this host's cache entries start. Absent if caching is of no use.
    pub cache_prefix: Option<String>,
}

impl Plan {
    pub fn of(job: &Job) -> Result<Self, Refusal> {
        serde_json::from_str(job.variable("DSH_TEST_PLAN")).map_err(|error| {
            Refusal::input(
                format!("DSH_TEST_PLAN holds no plan: {error}"),
                "use the action and dsh-test of one version",
            )
        })
    }

    pub fn arguments(&self) -> Result<Arguments, Refusal> {
        Ok(Arguments { output: Some(self.directory.clone()), ..inputs::arguments(&self.words)? })
    }
}

pub fn plan(job: &Job) -> Result<(), Refusal> {
    let inputs = Inputs::read(|name| job.input(name))?;
    // Random, because two jobs of a matrix, or two attempts at one, can have the same inputs.
    let token = format!("{:012x}", fastrand::u64(..1 << 48));
    let output = inputs.output.unwrap_or_else(|| format!(".dsh-testkit/action-{token}"));
    let directory = std::path::absolute(&output).map_err(Refusal::machine)?;
    let arguments = Arguments { output: Some(directory.clone()), ..inputs::arguments(&inputs.words)? };
    let request = request::build(&arguments, job.env.clone())?;

    let (subject, job_name) = (slug(&request.scenario.name), job.variable("GITHUB_JOB"));
    let artifact_name =
        inputs.artifact_name.unwrap_or_else(|| format!("dsh-testkit-{}-{subject}-{token}", slug(job_name)));
    // Branch rules require a check by its name, so this one is the same in every run.
    let check_name = inputs.check_name.unwrap_or_else(|| {
        let identity = [job_name, job.variable("DSH_TEST_MATRIX"), &inputs.words.join("\0")].join("\0");
        let digest: String = hex::encode(Sha256::digest(identity)).chars().take(8).collect();
        format!("dsh-test: {subject} on {} ({digest})", request.scenario.host_list())
    });
    let plan = Plan {
        words: inputs.words,
        plugin_folder: plugin_folder(&request),
        cache_prefix: host_cache::key_prefix(job, &request),
        dsh: request.scenario.dsh.clone(),
        base_image: request.base_image.clone(),
        artifact_name,
        directory,
    };
    let outputs = [
        ("plan", serde_json::to_string(&plan).map_err(Refusal::machine)?),
        ("output", output),
        ("directory", plan.directory.display().to_string()),
        ("artifact-name", plan.artifact_name),
        ("check-name", check_name),
        ("cache-prefix", plan.cache_prefix.unwrap_or_default()),
        ("cache-paths", host_cache::paths(job, &request)),
    ];
    outputs.iter().try_for_each(|(name, value)| job.set_output(name, value))
}

/// Steps start in the workspace.
fn plugin_folder(request: &Request) -> Option<PathBuf> {
    let Source::Directory(directory) = &request.subject.source else { return None };
    let workspace = std::fs::canonicalize(".").ok()?;
    Some(directory.canonicalize().ok()?.strip_prefix(workspace).ok()?.to_owned())
}

fn slug(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").chars().take(LONGEST_SLUG).collect();
    if slug.is_empty() { "unnamed".to_owned() } else { slug }
}
