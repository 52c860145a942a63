//! Places in files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::text::{escape_controls, excerpt};

/// How much of a long line, such as minified code, is kept on each side of the column.
const CONTEXT_CHARS: usize = 80;

/// A place in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    pub file: String,
    /// Counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub line: Option<u32>,
    /// Counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub column: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<Frame>,
}

/// The text of a line, split at the column. The ends of a long line are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Frame {
    pub before: String,
    pub after: String,
}

impl Location {
    pub fn new(file: &str, line: Option<usize>) -> Self {
        Self { file: file.to_owned(), line: line.and_then(counted_from_one), ..Self::default() }
    }

    /// Has no line, since packing may rewrite the file.
    pub fn manifest() -> Self {
        Self::new("package.json", None)
    }

    pub fn with_column(self, column: usize) -> Self {
        Self { column: counted_from_one(column), ..self }
    }

    /// Reads a line of a V8 stack, such as `at apply (file:///a/index.js:12:5)`.
    pub fn of_stack_line(text: &str) -> Option<Self> {
        let call = text.trim().strip_prefix("at ")?;
        let place = call.strip_suffix(')').and_then(|call| Some(call.split_once('(')?.1)).unwrap_or(call);
        let place = place.trim_start_matches("async ");
        let (place, column) = place.rsplit_once(':')?;
        let (file, line) = place.rsplit_once(':')?;
        Some(Self::new(file, Some(line.parse().ok()?)).with_column(column.parse().ok()?))
    }

    /// Takes the frame from the whole file's text. `clean` sees the line before it is cut, so that it can find secrets.
    pub fn with_frame(self, text: &str, clean: impl Fn(&str) -> String) -> Self {
        let Some(line) = self.line.and_then(|line| text.lines().nth(line as usize - 1)) else { return self };
        let cleaned = clean(line);
        let indentation = cleaned.chars().take_while(|letter| letter.is_whitespace()).count();
        // Once a secret is replaced, the column no longer points at the same text.
        let column = self.column.filter(|_| cleaned == line).map_or(indentation, |column| column as usize - 1);
        let cut = column.saturating_sub(CONTEXT_CHARS);
        let before: String =
            (cut > 0).then_some('…').into_iter().chain(cleaned.chars().take(column).skip(cut)).collect();
        let after = excerpt(&cleaned.chars().skip(column).collect::<String>(), CONTEXT_CHARS);
        let [before, after] = [before, after].map(|part| escape_controls(&part.replace('\t', "    ")));
        Self { frame: Some(Frame { before, after }), ..self }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&escape_controls(&self.file))?;
        self.line.iter().chain(&self.column).try_for_each(|number| write!(formatter, ":{number}"))
    }
}

fn counted_from_one(number: usize) -> Option<u32> {
    u32::try_from(number).ok().filter(|number| *number > 0)
}
