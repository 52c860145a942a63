//! A finding that has no stage yet.

use std::fmt;

use super::{Code, Finding, Location, Severity};
use crate::report::StageId;

/// What checks return, and the error of every step that could not do its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    pub fix: String,
    pub evidence: Vec<String>,
    /// Boxed, since most results carry room for a problem.
    pub location: Option<Box<Location>>,
}

impl Code {
    /// A problem with this code's usual severity and fix.
    pub fn because(self, message: impl Into<String>) -> Problem {
        let entry = self.entry();
        Problem {
            code: self,
            severity: entry.severity,
            message: message.into(),
            fix: entry.fix.to_owned(),
            evidence: Vec::new(),
            location: None,
        }
    }
}

impl Problem {
    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn with_evidence(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.evidence.extend(paths.into_iter().map(Into::into));
        self
    }

    pub fn at(self, location: Location) -> Self {
        Self { location: Some(Box::new(location)), ..self }
    }

    /// Says when it happened, such as "on the second boot".
    pub fn when(self, occasion: &str) -> Self {
        if occasion.is_empty() { self } else { Self { message: format!("{occasion}, {}", self.message), ..self } }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub fn in_stage(self, stage: StageId) -> Finding {
        let Self { code, severity, message, fix, evidence, location } = self;
        Finding { code, severity, stage, message, fix, evidence, location: location.map(|location| *location) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\nfix: {}", self.message, self.fix)
    }
}
