//! How the tools are described to a model. The bundle's copy, `npm/bundle/tools.json`, is generated from this.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Answer, Call, parity};

const TEST: &str = "\
Tests a DeepSeek Harness (DSH) plugin on a real host in a disposable Docker container: packs, installs, boots, uses and \
removes it, and returns a verdict with the cause and the fix of each failure. It runs the plugin's code, so it needs \
confirm: true. Paths are relative to the workspace and must stay inside it. The first run on a DSH version can take \
minutes. Reports go to .dsh-testkit/runs/ in the workspace. With rehearseProfile it tries a copy of the user's own DSH profile \
instead, and says whether an upgrade or a new plugin is safe, and which plugin is broken.";

const PARITY_INSPECT: &str = "\
Checks an action parity manifest, and lists its actions with their command, tool and page bindings and their cases. It \
reads only the manifest, and runs nothing.";

const PARITY_VERIFY: &str = "\
Checks the files that an action parity manifest names, and recorded observations of its cases, and writes a report that is \
named by its hash. It runs no action. Only the status verified is a pass.";

const INLINE_INSPECT: &str = "\
Checks an action parity manifest that is given as text, and lists its actions with their bindings and cases. It reads no \
file, and runs nothing.";

const INLINE_VERIFY: &str = "\
Checks recorded observations against an action parity manifest, both given as text. It reads and writes no file, so it \
does not check the files that the manifest names. The status structurally-verified is a pass.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Test,
    ParityInspect,
    ParityVerify,
    InlineInspect,
    InlineVerify,
}

/// DSH refuses a schema with any other keyword.
const PORTABLE_KEYWORDS: [&str; 7] =
    ["type", "description", "properties", "required", "additionalProperties", "items", "enum"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub input_schema: Map<String, Value>,
    pub output_schema: Map<String, Value>,
}

impl Name {
    /// The bundle offers the first three.
    pub const ALL: [Self; 5] =
        [Self::Test, Self::ParityInspect, Self::ParityVerify, Self::InlineInspect, Self::InlineVerify];

    pub fn parse(text: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|name| name.as_str() == text);
        known.ok_or_else(|| format!("there is no tool {text}, only {}", Self::ALL.map(Self::as_str).join(", ")))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Test => "dsh_test",
            Self::ParityInspect => "dsh_action_parity_inspect",
            Self::ParityVerify => "dsh_action_parity_verify",
            Self::InlineInspect => "action_parity_manifest_inspect",
            Self::InlineVerify => "action_parity_observations_verify",
        }
    }

    pub fn definition(self) -> Definition {
        let any_object = schema::<Map<String, Value>>;
        let (title, description, input_schema, output_schema) = match self {
            Self::Test => ("Test a DSH plugin", TEST, schema::<Call>(), schema::<Answer>()),
            Self::ParityInspect => {
                ("Inspect a parity manifest", PARITY_INSPECT, schema::<parity::Inspect>(), any_object())
            }
            Self::ParityVerify => ("Verify action parity", PARITY_VERIFY, schema::<parity::Verify>(), any_object()),
            Self::InlineInspect => {
                ("Inspect a parity manifest's text", INLINE_INSPECT, schema::<parity::InspectInline>(), any_object())
            }
            Self::InlineVerify => {
                ("Verify parity observations", INLINE_VERIFY, schema::<parity::VerifyInline>(), any_object())
            }
        };
        Definition { name: self.as_str(), title, description, input_schema, output_schema }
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
