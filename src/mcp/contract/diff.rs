//! Sorts the differences between two contracts into tiers. A change that no rule can vouch for counts as breaking.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::Tier::{self, Breaking, Dangerous, Info, Minor};
use super::normal::{canonical, normal};
use super::{Change, Tool, lint};
use crate::support::text::excerpt;

const UNCLASSIFIED: &str = "input-schema-changed-unclassified";
const UPPER_BOUNDS: [&str; 5] = ["maxLength", "maxItems", "maxProperties", "maximum", "exclusiveMaximum"];
const LOWER_BOUNDS: [&str; 5] = ["minLength", "minItems", "minProperties", "minimum", "exclusiveMinimum"];
/// Without one of these, a schema accepts all that it did.
const RESTRICTIONS: [&str; 9] =
    ["type", "enum", "const", "pattern", "format", "multipleOf", "uniqueItems", "items", "additionalProperties"];

/// The worst come first.
pub fn diff(old: &[Tool], new: &[Tool]) -> Vec<Change> {
    let by_name = |tools| HashMap::<&str, &Tool>::from_iter(<[Tool]>::iter(tools).map(|it| (it.name.as_str(), it)));
    let (old, new) = (by_name(old), by_name(new));
    let mut changes = Vec::new();
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let mut found = Found { tool: name, changes: Vec::new() };
        match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) => found.tool(old, new),
            (Some(_), None) => found.add(Breaking, "tool-removed", "the tool is gone"),
            (None, _) => found.add(Minor, "tool-added", "the tool is new"),
        }
        changes.append(&mut found.changes);
    }
    changes.sort_by_key(|change| change.tier);
    changes
}

struct Found<'a> {
    tool: &'a str,
    changes: Vec<Change>,
}

impl Found<'_> {
    fn add(&mut self, tier: Tier, rule: &'static str, message: impl Into<String>) {
        self.changes.push(Change { tier, rule, subject: self.tool.to_owned(), message: message.into() });
    }

    fn tool(&mut self, old: &Tool, new: &Tool) {
        self.input(&old.input_schema, &new.input_schema);
        if old.description != new.description {
            let tripped = |tool: &Tool| lint::poisons(tool.description.as_str().unwrap_or_default());
            match tripped(new).difference(&tripped(old)).copied().collect::<Vec<_>>().join(", ") {
                rules if rules.is_empty() => self.add(Info, "tool-description-changed", "the description changed"),
                rules => self.add(Dangerous, "tool-description-poisoned", format!("the new description trips {rules}")),
            }
        }
        if canonical(&old.annotations) != canonical(&new.annotations) {
            let message =
                format!("the annotations went from {} to {}", shown(&old.annotations), shown(&new.annotations));
            self.add(Info, "tool-annotations-changed", message);
        }
    }

    fn input(&mut self, old_written: &Value, new_written: &Value) {
        let (old, new) = (normal(old_written), normal(new_written));
        let [old_text, new_text] = [&old, &new].map(canonical);
        if old_text == new_text {
            if prose(old_written) != prose(new_written) {
                self.add(Info, "input-annotation-changed", "only the words of the input schema changed");
            }
        } else if !old.is_object() || !new.is_object() {
            self.add(
                Breaking,
                "input-schema-replaced",
                format!("the input schema went from {} to {}", shown(&old), shown(&new)),
            );
        } else {
            self.node("", &old, &new);
            if [old_text, new_text].iter().any(|text| text.contains(r#""$ref":""#)) {
                self.changes.retain(|change| change.rule != UNCLASSIFIED);
                self.add(
                    Breaking,
                    "input-schema-ref-unclassified",
                    "the input schema changed, and a $ref hides how far",
                );
            }
        }
    }

    /// `path` is like `filter.tags[]`, and empty at the root.
    fn node(&mut self, path: &str, old: &Value, new: &Value) {
        let place = if path.is_empty() { "the input".to_owned() } else { format!("`{path}`") };
        let (Some(old_keywords), Some(new_keywords)) = (old.as_object(), new.as_object()) else {
            if old != new {
                let (tier, rule) =
                    if *old == false { (Minor, "input-constraint-relaxed") } else { (Breaking, UNCLASSIFIED) };
                self.add(tier, rule, format!("the schema of {place} went from {} to {}", shown(old), shown(new)));
            }
            return;
        };
        self.properties(path, old, new);
        for keyword in old_keywords.keys().chain(new_keywords.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (old.get(keyword), new.get(keyword));
            let describe = |value: Option<&Value>| value.map_or("none".to_owned(), shown);
            let message = || format!("{keyword} of {place} went from {} to {}", describe(before), describe(after));
            match (keyword.as_str(), before, after) {
                ("properties" | "required", ..) => {}
                _ if before.map(canonical) == after.map(canonical) => {}
                ("type", Some(_), Some(_)) if path.is_empty() => {
                    self.add(Breaking, "input-schema-type-changed", message())
                }
                ("type", Some(_), Some(_)) => self.add(Breaking, "input-property-type-changed", message()),
                ("default", ..) => self.add(Dangerous, "input-property-default-changed", message()),
                ("enum", Some(Value::Array(before)), Some(Value::Array(after))) => self.choices(&place, before, after),
                ("items" | "additionalProperties", Some(before @ Value::Object(_)), Some(after @ Value::Object(_))) => {
                    self.node(&format!("{path}{}", if keyword == "items" { "[]" } else { ".*" }), before, after);
                }
                _ if is_relaxed(keyword, before, after) => self.add(Minor, "input-constraint-relaxed", message()),
                _ => self.add(Breaking, UNCLASSIFIED, message()),
            }
        }
    }

    fn properties(&mut self, path: &str, old: &Value, new: &Value) {
        fn required(schema: &Value) -> BTreeSet<&str> {
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
        }
        let (was_required, is_required) = (required(old), required(new));
        let declared = [old, new].into_iter().filter_map(|it| it["properties"].as_object()).flat_map(|it| it.keys());
        for name in declared.map(String::as_str).chain(&was_required | &is_required).collect::<BTreeSet<_>>() {
            let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            let (was, is) = (was_required.contains(name), is_required.contains(name));
            match (old["properties"].get(name), new["properties"].get(name)) {
                (Some(before), Some(after)) => self.node(&path, before, after),
                (Some(_), None) => {
                    self.add(Breaking, "input-property-removed", format!("the parameter `{path}` is gone"));
                    continue;
                }
                (None, Some(_)) if is => {
                    self.add(
                        Breaking,
                        "input-property-added-required",
                        format!("the parameter `{path}` is new, and required"),
                    );
                }
                (None, Some(_)) => {
                    self.add(Dangerous, "input-property-added-optional", format!("the parameter `{path}` is new"))
                }
                (None, None) => {}
            }
            if is && !was {
                self.add(Breaking, "input-property-became-required", format!("the parameter `{path}` is now required"));
            } else if was && !is {
                self.add(Minor, "input-property-became-optional", format!("the parameter `{path}` is now optional"));
            }
        }
    }

    fn choices(&mut self, place: &str, old: &[Value], new: &[Value]) {
        let [old, new] = [old, new].map(|values| values.iter().map(canonical).collect::<BTreeSet<_>>());
        for value in old.difference(&new) {
            self.add(Breaking, "input-enum-value-removed", format!("{place} no longer takes {}", excerpt(value, 80)));
        }
        for value in new.difference(&old) {
            self.add(Dangerous, "input-enum-value-added", format!("{place} now also takes {}", excerpt(value, 80)));
        }
    }
}

fn is_relaxed(keyword: &str, before: Option<&Value>, after: Option<&Value>) -> bool {
    let (is_upper, is_lower) = (UPPER_BOUNDS.contains(&keyword), LOWER_BOUNDS.contains(&keyword));
    match (before, after) {
        (Some(_), None) => is_upper || is_lower || RESTRICTIONS.contains(&keyword),
        (Some(Value::Bool(false)), Some(_)) => keyword == "additionalProperties",
        (Some(before), Some(after)) => (before.as_f64().zip(after.as_f64()))
            .is_some_and(|(before, after)| (is_upper && after > before) || (is_lower && after < before)),
        (None, _) => false,
    }
}

/// Every text that a schema has for its reader, by place.
fn prose(schema: &Value) -> BTreeSet<(String, &str)> {
    let mut texts = lint::schema_texts("", schema);
    texts.retain(|(place, _)| !place.contains(".enum."));
    texts.into_iter().collect()
}

fn shown(value: &Value) -> String {
    excerpt(&value.to_string(), 80)
}
