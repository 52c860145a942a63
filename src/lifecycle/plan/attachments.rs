//! The files that a scenario names besides its sources, read once before anything starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::mcp::cassette::Cassette;
use crate::mcp::contract::Snapshot;
use crate::mcp::replay::Tape;
use crate::parity::Root;
use crate::parity::convention::Plan;
use crate::scenario::{McpBinding, Scenario, Volatile};
use crate::support::diagnostic::Diagnostic;

#[derive(Default)]
pub struct Attachments {
    /// In the order of `scenario.mcp`.
    pub tapes: Vec<(PathBuf, Arc<Tape>)>,
    pub contract: Option<Snapshot>,
    pub parity: Option<Plan>,
}

impl Attachments {
    /// `folder` is the scenario's. The error comes with the key that names the file.
    pub fn read(scenario: &Scenario, folder: &Path) -> Result<Self, (String, Diagnostic)> {
        let tapes = scenario.mcp.iter().enumerate().map(|(index, binding)| {
            let path = folder.join(&binding.cassette);
            tape(binding, &path).map(|tape| (path, tape)).map_err(|error| (format!("mcp[{index}].cassette"), error))
        });
        let contract = scenario.expect.contract.as_ref().map(|file| Snapshot::read(&folder.join(file))).transpose();
        let contract = contract.map_err(|error| {
            let fix = "run once without expect.contract, and copy evidence/register-contract.json there";
            ("expect.contract".to_owned(), error.with_fix(fix))
        })?;
        let parity =
            scenario.parity.as_ref().map(|parity| Plan::read(&Root::open(folder)?, &parity.manifest)).transpose();
        let parity = parity.map_err(|invalid| ("parity.manifest".to_owned(), invalid.into()))?;
        Ok(Self { tapes: tapes.collect::<Result<_, _>>()?, contract, parity })
    }
}

fn tape(binding: &McpBinding, path: &Path) -> Result<Arc<Tape>, Diagnostic> {
    // The scenario's own check has refused a pointer that does not parse.
    let volatile: Vec<_> = binding.volatile.iter().filter_map(|text| Volatile::parse(text).ok()).collect();
    Tape::new(Cassette::read(path)?, &volatile).map(Arc::new)
}
