//! How much of the plugin a run has used, and what the plugin costs its users.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What was used, of what the plugin adds. Later releases may add keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub tools: Share,
    pub commands: Share,
    pub routes: Share,
    pub settings_pages: Share,
    pub tabs: Share,
    /// The tools and commands that were called and did not succeed once.
    pub never_succeeded: Vec<Unsuccessful>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub added: usize,
    pub used: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unsuccessful {
    /// A command's starts with its slash.
    pub name: String,
    pub error: String,
}

/// What the plugin costs its users. A key is absent if it was not measured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Costs {
    /// How many more characters the first request of a turn has than without the plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_characters: Option<i64>,
    /// The first boot with the plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boot_ms: Option<u64>,
    /// The boot after its removal, in the same sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bare_boot_ms: Option<u64>,
}
