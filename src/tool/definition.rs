//! How the tool is described to a model. The bundle's copy, `npm/bundle/tool.json`, is generated from this.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Answer, Call};

pub const NAME: &str = "dsh_test";

const DESCRIPTION: &str = "\
Tests a DeepSeek Harness (DSH) plugin on a real host in a disposable Docker container: packs, installs, boots, uses and \
removes it, and returns a verdict with the cause and the fix of each failure. It runs the plugin's code, so it needs \
confirm: true. Paths are relative to the workspace and must stay inside it. The first run on a DSH version can take \
minutes. Reports go to .dsh-testkit/runs/ in the workspace.";

/// DSH refuses a schema with any other keyword.
const PORTABLE_KEYWORDS: [&str; 7] =
    ["type", "description", "properties", "required", "additionalProperties", "items", "enum"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub name: &'static str,
    pub description: &'static str,
    pub input_schema: Map<String, Value>,
    pub output_schema: Map<String, Value>,
}

impl Definition {
    pub fn new() -> Self {
        Self { name: NAME, description: DESCRIPTION, input_schema: schema::<Call>(), output_schema: schema::<Answer>() }
    }
}

fn schema<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let schema = settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<T>();
    schema.as_object().cloned().unwrap_or_default()
}

/// An optional argument is described as one that may be left out, although `null` is accepted too.
fn simplify(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| PORTABLE_KEYWORDS.contains(&keyword.as_str()));
    for (keyword, value) in keywords {
        match (keyword.as_str(), &mut *value) {
            ("type", Value::Array(types)) => *value = types.first().cloned().unwrap_or_default(),
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            _ => {}
        }
    }
}
