//! A host's tools as an MCP server. The sandbox and the bundle's row both come here, so neither can be laxer.

mod policy;
pub mod server;
mod settings;
pub mod web;

use std::sync::Arc;

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Map, Value};

pub use self::policy::{Access, Policy, is_denied};
pub use self::settings::RowSettings;
use crate::dsh::{Tool, Toolbox};

#[derive(Clone)]
pub struct Bridge {
    pub toolbox: Toolbox,
    pub policy: Arc<Policy>,
}

/// Why a call never reached its tool.
pub enum Refused {
    /// It is absent, or the policy hides it.
    Unknown(String),
    Host(String),
}

impl Bridge {
    /// As they are now, in the order of their names.
    pub async fn tools(&self) -> Result<Vec<Tool>, String> {
        let mut tools = self.toolbox.list().await?;
        tools.retain(|tool| self.policy.exposes(&tool.name));
        tools.sort_by(|first, second| first.name.cmp(&second.name));
        Ok(tools)
    }

    /// `name` is the host's. To drop the future cancels the call.
    pub async fn call(&self, name: &str, arguments: Map<String, Value>) -> Result<CallToolResult, Refused> {
        if !self.tools().await.map_err(Refused::Host)?.iter().any(|tool| tool.name == name) {
            let cause = match self.policy.access(name) {
                Access::NeverServed => "is never served",
                Access::Denied => "is on the denylist",
                Access::Allowed | Access::Unlisted => "is not on the allowlist, or the host lacks it",
            };
            return Err(Refused::Unknown(format!("the tool {name} {cause}")));
        }
        let result = self.toolbox.run(name, arguments).await.map_err(Refused::Host)?;
        let unreadable =
            |error| CallToolResult::error(vec![ContentBlock::text(format!("the result is malformed: {error}"))]);
        Ok(serde_json::from_value(result).unwrap_or_else(unreadable))
    }
}
