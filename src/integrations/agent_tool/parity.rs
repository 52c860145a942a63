//! The tools for action parity. They run no plugin code, and so need no confirmation.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Workspace;
use super::call::parse_arguments;
use crate::parity::{self, Root};
use crate::support::diagnostic::Diagnostic;

// The comments on the fields are what the model reads.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Inspect {
    /// The manifest, relative to the workspace.
    manifest_path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Verify {
    /// The manifest, relative to the workspace.
    manifest_path: String,
    /// The observations, as JSON Lines, relative to the workspace.
    observations_path: String,
    /// The folder to write the report in, relative to the workspace.
    artifact_dir: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct InspectInline {
    /// The text of the manifest.
    manifest_json: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct VerifyInline {
    /// The text of the manifest.
    manifest_json: String,
    /// The observations, as JSON Lines.
    observations_jsonl: String,
}

pub fn inspect_inline(arguments: &Value) -> Result<Value, Diagnostic> {
    let InspectInline { manifest_json } = parse_arguments(arguments)?;
    Ok(parity::inspect_inline(&manifest_json)?)
}

pub fn verify_inline(arguments: &Value) -> Result<Value, Diagnostic> {
    let VerifyInline { manifest_json, observations_jsonl } = parse_arguments(arguments)?;
    Ok(parity::verify_inline(&manifest_json, &observations_jsonl)?)
}

pub fn inspect(arguments: &Value, workspace: &Workspace) -> Result<Value, Diagnostic> {
    let Inspect { manifest_path } = parse_arguments(arguments)?;
    Ok(parity::inspect(&Root::open(workspace.root())?, &manifest_path)?)
}

pub fn verify(arguments: &Value, workspace: &Workspace) -> Result<Value, Diagnostic> {
    let Verify { manifest_path, observations_path, artifact_dir } = parse_arguments(arguments)?;
    Ok(parity::verify(&Root::open(workspace.root())?, &manifest_path, &observations_path, &artifact_dir)?)
}
