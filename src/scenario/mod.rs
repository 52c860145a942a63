//! The scenario: what to test, on which host, and what to expect.
//!
//! A file becomes text (`source`), a tree with positions (`tree`), JSON that fits the schema (`conform`), and at last
//! a [`Scenario`] that makes sense (`validate`).

mod conform;
mod error;
mod hosts;
mod keeps;
mod model;
mod schema;
mod source;
mod suggest;
mod surrogates;
mod tree;
mod validate;
mod version;

use std::path::Path;

use sha2::{Digest, Sha256};

use error::Problem;
pub use error::ScenarioError;
pub use model::*;
#[cfg(test)]
pub use schema::schema;
pub use validate::validate_profile;

pub const FILE_NAME: &str = "dsh-testkit.yaml";

/// Reads a scenario file, YAML or JSON.
pub fn load(path: &Path) -> Result<Scenario, ScenarioError> {
    let shown_name = path.display().to_string();
    let bytes = source::read(path).map_err(|problem| ScenarioError::new(&shown_name, "", problem))?;
    parse(&bytes, &shown_name)
}

/// Parses the content of a scenario file. Errors call the file `shown_name`.
pub fn parse(bytes: &[u8], shown_name: &str) -> Result<Scenario, ScenarioError> {
    source::check_size(bytes).map_err(|problem| ScenarioError::new(shown_name, "", problem))?;
    let source = source::decode(bytes);
    interpret(&source).map_err(|problem| ScenarioError::new(shown_name, &source.text, problem))
}

/// `file:line:column` of a value, such as `subject.source`, for a fault that is found after loading.
pub fn locate(path: &Path, key: &str) -> String {
    let position = || {
        let source = source::decode(&source::read(path).ok()?);
        Some(conform::to_schema(&tree::parse(&surrogates::respell(&source.text)).ok()?).ok()?.1.value(key))
    };
    let suffix = position().map(|position| format!(":{}:{}", position.line, position.column));
    format!("{}{}", path.display(), suffix.unwrap_or_default())
}

fn interpret(source: &source::Source) -> Result<Scenario, Problem> {
    source.check_encoding()?;
    let root = tree::parse(&surrogates::respell(&source.text))?;
    let (mut json, places) = conform::to_schema(&root)?;
    let versions = hosts::take_versions(&mut json, &places)?;
    let mut scenario: Scenario = serde_path_to_error::deserialize(&json).map_err(|error| {
        Problem::new(error.to_string(), "correct the value").at(places.value(&error.path().to_string()))
    })?;
    hosts::settle(&mut scenario, &versions, &places)?;
    validate::scenario(&scenario, &places)?;
    Ok(scenario)
}

impl Scenario {
    /// The scenario of a file that holds only the required keys.
    pub fn new(name: String, source: String, dsh: Dsh) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            name,
            suite: Suite::default(),
            subject: Subject { source, update_from: None, build: None },
            dsh,
            more_hosts: Vec::new(),
            upgrade_host_from: None,
            profile: None,
            with: Vec::new(),
            config: Default::default(),
            env: Default::default(),
            mcp: Vec::new(),
            expect: Expect::default(),
            exercise: Vec::new(),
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
        format!("sha256:{}", hex::encode(Sha256::digest(canonical)))
    }

    /// The files that it names besides its sources, relative to its own.
    pub fn attachments(&self) -> impl Iterator<Item = &String> {
        let cassettes = self.mcp.iter().map(|binding| &binding.cassette);
        cassettes.chain(&self.expect.contract).chain(self.parity.iter().map(|parity| &parity.manifest))
    }

    pub fn checks_parity(&self) -> bool {
        self.parity.is_some() && self.runs(Check::Parity)
    }

    pub fn runs(&self, check: Check) -> bool {
        !self.skip.contains(&check)
    }
}

impl Check {
    /// The name used in `skip`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tarball => "tarball",
            Self::InstallPolicy => "install-policy",
            Self::Inventory => "inventory",
            Self::Linger => "linger",
            Self::Toggle => "toggle",
            Self::Restart => "restart",
            Self::Turn => "turn",
            Self::Browser => "browser",
            Self::Parity => "parity",
        }
    }
}

#[cfg(test)]
mod tests;
