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
mod validate;
mod version;
mod volatile;

use std::path::Path;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::support::diagnostic::{Diagnostic, Location};
use crate::support::files::shown;
use crate::support::redact::Redactor;
use crate::support::yaml;

pub use keeps::keeps_matcher;
pub use model::*;
#[cfg(test)]
pub use schema::schema;
pub use validate::validate_profile;
pub use volatile::Volatile;

pub const FILE_NAME: &str = "dsh-testkit.yaml";
/// The names that a scenario is found by. The first wins.
const FILE_NAMES: [&str; 2] = [FILE_NAME, "dsh-testkit.yml"];

/// The scenarios in a folder, the one to read first. A broken link counts, so that it is reported.
pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    FILE_NAMES.into_iter().map(|name| folder.join(name)).filter(|file| file.symlink_metadata().is_ok())
}

/// For a scenario that was passed over unasked.
pub fn passed_over(unread: &Path, read: &Path) -> String {
    format!("{} is not read, because {} comes first", shown(unread).display(), shown(read).display())
}

/// A scenario file, kept so that a later fault can be shown at its line.
pub struct ScenarioFile {
    pub path: PathBuf,
    text: String,
    places: conform::Places,
    replaced: Vec<String>,
}

impl ScenarioFile {
    /// Reads a scenario file, YAML or JSON.
    pub fn open(path: &Path) -> Result<(Scenario, Self), Diagnostic> {
        let name = shown(path).to_string_lossy();
        let (scenario, text, places) =
            interpret_bytes(&source::read(path).map_err(|error| error.in_file(&name, ""))?, &name)?;
        Ok((scenario, Self { path: path.to_owned(), text, places, replaced: Vec::new() }))
    }

    /// Where a key such as `exercise[0].tool` is written, or else the nearest key that holds it.
    pub fn locate(&self, key: &str, clean: impl Fn(&str) -> String) -> Option<Location> {
        let position = self.places.nearest(key).filter(|_| !self.replaced.iter().any(|list| key.starts_with(list)))?;
        let place =
            Location::new(&shown(&self.path).to_string_lossy(), Some(position.line)).with_column(position.column);
        // These hold the plugin's keys, and in JSON they can share a line with anything.
        let has_secrets = ["env", "config"].iter().any(|key| self.places.is_on_line(key, position.line));
        Some(if has_secrets { place } else { place.with_frame(&self.text, clean) })
    }

    /// For a list that a flag has replaced.
    pub fn forget(&mut self, key: &str) {
        self.replaced.push(key.to_owned());
    }

    /// Points a fault at a key.
    pub fn blame(&self, key: &str, mut fault: Diagnostic) -> Diagnostic {
        fault.details.scenario = self.locate(key, |line| Redactor::new([]).redact(line));
        fault
    }
}

pub fn load(path: &Path) -> Result<Scenario, Diagnostic> {
    ScenarioFile::open(path).map(|(scenario, _)| scenario)
}

/// Parses the content of a scenario file. Errors call the file `shown_name`.
pub fn parse(bytes: &[u8], shown_name: &str) -> Result<Scenario, Diagnostic> {
    interpret_bytes(bytes, shown_name).map(|(scenario, ..)| scenario)
}

fn interpret_bytes(bytes: &[u8], shown_name: &str) -> Result<(Scenario, String, conform::Places), Diagnostic> {
    source::check_size(bytes).map_err(|error| error.in_file(shown_name, ""))?;
    let source = source::decode(bytes);
    let (scenario, places) = interpret(&source).map_err(|error| error.in_file(shown_name, &source.text))?;
    Ok((scenario, source.text, places))
}

fn read_tree(text: &str) -> Result<yaml::Node, Diagnostic> {
    let root =
        yaml::parse(text).map_err(|fault| Diagnostic::input(fault.cause, fault.fix).at_position(fault.position))?;
    let root = root.ok_or_else(|| {
        Diagnostic::input("the file is empty", "write a scenario in it, or remove it and pass --dsh VERSION")
            .at_position(yaml::Position::START)
    })?;
    let Some(tagged) = root.first_tagged() else { return Ok(root) };
    let fix = "remove the tag, or quote the value if its `!` is part of the text";
    Err(Diagnostic::input("a scenario cannot hold YAML tags", fix).at_position(tagged.position))
}

fn interpret(source: &source::Source) -> Result<(Scenario, conform::Places), Diagnostic> {
    source.check_encoding()?;
    let root = read_tree(&surrogates::respell(&source.text))?;
    let (mut json, places) = conform::to_schema(&root)?;
    let versions = hosts::take_versions(&mut json, &places)?;
    let mut scenario: Scenario = serde_path_to_error::deserialize(&json).map_err(|error| {
        Diagnostic::input(error.to_string(), "correct the value").at_position(places.value(&error.path().to_string()))
    })?;
    hosts::settle(&mut scenario, &versions, &places)?;
    validate::scenario(&scenario, &places)?;
    Ok((scenario, places))
}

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
            expect: Expect::default(),
            exercise: Vec::new(),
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

impl Exercise {
    /// The tool, or the command without its arguments.
    pub fn name(&self) -> &str {
        self.tool.as_deref().or_else(|| self.command.as_deref()?.split_whitespace().next()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests;
