//! The files that a scenario names besides its sources, read once before anything starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::gateway::{Authority, Mocks};
use crate::mcp::cassette::Cassette;
use crate::mcp::contract::Snapshot;
use crate::mcp::replay::Tape;
use crate::parity::Root;
use crate::parity::convention::Plan;
use crate::scenario::{McpBinding, Mock, Scenario, ScenarioFile, Volatile};
use crate::support::diagnostic::Diagnostic;

#[derive(Default)]
pub struct Attachments {
    /// In the order of `scenario.mcp`.
    pub tapes: Vec<(PathBuf, Arc<Tape>)>,
    pub contract: Option<Snapshot>,
    pub parity: Option<Plan>,
    /// Absent if nothing is mocked.
    authority: Option<Arc<Authority>>,
}

impl Attachments {
    /// The error comes with the key that names the file.
    pub fn read(scenario: &Scenario, file: &ScenarioFile) -> Result<Self, (String, Diagnostic)> {
        let tapes = scenario.mcp.iter().enumerate().map(|(index, binding)| {
            let path = file.folder_of("mcp").join(&binding.cassette);
            tape(binding, &path).map(|tape| (path, tape)).map_err(|error| (format!("mcp[{index}].cassette"), error))
        });
        let contract = scenario.expect.contract.as_ref().map(|name| file.folder_of("expect.contract").join(name));
        let contract = contract.as_deref().map(Snapshot::read).transpose();
        let contract = contract.map_err(|error| {
            let fix = "run once without expect.contract, and copy evidence/register-contract.json there";
            ("expect.contract".to_owned(), error.with_fix(fix))
        })?;
        let folder = file.folder_of("parity.manifest");
        let parity =
            scenario.parity.as_ref().map(|parity| Plan::read(&Root::open(folder)?, &parity.manifest)).transpose();
        let parity = parity.map_err(|invalid| ("parity.manifest".to_owned(), invalid.into()))?;
        let names: Vec<_> = scenario.all_mocks().map(Mock::name).collect();
        let authority = (!names.is_empty()).then(|| Authority::new(names).map(Arc::new)).transpose();
        let authority = authority.map_err(|error| ("mocks".to_owned(), error))?;
        Ok(Self { tapes: tapes.collect::<Result<_, _>>()?, contract, parity, authority })
    }

    /// For one sandbox: those of the test with this index, and then the scenario's.
    pub fn mocks(&self, scenario: &Scenario, test: Option<usize>) -> Option<Mocks> {
        let own = test.and_then(|index| Some((format!("tests[{index}].mocks"), &scenario.tests.get(index)?.mocks)));
        let lists = own.into_iter().chain([("mocks".to_owned(), &scenario.mocks)]);
        let all = lists.flat_map(|(key, list)| {
            (0..).zip(list).map(move |(index, mock)| (format!("{key}[{index}]"), mock.clone()))
        });
        Some(Mocks::new(all.collect(), Arc::clone(self.authority.as_ref()?)))
    }
}

fn tape(binding: &McpBinding, path: &Path) -> Result<Arc<Tape>, Diagnostic> {
    // The scenario's own check has refused a pointer that does not parse.
    let volatile: Vec<_> = binding.volatile.iter().filter_map(|text| Volatile::parse(text).ok()).collect();
    Tape::new(Cassette::read(path)?, &volatile).map(Arc::new)
}
