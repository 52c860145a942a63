//! Findings v1: the diagnostics of a run, each with its stage.

use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StageId;
use crate::support::diagnostic::Diagnostic;

/// A failed check or a warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    pub stage: StageId,
}

/// The content of `findings.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    #[schemars(extend("const" = 1))]
    pub schema_version: u32,
    pub findings: Vec<Finding>,
}

impl Diagnostic {
    pub fn in_stage(self, stage: StageId) -> Finding {
        Finding { diagnostic: self, stage }
    }
}

impl Deref for Finding {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        &self.diagnostic
    }
}

impl DerefMut for Finding {
    fn deref_mut(&mut self) -> &mut Diagnostic {
        &mut self.diagnostic
    }
}
