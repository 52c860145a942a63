//! Says what to do about a syntax error.

use saphyr_parser::ScanError;

use super::{Fault, FaultKind, Position, too_deep};

pub fn explain(text: &str, error: &ScanError) -> Fault {
    let position = Position::from(error.marker());
    let line = position.line_in(text);
    let info = error.info();
    // The scanner looks ahead, so it can meet its own, higher limit before any of the nesting reaches us.
    if info.contains("recursion limit") {
        return too_deep(position);
    }
    // Tabs are fine in JSON. In YAML a tab after a plain value is reported at that value, a line or more earlier.
    let is_json = text.trim_start().starts_with('{');
    let suspect_lines = if info.contains("tab") { usize::MAX } else { usize::from(!is_json) };
    if let Some(tab) = indenting_tab(text, position.line, suspect_lines) {
        return FaultKind::Syntax.at(tab, "YAML does not allow tabs for indentation", "indent with spaces");
    }
    let from_caret: String = line.chars().skip(position.column - 1).collect();
    let fix = if from_caret.starts_with(['*', '@', '`', '%']) {
        "quote a value that starts with this character; an alias needs its anchor earlier in the file"
    } else if from_caret.starts_with('{') && line.strip_suffix(&from_caret).is_some_and(|it| it.ends_with('$')) {
        "inside `{ }` or `[ ]`, put text that holds `${` in quotes"
    } else if info.contains("escape") {
        "put text that holds backslashes in single quotes, or double each backslash"
    } else {
        "check the indentation, quotes and brackets here and just above, and quote any value that holds `: `"
    };
    FaultKind::Syntax.at(position, format!("invalid {}: {info}", if is_json { "JSON" } else { "YAML" }), fix)
}

fn indenting_tab(text: &str, first_line: usize, line_count: usize) -> Option<Position> {
    text.lines().zip(1..).skip(first_line.saturating_sub(1)).take(line_count).find_map(|(content, line)| {
        let spaces = content.bytes().take_while(|&byte| byte == b' ').count();
        (content.as_bytes().get(spaces) == Some(&b'\t')).then_some(Position { line, column: spaces + 1, file: 0 })
    })
}
