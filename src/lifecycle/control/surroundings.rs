//! What a scenario changes around the plugin. The control gets the same, so that its effects are not the plugin's.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::dsh::Dump;
use crate::scenario::Scenario;
use crate::support::diagnostic::{Blame, Code, Diagnostic};
use crate::support::text::list;

#[derive(Default, PartialEq, Serialize)]
pub struct Surroundings {
    pub env: BTreeMap<String, String>,
    /// The scenario's `config` for rows of the host, as a user's patch.
    pub settings: Vec<Value>,
}

impl Surroundings {
    pub fn of(scenario: &Scenario) -> Self {
        Self { env: scenario.env.clone().into_iter().collect(), settings: scenario.row_settings() }
    }

    /// Less the settings of rows that the bare host lacks.
    pub fn on(&self, bare: &Dump) -> Self {
        let settings = self.settings.iter().filter(|setting| setting["id"].as_str().is_some_and(|id| bare.has(id)));
        Self { env: self.env.clone(), settings: settings.cloned().collect() }
    }

    /// A part of the control's key in the cache.
    pub fn key(&self) -> String {
        json!(self).to_string()
    }

    /// For a failure of a host that works without these.
    pub fn blame(&self, problem: Diagnostic) -> Diagnostic {
        if problem.code.blame() == Blame::Machine || self.env.is_empty() {
            return problem;
        }
        let problem =
            problem.after(format!("with the scenario's {}, ", list(self.env.keys()))).recoded(Code::InputInvalid);
        problem
            .with_fix("under `env`, set only what the host can also run with after the plugin is removed")
            .at_key("env")
    }
}
