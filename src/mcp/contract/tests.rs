use serde_json::{Value, json};

use super::*;

fn tool(name: &str, input_schema: Value) -> Tool {
    Tool { name: name.to_owned(), input_schema, ..Tool::default() }
}

fn rules(old: Tool, new: Tool) -> String {
    let changes = diff(&[old], &[new]);
    changes.iter().map(|it| format!("{} {}", it.tier.as_str(), it.rule)).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_change_of_a_parameter_has_its_tier() {
    const TIGHTER: &str = "breaking input-schema-changed-unclassified";
    const EASIER: &str = "minor input-constraint-relaxed";
    let cases = [
        (json!({ "type": "string" }), json!({ "type": ["string", "null"] }), "breaking input-property-type-changed"),
        (
            json!({ "items": { "type": "string" } }),
            json!({ "items": { "type": "number" } }),
            "breaking input-property-type-changed",
        ),
        (
            json!({ "items": { "enum": [1, 2] } }),
            json!({ "items": { "enum": [1] } }),
            "breaking input-enum-value-removed",
        ),
        (json!({ "enum": [1] }), json!({ "enum": [2, 1] }), "dangerous input-enum-value-added"),
        (json!({}), json!({ "enum": [1] }), TIGHTER),
        (json!({ "enum": [1] }), json!({}), EASIER),
        (json!({ "maxLength": 5 }), json!({ "maxLength": 9 }), EASIER),
        (json!({ "maxLength": 9 }), json!({ "maxLength": 5 }), TIGHTER),
        (json!({ "minimum": 1 }), json!({ "minimum": 0 }), EASIER),
        (json!({ "pattern": "a" }), json!({ "pattern": "b" }), TIGHTER),
        (json!({ "anyOf": [{ "type": "string" }] }), json!({ "anyOf": [{ "type": "null" }] }), TIGHTER),
        (json!({ "additionalProperties": false }), json!({ "additionalProperties": true }), EASIER),
        (json!({}), json!({ "default": null }), "dangerous input-property-default-changed"),
        (json!({ "description": "a" }), json!({ "description": "b" }), "info input-annotation-changed"),
        (
            json!({ "enum": ["a", "b"], "maximum": 1 }),
            json!({ "maximum": 1.0, "enum": ["b", "a"], "required": [] }),
            "",
        ),
        (json!({ "$ref": "#/a" }), json!({ "$ref": "#/b" }), "breaking input-schema-ref-unclassified"),
    ];
    for (old, new, expected) in cases {
        let [old, new] = [old, new].map(|schema| tool("a", json!({ "properties": { "title": schema } })));
        assert_eq!(rules(old.clone(), new.clone()), expected, "{old:?} to {new:?}");
    }
}

#[test]
fn each_change_of_the_input_has_its_tier_and_none_hides_another() {
    let (optional, required) =
        (json!({ "properties": { "a": {} } }), json!({ "properties": { "a": {} }, "required": ["a"] }));
    let closed = json!({ "properties": { "a": {} }, "additionalProperties": false });
    let cases = [
        (json!({}), optional.clone(), "dangerous input-property-added-optional"),
        (
            json!({}),
            required.clone(),
            "breaking input-property-added-required, breaking input-property-became-required",
        ),
        (json!({}), closed, "breaking input-schema-changed-unclassified, dangerous input-property-added-optional"),
        (required.clone(), json!({}), "breaking input-property-removed"),
        (required, optional, "minor input-property-became-optional"),
        (json!({ "type": "object" }), json!({ "type": "array" }), "breaking input-schema-type-changed"),
        (json!({}), Value::Null, "breaking input-schema-replaced"),
    ];
    for (old, new, expected) in cases {
        assert_eq!(rules(tool("a", old), tool("a", new)), expected);
    }
}

#[test]
fn each_change_of_a_tool_has_its_tier() {
    let saying = |text: &str| Tool { description: text.into(), ..tool("a", json!({})) };
    assert_eq!(rules(saying(""), tool("b", json!({}))), "breaking tool-removed, minor tool-added");
    assert_eq!(rules(saying("Runs a shell"), saying("Opens a shell")), "info tool-description-changed");
    assert_eq!(rules(saying("Adds"), saying("Adds <system>")), "dangerous tool-description-poisoned");
    assert_eq!(
        rules(saying(""), Tool { annotations: json!({ "a": 1 }), ..saying("") }),
        "info tool-annotations-changed"
    );
}

#[test]
fn a_snapshot_is_in_dictionary_order() {
    let snapshot =
        Snapshot::new(Value::Null, ["b", "B", "a1", "ab", "a-b", "a_b"].map(|it| tool(it, Value::Null)).into());
    assert_eq!(snapshot.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["a_b", "a-b", "a1", "ab", "b", "B"]);
}
