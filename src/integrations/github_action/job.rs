//! The job that a step runs in: its variables, outputs, log and summary.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use crate::report::output::github;
use crate::support::diagnostic::{Diagnostic, Severity, Verdict};
use crate::support::text::plain_lines;

pub struct Job {
    pub env: BTreeMap<String, String>,
    /// Emptied by the runner after each job.
    pub temporary: PathBuf,
    outputs: PathBuf,
    summary: RefCell<String>,
}

impl Job {
    pub fn new(env: BTreeMap<String, String>) -> Result<Self, Diagnostic> {
        let path = |name: &str| {
            env.get(name).filter(|path| !path.is_empty()).map(PathBuf::from).ok_or_else(|| {
                Diagnostic::input(
                    format!("{name} is not set, and `dsh-test action` is only for the steps of the GitHub Action"),
                    "run dsh-test itself; to test a directory named action, write ./action",
                )
            })
        };
        Ok(Self { outputs: path("GITHUB_OUTPUT")?, temporary: path("RUNNER_TEMP")?, summary: RefCell::default(), env })
    }

    /// Empty if it is not set, as the runner passes an absent input.
    pub fn variable(&self, name: &str) -> &str {
        self.env.get(name).map_or("", |value| value.trim())
    }

    pub fn input(&self, name: &str) -> &str {
        self.variable(&format!("INPUT_{}", name.to_uppercase().replace('-', "_")))
    }

    pub fn set_output(&self, name: &str, value: &str) -> Result<(), Diagnostic> {
        // No value can hold a delimiter that is chosen after it.
        let delimiter = format!("end-{:032x}", fastrand::u128(..));
        append(&self.outputs, &format!("{name}<<{delimiter}\n{value}\n{delimiter}\n"))
            .map_err(|error| Diagnostic::machine(format!("cannot write to {}: {error}", self.outputs.display())))
    }

    /// The verdict does not depend on it.
    pub fn summarise(&self, markdown: &str) {
        self.summary.borrow_mut().push_str(markdown);
        if let Err(error) = append(self.variable("GITHUB_STEP_SUMMARY"), markdown) {
            self.warn(&format!("the job summary cannot be written: {error}"));
        }
    }

    /// All that this step has added to the job's summary.
    pub fn summary(&self) -> String {
        self.summary.borrow().clone()
    }

    pub fn say(&self, text: &str) {
        self.command(&plain_lines(text));
    }

    /// `line` comes from `report::output::github`.
    pub fn command(&self, line: &str) {
        let _ = writeln!(std::io::stdout(), "{line}");
    }

    pub fn warn(&self, text: &str) {
        self.command(&github::annotation(Severity::Warning, text));
    }

    pub fn refuse(&self, error: &Diagnostic) -> Verdict {
        let (text, verdict) = (error.to_string(), error.code.verdict());
        self.command(&github::annotation(Severity::Error, &text));
        self.summarise(&github::refusal_summary(verdict, &text));
        verdict
    }
}

fn append(file: impl AsRef<std::path::Path>, text: &str) -> std::io::Result<()> {
    OpenOptions::new().create(true).append(true).open(file)?.write_all(text.as_bytes())
}
