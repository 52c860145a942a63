//! What a report says of several hosts: a matrix's cells, and the host that was upgraded from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Report, StageId};
use crate::support::diagnostic::Verdict;

/// One row of a matrix's summary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostResult {
    /// As `--dsh` takes it.
    pub host: String,
    pub verdict: Verdict,
    pub duration_ms: u64,
    /// The stage that explains the verdict.
    pub stage: Option<StageId>,
    /// That stage's summary.
    pub cause: Option<String>,
    /// Whether the plugin's `engines.dsh`, or else its peer ranges, cover the host. Null if it declares neither.
    pub declared: Option<bool>,
    /// The host's own `report.json`, relative to the run directory.
    pub report: String,
}

impl Report {
    /// The key in `environment` of the host that the run started on.
    pub const OLD_HOST: &str = "upgradedFrom";
    pub const HOST_ORIGIN: &str = "dshFrom";
    pub const HOST_WAS_CACHED: &str = "hostCached";

    /// As `--dsh` takes it.
    pub fn host(&self) -> String {
        let is_wheel = self.environment.facts.get(Self::HOST_ORIGIN).is_some_and(|origin| origin == "pypi");
        format!("{}{}", if is_wheel { "pypi:" } else { "" }, self.dsh.version)
    }

    pub fn has_built_host(&self) -> bool {
        self.environment.facts.get(Self::HOST_WAS_CACHED).is_some_and(|was_cached| was_cached == false)
    }

    pub fn is_matrix(&self) -> bool {
        !self.environment.hosts.is_empty()
    }

    pub fn old_host(&self) -> Option<&str> {
        self.environment.facts.get(Self::OLD_HOST)?.as_str()
    }
}
