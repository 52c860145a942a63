//! The stand-in for newer hosts: the usual host, with `tests/stand-in/preload.cjs` loaded before it.

use serde_json::json;

#[derive(Clone, Copy)]
pub struct StandIn {
    tools: &'static str,
    without: Option<&'static str>,
}

impl StandIn {
    /// The newest API that could be read.
    pub const NEWEST: Self = Self { tools: "roots", without: None };
    /// With the tool API of 0.2.2.
    pub const EXECUTOR: Self = Self { tools: "executor", without: None };

    pub fn without(capability: &'static str) -> Self {
        Self { without: Some(capability), ..Self::NEWEST }
    }

    pub fn script(self) -> String {
        let settings = json!({ "tools": self.tools, "without": self.without });
        format!("globalThis.standInSettings = {settings}\n{}", include_str!("../../stand-in/preload.cjs"))
    }
}
