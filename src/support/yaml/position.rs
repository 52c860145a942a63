//! A place in a text.

/// A line and a column in characters, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// Tells the files of a tree that was made of several.
    pub file: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1, file: 0 };

    pub fn of_offset(text: &str, offset: usize) -> Self {
        let before = text.get(..offset).unwrap_or(text);
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Self { line: before.matches('\n').count() + 1, column, file: 0 }
    }

    pub fn line_in(self, text: &str) -> &str {
        text.lines().nth(self.line.saturating_sub(1)).unwrap_or_default()
    }
}

impl From<&saphyr_parser::Marker> for Position {
    fn from(marker: &saphyr_parser::Marker) -> Self {
        Self { line: marker.line(), column: marker.col() + 1, file: 0 }
    }
}
