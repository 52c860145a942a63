//! The JSON Schema of a scenario. The loader reads its keys, types and bounds from here, so the two cannot drift.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Scenario;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Scenario>().to_value();
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        let for_editors = json!({ "description": "Where an editor finds this schema. Ignored.", "type": "string" });
        properties.insert("$schema".to_owned(), for_editors);
        let description = "A scenario to build on, relative to this file. Mappings are joined, and lists are replaced.";
        properties.insert("extends".to_owned(), json!({ "description": description, "type": "string" }));
    }
    schema
});

/// JSON Schema 2020-12 of the canonical spelling. The loader forgives more, such as one string for a list.
#[cfg(test)]
pub fn schema() -> Value {
    // The loader asks for the required keys once the files are joined. An editor sees one file alone.
    let mut schema = SCHEMA.clone();
    let mut take =
        |pointer: &str| schema.pointer_mut(pointer).unwrap().as_object_mut().unwrap().shift_remove("required");
    let nested =
        ["subject", "dsh", "parity"].map(|key| (key, json!({ "required": take(&format!("/properties/{key}")) })));
    schema["else"] = json!({ "required": take(""), "properties": Value::from_iter(nested) });
    schema["if"] = json!({ "required": ["extends"] });
    schema
}

/// One place in the schema.
#[derive(Clone, Copy)]
pub(super) struct Shape(&'static Value);

pub(super) enum Kind {
    /// A mapping with fixed keys.
    Record,
    /// A mapping with keys of the user's choice, and the shape of its values.
    Map(Shape),
    List(Shape),
    Choice(Vec<&'static str>),
    Text {
        may_be_empty: bool,
    },
    Integer {
        min: u64,
        max: u64,
    },
    Flag,
    FlagOrText,
    /// Any JSON, taken as it is.
    Data,
}

impl Shape {
    pub fn root() -> Self {
        Self(&SCHEMA)
    }

    pub fn kind(self) -> Kind {
        let nested = |keyword| Self(self.0.get(keyword).unwrap_or(&Value::Null));
        let bound = |keyword| self.0.get(keyword).and_then(Value::as_u64);
        let type_name = self.0.get("type").and_then(Value::as_str).or_else(|| self.strings("type").next());
        match type_name {
            _ if self.0.get("enum").is_some() => Kind::Choice(self.strings("enum").collect()),
            _ if self.0.get("anyOf").is_some() => Kind::FlagOrText,
            Some("object") if self.properties().is_some() => Kind::Record,
            Some("object") => Kind::Map(nested("additionalProperties")),
            Some("array") => Kind::List(nested("items")),
            Some("string") => Kind::Text { may_be_empty: bound("minLength").is_none() },
            Some("integer") => {
                Kind::Integer { min: bound("minimum").unwrap_or(0), max: bound("maximum").unwrap_or(u64::MAX) }
            }
            Some("boolean") => Kind::Flag,
            _ => Kind::Data,
        }
    }

    /// For text that may also be a list of texts.
    pub fn items(self) -> Option<Shape> {
        self.0.get("items").map(Shape)
    }

    /// For a record that may also be text: the key that the text stands for.
    pub fn short_field(self) -> Option<(&'static str, Shape)> {
        self.fields().next().filter(|_| self.strings("type").any(|name| name == "string"))
    }

    pub fn field(self, key: &str) -> Option<Shape> {
        self.properties()?.get(key).map(Shape)
    }

    /// The keys worth telling a user about.
    pub fn fields(self) -> impl Iterator<Item = (&'static str, Shape)> {
        let fields = self.properties().into_iter().flatten();
        fields.map(|(key, shape)| (key.as_str(), Shape(shape))).filter(|(key, _)| *key != "$schema")
    }

    pub fn required(self) -> impl Iterator<Item = &'static str> {
        self.strings("required")
    }

    fn properties(self) -> Option<&'static Map<String, Value>> {
        self.0.get("properties")?.as_object()
    }

    fn strings(self, keyword: &str) -> impl Iterator<Item = &'static str> + use<> {
        self.0.get(keyword).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }
}
