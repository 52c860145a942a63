//! YAML that can be edited and written again with its tags, so that a `!!js` expression stays one and is never run.

use serde_json::Value;

use crate::support::yaml;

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
    /// Aliases become copies, and merge keys are applied.
    pub fn parse(text: &str) -> Result<Self, String> {
        let root = yaml::parse(text).map_err(|fault| fault.cause)?;
        root.as_ref().map(Self::from).ok_or_else(|| "it is empty".to_owned())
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

    pub fn members(&self) -> Vec<(Self, Self)> {
        if let Content::Map(pairs) = &self.content { pairs.clone() } else { Vec::new() }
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

impl From<&yaml::Node> for Node {
    fn from(node: &yaml::Node) -> Self {
        let scalar = |text: &str, is_plain: bool| Content::Scalar {
            text: text.to_owned(),
            is_quoted: !is_plain || text.contains('\n'),
        };
        let pair = |entry: &yaml::Entry| (scalar(&entry.key, entry.is_key_plain).into(), Self::from(&entry.value));
        let content = match &node.content {
            yaml::Content::Scalar { text, plain } => scalar(text, *plain),
            yaml::Content::List(items) => Content::List(items.iter().map(Self::from).collect()),
            yaml::Content::Mapping(entries) => Content::Map(entries.iter().map(pair).collect()),
        };
        Self { tag: node.tag.as_ref().map(|tag| format!("{tag} ")).unwrap_or_default(), content }
    }
}

impl From<Content> for Node {
    fn from(content: Content) -> Self {
        Self { tag: String::new(), content }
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
