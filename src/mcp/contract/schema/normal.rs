//! One spelling for schemas that accept the same input.

use serde_json::{Map, Value};

const PROSE: [&str; 5] = ["description", "title", "$comment", "examples", "$schema"];
/// The values of these are schemas by name, where `description` is a name and no keyword.
const NAMED_SCHEMAS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const SCHEMAS: [&str; 15] = [
    "items",
    "prefixItems",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "propertyNames",
    "contains",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];

/// Equal for values that differ only in the order of their keys or in the spelling of their numbers.
pub fn canonical(value: &Value) -> String {
    serde_json_canonicalizer::to_string(value).unwrap_or_default()
}

/// Without its prose, and without the keywords that say nothing.
pub fn normal(schema: &Value) -> Value {
    match schema {
        Value::Object(keywords) => {
            let kept = keywords.iter().filter(|(keyword, _)| !PROSE.contains(&keyword.as_str()));
            kept.map(|(keyword, value)| (keyword, normal_value(keyword, value))).filter(says_something).collect()
        }
        Value::Array(schemas) => schemas.iter().map(normal).collect(),
        Value::Bool(true) => Map::new().into(),
        other => other.clone(),
    }
}

fn normal_value(keyword: &str, value: &Value) -> Value {
    match (keyword, value) {
        ("type", Value::Array(types)) if let [only] = &types[..] => only.clone(),
        ("type" | "required" | "enum", Value::Array(items)) => {
            let mut items = items.clone();
            items.sort_by_cached_key(canonical);
            items.dedup();
            items.into()
        }
        (_, Value::Object(named)) if NAMED_SCHEMAS.contains(&keyword) => {
            named.iter().map(|(name, schema)| (name, normal(schema))).collect()
        }
        _ if SCHEMAS.contains(&keyword) => normal(value),
        _ => value.clone(),
    }
}

fn says_something((keyword, value): &(&String, Value)) -> bool {
    match keyword.as_str() {
        "additionalProperties" | "properties" | "items" => !value.as_object().is_some_and(Map::is_empty),
        "required" => !value.as_array().is_some_and(Vec::is_empty),
        "minLength" | "minItems" | "minProperties" => *value != 0,
        "uniqueItems" => *value != false,
        _ => true,
    }
}
