//! YAML that is read and written again with its tags, so that a `!!js` expression stays one and is never run.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// As it is written, with a space after it, or empty.
    tag: String,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Unquoted, it may be a number, a boolean or null.
    Scalar {
        text: String,
        is_quoted: bool,
    },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Aliases become copies. The text must have passed a bound on its depth and its expanded size.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut anchors, mut open, mut root) = (HashMap::<usize, Self>::new(), Vec::new(), None);
        for event in Parser::new_from_str(text) {
            let (node, anchor) = match event.map_err(|error| error.to_string())?.0 {
                Event::Scalar(text, style, anchor, tag) => {
                    let is_quoted = style != ScalarStyle::Plain || text.contains('\n');
                    (
                        Self { tag: spell(tag.as_deref()), content: Content::Scalar { text: text.into(), is_quoted } },
                        anchor,
                    )
                }
                Event::Alias(anchor) => (anchors.get(&anchor).cloned().ok_or("an alias is inside its own anchor")?, 0),
                Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                    open.push((spell(tag.as_deref()), anchor, Vec::new()));
                    continue;
                }
                end @ (Event::SequenceEnd | Event::MappingEnd) => {
                    let (tag, anchor, items) = open.pop().unwrap_or_default();
                    let pairs = || items.as_chunks::<2>().0.iter().cloned().map(Into::into).collect();
                    let content = if end == Event::MappingEnd { Content::Map(pairs()) } else { Content::List(items) };
                    (Self { tag, content }, anchor)
                }
                _ => continue,
            };
            anchors.extend((anchor != 0).then(|| (anchor, node.clone())));
            match open.last_mut() {
                Some((_, _, items)) => items.push(node),
                None => root = Some(node),
            }
        }
        root.ok_or_else(|| "it is empty".to_owned())
    }

    pub fn text(text: &str) -> Self {
        Content::Scalar { text: text.to_owned(), is_quoted: true }.into()
    }

    /// For text that needs no quotes.
    pub fn word(text: &str) -> Self {
        Content::Scalar { text: text.to_owned(), is_quoted: false }.into()
    }

    /// `None` for an expression, whose value only the host knows.
    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } if !self.tag.contains("js") => Some(text),
            _ => None,
        }
    }

    /// With the members that merge keys bring in. The first of a name wins.
    pub fn members(&self) -> Vec<(Self, Self)> {
        let Content::Map(pairs) = &self.content else { return Vec::new() };
        let (merged, mut own): (Vec<_>, Vec<_>) = pairs.iter().cloned().partition(|(key, _)| *key == Self::word("<<"));
        for (_, source) in merged {
            let sources = if let Content::List(items) = source.content { items } else { vec![source] };
            for (key, value) in sources.iter().flat_map(Self::members) {
                if own.iter().all(|(known, _)| known.as_text() != key.as_text()) {
                    own.push((key, value));
                }
            }
        }
        own
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.members().into_iter().find(|(known, _)| known.as_text() == Some(key)).map(|(_, value)| value)
    }

    pub fn set(&mut self, key: &str, value: Self) {
        let mut members = self.members();
        match members.iter_mut().find(|(known, _)| known.as_text() == Some(key)) {
            Some((_, old)) => *old = value,
            None => members.push((Self::word(key), value)),
        }
        self.content = Content::Map(members);
    }

    pub fn to_yaml(&self) -> String {
        let mut out = String::new();
        self.write(0, true, &mut out);
        out.trim_start().to_owned()
    }

    /// Goes on from a `-` or a `key:`. Only after a `-` may a block start on the same line.
    fn write(&self, indent: usize, is_item: bool, out: &mut String) {
        let lead = |index: usize| match index {
            0 if is_item && self.tag.is_empty() => " ".to_owned(),
            0 => format!("{}\n{:indent$}", format!(" {}", self.tag).trim_end(), ""),
            _ => " ".repeat(indent),
        };
        match &self.content {
            Content::List(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    out.extend([&lead(index), "-"]);
                    item.write(indent + 2, true, out);
                }
            }
            Content::Map(pairs) if !pairs.is_empty() => {
                for (index, (key, value)) in pairs.iter().enumerate() {
                    out.extend([&lead(index), &key.inline(), ":"]);
                    value.write(indent + 2, false, out);
                }
            }
            _ => out.extend([format!(" {}", self.inline()).trim_end(), "\n"]),
        }
    }

    fn inline(&self) -> String {
        let joined = |parts: Vec<String>| parts.join(", ");
        let body = match &self.content {
            Content::Scalar { text, is_quoted: false } => text.clone(),
            Content::Scalar { text, .. } => quoted(text),
            Content::List(items) => format!("[{}]", joined(items.iter().map(Self::inline).collect())),
            Content::Map(pairs) => {
                format!(
                    "{{{}}}",
                    joined(pairs.iter().map(|(key, it)| format!("{}: {}", key.inline(), it.inline())).collect())
                )
            }
        };
        format!("{}{body}", self.tag)
    }
}

impl From<Content> for Node {
    fn from(content: Content) -> Self {
        Self { tag: String::new(), content }
    }
}

fn spell(tag: Option<&Tag>) -> String {
    let Some(tag) = tag else { return String::new() };
    let whole = format!("{}{}", tag.handle, tag.suffix);
    match whole.strip_prefix("tag:yaml.org,2002:") {
        Some(name) => format!("!!{name} "),
        None if whole.starts_with('!') => format!("{whole} "),
        None => format!("!<{whole}> "),
    }
}

/// A JSON string is a YAML one, but for the characters that YAML forbids or takes for line breaks.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back_the_same() {
        let source = "- &a { id: a, on: !!js a ? b, n: 010, s: '010', e: [], m: {} }\n- [[x], *a]\n- !t\n  k: |\n    \"two\"\n    lines\u{85}\n  z:\n";
        let node = Node::parse(source).unwrap();
        assert_eq!(Node::parse(&node.to_yaml()).unwrap(), node, "{}", node.to_yaml());
        assert!(
            node.to_yaml().starts_with("- id: a\n  on: !!js a ? b\n  n: 010\n  s: \"010\"\n"),
            "{}",
            node.to_yaml()
        );
    }
}
