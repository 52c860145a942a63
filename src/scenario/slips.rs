//! YAML that is valid and does not say what its author meant. In a test it would check less, or something else, unseen.

use serde_json::Value;

use super::error::quote;
use crate::support::diagnostic::Diagnostic;
use crate::support::yaml::{Content, Entry, Node};

/// These hold the plugin's own values, in which `null` is a value like any other.
const DATA: [&str; 3] = ["arguments", "json", "equals"];

/// The other keys leave their default when they are empty, and always have.
pub(super) fn refuse(root: &Node) -> Result<(), Diagnostic> {
    let expectations = values(root, &["exercise"]).flat_map(Node::items).flat_map(|call| values(call, &["expect"]));
    let mut matchers = expectations.flat_map(entries).filter(|it| ["matches", "absent"].contains(&&*it.key));
    matchers.try_for_each(|entry| in_entry(entry, false))?;
    let mut items = values(root, &["tests", "mocks"]).flat_map(Node::items).filter(|item| !item.is_null());
    items.try_for_each(|item| in_node(item, false))
}

fn entries(node: &Node) -> &[Entry] {
    if let Content::Mapping(entries) = &node.content { entries } else { &[] }
}

fn values<'a>(node: &'a Node, keys: &'a [&str]) -> impl Iterator<Item = &'a Node> {
    entries(node).iter().filter(|entry| keys.contains(&&*entry.key)).map(|entry| &entry.value)
}

fn in_node(node: &Node, is_data: bool) -> Result<(), Diagnostic> {
    match &node.content {
        Content::Mapping(entries) => entries.iter().try_for_each(|entry| in_entry(entry, is_data)),
        Content::List(items) => items.iter().try_for_each(|item| in_node(item, is_data)),
        Content::Scalar { text, .. } if node.is_null() && (!is_data || node.is_blank()) => {
            let cause =
                if text.is_empty() { "this item is empty".to_owned() } else { format!("{} is no value", quote(text)) };
            let fix = "remove it, or put it in quotes if it is text or starts with `#`";
            Err(Diagnostic::input(cause, fix).at_position(node.position))
        }
        Content::Scalar { .. } => Ok(()),
    }
}

fn in_entry(Entry { key, key_position, value, .. }: &Entry, is_data: bool) -> Result<(), Diagnostic> {
    let holds_json = |text: &str| serde_json::from_str::<Value>(text).is_ok_and(|it| it.is_object() || it.is_array());
    let (fault, fix) = match &**key {
        _ if value.is_blank() => (
            "has no value",
            "put `: ` and a value after it; quote text that starts with `#`, or that holds a comma inside `{ }`",
        ),
        "json" if !is_data && value.text().is_some_and(holds_json) => {
            ("is given as text, so it would be one JSON string", "leave out the quotes or the `|` around it")
        }
        "absent" if !is_data && matches!(value.plain_text(), Some("true" | "false")) => (
            "lists text that must not be there",
            "write `exists: false` for a file that must not exist, or put the word in quotes",
        ),
        key => return in_node(value, is_data || DATA.contains(&key)),
    };
    Err(Diagnostic::input(format!("{} {fault}", quote(key)), fix).at_position(*key_position))
}
