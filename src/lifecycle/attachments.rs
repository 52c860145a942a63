//! The files that a scenario names besides its sources, read once before anything starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cassette::{Cassette, Volatile};
use crate::contract::Snapshot;
use crate::finding::Trouble;
use crate::mcp::replay::Tape;
use crate::parity::Root;
use crate::parity::convention::Plan;
use crate::scenario::{McpBinding, Scenario};

#[derive(Default)]
pub struct Attachments {
    /// In the order of `scenario.mcp`.
    pub(super) tapes: Vec<(PathBuf, Arc<Tape>)>,
    pub(super) contract: Option<Snapshot>,
    pub(super) parity: Option<Plan>,
}

impl Attachments {
    /// `folder` is the scenario's. The error comes with the key that names the file.
    pub fn read(scenario: &Scenario, folder: &Path) -> Result<Self, (String, Trouble)> {
        let tapes = scenario.mcp.iter().enumerate().map(|(index, binding)| {
            let path = folder.join(&binding.cassette);
            tape(binding, &path).map(|tape| (path, tape)).map_err(|trouble| (format!("mcp[{index}].cassette"), trouble))
        });
        let contract = scenario.expect.contract.as_ref().map(|file| Snapshot::read(&folder.join(file))).transpose();
        let contract = contract.map_err(|trouble| {
            let fix = "run once without expect.contract, and copy evidence/register-contract.json there";
            ("expect.contract".to_owned(), Trouble::new(trouble.cause, fix))
        })?;
        let parity =
            scenario.parity.as_ref().map(|parity| Plan::read(&Root::open(folder)?, &parity.manifest)).transpose();
        let parity = parity.map_err(|invalid| ("parity.manifest".to_owned(), invalid.into()))?;
        Ok(Self { tapes: tapes.collect::<Result<_, _>>()?, contract, parity })
    }
}

fn tape(binding: &McpBinding, path: &Path) -> Result<Arc<Tape>, Trouble> {
    // The scenario's own check has refused a pointer that does not parse.
    let volatile: Vec<_> = binding.volatile.iter().filter_map(|text| Volatile::parse(text).ok()).collect();
    Tape::new(Cassette::read(path)?, &volatile).map(Arc::new)
}
