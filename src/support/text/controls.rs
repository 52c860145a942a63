//! Untrusted text, made fit for a terminal, a Markdown page or an XML file.

use std::sync::LazyLock;

use regex::Regex;

/// Control sequences, control strings such as OSC, and short escapes. A control string must end on its own line, so
/// that an unfinished one cannot hide the rest of a log.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static ESCAPE_SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\x{9c}\r\n]*(?:\x07|\x1b\\|\x{9c})|[ -/]*[0-~])")
        .expect("valid pattern")
});

/// Drops escape sequences, ends lines with LF, and shows other controls as escapes such as `\u{0}`. Keeps tabs.
pub fn sanitise(text: &str) -> String {
    let plain = ESCAPE_SEQUENCE.replace_all(text, "");
    let mut clean = String::with_capacity(plain.len());
    let mut after_return = false;
    for character in plain.chars() {
        match character {
            '\n' if after_return => {}
            '\r' | '\n' => clean.push('\n'),
            '\t' => clean.push('\t'),
            _ => push_visibly(&mut clean, character),
        }
        after_return = character == '\r';
    }
    clean
}

/// Shows every control as an escape and drops nothing, for quoting text exactly on one line.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' | '\n' | '\r' => escaped.extend(character.escape_default()),
            _ => push_visibly(&mut escaped, character),
        }
    }
    escaped
}

/// At most `max_chars` characters, of which the last is `…` if any were cut.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    match max_chars.checked_sub(1) {
        Some(kept) => text.chars().take(kept).chain(['…']).collect(),
        None => String::new(),
    }
}

fn push_visibly(text: &mut String, character: char) {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let invalid_in_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    if character.is_control() || reorders_text || invalid_in_xml {
        text.extend(character.escape_unicode());
    } else {
        text.push(character);
    }
}
