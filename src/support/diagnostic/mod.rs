//! The one type for all that can go wrong: a finding about a plugin, bad input, or a fault of the machine.
//!
//! A diagnostic is data. Code that must know what it is about reads its fields, and never its message.

mod codes;
mod draw;
mod location;
mod verdict;

use std::fmt::{self, Display};
use std::path::Path;

pub use codes::Code;
pub use draw::Drawing;
pub use location::Location;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use verdict::{Blame, FailureKind, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    /// A stable code, listed in `docs/checks.md`. It says who is to blame.
    #[schemars(with = "String")]
    pub code: Code,
    pub severity: Severity,
    /// The cause. The first line stands alone; any others are detail.
    pub message: String,
    pub fix: String,
    /// Files that show it, relative to the run directory.
    pub evidence: Vec<String>,
    // Boxed, because most results have room for a diagnostic.
    #[serde(flatten)]
    pub details: Box<Details>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    /// Where to look in the plugin. The file is relative to its package directory, with forward slashes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The line of the scenario that this concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scenario: Option<Location>,
    /// The rows, tools, paths and other named things that this concerns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub about: Vec<Topic>,
    /// What the scenario expects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// What was found in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
    /// The frames of what threw, or made what is left behind. The innermost is first, and paths are the sandbox's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Location>,
    /// Those of the frames that are in the plugin, as places in its source. The first is `location`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_stack: Vec<Location>,
    /// A value for `expect.keeps` that would allow these files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggested_keeps: Vec<String>,
    /// A key such as `exercise[0].expect`, from which `scenario` is filled in.
    #[serde(skip)]
    pub scenario_key: Option<String>,
    /// The part of the message that is the host's, the plugin's or a package manager's own words.
    #[serde(skip)]
    pub quoted: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Topic {
    pub kind: TopicKind,
    pub name: String,
}

/// Later releases may add kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TopicKind {
    Row,
    Service,
    Tool,
    Command,
    Skill,
    Route,
    Client,
    Path,
    Package,
    Test,
}

impl Code {
    /// The verdict that this code causes as an error.
    pub fn verdict(self) -> Verdict {
        if self == Self::RunFlaky { Verdict::Flaky } else { self.blame().verdict() }
    }

    pub fn blame(self) -> Blame {
        self.entry().blame
    }

    /// A diagnostic with this code's usual severity and fix.
    pub fn because(self, message: impl Into<String>) -> Diagnostic {
        let entry = self.entry();
        Diagnostic {
            code: self,
            severity: entry.severity,
            message: message.into(),
            fix: entry.fix.to_owned(),
            evidence: Vec::new(),
            details: Box::default(),
        }
    }
}

impl Diagnostic {
    /// Something that the user gave cannot be used.
    pub fn input(cause: impl Display, fix: impl Display) -> Self {
        Code::InputInvalid.because(cause.to_string()).with_fix(fix.to_string())
    }

    pub fn machine(cause: impl Display) -> Self {
        Code::MachineFailed.because(cause.to_string())
    }

    /// For a file that the user named.
    pub fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::input(format!("cannot read {}: {cause}", path.display()), "check the path, and that you may read it")
    }

    /// For a file that the user named.
    pub fn unwritable(path: &Path, cause: impl Display) -> Self {
        let fix = "check the path, its permissions and the free space";
        Self::input(format!("cannot write {}: {cause}", path.display()), fix)
    }

    /// For a file of our own, in the run directory or the cache.
    pub fn no_storage(path: &Path, cause: impl Display) -> Self {
        Code::RunStorage.because(format!("cannot write {}: {cause}", path.display()))
    }

    pub fn no_temporary_storage(cause: impl Display) -> Self {
        Self::no_storage(&std::env::temp_dir(), cause)
            .with_fix("free some space there, or point TMPDIR at another directory")
    }

    /// Ends the message with what another program said, and reads the stack in that.
    pub fn quoting(mut self, words: impl AsRef<str>) -> Self {
        let words = words.as_ref();
        self.message.extend((!words.is_empty()).then(|| format!(": {words}")));
        self.details.stack.extend(words.lines().filter_map(Location::of_stack_line));
        self.details.quoted = words.to_owned();
        self
    }

    /// Reads the stack in a text, and leaves the message as it is. A text with no stack changes nothing.
    pub fn with_stack(mut self, text: &str) -> Self {
        let stack: Vec<_> = text.lines().filter_map(Location::of_stack_line).collect();
        if !stack.is_empty() {
            self.details.stack = stack;
        }
        self
    }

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

    pub fn with_values(mut self, expected: impl Display, actual: impl Display) -> Self {
        self.details.expected = Some(expected.to_string());
        self.details.actual = Some(actual.to_string());
        self
    }

    pub fn about(mut self, kind: TopicKind, name: impl Into<String>) -> Self {
        self.details.about.push(Topic { kind, name: name.into() });
        self
    }

    pub fn about_each(self, kind: TopicKind, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        names.into_iter().fold(self, |diagnostic, name| diagnostic.about(kind, name))
    }

    /// Points at a place in the plugin.
    pub fn at(mut self, location: Location) -> Self {
        self.details.location = Some(location);
        self
    }

    /// Points at a key of the scenario, such as `exercise[0].expect`.
    pub fn at_key(mut self, key: impl Into<String>) -> Self {
        self.details.scenario_key = Some(key.into());
        self
    }

    /// Takes its key as one inside `owner`. With none, it points at `own_key` there.
    pub fn under_key(self, owner: &str, own_key: &str) -> Self {
        let key = format!("{owner}.{}", self.details.scenario_key.as_deref().unwrap_or(own_key));
        self.at_key(key)
    }

    /// Puts words in front of the message.
    pub fn after(self, words: impl Display) -> Self {
        Self { message: format!("{words}{}", self.message), ..self }
    }

    /// Says when it happened, such as "on the second boot".
    pub fn when(self, occasion: &str) -> Self {
        if occasion.is_empty() { self } else { self.after(format_args!("{occasion}, ")) }
    }

    /// The same facts under another code, with that code's severity and fix.
    pub fn recoded(self, code: Code) -> Self {
        Self { evidence: self.evidence, details: self.details, ..code.because(self.message) }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn blames_plugin(&self) -> bool {
        matches!(self.code.blame(), Blame::Plugin(_))
    }

    pub fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// Its place in the plugin, or else in the scenario. The functions respell the path of each, or rule it out.
    pub fn place(
        &self,
        in_plugin: impl Fn(&str) -> Option<String>,
        in_scenario: impl Fn(&str) -> Option<String>,
    ) -> Option<Location> {
        let respelt = |place: &Option<Location>, spell: &dyn Fn(&str) -> Option<String>| {
            place.as_ref().and_then(|place| Some(Location { file: spell(&place.file)?, ..place.clone() }))
        };
        respelt(&self.details.location, &in_plugin).or_else(|| respelt(&self.details.scenario, &in_scenario))
    }

    /// The names of this kind that it is about.
    pub fn names(&self, kind: TopicKind) -> impl Iterator<Item = &str> {
        self.details.about.iter().filter(move |topic| topic.kind == kind).map(|topic| topic.name.as_str())
    }
}

/// The short form, for a reader that has no room for a drawing.
impl Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.details.location.as_ref().or(self.details.scenario.as_ref()) {
            write!(formatter, "{place}: ")?;
        }
        write!(formatter, "{}\nfix: {}", self.message, self.fix)
    }
}

impl std::error::Error for Diagnostic {}
