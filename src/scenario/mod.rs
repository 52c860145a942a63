//! The scenario: what to test, on which host, and what to expect.
//!
//! A file becomes text (`source`), a tree with positions that takes in the files it builds on (`extends`), JSON that
//! fits the schema (`conform`), and at last a [`Scenario`] that makes sense (`validate`).

mod conform;
mod error;
mod expectations;
mod extends;
mod file;
mod hosts;
mod keeps;
mod mocks;
mod model;
mod schema;
mod search;
mod slips;
mod source;
mod steps;
mod suggest;
mod surrogates;
mod validate;
mod variables;
mod version;
mod volatile;

pub use expectations::*;
pub use extends::{MAX_FILES, base_file};
pub use file::{ScenarioFile, load, parse};
pub use keeps::{keeps_matcher, shown_path};
pub use mocks::*;
pub use model::*;
#[cfg(test)]
pub use schema::schema;
pub use search::{FILE_NAME, all_below, files_in, has_scenario_name, passed_over, short_name};
pub use steps::*;
pub use validate::validate_profile;
pub use variables::{FOLDERS, Variables};
pub use volatile::Volatile;

use crate::support::text::sha256;

impl Scenario {
    /// Its `config`, as a user's patch.
    pub fn row_settings(&self) -> Vec<serde_json::Value> {
        self.config.iter().map(|(id, config)| serde_json::json!({ "id": id, "config": config })).collect()
    }

    /// The scenario of a file that holds only the required keys.
    pub fn new(name: String, source: String, dsh: Dsh) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            name,
            suite: Suite::default(),
            subject: Subject { source, update_from: None, build: None, include_ignored: Vec::new() },
            dsh,
            more_hosts: Vec::new(),
            upgrade_host_from: None,
            profile: None,
            with: Vec::new(),
            config: Default::default(),
            env: Default::default(),
            mcp: Vec::new(),
            mocks: Vec::new(),
            expect: Expect::default(),
            exercise: Vec::new(),
            tests: Vec::new(),
            calls: Calls::default(),
            http: Http::default(),
            browser: Browser::default(),
            parity: None,
            network: Network::default(),
            recovery: Recovery::default(),
            observers: Observers::default(),
            skip: Vec::new(),
            timeouts: Timeouts::default(),
        }
    }

    /// `sha256:<hex>` of the RFC 8785 JSON, so that layout, key order and spelt-out defaults make no difference.
    pub fn digest(&self) -> String {
        // Only keys that are not strings and numbers that are not finite can fail, and a scenario can hold neither.
        let canonical = serde_json_canonicalizer::to_vec(self).unwrap_or_default();
        format!("sha256:{}", sha256(canonical))
    }

    /// The files that it names besides its sources, each after a key of the file that it is relative to.
    pub fn attachments(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let cassettes = self.mcp.iter().map(|binding| ("mcp", &binding.cassette));
        let contract = self.expect.contract.iter().map(|file| ("expect.contract", file));
        cassettes.chain(contract).chain(self.parity.iter().map(|parity| ("parity.manifest", &parity.manifest)))
    }

    /// Those that `--test` has not left out.
    pub fn chosen_tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().filter(|test| !test.is_left_out)
    }

    /// Its own, and those of its tests.
    pub fn all_mocks(&self) -> impl Iterator<Item = &Mock> {
        self.mocks.iter().chain(self.chosen_tests().flat_map(|test| &test.mocks))
    }

    pub fn checks_parity(&self) -> bool {
        self.parity.is_some() && self.runs(Check::Parity)
    }

    pub fn runs(&self, check: Check) -> bool {
        !self.skip.contains(&check)
    }
}

impl Check {
    /// Those that work on a copy of the home.
    pub const ON_COPIES: [Self; 9] = [
        Self::Calls,
        Self::History,
        Self::Prompt,
        Self::Routes,
        Self::Headless,
        Self::Homes,
        Self::Crash,
        Self::Patches,
        Self::Idle,
    ];

    /// The name used in `skip`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Calls {
    pub fn excludes(&self, name: &str) -> bool {
        self.exclude.iter().any(|entry| Self::stands_for(entry, name))
    }

    /// `entry` is one of `exclude`.
    pub fn stands_for(entry: &str, name: &str) -> bool {
        entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start))
    }
}

impl Exercise {
    /// The tool, or the command without its arguments.
    pub fn name(&self) -> &str {
        self.tool.as_deref().or_else(|| self.command.as_deref()?.split_whitespace().next()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests;
