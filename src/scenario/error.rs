//! What is wrong with a scenario file, where, and how to fix it.

use crate::support::diagnostic::{Diagnostic, Location};
use crate::support::redact::Redactor;
use crate::support::text::{escape_controls, excerpt};
use crate::support::yaml::Position;

const MAX_QUOTED_CHARS: usize = 80;

impl Diagnostic {
    /// The file is named later, by `in_file`.
    pub(super) fn at_position(mut self, position: Position) -> Self {
        self.details.scenario = Some(Location::new("", Some(position.line)).with_column(position.column));
        self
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
