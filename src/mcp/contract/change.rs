//! One difference between two contracts.

use serde::Serialize;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// A call that worked may now fail
    Breaking,
    /// Calls still work, but a model may act differently
    Dangerous,
    /// Something is added or eased
    Minor,
    /// Only words changed
    Info,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    #[serde(rename = "kind")]
    pub tier: Tier,
    pub rule: &'static str,
    /// The tool's name.
    pub subject: String,
    pub message: String,
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Breaking, Self::Dangerous, Self::Minor, Self::Info];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Breaking => "breaking",
            Self::Dangerous => "dangerous",
            Self::Minor => "minor",
            Self::Info => "info",
        }
    }

    pub fn count(self, changes: &[Change]) -> usize {
        changes.iter().filter(|change| change.tier == self).count()
    }

    /// Whether these changes fail a gate that is set at this tier.
    pub fn stops(self, changes: &[Change]) -> bool {
        changes.iter().any(|change| change.tier <= self)
    }
}
