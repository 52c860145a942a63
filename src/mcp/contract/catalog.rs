//! All that a server lists.

use std::collections::HashMap;

use serde_json::Value;

use crate::mcp::cassette::{Cassette, Era};

#[derive(Default)]
pub struct Catalog {
    pub server: Value,
    pub protocol_version: String,
    pub instructions: Value,
    /// By field: the items as they were sent, or why they could not be listed. Absent if they were not asked for.
    pub lists: HashMap<&'static str, Result<Vec<Value>, String>>,
}

impl Catalog {
    /// Each list's method, the field of its result, and the capability that advertises it.
    pub const LISTS: [(&str, &str, &str); 4] = [
        ("tools/list", "tools", "tools"),
        ("prompts/list", "prompts", "prompts"),
        ("resources/list", "resources", "resources"),
        ("resources/templates/list", "resourceTemplates", "resources"),
    ];

    /// What the recorded session listed last.
    pub fn of_cassette(cassette: &Cassette) -> Self {
        let mut catalog = Self::default();
        for (request, response) in cassette.calls() {
            let (method, Some(response)) = (request.frame.method(), response.filter(|it| !it.frame.is_error())) else {
                continue;
            };
            let result = || response.frame.value_at(&["result"]);
            if let Some((_, field, _)) = Self::LISTS.into_iter().find(|(known, ..)| *known == method) {
                let is_later_page = request.frame.value_at(&["params", "cursor"]).is_string();
                let earlier = catalog.lists.remove(field).filter(|_| is_later_page).and_then(Result::ok);
                let page = result()[field].as_array().cloned().unwrap_or_default();
                catalog.lists.insert(field, Ok([earlier.unwrap_or_default(), page].concat()));
            } else if method == "initialize" || method == "server/discover" {
                catalog.take_greeting(&result());
            }
        }
        catalog
    }

    /// Takes the result of `initialize` or of `server/discover`.
    pub fn take_greeting(&mut self, result: &Value) {
        let server = result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
        let version = result["protocolVersion"].as_str().unwrap_or(Era::MODERN_VERSION);
        (self.server, self.protocol_version) = (server.clone(), version.to_owned());
        self.instructions = result["instructions"].clone();
    }

    /// `None` if they were not listed.
    pub fn list(&self, field: &str) -> Option<&[Value]> {
        self.lists.get(field)?.as_deref().ok()
    }
}
