//! What is wrong with a scenario file, where, and how to fix it.

use super::extends::Layer;
use crate::support::diagnostic::{Diagnostic, Location};
use crate::support::redact::Redactor;
use crate::support::text::{escape_controls, excerpt};
use crate::support::yaml::Position;

const MAX_QUOTED_CHARS: usize = 80;

impl Diagnostic {
    /// The file is only numbered here. `in_layers` names it.
    pub(super) fn at_position(mut self, position: Position) -> Self {
        self.details.scenario = Some(Location::new("", Some(position.line)).with_column(position.column));
        self.in_layer(position.file)
    }

    pub(super) fn in_layer(mut self, index: usize) -> Self {
        self.details.scenario.get_or_insert_default().file = index.to_string();
        self
    }

    pub(super) fn in_layers(self, layers: &[Layer]) -> Self {
        let index = self.details.scenario.as_ref().and_then(|place| place.file.parse().ok());
        match layers.get(index.unwrap_or(0)) {
            Some(layer) => self.in_file(&layer.name(), &layer.text),
            None => self,
        }
    }

    /// Names the scenario file, and takes the line from its text.
    pub(super) fn in_file(mut self, file: &str, text: &str) -> Self {
        let place = Location { file: file.to_owned(), ..self.details.scenario.take().unwrap_or_default() };
        let redact = |text: &str| Redactor::new([]).redact(text);
        self.details.scenario = Some(place.with_frame(text, redact));
        Self { message: escape_controls(&redact(&self.message)), fix: escape_controls(&self.fix), ..self }
    }

    /// The wording for a value given on the command line.
    pub(super) fn one_line(self) -> String {
        escape_controls(&format!("{}; {}", self.message, self.fix))
    }
}

/// The user's text as a message quotes it.
pub(super) fn quote(text: &str) -> String {
    format!("`{}`", excerpt(text, MAX_QUOTED_CHARS))
}
