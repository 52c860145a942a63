//! Puts untrusted text into Markdown.
//!
//! Whatever could be markup goes in a code span. That reads better than backslashes, and it also stops mentions
//! and bare links, which backslashes do not.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::text::{inline, plain_lines};

pub const ENCODED_IN_LINKS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A sentence. It must follow text of our own, since `#`, `-` and `>` are markup at the start of a line.
pub fn prose(text: &str) -> String {
    let text = single_line(text);
    let words = words(&text).into_iter().map(|word| {
        if is_inert(word) || is_code_span(word) {
            return word.to_owned();
        }
        let core = word.trim_end_matches([',', '.', ';']);
        code(core) + word.strip_prefix(core).unwrap_or_default()
    });
    words.collect::<Vec<_>>().join(" ")
}

pub fn code(text: &str) -> String {
    let text = single_line(text);
    if text.is_empty() {
        return text;
    }
    let fence = "`".repeat(longest_backtick_run(&text) + 1);
    let pad = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

pub fn code_block(language: &str, text: &str) -> String {
    let text = plain_lines(text);
    let fence = "`".repeat(longest_backtick_run(&text).max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// A link to a file in the run directory. A path that leads anywhere else is only named.
pub fn file_link(path: &str) -> String {
    match relative_url(path) {
        Some(url) if !code(path).is_empty() => format!("[{}]({url})", code(path)),
        _ => code(path),
    }
}

/// `None` for a path that leads out of its directory.
pub fn relative_url(path: &str) -> Option<String> {
    let is_inside = path.split('/').all(|part| !part.is_empty() && part != "..");
    is_inside.then(|| utf8_percent_encode(path, ENCODED_IN_LINKS).to_string())
}

/// A table of cells that are already Markdown.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    wide_table(header.map(String::from).into(), rows.into_iter().map(Vec::from))
}

/// The same, with a number of columns that is not known beforehand.
pub fn wide_table(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = vec!["---".to_owned(); header.len()];
    // Parsers disagree on whether `\\|` ends a cell, so a backslash is kept apart from a pipe.
    let escape = |cell: &String| cell.replace(r"\|", r"\ |").replace('|', r"\|");
    let line = |cells: Vec<String>| format!("| {} |", cells.iter().map(escape).collect::<Vec<_>>().join(" | "));
    [header, rule].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
}

fn single_line(text: &str) -> String {
    inline(text).trim().to_owned()
}

/// Splits at spaces, except those between a pair of backticks.
fn words(text: &str) -> Vec<&str> {
    let paired = text.matches('`').count().is_multiple_of(2);
    let mut quoted = false;
    let is_gap = move |c| {
        quoted ^= paired && c == '`';
        c == ' ' && !quoted
    };
    text.split(is_gap).filter(|word| !word.is_empty()).collect()
}

/// Messages quote commands in backticks, which already make them text.
fn is_code_span(word: &str) -> bool {
    let core = word.trim_start_matches('(').trim_end_matches([',', '.', ';', ':', ')']);
    let inner = core.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    inner.is_some_and(|inner| !inner.is_empty() && !inner.contains('`'))
}

fn is_inert(word: &str) -> bool {
    let is_link = word.contains("://") || word.to_ascii_lowercase().contains("www.");
    let is_emoji = word.matches(':').count() > 1;
    let is_emphasis = word.contains('_')
        && !word
            .split('_')
            .all(|part| part.starts_with(char::is_alphanumeric) && part.ends_with(char::is_alphanumeric));
    !(is_link || is_emoji || is_emphasis || word.contains(['\\', '`', '*', '[', ']', '<', '~', '@', '#', '$', '&']))
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_prose_is_unchanged() {
        let text = "case_search (v1.2) isn't in lib/index.js: run `pnpm pack --json`, then retry!";
        assert_eq!(prose(text), text);
    }

    #[test]
    fn markup_becomes_code() {
        let text = "![i](x) <script> @team, #1 https://a.invalid www.a.invalid _a_ **b** &lt; a`b\nnext";
        insta::assert_snapshot!(prose(text), @r"`![i](x)` `<script>` `@team`, `#1` `https://a.invalid` `www.a.invalid` `_a_` `**b**` `&lt`; ``a`b`` next");
    }

    #[test]
    fn fences_outgrow_their_content() {
        assert_eq!(code("``a`"), "``` ``a` ```");
        assert_eq!(code_block("text", "```\n<b>"), "````text\n```\n<b>\n````");
    }

    #[test]
    fn a_cell_stays_one_cell() {
        assert!(table(["A"], [[prose("a|b\nc\\|d")]]).ends_with(r"| a\|b `c\ \|d` |"));
    }

    #[test]
    fn links_stay_in_the_run_directory() {
        assert_eq!(file_link("evidence/a (1).log"), "[`evidence/a (1).log`](evidence/a%20%281%29.log)");
        assert_eq!(file_link("javascript:x"), "[`javascript:x`](javascript%3Ax)");
        for path in ["//a.invalid/x", "https://a.invalid", "/etc/passwd", "a/../../b"] {
            assert_eq!(file_link(path), code(path));
        }
    }
}
