//! The `config` of the bundle's row. A setting that is not known is refused, since it may be a misspelt guard.

use rmcp::model::Implementation;
use serde::Deserialize;
use serde_json::Value;

use super::Policy;
use super::server::identity;
use crate::mcp::panel::row_settings;
use crate::support::diagnostic::Diagnostic;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RowSettings {
    pub allowlist: Option<Vec<String>>,
    denylist: Option<Vec<String>>,
    server_info: Option<ServerInfo>,
    // The row itself acts on these.
    #[serde(rename = "path")]
    _path: Option<String>,
    #[serde(rename = "workspace")]
    _workspace: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with name and version")]
struct ServerInfo {
    name: Option<String>,
    version: Option<String>,
    title: Option<String>,
}

impl RowSettings {
    pub fn read(config: Value) -> Result<Self, Diagnostic> {
        row_settings("dsh-test-bridge", config)
    }

    pub fn policy(&self) -> Policy {
        Policy::new(self.allowlist.clone(), None).denying(self.denylist.clone().unwrap_or_default())
    }

    pub fn identity(&self) -> Implementation {
        let (ServerInfo { name, version, title }, own) = (self.server_info.clone().unwrap_or_default(), identity());
        let mut identity = Implementation::new(name.unwrap_or(own.name), version.unwrap_or(own.version));
        identity.title = title;
        identity
    }
}
