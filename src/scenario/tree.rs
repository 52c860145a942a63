//! YAML, and so JSON, as a tree that remembers where everything was written and how it was spelt.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput};

use super::error::{Position, quote};
use crate::support::diagnostic::Diagnostic;

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 200_000;
/// A few aliases of one long string pass the limit on nodes and could still fill the memory.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Cheap to clone: an alias shares the content of its anchor.
#[derive(Clone)]
pub(super) struct Node {
    pub position: Position,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    /// Only a plain scalar can stand for a number, a boolean or null.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Mapping(Rc<[Entry]>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub key: Rc<str>,
    pub key_position: Position,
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

    /// The items of a list, or any other node as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

/// The file's one document, with merge keys applied.
pub(super) fn parse(text: &str) -> Result<Node, Diagnostic> {
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { text, parser, anchors: HashMap::new(), read: Size::default() };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => break,
            (Event::DocumentStart(_), start) => {
                let first = reader.next()?;
                let (node, _) = reader.node(first, 0)?;
                // A stray `---` makes an empty document, which nobody meant as a second scenario.
                if !node.is_null() && root.replace(node).is_some() {
                    let fix = "keep one scenario in each file, and choose between them with --config";
                    return Err(Diagnostic::input("the file holds more than one YAML document", fix).at_position(start));
                }
            }
            _ => {}
        }
    }
    root.ok_or_else(|| {
        Diagnostic::input("the file is empty", "write a scenario in it, or remove it and pass --dsh VERSION")
            .at_position(Position::START)
    })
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
    parser: Parser<'text, StrInput<'text>>,
    anchors: HashMap<usize, (Node, Size, Height)>,
    /// All that was read so far, as if aliases were written out.
    read: Size,
}

impl<'text> Reader<'text> {
    fn next(&mut self) -> Result<(Event<'text>, Position), Diagnostic> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, position_of(&span.start))),
            Some(Err(error)) => Err(syntax_problem(self.text, &error)),
            None => Ok((Event::StreamEnd, Position::of_offset(self.text, self.text.len()))),
        }
    }

    fn node(
        &mut self,
        (event, position): (Event<'text>, Position),
        depth: usize,
    ) -> Result<(Node, Height), Diagnostic> {
        let before = self.read;
        let (anchor, (content, height)) = match event {
            Event::Alias(anchor) => return self.alias(anchor, position, depth),
            Event::Scalar(.., Some(_)) | Event::SequenceStart(_, Some(_)) | Event::MappingStart(_, Some(_)) => {
                let fix = "remove the tag, or quote the value if its `!` is part of the text";
                return Err(Diagnostic::input("a scenario cannot hold YAML tags", fix).at_position(position));
            }
            Event::Scalar(text, style, anchor, None) => {
                self.read.bytes += text.len();
                (anchor, (Content::Scalar { text: text.into(), plain: style == ScalarStyle::Plain }, 0))
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => {
                return Err(too_deep().at_position(position));
            }
            Event::SequenceStart(anchor, None) => {
                let (items, height) = self.children(depth)?;
                (anchor, (Content::List(items.into()), height))
            }
            Event::MappingStart(anchor, None) => {
                let (keys_and_values, height) = self.children(depth)?;
                (anchor, (Content::Mapping(entries(&keys_and_values)?.into()), height))
            }
            _ => return Err(Diagnostic::input("a value is missing here", "complete the file").at_position(position)),
        };
        self.count(Size { nodes: 1, bytes: 0 }, position)?;
        let node = Node { position, content };
        if anchor != 0 {
            let size = Size { nodes: self.read.nodes - before.nodes, bytes: self.read.bytes - before.bytes };
            self.anchors.insert(anchor, (node.clone(), size, height));
        }
        Ok((node, height))
    }

    fn children(&mut self, depth: usize) -> Result<(Vec<Node>, Height), Diagnostic> {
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

    fn alias(&mut self, anchor: usize, position: Position, depth: usize) -> Result<(Node, Height), Diagnostic> {
        let Some((node, size, height)) = self.anchors.get(&anchor).cloned() else {
            return Err(
                Diagnostic::input("this alias is inside its own anchor", "write the value out").at_position(position)
            );
        };
        if depth + height > MAX_DEPTH {
            return Err(too_deep().at_position(position));
        }
        self.count(size, position)?;
        Ok((Node { position, ..node }, height))
    }

    fn count(&mut self, size: Size, position: Position) -> Result<(), Diagnostic> {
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
        Err(Diagnostic::input(cause, "use fewer aliases or less data").at_position(position))
    }
}

/// A mapping's own entries, then those that it merges in and does not override.
fn entries(keys_and_values: &[Node]) -> Result<Vec<Entry>, Diagnostic> {
    let mut entries = Vec::new();
    let mut merged = Vec::new();
    let mut first_lines = HashMap::new();
    for [key_node, value] in keys_and_values.as_chunks().0 {
        let key_position = key_node.position;
        let Content::Scalar { text: key, plain } = &key_node.content else {
            let fix = "use a plain key, and quote any value that starts with `{` or `[` but is text";
            return Err(Diagnostic::input("a key must be text", fix).at_position(key_position));
        };
        if *plain && &**key == "<<" {
            merged.extend(value.items());
        } else if let Some(line) = first_lines.insert(key.clone(), key_position.line) {
            let cause = format!("duplicate key {}, first set on line {line}", quote(key));
            return Err(Diagnostic::input(cause, "keep one of them, or join their contents").at_position(key_position));
        } else {
            entries.push(Entry { key: key.clone(), key_position, value: value.clone() });
        }
    }
    let mut taken: HashSet<_> = first_lines.into_keys().collect();
    for source in merged {
        let Content::Mapping(inherited) = &source.content else {
            let fix = "give it the alias of a mapping, as in `<<: *defaults`";
            return Err(Diagnostic::input("`<<` can only merge mappings", fix).at_position(source.position));
        };
        entries.extend(inherited.iter().filter(|entry| taken.insert(entry.key.clone())).cloned());
    }
    Ok(entries)
}

fn position_of(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

fn too_deep() -> Diagnostic {
    Diagnostic::input(format!("the nesting is over the limit of {MAX_DEPTH} levels"), "flatten the data")
}

fn syntax_problem(text: &str, error: &ScanError) -> Diagnostic {
    let position = position_of(error.marker());
    let line = position.line_in(text);
    let info = error.info();
    // The scanner looks ahead, so it can meet its own, higher limit before any of the nesting reaches us.
    if info.contains("recursion limit") {
        return too_deep().at_position(position);
    }
    // Tabs are fine in JSON. In YAML a tab after a plain value is reported at that value, a line or more earlier.
    let is_json = text.trim_start().starts_with('{');
    let suspect_lines = if info.contains("tab") { usize::MAX } else { usize::from(!is_json) };
    if let Some(tab) = indenting_tab(text, position.line, suspect_lines) {
        return Diagnostic::input("YAML does not allow tabs for indentation", "indent with spaces").at_position(tab);
    }
    let from_caret: String = line.chars().skip(position.column - 1).collect();
    let fix = if from_caret.starts_with(['*', '@', '`', '%']) {
        "quote a value that starts with this character; an alias needs its anchor earlier in the file"
    } else if info.contains("escape") {
        "put text that holds backslashes in single quotes, or double each backslash"
    } else {
        "check the indentation, quotes and brackets here and just above, and quote any value that holds `: `"
    };
    Diagnostic::input(format!("invalid {}: {info}", if is_json { "JSON" } else { "YAML" }), fix).at_position(position)
}

fn indenting_tab(text: &str, first_line: usize, line_count: usize) -> Option<Position> {
    text.lines().zip(1..).skip(first_line.saturating_sub(1)).take(line_count).find_map(|(content, line)| {
        let spaces = content.bytes().take_while(|&byte| byte == b' ').count();
        (content.as_bytes().get(spaces) == Some(&b'\t')).then_some(Position { line, column: spaces + 1 })
    })
}
