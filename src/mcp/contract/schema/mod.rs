//! What a JSON Schema means: which values it accepts, and which of those another schema does not.

mod branch;
mod document;
mod limits;
mod narrowing;
mod normal;
#[cfg(test)]
mod tests;

use jsonschema::{Draft, Validator};
pub use narrowing::{Loss, Narrowing, narrowings};
pub use normal::{canonical, normal};
use serde_json::Value;

/// Of draft 7 if the schema says so, and otherwise of 2020-12. The error is why it does not compile.
pub fn validator(schema: &Value, checks_formats: bool) -> Result<Validator, String> {
    let is_draft_7 = schema["$schema"].as_str().is_some_and(|address| address.contains("draft-07"));
    let mut schema = schema.clone();
    schema.as_object_mut().map(|keywords| keywords.remove("$schema"));
    let options = jsonschema::options().with_draft(if is_draft_7 { Draft::Draft7 } else { Draft::Draft202012 });
    options.should_validate_formats(checks_formats).build(&schema).map_err(|error| error.to_string())
}
