//! The user's secrets, learnt so that they can be kept out of the sandbox and the reports.

use std::collections::BTreeSet;
use std::path::Path;

use super::read_settings;
use crate::dsh::model::MODEL_KEY_VARIABLE;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::Env;
use crate::support::redact::names::{Naming, is_secret_setting, naming};
use crate::support::redact::{StandIns, credentials};

const STORE_FILE: &str = ".credentials.yaml";
const VARIABLES_FILE: &str = ".env";

#[derive(Clone, Default)]
pub struct Credentials {
    pub values: BTreeSet<String>,
    /// The names under which the user's host finds a secret, but for the model's key, which the sandbox has.
    pub keys: BTreeSet<String>,
    /// All the names in the home's `.env`. The sandbox has none of them.
    pub variables: BTreeSet<String>,
    /// All the names in the user's environment.
    exported: BTreeSet<String>,
}

impl Credentials {
    pub(super) fn of(home: &Path, profile: &Path, env: &Env) -> Self {
        // What cannot be read cannot reach the sandbox either.
        let read = |path: &Path| read_settings(path).ok().flatten().map(|(text, _)| text).unwrap_or_default();
        let mut found = Self { exported: env.keys().cloned().collect(), ..Self::default() };
        for (name, value) in assignments(&read(&home.join(STORE_FILE))) {
            found.note(name, value, if is_variable(name) { Naming::Secret } else { naming(name) });
        }
        for (name, value) in assignments(&read(&home.join(VARIABLES_FILE))) {
            found.variables.insert(name.to_owned());
            found.note(name, value, naming(name));
        }
        for (name, value) in env.iter().filter(|(name, _)| is_variable(name) && naming(name) >= Naming::Vague) {
            found.note(name, value, naming(name));
        }
        for file in ["package.json", "pnpm-workspace.yaml", ".npmrc"] {
            found.note_those_in(&read(&profile.join(file)));
        }
        found
    }

    pub fn stand_ins(&self) -> Result<StandIns, Diagnostic> {
        StandIns::new(&self.values).map_err(|_| {
            let fix = "move large secrets out of the patches, and refer to them with `!!js process.env.NAME`";
            Diagnostic::input("the home holds more secrets than can be searched for", fix)
        })
    }

    /// Whether a setting with this value only says where a secret is kept.
    pub(super) fn is_reference(&self, value: &str) -> bool {
        value == MODEL_KEY_VARIABLE || self.keys.contains(value) || self.variables.contains(value)
    }

    pub(super) fn is_set_only_for_user(&self, name: &str) -> bool {
        let is_in_sandbox = ["HOME", "PATH", "TMPDIR", "DSH_HOME", MODEL_KEY_VARIABLE].contains(&name);
        !is_in_sandbox && (self.is_reference(name) || self.exported.contains(name))
    }

    /// Those that show by their shape or their name.
    pub(super) fn note_those_in(&mut self, text: &str) {
        self.values.extend(credentials(text).filter_map(|range| text.get(range)).map(str::to_owned));
    }

    fn note(&mut self, name: &str, value: &str, naming: Naming) {
        self.note_those_in(value);
        if is_secret_setting(naming, value) && naming != Naming::Related {
            self.values.insert(value.to_owned());
            self.keys.extend((is_variable(name) && name != MODEL_KEY_VARIABLE).then(|| name.to_owned()));
        }
    }
}

/// Each `NAME=value` or `NAME: value`.
fn assignments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().map(|line| line.trim().trim_start_matches("export ")).filter(|it| !it.starts_with('#'));
    lines.filter_map(|line| line.split_once([':', '='])).filter_map(|(name, rest)| {
        let value = rest.split(" #").next()?.trim().trim_matches(['"', '\'']);
        (!value.is_empty()).then_some((name.trim().trim_matches(['"', '\'']), value))
    })
}

fn is_variable(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}
