//! Reads all that a server lists. What could not be read is never taken for an empty list.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Client;
use crate::mcp::METHOD_NOT_FOUND;
use crate::mcp::cassette::Frame;
use crate::mcp::contract::Catalog;
use crate::support::diagnostic::Diagnostic;

const MAX_PAGES: usize = 1000;

/// The error response to one of a list's pages, and whether that was the first.
struct Refusal(Frame, bool);

impl Client {
    /// The tools, and with `is_whole` also the other lists that the server advertises.
    pub async fn catalog(&mut self, is_whole: bool) -> Result<Catalog, Diagnostic> {
        let mut catalog = Catalog::default();
        let greeting = self.welcome.as_ref().map(|it| catalog.result_of("the greeting", it)).unwrap_or_default();
        catalog.take_greeting(&greeting);
        for (method, field, capability) in Catalog::LISTS {
            // Some servers have tools, and do not say so.
            let is_advertised = greeting["capabilities"].get(capability).is_some();
            if field != "tools" && !(is_whole && is_advertised) {
                continue;
            }
            // Templates have no capability of their own, so any server may lack that method.
            let may_lack = !is_advertised || field == "resourceTemplates";
            let items = match self.list(method, field, &mut catalog).await? {
                Ok(items) => Ok(items),
                Err(Refusal(it, true)) if may_lack && it.error_code() == Some(METHOD_NOT_FOUND) => Ok(Vec::new()),
                Err(Refusal(it, _)) if field == "tools" => return Err(self.refusal(method, &it)),
                Err(Refusal(it, _)) => Err(self.refusal(method, &it).message),
            };
            catalog.lists.insert(field, items);
        }
        Ok(catalog)
    }

    /// Every page of it.
    async fn list(
        &mut self,
        method: &str,
        field: &str,
        catalog: &mut Catalog,
    ) -> Result<Result<Vec<Value>, Refusal>, Diagnostic> {
        let (mut items, mut cursor, mut cursors) = (Vec::new(), Value::Null, HashSet::new());
        loop {
            let params = (!cursor.is_null()).then(|| json!({ "cursor": cursor }).to_string());
            let response = self.request(method, params.as_deref()).await?;
            if response.is_error() {
                return Ok(Err(Refusal(response, cursor.is_null())));
            }
            let mut result = catalog.result_of(&format!("the answer to {method}"), &response);
            let missing = || self.error(&format!("answered {method} with no list of {field}"), "mend the server");
            let page = result[field].as_array().ok_or_else(missing)?;
            // Some servers write an empty cursor for none, and then start again.
            if cursor == "" && !page.is_empty() && items.starts_with(page) {
                return Ok(Ok(items));
            }
            items.extend_from_slice(page);
            let is_spent = page.is_empty() && cursor == "" && result["nextCursor"] == "";
            cursor = result["nextCursor"].take();
            if cursor.is_null() || is_spent {
                return Ok(Ok(items));
            }
            if !cursors.insert(cursor.to_string()) || cursors.len() >= MAX_PAGES {
                let cause = format!("gives pages of {method} without end");
                return Err(self.error(&cause, "leave nextCursor out of the last"));
            }
        }
    }
}
