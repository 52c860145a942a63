//! The run directory. Only this module writes there, under names of its own choosing, and all text is cleaned first.

pub mod exhibits;
mod log;
mod run_dir;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

pub use run_dir::RunDir;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::diagnostic::Diagnostic;
use crate::support::redact::{Canary, Encoding, Redactor};
use crate::support::text::sanitise;

/// One attempt's `logs/` and `evidence/`. A failed write is kept for `take_failure`, so callers need not check each.
#[derive(Clone)]
pub struct Evidence(Arc<Shared>);

struct Shared {
    directory: PathBuf,
    redactor: Redactor,
    canary: Canary,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    files: Vec<String>,
    logs: u32,
    failure: Option<Diagnostic>,
    leaks: BTreeSet<(String, Encoding)>,
}

impl Evidence {
    pub fn new(directory: PathBuf, secrets: &[String]) -> Self {
        let canary = Canary::generate();
        let redactor = Redactor::new(secrets.iter().cloned().chain([canary.value().to_owned()]));
        Self(Arc::new(Shared { directory, redactor, canary, state: Mutex::default() }))
    }

    pub fn canary(&self) -> &Canary {
        &self.0.canary
    }

    /// Without terminal escapes and secrets.
    pub fn clean(&self, text: &str) -> String {
        self.0.redactor.redact(&sanitise(text))
    }

    /// The same value, with no secret in any of its strings.
    pub fn redacted<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        serde_json::from_value(self.redacted_json(&value)).unwrap_or(value)
    }

    fn redacted_json(&self, value: &impl Serialize) -> serde_json::Value {
        let mut json = serde_json::to_value(value).unwrap_or_default();
        self.0.redactor.redact_json(&mut json);
        json
    }

    /// Each of the `save` functions returns the path relative to the run directory.
    pub fn save_text(&self, name: &str, text: &str) -> String {
        self.save_bytes(name, self.clean(text).as_bytes())
    }

    pub fn save_json(&self, name: &str, value: &impl Serialize) -> String {
        self.save_bytes(name, format!("{:#}\n", self.redacted_json(value)).as_bytes())
    }

    pub fn save_bytes(&self, name: &str, bytes: &[u8]) -> String {
        let path = format!("evidence/{name}");
        if let Some(mut file) = self.create(&path) {
            self.note(&path, io::Write::write_all(&mut file, bytes));
        }
        path
    }

    /// Looks for the canary in something that plugin code produced, before it is redacted.
    pub fn search_for_canary(&self, place: &str, bytes: &[u8]) {
        if let Some(encoding) = self.canary().find(bytes) {
            self.state().leaks.insert((place.to_owned(), encoding));
        }
    }

    pub fn canary_leaks(&self) -> Vec<(String, Encoding)> {
        self.state().leaks.iter().cloned().collect()
    }

    /// In the order in which they were created.
    pub fn files(&self) -> Vec<String> {
        self.state().files.clone()
    }

    pub fn take_failure(&self) -> Option<Diagnostic> {
        self.state().failure.take()
    }

    /// Deletes all that was written, for an attempt that starts again.
    pub fn discard(&self) {
        for path in std::mem::take(&mut *self.state()).files {
            let _ = fs::remove_file(self.0.directory.join(path));
        }
    }

    fn create(&self, path: &str) -> Option<fs::File> {
        let full = self.0.directory.join(path);
        let file =
            self.note(path, full.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::File::create(&full)))?;
        let files = &mut self.state().files;
        if !files.iter().any(|known| known == path) {
            files.push(path.to_owned());
        }
        Some(file)
    }

    fn note<T>(&self, path: &str, outcome: io::Result<T>) -> Option<T> {
        if let Err(error) = &outcome {
            self.state().failure.get_or_insert(Diagnostic::no_storage(&self.0.directory.join(path), error));
        }
        outcome.ok()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
