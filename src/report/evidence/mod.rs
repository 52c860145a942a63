//! The run directory. Only this module writes there, under names of its own choosing, and all text is cleaned first.

pub mod exhibits;
mod log;
mod redacting;
mod run_dir;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
pub use run_dir::RunDir;
use serde::Serialize;

use crate::support::diagnostic::Diagnostic;
use crate::support::redact::{Canary, Encoding, GivenSecret, Redact, Redactor};
use crate::support::text::sanitise;

/// The host quotes a setting after these words, when a row's schema refuses it. That is not the plugin's doing.
const HOST_REFUSAL: &str = " but got ";

/// One attempt's `logs/` and `evidence/`. A failed write is kept for `take_failure`, so callers need not check each.
#[derive(Clone)]
pub struct Evidence(Arc<Shared>);

struct Shared {
    directory: PathBuf,
    redactor: Redactor,
    canary: Canary,
    watched: Vec<GivenSecret>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    files: Vec<String>,
    logs: u32,
    failure: Option<Diagnostic>,
    leaks: BTreeSet<(String, Encoding)>,
    printed: BTreeSet<Printed>,
}

/// The secrets that a run knows by their values.
#[derive(Default)]
pub struct Secrets {
    pub hidden: Vec<String>,
    /// Those of them that the plugin is given, and must not print.
    pub watched: Vec<GivenSecret>,
}

/// A watched secret, by its key in the scenario, and a log or another place that holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Printed {
    pub key: String,
    pub place: String,
}

impl Evidence {
    pub fn new(directory: PathBuf, secrets: &Secrets) -> Self {
        let canary = Canary::generate();
        let redactor = Redactor::new(secrets.hidden.iter().cloned().chain([canary.value().to_owned()]));
        Self(Arc::new(Shared {
            directory,
            redactor,
            canary,
            watched: secrets.watched.clone(),
            state: Mutex::default(),
        }))
    }

    pub fn canary(&self) -> &Canary {
        &self.0.canary
    }

    /// Without terminal escapes and secrets.
    pub fn clean(&self, text: &str) -> String {
        self.0.redactor.redact(&sanitise(text))
    }

    /// The same value, with no secret in any of its strings.
    pub fn redacted<T: Redact>(&self, value: T) -> T {
        self.0.redactor.redacted(value)
    }

    /// Each of the `save` functions returns the path relative to the run directory.
    pub fn save_text(&self, name: &str, text: &str) -> String {
        self.save_bytes(name, self.clean(text).as_bytes())
    }

    pub fn save_json(&self, name: &str, value: &impl Serialize) -> String {
        let json = self.redacted(serde_json::to_value(value).unwrap_or_default());
        self.save_bytes(name, format!("{json:#}\n").as_bytes())
    }

    pub fn save_bytes(&self, name: &str, bytes: &[u8]) -> String {
        self.save_at(format!("evidence/{name}"), bytes)
    }

    /// For a file that other tools look for beside the reports.
    pub fn save_beside_reports(&self, name: &str, text: &str) -> String {
        self.save_at(name.to_owned(), self.clean(text).as_bytes())
    }

    fn save_at(&self, path: String, bytes: &[u8]) -> String {
        if let Some(mut file) = self.create(&path) {
            self.note(&path, io::Write::write_all(&mut file, bytes));
        }
        path
    }

    /// Looks for the canary and the watched secrets in something that plugin code produced, before it is redacted.
    pub fn search_for_leaks(&self, place: &str, bytes: &[u8]) {
        if let Some(encoding) = self.canary().find(bytes) {
            self.0.state.lock().leaks.insert((place.to_owned(), encoding));
        }
        let text = LazyCell::new(|| String::from_utf8_lossy(bytes));
        for secret in &self.0.watched {
            if secret.is_in(&text) && text.lines().any(|line| secret.is_in(line) && !line.contains(HOST_REFUSAL)) {
                self.0.state.lock().printed.insert(Printed { key: secret.key.clone(), place: place.to_owned() });
            }
        }
    }

    pub fn printed_secrets(&self) -> Vec<Printed> {
        self.0.state.lock().printed.iter().cloned().collect()
    }

    pub fn canary_leaks(&self) -> Vec<(String, Encoding)> {
        self.0.state.lock().leaks.iter().cloned().collect()
    }

    /// In the order in which they were created.
    pub fn files(&self) -> Vec<String> {
        self.0.state.lock().files.clone()
    }

    pub fn take_failure(&self) -> Option<Diagnostic> {
        self.0.state.lock().failure.take()
    }

    /// Deletes all that was written, for an attempt that starts again.
    pub fn discard(&self) {
        for path in std::mem::take(&mut *self.0.state.lock()).files {
            let _ = fs::remove_file(self.0.directory.join(path));
        }
    }

    fn create(&self, path: &str) -> Option<fs::File> {
        let full = self.0.directory.join(path);
        let file =
            self.note(path, full.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::File::create(&full)))?;
        let files = &mut self.0.state.lock().files;
        if !files.iter().any(|known| known == path) {
            files.push(path.to_owned());
        }
        Some(file)
    }

    fn note<T>(&self, path: &str, outcome: io::Result<T>) -> Option<T> {
        if let Err(error) = &outcome {
            self.0.state.lock().failure.get_or_insert(Diagnostic::no_storage(&self.0.directory.join(path), error));
        }
        outcome.ok()
    }
}
