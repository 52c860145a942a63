//! Reads a scenario's file, and remembers where each key was written.

use std::path::{Path, PathBuf};

use super::conform::{self, Places};
use super::extends::{self, Layer};
use super::{Scenario, hosts, slips, source, validate};
use crate::support::diagnostic::{Diagnostic, Location};
use crate::support::files::shown;
use crate::support::redact::Redactor;
use crate::support::yaml::Node;

/// A scenario file, kept so that a later fault can be shown at its line.
pub struct ScenarioFile {
    pub path: PathBuf,
    /// This file, and then those that it extends.
    layers: Vec<Layer>,
    places: Places,
    replaced: Vec<String>,
}

impl ScenarioFile {
    /// Reads a scenario file, YAML or JSON.
    pub fn open(path: &Path) -> Result<(Scenario, Self), Diagnostic> {
        Self::of(path, &source::read(path).map_err(|error| error.in_file(&shown(path).to_string_lossy(), ""))?)
    }

    fn of(path: &Path, bytes: &[u8]) -> Result<(Scenario, Self), Diagnostic> {
        let mut layers = Vec::new();
        let read = extends::read(path, bytes, &mut layers).and_then(|root| interpret(&root));
        let (scenario, places) = read.map_err(|error| error.in_layers(&layers))?;
        Ok((scenario, Self { path: path.to_owned(), layers, places, replaced: Vec::new() }))
    }

    /// This file, and those that it extends.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.layers.iter().map(|layer| &layer.path)
    }

    /// What a path under this key is relative to: the folder of the file that has the key.
    pub fn folder_of(&self, key: &str) -> &Path {
        let layer = self.layers.get(self.places.nearest(key).map_or(0, |position| position.file));
        layer.map_or(&self.path, Layer::folder)
    }

    /// Where a key such as `exercise[0].tool` is written, or else the nearest key that holds it.
    pub fn locate(&self, key: &str, clean: impl Fn(&str) -> String) -> Option<Location> {
        let position = self.places.nearest(key).filter(|_| !self.replaced.iter().any(|list| key.starts_with(list)))?;
        let layer = self.layers.get(position.file)?;
        let place = Location::new(&layer.name(), Some(position.line)).with_column(position.column);
        // These hold the plugin's keys, and in JSON they can share a line with anything.
        let has_secrets = ["env", "config"].iter().any(|key| self.places.is_on_line(key, position));
        Some(if has_secrets { place } else { place.with_frame(&layer.text, clean) })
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

/// Parses the content of a scenario file, as if it were saved at `path`.
pub fn parse(bytes: &[u8], path: impl AsRef<Path>) -> Result<Scenario, Diagnostic> {
    ScenarioFile::of(path.as_ref(), bytes).map(|(scenario, _)| scenario)
}

fn interpret(root: &Node) -> Result<(Scenario, Places), Diagnostic> {
    let (mut json, places) = conform::to_schema(root)?;
    slips::refuse(root)?;
    let versions = hosts::take_versions(&mut json, &places)?;
    let mut scenario: Scenario = serde_path_to_error::deserialize(&json).map_err(|error| {
        Diagnostic::input(error.to_string(), "correct the value").at_position(places.value(&error.path().to_string()))
    })?;
    hosts::settle(&mut scenario, &versions, &places)?;
    validate::scenario(&scenario, &places)?;
    Ok((scenario, places))
}
