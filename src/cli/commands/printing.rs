//! What the everyday commands print with.

use std::io::Write;

use crate::render::plain_lines;

/// One or more lines on standard output. A reader that has gone, such as `head`, is no error.
pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", plain_lines(text.as_ref()).trim_end());
}

/// As it is, for a program to read.
pub fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn print_json(value: &impl serde::Serialize) {
    print(&crate::cli::output::json(value));
}

/// On standard error, for a command whose standard output is not for people.
pub fn note(text: impl AsRef<str>) {
    let _ = std::io::stderr().write_all((plain_lines(text.as_ref()) + "\n").as_bytes());
}

pub fn warn(text: impl AsRef<str>) {
    note(format!("warning: {}", text.as_ref()));
}
