//! All that a server lists.

use std::collections::HashMap;

use serde_json::Value;

use crate::mcp::cassette::{Cassette, Era, Frame, Redaction};
use crate::mcp::{DISCOVER, METHOD_NOT_FOUND};
use crate::support::text::excerpt;

#[derive(Default)]
pub struct Catalog {
    pub server: Value,
    pub protocol_version: String,
    pub instructions: Value,
    /// By field: the items as they were sent, or why they could not be listed. Absent if they were not asked for.
    pub lists: HashMap<&'static str, Result<Vec<Value>, String>>,
    /// Why some answers could be read only in part.
    pub unreadable: Vec<String>,
}

impl Catalog {
    /// Each list's method, the field of its result, and the capability that advertises it.
    pub const LISTS: [(&str, &str, &str); 4] = [
        ("tools/list", "tools", "tools"),
        ("prompts/list", "prompts", "prompts"),
        ("resources/list", "resources", "resources"),
        ("resources/templates/list", "resourceTemplates", "resources"),
    ];

    /// Of each list, the last that the recorded session read to its end.
    pub fn of_cassette(cassette: &Cassette) -> Self {
        let mut catalog = Self::default();
        for (request, response) in cassette.calls() {
            let is_greeting = ["initialize", DISCOVER].contains(&request.frame.method());
            if let Some(welcome) = response.filter(|it| is_greeting && !it.frame.is_error()) {
                let greeting = catalog.result_of("the greeting", &welcome.frame);
                catalog.take_greeting(&greeting);
            }
        }
        for (method, field, _) in Self::LISTS {
            let list = catalog.recorded_list(cassette, method, field);
            catalog.lists.extend(list.map(|list| (field, list)));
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

    /// Notes it if a part cannot be read. `what` is for that note.
    pub fn result_of(&mut self, what: &str, response: &Frame) -> Value {
        self.unreadable.extend(response.unreadable().map(|cause| format!("{what} {cause}")));
        response.value_at(&["result"])
    }

    /// `None` if they were not listed.
    pub fn list(&self, field: &str) -> Option<&[Value]> {
        self.lists.get(field)?.as_deref().ok()
    }

    fn recorded_list(&mut self, cassette: &Cassette, method: &str, field: &str) -> Option<Result<Vec<Value>, String>> {
        // By the cursor that leads on, since the pages of two sessions may be interleaved.
        let (mut unfinished, mut whole, mut fault) = (HashMap::<String, Vec<Value>>::new(), None, None);
        for (request, response) in cassette.calls().filter(|(request, _)| request.frame.method() == method) {
            let cursor = request.frame.value_at(&["params", "cursor"]);
            let Some(response) = response.map(|it| &it.frame).filter(|it| !it.is_error()) else {
                let error = response
                    .and_then(|it| it.frame.at(&["error"]))
                    .map(|it| excerpt(&Redaction::default().json(it), 200));
                if cursor.is_null() && response.is_some_and(|it| it.frame.error_code() == Some(METHOD_NOT_FOUND)) {
                    whole.get_or_insert_default();
                }
                let how = error.map_or("has no answer".to_owned(), |error| format!("was refused: {error}"));
                fault = Some(format!("{method} at line {} {how}", request.line));
                continue;
            };
            let result = self.result_of(&format!("the answer to {method} at line {}", request.line), response);
            let earlier = if cursor.is_null() { Some(Vec::new()) } else { unfinished.remove(&cursor.to_string()) };
            let how = match (earlier, result[field].as_array(), &result["nextCursor"]) {
                (_, None, _) => format!("has no list of {field}"),
                (None, ..) => "is a page of a list whose start was not fetched".to_owned(),
                (Some(earlier), Some(page), Value::Null) => {
                    whole = Some([earlier, page.clone()].concat());
                    continue;
                }
                (Some(mut earlier), Some(page), next) => {
                    earlier.extend_from_slice(page);
                    unfinished.insert(next.to_string(), earlier);
                    "names a further page, which was not fetched".to_owned()
                }
            };
            fault = Some(format!("the answer to {method} at line {} {how}", request.line));
        }
        whole.map(Ok).or(fault.map(Err))
    }
}
