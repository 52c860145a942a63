//! What commands print with. Text from outside stays text.

use std::io::Write;

use console::Term;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use super::Env;
use crate::support::diagnostic::{Diagnostic, Drawing, Verdict};
use crate::support::redact::Redactor;
use crate::support::text::plain_lines;

/// One or more lines on standard output. A reader that has gone, such as `head`, is no error.
pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", plain_lines(text.as_ref()).trim_end());
}

/// As it is, for a program to read.
pub fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

pub fn print_json(value: &impl serde::Serialize) {
    print(&crate::support::text::pretty_json(value));
}

/// On standard error, for a command whose standard output is not for people.
pub fn note(text: impl AsRef<str>) {
    let _ = std::io::stderr().write_all((plain_lines(text.as_ref()) + "\n").as_bytes());
}

pub fn warn(text: impl AsRef<str>) {
    note(format!("warning: {}", text.as_ref()));
}

/// Shows why a command cannot go on. Returns the verdict that follows from that.
pub fn show_error(error: &Diagnostic) -> Verdict {
    note(Redactor::new([]).redacted(error.clone()).draw(Drawing::default()));
    error.code.verdict()
}

/// What a stream that people read can show.
#[derive(Clone, Copy)]
pub struct Style {
    /// Whether lines may be redrawn.
    pub is_live: bool,
    pub has_color: bool,
}

impl Style {
    pub fn of(stream: &Term, env: &Env, no_color: bool) -> Self {
        let is_set = |name: &str| env.get(name).is_some_and(|value| !value.is_empty());
        Self {
            is_live: stream.is_term() && !is_set("CI") && env.get("TERM").is_none_or(|term| term != "dumb"),
            has_color: stream.features().colors_supported() && !no_color && !is_set("NO_COLOR"),
        }
    }
}

/// For `--verbose`. Only our own events are shown, because those of libraries can hold credentials.
pub fn show_traces() {
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), tracing::Level::DEBUG);
    let lines = fmt::layer().with_writer(std::io::stderr).with_timer(fmt::time::uptime()).with_target(false);
    let _ = tracing_subscriber::registry().with(lines).with(ours).try_init();
}
