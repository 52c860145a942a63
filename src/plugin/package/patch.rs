//! The loader patches that a bundle declares.

use serde_yaml::Value;

use crate::plugin::yaml::{self, YamlError};
use crate::support::text::decode;

#[derive(Debug)]
pub struct Row {
    /// Only if it is plain text.
    pub id: Option<String>,
    pub name: String,
    pub inject: Vec<String>,
    /// By itself or through its group.
    pub disabled: Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disabled {
    No,
    ByExpression,
    Always,
}

/// The rows that a patch file inserts.
pub fn parse(bytes: &[u8]) -> Result<Vec<Row>, YamlError> {
    let refused = |reason: String| YamlError { line: None, reason, is_certain: true };
    let Value::Sequence(patches) = yaml::parse(&decode(bytes))? else {
        return Err(refused("not a list of patches (write [] for none)".to_owned()));
    };
    let mut rows = Vec::new();
    for (patch, number) in patches.iter().zip(1..) {
        if !matches!(patch, Value::Mapping(_) | Value::Tagged(_)) {
            return Err(refused(format!("entry {number} is not a mapping")));
        }
        match patch.get("insert") {
            Some(Value::Sequence(inserted)) => collect_rows(inserted, Disabled::No, &mut rows),
            Some(Value::Mapping(_)) => return Err(refused(format!("`insert` of entry {number} is not a list"))),
            _ => {}
        }
    }
    Ok(rows)
}

fn collect_rows(entries: &[Value], group: Disabled, rows: &mut Vec<Row>) {
    for entry in entries {
        let may_be_set = |key| !matches!(entry.get(key), None | Some(Value::Null | Value::Bool(false)));
        let disabled = group.max(match entry.get("disabled") {
            Some(Value::Bool(true)) => Disabled::Always,
            _ if may_be_set("disabled") => Disabled::ByExpression,
            _ => Disabled::No,
        });
        if let Some(name) = entry.get("name").and_then(literal) {
            let inject = entry.get("inject").map(services).unwrap_or_default();
            let id = entry.get("id").filter(|id| matches!(id, Value::String(_))).and_then(literal);
            rows.push(Row { id, name, inject, disabled });
        }
        if let Some(Value::Sequence(children)) = entry.get("config").filter(|_| may_be_set("group")) {
            collect_rows(children, disabled, rows);
        }
    }
}

/// Unlike `as_str`, does not see through the tag of an expression.
fn literal(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn services(inject: &Value) -> Vec<String> {
    match inject {
        Value::Sequence(names) => names.iter().filter_map(literal).collect(),
        Value::Mapping(names) => (names.iter())
            .flat_map(|(name, options)| match name.as_str() {
                Some("required") => services(options),
                Some("optional") | None => Vec::new(),
                Some(_) if options.get("required").unwrap_or(options).as_bool() == Some(false) => Vec::new(),
                Some(name) => vec![name.to_owned()],
            })
            .collect(),
        _ => Vec::new(),
    }
}
