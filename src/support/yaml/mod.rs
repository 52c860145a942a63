//! YAML, and so JSON, as a tree that remembers where everything was written and how it was spelt.

pub mod editable;
mod position;
mod syntax;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub use position::Position;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use crate::support::text::excerpt;

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 200_000;
/// A few aliases of one long string pass the limit on nodes and could still fill the memory.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Cheap to clone: an alias shares the content of its anchor.
#[derive(Clone)]
pub struct Node {
    pub position: Position,
    /// As it is written, such as `!!js`.
    pub tag: Option<Rc<str>>,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    /// Only a plain scalar can stand for a number, a boolean or null.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Mapping(Rc<[Entry]>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: Rc<str>,
    pub key_position: Position,
    pub is_key_plain: bool,
    pub value: Node,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn plain_text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    /// Whether nothing at all was written.
    pub fn is_blank(&self) -> bool {
        self.plain_text() == Some("")
    }

    pub fn is_null(&self) -> bool {
        matches!(self.plain_text(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// The first node with a tag, here or below.
    pub fn first_tagged(&self) -> Option<&Self> {
        match &self.content {
            _ if self.tag.is_some() => Some(self),
            Content::Scalar { .. } => None,
            Content::List(items) => items.iter().find_map(Self::first_tagged),
            Content::Mapping(entries) => entries.iter().find_map(|entry| entry.value.first_tagged()),
        }
    }

    /// The items of a list, or any other node as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

pub struct Fault {
    pub kind: FaultKind,
    pub position: Position,
    pub cause: String,
    pub fix: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FaultKind {
    Syntax,
    /// Well formed, but no reader takes it: a key twice, or a second document.
    Ambiguous,
    /// Past our limits, or of a form that this tree cannot hold.
    Limit,
}

impl FaultKind {
    fn at(self, position: Position, cause: impl Into<String>, fix: &'static str) -> Fault {
        Fault { kind: self, position, cause: cause.into(), fix }
    }
}

/// The text's one document, with merge keys applied. `None` if it is empty.
pub fn parse(text: &str) -> Result<Option<Node>, Fault> {
    parse_numbered(text, 0)
}

/// Like `parse`, with this `file` in the position of each node.
pub fn parse_numbered(text: &str, file: usize) -> Result<Option<Node>, Fault> {
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { text, file, parser, anchors: HashMap::new(), read: Size::default() };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::DocumentStart(_), start) => {
                let first = reader.next()?;
                let (node, _) = reader.node(first, 0)?;
                // A stray `---` makes an empty document, which nobody meant as a second one.
                if !node.is_null() && root.replace(node).is_some() {
                    return Err(FaultKind::Ambiguous.at(
                        start,
                        "the file holds more than one YAML document",
                        "keep one in each file",
                    ));
                }
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

/// The levels of lists and mappings in a node.
type Height = usize;

struct Reader<'text> {
    text: &'text str,
    file: usize,
    parser: Parser<'text, StrInput<'text>>,
    anchors: HashMap<usize, (Node, Size, Height)>,
    /// All that was read so far, as if aliases were written out.
    read: Size,
}

impl<'text> Reader<'text> {
    fn next(&mut self) -> Result<(Event<'text>, Position), Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, Position { file: self.file, ..Position::from(&span.start) })),
            Some(Err(error)) => Err(syntax::explain(self.text, &error)),
            None => Ok((Event::StreamEnd, Position::of_offset(self.text, self.text.len()))),
        }
    }

    fn node(&mut self, (event, position): (Event<'text>, Position), depth: usize) -> Result<(Node, Height), Fault> {
        let before = self.read;
        let tag = match &event {
            Event::Scalar(.., tag) | Event::SequenceStart(_, tag) | Event::MappingStart(_, tag) => {
                tag.as_deref().map(spell)
            }
            _ => None,
        };
        let (anchor, (content, height)) = match event {
            Event::Alias(anchor) => return self.alias(anchor, position, depth),
            Event::Scalar(text, style, anchor, _) => {
                self.read.bytes += text.len();
                (anchor, (Content::Scalar { text: text.into(), plain: style == ScalarStyle::Plain }, 0))
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => {
                return Err(too_deep(position));
            }
            Event::SequenceStart(anchor, _) => {
                let (items, height) = self.children(depth)?;
                (anchor, (Content::List(items.into()), height))
            }
            Event::MappingStart(anchor, _) => {
                let (keys_and_values, height) = self.children(depth)?;
                (anchor, (Content::Mapping(entries(&keys_and_values)?.into()), height))
            }
            _ => return Err(FaultKind::Limit.at(position, "a value is missing here", "complete the file")),
        };
        self.count(Size { nodes: 1, bytes: 0 }, position)?;
        let node = Node { position, tag, content };
        if anchor != 0 {
            let size = Size { nodes: self.read.nodes - before.nodes, bytes: self.read.bytes - before.bytes };
            self.anchors.insert(anchor, (node.clone(), size, height));
        }
        Ok((node, height))
    }

    fn children(&mut self, depth: usize) -> Result<(Vec<Node>, Height), Fault> {
        let mut children = Vec::new();
        let mut tallest = 0;
        loop {
            let next = self.next()?;
            if matches!(next.0, Event::SequenceEnd | Event::MappingEnd) {
                return Ok((children, tallest + 1));
            }
            let (child, height) = self.node(next, depth + 1)?;
            tallest = tallest.max(height);
            children.push(child);
        }
    }

    fn alias(&mut self, anchor: usize, position: Position, depth: usize) -> Result<(Node, Height), Fault> {
        let Some((node, size, height)) = self.anchors.get(&anchor).cloned() else {
            return Err(FaultKind::Limit.at(position, "this alias is inside its own anchor", "write the value out"));
        };
        if depth + height > MAX_DEPTH {
            return Err(too_deep(position));
        }
        self.count(size, position)?;
        Ok((Node { position, ..node }, height))
    }

    fn count(&mut self, size: Size, position: Position) -> Result<(), Fault> {
        self.read.nodes += size.nodes;
        self.read.bytes += size.bytes;
        let limit = if self.read.nodes > MAX_NODES {
            "200,000 nodes"
        } else if self.read.bytes > MAX_TEXT_BYTES {
            "16 MiB of text"
        } else {
            return Ok(());
        };
        let cause = format!("with its aliases expanded, the file is over the limit of {limit}");
        Err(FaultKind::Limit.at(position, cause, "use fewer aliases or less data"))
    }
}

/// A mapping's own entries, then those that it merges in and does not override.
fn entries(keys_and_values: &[Node]) -> Result<Vec<Entry>, Fault> {
    let mut entries = Vec::new();
    let mut merged = Vec::new();
    let mut first_lines = HashMap::new();
    for [key_node, value] in keys_and_values.as_chunks().0 {
        let key_position = key_node.position;
        let Content::Scalar { text: key, plain } = &key_node.content else {
            let fix = "use a plain key, and quote any value that starts with `{` or `[` but is text";
            return Err(FaultKind::Limit.at(key_position, "a key must be text", fix));
        };
        if *plain && &**key == "<<" {
            merged.extend(value.items());
        } else if let Some(line) = first_lines.insert(key.clone(), key_position.line) {
            let cause = format!("duplicate key `{}`, first set on line {line}", excerpt(key, 80));
            return Err(FaultKind::Ambiguous.at(key_position, cause, "keep one of them, or join their contents"));
        } else {
            entries.push(Entry { key: key.clone(), key_position, is_key_plain: *plain, value: value.clone() });
        }
    }
    let mut taken: HashSet<_> = first_lines.into_keys().collect();
    for source in merged {
        let Content::Mapping(inherited) = &source.content else {
            let fix = "give it the alias of a mapping, as in `<<: *defaults`";
            return Err(FaultKind::Limit.at(source.position, "`<<` can only merge mappings", fix));
        };
        entries.extend(inherited.iter().filter(|entry| taken.insert(entry.key.clone())).cloned());
    }
    Ok(entries)
}

fn too_deep(position: Position) -> Fault {
    FaultKind::Limit.at(position, format!("the nesting is over the limit of {MAX_DEPTH} levels"), "flatten the data")
}

fn spell(tag: &Tag) -> Rc<str> {
    let whole = format!("{}{}", tag.handle, tag.suffix);
    match whole.strip_prefix("tag:yaml.org,2002:") {
        Some(name) => format!("!!{name}").into(),
        None if whole.starts_with('!') => whole.into(),
        None => format!("!<{whole}>").into(),
    }
}
