//! The YAML of patches and of the host's configuration, as values.

use serde_yaml::Value;
use serde_yaml::value::{Tag, TaggedValue};

use crate::support::yaml::{self, Content, Fault, FaultKind, Node};

const MAX_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct YamlError {
    pub line: Option<usize>,
    pub reason: String,
    /// False if another parser, such as the host's, may accept the text.
    pub is_certain: bool,
}

/// `!!js` expressions come back as tagged values.
pub fn parse(text: &str) -> Result<Value, YamlError> {
    if text.len() > MAX_BYTES {
        return Err(YamlError { line: None, reason: "too large to check".to_owned(), is_certain: false });
    }
    yaml::parse(text).map(|root| root.as_ref().map(value_of).unwrap_or_default()).map_err(
        |Fault { kind, position, cause, .. }| {
            let is_certain = match kind {
                // Parsers differ in what they forgive, and a plugin is failed only for what a lenient one refuses too.
                FaultKind::Syntax => serde_yaml::from_str::<serde::de::IgnoredAny>(text).is_err(),
                FaultKind::Ambiguous => true,
                FaultKind::Limit => false,
            };
            YamlError { line: Some(position.line), reason: cause, is_certain }
        },
    )
}

fn value_of(node: &Node) -> Value {
    let value = match &node.content {
        Content::List(items) => items.iter().map(value_of).collect(),
        Content::Mapping(entries) => {
            Value::Mapping(entries.iter().map(|entry| (Value::from(&*entry.key), value_of(&entry.value))).collect())
        }
        Content::Scalar { .. } if node.tag.is_none() && node.is_null() => Value::Null,
        Content::Scalar { text, plain: true } if node.tag.as_deref() != Some("!!str") => match &**text {
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            other => other.parse().map_or_else(|_| other.into(), Value::Number),
        },
        Content::Scalar { text, .. } => Value::from(&**text),
    };
    match node.tag.as_deref() {
        Some(tag) if tag.starts_with("!!js") || !tag.starts_with("!!") => {
            Value::Tagged(Box::new(TaggedValue { tag: Tag::new(tag), value }))
        }
        _ => value,
    }
}
