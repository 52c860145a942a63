//! What is wrong with a scenario file, where, and how to fix it.

use std::fmt;

use crate::redact::{escape_controls, excerpt};

/// How much of a long line, such as minified JSON, is shown on each side of the caret.
const CONTEXT_CHARS: usize = 80;
const MAX_QUOTED_CHARS: usize = 80;

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn of_offset(text: &str, offset: usize) -> Self {
        let before = text.get(..offset).unwrap_or(text);
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Self { line: before.matches('\n').count() + 1, column }
    }

    pub fn line_in(self, text: &str) -> &str {
        text.lines().nth(self.line.saturating_sub(1)).unwrap_or_default()
    }
}

/// A fault, before it is tied to a file.
#[derive(Debug)]
pub(super) struct Problem {
    cause: String,
    fix: String,
    position: Option<Position>,
}

impl Problem {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: fix.into(), position: None }
    }

    pub fn at(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }

    /// The wording for a value given on the command line.
    pub fn one_line(self) -> String {
        escape_controls(&format!("{}; {}", self.cause, self.fix))
    }
}

/// The user's text as a message quotes it.
pub(super) fn quote(text: &str) -> String {
    format!("`{}`", excerpt(text, MAX_QUOTED_CHARS))
}

/// Why a scenario cannot be used. Its `Display` is the whole message for the user.
#[derive(Clone, Debug)]
pub struct ScenarioError {
    file: String,
    /// Absent if the fault is with the file as a whole.
    snippet: Option<Snippet>,
    cause: String,
    fix: String,
}

#[derive(Clone, Debug)]
struct Snippet {
    position: Position,
    line: String,
    caret_indent: usize,
}

impl ScenarioError {
    pub(super) fn new(file: &str, text: &str, problem: Problem) -> Self {
        Self {
            file: escape_controls(file),
            snippet: problem.position.map(|position| Snippet::new(text, position)),
            cause: escape_controls(&problem.cause),
            fix: escape_controls(&problem.fix),
        }
    }
}

impl Snippet {
    fn new(text: &str, position: Position) -> Self {
        let line = position.line_in(text);
        let column = position.column.saturating_sub(1);
        let cut = column.saturating_sub(CONTEXT_CHARS);
        let ellipsis = (cut > 0).then_some('…');
        let before: String = ellipsis.into_iter().chain(line.chars().take(column).skip(cut)).collect();
        let before = escape_controls(&before);
        let after = escape_controls(&excerpt(&line.chars().skip(column).collect::<String>(), CONTEXT_CHARS));
        Self { position, caret_indent: console::measure_text_width(&before), line: before + &after }
    }
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, snippet, cause, fix } = self;
        match snippet {
            Some(Snippet { position: Position { line: number, column }, line, caret_indent }) => {
                let gutter = number.to_string().len();
                writeln!(f, "{file}:{number}:{column}: {cause}")?;
                writeln!(f, "{}", format!("  {number} | {line}").trim_end())?;
                writeln!(f, "  {:gutter$} | {:caret_indent$}^", "", "")?;
            }
            None => writeln!(f, "{file}: {cause}")?,
        }
        write!(f, "fix: {fix}")
    }
}

impl std::error::Error for ScenarioError {}
