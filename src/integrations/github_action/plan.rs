//! The first step: refuses bad input before anything is downloaded, and decides what the later steps do.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::host_cache;
use super::inputs::{Inputs, ParseFlags};
use super::job::Job;
use crate::integrations::terminal::View;
use crate::lifecycle::{self, Options};
use crate::plugin::Source;
use crate::scenario::Dsh;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::sha256;

const LONGEST_SLUG: usize = 48;

/// Travels to the later steps as JSON, in the variable `DSH_TEST_PLAN`.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub options: Options,
    pub view: View,
    /// The plugin's directory relative to the workspace, if it lies inside.
    pub plugin_folder: Option<PathBuf>,
    pub artifact_name: String,
    pub dsh: Dsh,
    /// How the keys of this host's cache entries start. Absent if caching is of no use.
    pub cache_prefix: Option<String>,
}

impl Plan {
    pub fn of(job: &Job) -> Result<Self, Diagnostic> {
        serde_json::from_str(job.variable("DSH_TEST_PLAN")).map_err(|error| {
            Diagnostic::input(
                format!("DSH_TEST_PLAN holds no plan: {error}"),
                "use the action and dsh-test of one version",
            )
        })
    }
}

pub fn plan(job: &Job, parse: ParseFlags) -> Result<(), Diagnostic> {
    let inputs = Inputs::read(|name| job.input(name), parse)?;
    // Random, because two jobs of a matrix, or two attempts at one, can have the same inputs.
    let token = format!("{:012x}", fastrand::u64(..1 << 48));
    let output = inputs.output.unwrap_or_else(|| format!(".dsh-testkit/action-{token}"));
    let directory = std::path::absolute(&output).map_err(Diagnostic::machine)?;
    let options = Options { output: Some(directory.clone()), ..inputs.options };
    let run = lifecycle::Plan::new(options.clone(), job.env.clone())?;

    let (subject, job_name) = (slug(&run.scenario.name), job.variable("GITHUB_JOB"));
    let artifact_name =
        inputs.artifact_name.unwrap_or_else(|| format!("dsh-testkit-{}-{subject}-{token}", slug(job_name)));
    // Branch rules require a check by its name, so this one is the same in every run.
    let check_name = inputs.check_name.unwrap_or_else(|| {
        let identity = [job_name, job.variable("DSH_TEST_MATRIX"), &inputs.words.join("\0")].join("\0");
        let digest: String = sha256(identity).chars().take(8).collect();
        format!("dsh-test: {subject} on {} ({digest})", run.scenario.host_list())
    });
    let plan = Plan {
        options,
        view: inputs.view,
        plugin_folder: plugin_folder(&run),
        cache_prefix: host_cache::key_prefix(job, &run),
        dsh: run.scenario.dsh.clone(),
        artifact_name,
    };
    let outputs = [
        ("plan", serde_json::to_string(&plan).map_err(Diagnostic::machine)?),
        ("output", output),
        ("directory", directory.display().to_string()),
        ("artifact-name", plan.artifact_name),
        ("check-name", check_name),
        ("cache-prefix", plan.cache_prefix.unwrap_or_default()),
        ("cache-paths", host_cache::paths(job, &run)),
    ];
    outputs.iter().try_for_each(|(name, value)| job.set_output(name, value))
}

/// Steps start in the workspace.
fn plugin_folder(run: &lifecycle::Plan) -> Option<PathBuf> {
    let Source::Directory(directory) = &run.inputs.subject.source else { return None };
    let workspace = dunce::canonicalize(".").ok()?;
    Some(dunce::canonicalize(directory).ok()?.strip_prefix(workspace).ok()?.to_owned())
}

fn slug(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug: String = words.collect::<Vec<_>>().join("-").chars().take(LONGEST_SLUG).collect();
    if slug.is_empty() { "unnamed".to_owned() } else { slug }
}
