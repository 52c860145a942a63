//! Makes up arguments from a tool's schema. The same schema always gives the same ones.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const SEED: u64 = 1;
const WORDS: [&str; 4] = ["sample", "example", "specimen", "placeholder"];
const MAX_DEPTH: usize = 8;
/// Of a list or a text. A schema that asks for more gets no arguments.
const MAX_LENGTH: u64 = 200;
const MAX_ACTIONS: usize = 8;
/// Texts by the format that they have, and by the words that end the names of parameters which take them.
const TEXTS: [(&str, &[&str]); 9] = [
    ("https://example.invalid/", &["uri", "url", "urls", "link", "endpoint"]),
    ("README.md", &["file", "files", "filename", "path", "paths"]),
    (".", &["dir", "directory", "folder", "cwd", "root", "workspace", "workdir"]),
    ("user@example.invalid", &["email"]),
    ("example.invalid", &["hostname", "host", "domain"]),
    ("2026-01-02T03:04:05Z", &["date-time", "timestamp"]),
    ("2026-01-02", &["date"]),
    ("00000000-0000-4000-8000-000000000001", &["uuid"]),
    ("1.0.0", &["version"]),
];

/// Arguments that the schema accepts: the required ones alone, then all, then all with each further value of a required
/// choice, such as `action`. There are none if the schema refuses whatever can be made up.
pub fn made_up(schema: &Value) -> Vec<Map<String, Value>> {
    let make = |is_full| Maker { root: schema, is_full, random: Rng::with_seed(SEED) }.object(schema, 0);
    let (least, most) = (make(false), make(true));
    let choice = required(schema).find_map(|name| Some((name, schema["properties"][name]["enum"].as_array()?)));
    let actions =
        choice.into_iter().flat_map(|(name, values)| values.iter().take(MAX_ACTIONS).map(move |it| (name, it)));
    let others: Vec<_> = actions
        .map(|(name, value)| most.clone().into_iter().chain([(name.to_owned(), value.clone())]).collect())
        .collect();

    let mut accepted = Vec::new();
    for arguments in [least, most].into_iter().chain(others) {
        if !accepted.contains(&arguments) && accepts(schema, &json!(arguments)) {
            accepted.push(arguments);
        }
    }
    accepted
}

/// The `inventory` check reports a schema that cannot be compiled.
fn accepts(schema: &Value, value: &Value) -> bool {
    jsonschema::validator_for(schema).map_or(true, |validator| validator.is_valid(value))
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

struct Maker<'a> {
    root: &'a Value,
    /// Whether optional properties are given too.
    is_full: bool,
    random: Rng,
}

impl Maker<'_> {
    fn value(&mut self, name: &str, schema: &Value, depth: usize) -> Value {
        let given = [schema.get("const"), schema["examples"].get(0), schema.get("default"), schema["enum"].get(0)];
        if let Some(value) = given.into_iter().flatten().find(|value| !value.is_null()) {
            return value.clone();
        }
        if depth > MAX_DEPTH {
            return Value::Null;
        }
        let referred = schema["$ref"].as_str().and_then(|target| self.root.pointer(target.strip_prefix('#')?));
        let branches = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let branch = branches.filter(|_| schema.get("properties").is_none()).find(|branch| branch["type"] != "null");
        if let Some(inner) = referred.or(branch) {
            return self.value(name, inner, depth + 1);
        }
        let listed = schema["type"].as_array().and_then(|types| types.iter().find(|it| *it != "null"));
        match listed.unwrap_or(&schema["type"]).as_str() {
            Some("object") => self.object(schema, depth).into(),
            Some("array") => {
                let length = schema["minItems"].as_u64().unwrap_or(1).clamp(1, MAX_LENGTH);
                let length =
                    if depth > MAX_DEPTH / 2 { 1 } else { length.min(schema["maxItems"].as_u64().unwrap_or(length)) };
                vec![self.value(name, &schema["items"], depth + 1); length as usize].into()
            }
            Some("integer" | "number") => number(schema),
            Some("boolean") => false.into(),
            Some("null") => Value::Null,
            _ => self.text(name, schema),
        }
    }

    /// Optional properties stop early, since a schema may refer to itself.
    fn object(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let wants_all = self.is_full && depth < 3;
        let properties = schema["properties"].as_object().into_iter().flatten();
        let wanted = properties.filter(|(name, _)| wants_all || required(schema).any(|it| it == *name));
        wanted.map(|(name, inner)| (name.clone(), self.value(name, inner, depth + 1))).collect()
    }

    fn text(&mut self, name: &str, schema: &Value) -> Value {
        let hint = schema["format"].as_str().unwrap_or(name).to_lowercase();
        let hinted = TEXTS.iter().filter(|(_, endings)| endings.iter().any(|ending| hint.ends_with(ending)));
        let word = self.random.choice(WORDS).unwrap_or_default();
        let least = schema["minLength"].as_u64().unwrap_or(0).min(MAX_LENGTH) as usize;
        let fitted: String = format!("{word:a<least$}")
            .chars()
            .take(schema["maxLength"].as_u64().map_or(usize::MAX, |it| it as usize))
            .collect();
        let others = ["1", "A", "/"].into_iter().chain(TEXTS.map(|(text, _)| text));
        let mut candidates = hinted.map(|(text, _)| *text).chain([fitted.as_str()]).chain(others).map(Value::from);
        candidates.find(|text| accepts(schema, text)).unwrap_or_else(|| word.into())
    }
}

/// As near to 1 as the bounds allow, since a larger one may be a count or a delay.
fn number(schema: &Value) -> Value {
    let bound = |key: &str, step: f64| schema[key].as_f64().map(|bound| bound + step);
    let bounds =
        [bound("minimum", 0.0), bound("exclusiveMinimum", 1.0), bound("maximum", 0.0), bound("multipleOf", 0.0)];
    let candidates = [Some(1.0)].into_iter().chain(bounds).chain([Some(0.5), Some(0.0)]).flatten();
    let mut candidates = candidates.map(|it| if it.fract() == 0.0 { json!(it as i64) } else { json!(it) });
    candidates.find(|it| accepts(schema, it)).unwrap_or(json!(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(properties: Value, required: &[&str]) -> Value {
        json!(made_up(&json!({ "type": "object", "properties": properties, "required": required })))
    }

    #[test]
    fn required_arguments_come_alone_first_and_each_action_is_tried() {
        let properties = json!({ "action": { "enum": ["list", "add"] }, "filePath": { "type": "string" } });
        let [list, add] = ["list", "add"].map(|action| json!({ "action": action, "filePath": "README.md" }));
        assert_eq!(of(properties, &["action"]), json!([{ "action": "list" }, list, add]));
        assert_eq!(of(json!({}), &[]), json!([{}]));
    }

    #[test]
    fn bounds_formats_and_patterns_are_kept() {
        for (schema, value) in [
            (json!({ "type": "integer", "minimum": 10 }), json!(10)),
            (json!({ "type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1 }), json!(0.5)),
            (json!({ "type": "string", "format": "uri" }), json!("https://example.invalid/")),
            (json!({ "type": "string", "pattern": r"^\d+\.\d+\.\d+$" }), json!("1.0.0")),
            (json!({ "anyOf": [{ "type": "null" }, { "type": "boolean" }] }), json!(false)),
            (json!({ "type": "array", "items": { "const": 7 }, "minItems": 2 }), json!([7, 7])),
        ] {
            assert_eq!(of(json!({ "a": schema }), &["a"]), json!([{ "a": value }]));
        }
    }

    #[test]
    fn a_schema_that_cannot_be_met_gives_no_arguments() {
        for schema in
            [json!({ "type": "string", "pattern": "^x{3}9$" }), json!({ "$ref": "#" }), json!({ "minLength": 1e15 })]
        {
            assert_eq!(of(json!({ "a": schema }), &["a"]), json!([]));
        }
    }

    #[test]
    fn the_same_schema_gives_the_same_arguments() {
        let made = || of(json!({ "a": { "type": "string" }, "b": { "type": "string" } }), &["a"]);
        assert_eq!(made(), made());
    }
}
