//! Keeps untrusted text from steering a terminal or a CI runner.

use super::sanitise;

/// Any text, made safe to print from the start of a line.
pub fn plain_lines(text: &str) -> String {
    printable(text).split('\n').map(defuse_line_start).collect::<Vec<_>>().join("\n")
}

/// Any text as one line, safe to print after words of our own.
pub fn inline(text: &str) -> String {
    let text = printable(text).replace('\t', " ");
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The first line of a message, as `inline` makes it, and the others, as `plain_lines` does.
pub fn headline_and_detail(message: &str) -> (String, Vec<String>) {
    let message = printable(message);
    let mut lines = message.trim().lines();
    let headline = inline(lines.next().unwrap_or_default());
    (headline, lines.map(|line| defuse_line_start(line.trim_end())).collect())
}

/// Whether a `[` after this text would open `##[error]`, `##vso[`, `##teamcity[` or the like.
/// Runners obey those anywhere in a line.
pub fn ends_in_command_prefix(text: &str) -> bool {
    text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).ends_with("##")
}

fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in sanitise(text).chars() {
        match c {
            '[' if ends_in_command_prefix(&safe) => safe.push_str("\\["),
            // Some readers break lines at these.
            '\u{2028}' | '\u{2029}' => safe.extend(c.escape_unicode()),
            _ => safe.push(c),
        }
    }
    safe
}

/// GitHub's runner obeys `::command::` after any indentation, so indenting is no defence.
fn defuse_line_start(line: &str) -> String {
    let visible = line.trim_start_matches(|c: char| !c.is_ascii_graphic() && !c.is_alphanumeric());
    match line.strip_suffix(visible) {
        Some(indent) if visible.starts_with("::") => format!("{indent}\\{visible}"),
        _ => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workflow_commands_are_defused() {
        let text = "::error::a\n  ::stop-commands::b\nx ##[error]c ##vso[task.complete] ###TeamCity[d]";
        insta::assert_snapshot!(plain_lines(text), @r"
        \::error::a
          \::stop-commands::b
        x ##\[error]c ##vso\[task.complete] ###TeamCity\[d]
        ");
    }

    #[test]
    fn a_command_cannot_hide_behind_colour_or_invisible_characters() {
        assert_eq!(plain_lines(":\x1b[0m:error::a #\x1b[0m#[error]"), r"\::error::a ##\[error]");
        assert!(!plain_lines("\u{a0}\u{200b}::error::a").contains("\u{200b}::"));
    }

    #[test]
    fn ordinary_text_is_unchanged() {
        let text = "std::fs on [::1]:80\n\n\t## Notes [1] 插件\n";
        assert_eq!(plain_lines(text), text);
        assert_eq!(inline("::1 is\r\n  taken\n"), "::1 is taken");
    }
}
