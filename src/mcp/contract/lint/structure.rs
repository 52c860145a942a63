//! Whether a client can use what a server lists.

use std::collections::HashSet;

use serde_json::Value;

use super::Level::{Error, Warn};
use super::{Remark, members};
use crate::mcp::contract::{Catalog, validator};
use crate::support::text::excerpt;

pub fn of_catalog(catalog: &Catalog) -> Vec<Remark> {
    let (mut remarks, mut names) = (Vec::new(), HashSet::new());
    for tool in catalog.list("tools").into_iter().flatten() {
        let name = tool["name"].as_str().unwrap_or_default();
        let mut add = |level, code, message: &str| remarks.push(Remark::new(level, code, name, message));
        if !names.insert(name) {
            add(Error, "CAS-C001", "another tool has this name");
        }
        if !(1..=128).contains(&name.len())
            || !name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it))
        {
            add(Warn, "CAS-C002", "the name is not 1 to 128 letters, digits, `_`, `.` or `-`");
        }
        if tool["description"].as_str().is_none_or(|text| text.trim().is_empty()) {
            add(Warn, "CAS-C003", "there is no description");
        }
        match &tool["inputSchema"] {
            Value::Null => add(Error, "CAS-C004", "there is no inputSchema"),
            schema => {
                bad_header(schema, true, &mut HashSet::new()).inspect(|it| add(Warn, "CAS-C008", it));
            }
        }
        for member in ["inputSchema", "outputSchema"].into_iter().filter(|member| !tool[member].is_null()) {
            let error = validator(&tool[member], false).err();
            error.inspect(|it| add(Error, "CAS-C005", &format!("{member} does not compile: {}", excerpt(it, 300))));
        }
    }
    for (field, code) in [("resources", "CAS-C006"), ("resourceTemplates", "CAS-C006"), ("prompts", "CAS-C007")] {
        if let Some(Err(cause)) = catalog.lists.get(field) {
            remarks.push(Remark::new(Warn, code, field, format!("they are advertised, and cannot be listed: {cause}")));
        }
    }
    remarks
}

/// `taken` holds the header names so far, in lower case. `is_reachable` is whether only `properties` lead here.
fn bad_header(schema: &Value, is_reachable: bool, taken: &mut HashSet<String>) -> Option<String> {
    if let Some(mark) = schema.get("x-mcp-header") {
        let name = mark.as_str().unwrap_or_default();
        let fault = if !is_reachable {
            Some("is below a keyword other than properties")
        } else if hyper::header::HeaderName::try_from(name).is_err() {
            Some("is no header name")
        } else if !taken.insert(name.to_ascii_lowercase()) {
            Some("is used twice")
        } else {
            let is_plain = ["string", "integer", "boolean"].iter().any(|plain| schema["type"] == *plain);
            (!is_plain).then_some("is on a parameter that is not a string, an integer or a boolean")
        };
        if let Some(fault) = fault {
            return Some(format!("x-mcp-header {} {fault}", excerpt(&mark.to_string(), 80)));
        }
    }
    members(schema).find_map(|(keyword, inner)| match keyword.as_str() {
        "properties" => members(inner).find_map(|(_, property)| bad_header(property, is_reachable, taken)),
        "default" | "const" | "enum" | "examples" => None,
        _ => bad_header(inner, false, taken),
    })
}
