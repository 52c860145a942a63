//! What the everyday commands print with.

use std::io::Write;

use crate::render::plain_lines;

/// One or more lines on standard output. A reader that has gone, such as `head`, is no error.
pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", plain_lines(text.as_ref()).trim_end());
}

pub fn warn(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "warning: {}", plain_lines(text.as_ref()));
}
