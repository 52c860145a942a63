//! Who is to blame, and the verdict that follows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    Flaky,
    Unsupported,
    Invalid,
    InfrastructureError,
}

impl Verdict {
    /// The one order of verdicts. Of several, the one with the lowest rank stands for the whole.
    pub fn rank(self) -> u8 {
        match self {
            Self::Invalid => 0,
            Self::InfrastructureError => 1,
            Self::Failed => 2,
            Self::Flaky => 3,
            Self::Unsupported => 4,
            Self::Passed => 5,
        }
    }

    /// With none, it is a pass.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        verdicts.into_iter().min_by_key(|verdict| verdict.rank()).unwrap_or(Self::Passed)
    }

    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Invalid => 2,
            Self::InfrastructureError => 3,
            Self::Unsupported => 4,
            Self::Flaky => 5,
        }
    }
}

/// `dsh` and `infrastructure` blame the host and the machine; the others blame the plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Assertion,
    Subject,
    Dsh,
    Infrastructure,
    Timeout,
    Cleanup,
}

/// Whose fault a finding is. This decides the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Plugin(FailureKind),
    Host,
    Machine,
    Input,
    /// Nobody's: something that was asked for cannot be checked.
    Unsupported,
}

impl Blame {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Plugin(_) => Verdict::Failed,
            Self::Host | Self::Machine => Verdict::InfrastructureError,
            Self::Input => Verdict::Invalid,
            Self::Unsupported => Verdict::Unsupported,
        }
    }

    pub fn failure_kind(self) -> Option<FailureKind> {
        match self {
            Self::Plugin(kind) => Some(kind),
            Self::Host => Some(FailureKind::Dsh),
            Self::Machine => Some(FailureKind::Infrastructure),
            Self::Input => Some(FailureKind::Subject),
            Self::Unsupported => None,
        }
    }
}
