//! Redacts typed values in place, so that no secret, however ordinary a word it is, can damage their structure.

use serde_json::Value;

use super::Redactor;
use crate::support::diagnostic::{Details, Diagnostic, Location};

/// An implementation names every field, so that a new one does not compile until it is redacted or passed over.
pub trait Redact {
    fn redact(&mut self, redactor: &Redactor);
}

impl Redact for String {
    fn redact(&mut self, redactor: &Redactor) {
        *self = redactor.redact(self);
    }
}

impl Redact for Value {
    fn redact(&mut self, redactor: &Redactor) {
        redactor.redact_json(self);
    }
}

impl<T: Redact> Redact for Option<T> {
    fn redact(&mut self, redactor: &Redactor) {
        self.iter_mut().for_each(|item| item.redact(redactor));
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self, redactor: &Redactor) {
        self.iter_mut().for_each(|item| item.redact(redactor));
    }
}

impl Redactor {
    pub fn redacted<T: Redact>(&self, mut value: T) -> T {
        value.redact(self);
        value
    }

    pub fn redact_each<const N: usize>(&self, values: [&mut dyn Redact; N]) {
        values.into_iter().for_each(|value| value.redact(self));
    }
}

impl Redact for Diagnostic {
    fn redact(&mut self, redactor: &Redactor) {
        let Self { message, fix, details, code: _, severity: _, evidence: _ } = self;
        let Details {
            location,
            scenario,
            about,
            expected,
            actual,
            stack,
            source_stack,
            suggested_keeps,
            scenario_key,
            quoted,
        } = &mut **details;
        redactor.redact_each([
            message,
            fix,
            location,
            scenario,
            expected,
            actual,
            stack,
            source_stack,
            suggested_keeps,
        ]);
        about.iter_mut().for_each(|topic| topic.name.redact(redactor));
        // These serve to make a finding, and are no part of one.
        (*scenario_key, *quoted) = (None, String::new());
    }
}

impl Redact for Location {
    fn redact(&mut self, redactor: &Redactor) {
        let Self { file, frame, line: _, column: _ } = self;
        file.redact(redactor);
        frame.iter_mut().for_each(|frame| redactor.redact_each([&mut frame.before, &mut frame.after]));
    }
}
