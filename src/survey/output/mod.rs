//! A survey's files. Those that have a row for each result are written as they are read.

mod csv;
mod html;
mod progress;
mod summary;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

pub use csv::csv;
pub use progress::Progress;
pub use summary::{Names, markdown, terminal};
pub(super) use summary::{VERDICTS, extent, meaning, named_sources};

pub use self::html::html;
use crate::survey::Survey;

pub fn json_lines(survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    for row in survey.rows() {
        if let (_, Some(record)) = row? {
            serde_json::to_writer(&mut *out, &record)?;
            writeln!(out)?;
        }
    }
    Ok(())
}
