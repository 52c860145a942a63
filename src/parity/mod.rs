//! Action parity: one action must do the same from a command line, an MCP tool and a web page.
//!
//! The manifest, the observations and the report are dsh-action-parity's formats. `convention` is ours.

pub mod convention;
mod manifest;
mod observation;
mod reading;
mod report;
mod root;
#[cfg(test)]
mod tests;

use std::fmt::Display;

pub use manifest::{Action, Case, CaseKind, Confirmation, Effect, Manifest, Surface};
pub use observation::Observation;
pub use report::{Finding, Judged, Report};
pub use root::Root;
use serde::Serialize;
use serde_json::{Value, json};

use crate::support::diagnostic::Diagnostic;
use crate::support::text::sha256;

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Input that is malformed or unsafe, as opposed to evidence that does not agree.
#[derive(Debug, Serialize)]
pub struct Invalid {
    pub code: &'static str,
    pub error: String,
    pub fix: String,
}

impl Invalid {
    pub fn new(code: &'static str, error: impl Display, fix: impl Display) -> Self {
        Self { code, error: error.to_string(), fix: fix.to_string() }
    }
}

impl From<Invalid> for Diagnostic {
    fn from(Invalid { code, error, fix }: Invalid) -> Self {
        Self::input(format!("{error} [{code}]"), fix)
    }
}

/// Takes the bindings and the fixtures on trust, and reads only the manifest.
pub fn inspect(root: &Root, manifest: &str) -> Result<Value, Invalid> {
    Ok(report::inspection(&Manifest::read(root, manifest)?))
}

/// Publishes the report. Returns it with its `artifact`.
pub fn verify(root: &Root, manifest: &str, observations: &str, artifact_dir: &str) -> Result<Value, Invalid> {
    let (manifest, bytes) = (Manifest::read(root, manifest)?, root.read(observations, MAX_FILE_BYTES)?);
    let seen = Observation::parse_all(&bytes, observations, &manifest)?;
    let mut hashes = std::collections::HashMap::new();
    for file in manifest.actions.iter().flat_map(Action::files) {
        if !hashes.contains_key(&file.path) {
            hashes.insert(file.path.clone(), root.find(&file.path, MAX_FILE_BYTES)?.map(sha256));
        }
    }
    let report = Report::new(&manifest, &seen, &bytes, &|path| hashes.get(path).cloned().flatten());
    let (name, text) = report.file();
    let path = root.publish(artifact_dir, &name, &text)?;
    let mut answer = json!(report);
    answer["artifact"] =
        json!({ "path": path, "sha256": sha256(&text), "bytes": text.len(), "verifiedByReadBack": true });
    Ok(answer)
}

/// As `inspect`, for a manifest that is given as text.
pub fn inspect_inline(manifest: &str) -> Result<Value, Invalid> {
    Ok(report::inspection(&inline_manifest(manifest)?))
}

/// Judges the observations alone. It reads and writes no file, so it cannot say whether the evidence is current.
pub fn verify_inline(manifest: &str, observations: &str) -> Result<Value, Invalid> {
    const NAME: &str = "observationsJsonl";
    let (manifest, bytes) = (inline_manifest(manifest)?, within(observations, NAME, MAX_FILE_BYTES)?);
    let seen = Observation::parse_all(bytes, NAME, &manifest)?;
    Ok(Report::new(&manifest, &seen, bytes, &|_| None).without_evidence())
}

fn inline_manifest(text: &str) -> Result<Manifest, Invalid> {
    const NAME: &str = "manifestJson";
    Manifest::parse(within(text, NAME, MAX_MANIFEST_BYTES)?, NAME)
}

fn within<'a>(text: &'a str, name: &str, limit: u64) -> Result<&'a [u8], Invalid> {
    let too_large = || Invalid::new("INPUT_TOO_LARGE", format!("{name} is over {} MiB", limit >> 20), "split it");
    Some(text.as_bytes()).filter(|bytes| bytes.len() as u64 <= limit).ok_or_else(too_large)
}
