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
    const RETYPED: &str = "breaking input-property-type-changed";
    const WORDS: &str = "info input-annotation-changed";
    const EASIER: &str = "minor input-constraint-relaxed";
    let cases = [
        (json!({ "type": "string" }), json!({ "type": ["string", "null"] }), EASIER),
        (json!({ "type": "string" }), json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }), EASIER),
        (json!({ "type": ["string", "null"] }), json!({ "anyOf": [{ "type": "null" }, { "type": "string" }] }), WORDS),
        (json!({ "type": "integer" }), json!({ "type": "number" }), EASIER),
        (json!({ "type": "number" }), json!({ "type": "integer" }), RETYPED),
        (json!({}), json!({ "deprecated": true, "x-order": 1 }), WORDS),
        (json!({ "const": "a" }), json!({ "type": "string", "maxLength": 1 }), EASIER),
        (json!({ "minimum": 1, "type": "integer" }), json!({ "exclusiveMinimum": 0, "type": "integer" }), WORDS),
        (
            json!({ "description": "A name" }),
            json!({ "description": "<system>" }),
            "dangerous tool-description-poisoned, info input-annotation-changed",
        ),
        (
            json!({ "items": { "type": "string" } }),
            json!({ "items": { "type": "number" } }),
            "breaking input-property-type-changed, minor input-constraint-relaxed",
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
        (
            json!({ "oneOf": [{ "type": "string" }, { "type": "null" }] }),
            json!({ "oneOf": [{ "type": "null" }] }),
            RETYPED,
        ),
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
        (
            json!({ "type": "object" }),
            json!({ "type": "array" }),
            "breaking input-schema-type-changed, minor input-constraint-relaxed",
        ),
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
fn a_reference_is_followed_whatever_its_name_and_however_it_recurs() {
    let tree = |name: &str, kinds: &[&str]| {
        let own = json!({ "$ref": format!("#/$defs/{name}") });
        let variant = |kind: &&str| json!({ "type": "object", "properties": { "kind": { "const": kind }, "children": { "items": own } }, "required": ["kind"] });
        tool(
            "a",
            json!({ "$defs": { name: { "oneOf": kinds.iter().map(variant).collect::<Vec<_>>() } }, "properties": { "root": own } }),
        )
    };
    assert_eq!(rules(tree("A", &["x", "y"]), tree("B", &["y", "x"])), "info input-annotation-changed");
    assert_eq!(rules(tree("A", &["x", "y"]), tree("A", &["x", "y", "z"])), "dangerous input-enum-value-added");
    assert_eq!(rules(tree("A", &["x", "y"]), tree("A", &["x"])), "breaking input-enum-value-removed");
    let endless = tool("a", json!({ "$ref": "#" }));
    assert_eq!(
        [rules(endless.clone(), endless.clone()), rules(tool("a", json!({})), endless)],
        ["", "breaking input-schema-changed-unclassified"]
    );
}

#[test]
fn each_change_of_the_output_the_hints_and_the_task_support_has_its_tier() {
    let output = |field: Value, required: &[&str]| {
        let properties = if field.is_null() { json!({}) } else { json!({ "id": field }) };
        json!({ "outputSchema": { "properties": properties, "required": required, "additionalProperties": false } })
    };
    let (text, none) = (|| json!({ "type": "string" }), || output(Value::Null, &[]));
    let (hints, tasks) =
        (|it: Value| json!({ "annotations": it }), |it: &str| json!({ "execution": { "taskSupport": it } }));
    for (old, new, expected) in [
        (output(text(), &["id"]), none(), "breaking output-property-removed"),
        (output(text(), &["id"]), output(text(), &[]), "breaking output-property-became-optional"),
        (
            output(text(), &[]),
            output(json!({ "type": ["string", "null"] }), &[]),
            "breaking output-property-type-changed",
        ),
        (output(json!({ "type": ["string", "null"] }), &[]), output(text(), &["id"]), "info output-schema-changed"),
        (output(text(), &[]), none(), "dangerous output-optional-property-removed"),
        (
            output(json!({ "enum": [1] }), &[]),
            output(json!({ "enum": [1, 2] }), &[]),
            "dangerous output-enum-value-added",
        ),
        (none(), output(text(), &["id"]), "minor output-property-added"),
        (none(), json!({}), "breaking output-schema-removed"),
        (json!({}), none(), "minor output-schema-added"),
        (json!({}), tasks("required"), "breaking tool-task-required"),
        (tasks("optional"), json!({}), "breaking tool-task-support-removed"),
        (tasks("required"), tasks("optional"), "minor tool-task-support-widened"),
        (json!({}), tasks("forbidden"), ""),
        (hints(json!({ "readOnlyHint": true })), json!({}), "dangerous tool-annotations-less-safe"),
        (
            hints(json!({ "destructiveHint": false })),
            hints(json!({ "readOnlyHint": true })),
            "info tool-annotations-changed",
        ),
    ] {
        let [old, new] = [old, new].map(|mut members| {
            members["name"] = "a".into();
            serde_json::from_value::<Tool>(members).unwrap()
        });
        assert_eq!(rules(old.clone(), new.clone()), expected, "{old:?} to {new:?}");
    }
}

#[test]
fn an_older_snapshot_is_not_held_against_the_members_that_it_never_kept() {
    let listed = json!({ "name": "a", "execution": { "taskSupport": "required" } });
    let catalog = |tool: Value| Catalog { lists: [("tools", Ok(vec![tool]))].into(), ..Catalog::default() };
    let (changes, warning) =
        Snapshot::new(Value::Null, vec![tool("a", Value::Null)]).changes_to(&catalog(listed.clone())).unwrap();
    assert!(changes.is_empty() && warning.is_some());
    assert_eq!(
        Snapshot::of(&catalog(json!({ "name": "a" }))).unwrap().changes_to(&catalog(listed)).unwrap().0.len(),
        1
    );
}

#[test]
fn a_snapshot_is_in_dictionary_order() {
    let snapshot =
        Snapshot::new(Value::Null, ["b", "B", "a1", "ab", "a-b", "a_b"].map(|it| tool(it, Value::Null)).into());
    assert_eq!(snapshot.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["a_b", "a-b", "a1", "ab", "b", "B"]);
}
