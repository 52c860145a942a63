//! What the DSH bundle's panels show and do. The bundle only carries these requests, and the page only draws the answers.

mod binding;
mod bridge;
mod calls;
mod echo;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::binding::Bindings;
use self::calls::Call;
use self::echo::McpServer;
use crate::dsh::Tool;
use crate::support::diagnostic::Diagnostic;

/// Of all this, the page chooses only `session`, `id` and `replaces`. The rest is the host's.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    Echo { settings: Value, session: String, servers: Vec<McpServer> },
    SaveSnapshot { settings: Value, id: String, replaces: bool },
    NoteCall { settings: Value, call: Call, arguments: Value },
    Bridge { settings: Value, address: String, bound_host: String, tools: Vec<Tool> },
    TestBridge { settings: Value, address: String },
}

impl Request {
    pub fn answer(self) -> Result<Value, Diagnostic> {
        match self {
            Self::Echo { settings, session, servers } => Ok(echo::view(&Bindings::read(settings)?, &session, &servers)),
            Self::SaveSnapshot { settings, id, replaces } => {
                echo::save_snapshot(Bindings::read(settings)?.with_id(&id)?, replaces)
            }
            Self::NoteCall { settings, call, arguments } => {
                call.note(&Bindings::read(settings)?, &arguments).map(|()| json!({}))
            }
            Self::Bridge { settings, address, bound_host, tools } => {
                bridge::status(settings, &address, &bound_host, tools)
            }
            Self::TestBridge { settings, address } => bridge::self_test(settings, &address),
        }
    }
}

/// Reads the `config` of one of the bundle's rows.
pub fn row_settings<T: DeserializeOwned + Default>(row: &str, config: Value) -> Result<T, Diagnostic> {
    serde_path_to_error::deserialize(config).map(Option::unwrap_or_default).map_err(|error| {
        Diagnostic::input(format!("the row {row} has a bad setting: {error}"), "correct its config in cordis.patch.yml")
    })
}
