//! Draws a diagnostic as a compiler would: the cause, the lines at fault, and the fix.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Location};
use crate::support::text::{escape_controls, headline_and_detail, plain_lines};

/// Frames are cut before they get here, so the renderer need cut none.
const WIDTH: usize = 1000;
const CALLERS_SHOWN: usize = 6;

#[derive(Clone, Copy, Default)]
pub struct Drawing {
    pub has_color: bool,
    /// A finding shows its code. The error of a command does not.
    pub has_code: bool,
}

impl Diagnostic {
    /// The text is safe to print, and does not end in a newline.
    pub fn draw(&self, drawing: Drawing) -> String {
        let (headline, detail) = headline_and_detail(&self.message);
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let title = level.primary_title(headline);
        let mut groups = Vec::new();
        let mut group = Group::with_title(if drawing.has_code { title.id(self.code.as_str()) } else { title });
        if let Some(place) = &self.details.location {
            group = with_place(group, place);
        }
        if let Some(place) = &self.details.scenario {
            // A second place in one group would start its line with `:::`, which a CI runner reads as a command.
            if self.details.location.is_some() {
                let note = Group::with_title(Level::NOTE.secondary_title("the scenario asks for it here"));
                groups.push(std::mem::replace(&mut group, note));
            }
            group = with_place(group, place);
        }
        let notes = [
            ("detail", Some(detail.join("\n"))),
            ("called from", Some(self.callers().join("\n"))),
            ("expected", self.details.expected.clone()),
            ("actual", self.details.actual.clone()),
            ("fix", Some(self.fix.clone())),
            ("evidence", Some(self.evidence.join(", "))),
        ];
        for (name, text) in notes {
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                group = group.element(Level::NOTE.with_name(name).message(plain_lines(text.trim())));
            }
        }
        groups.push(group);
        render(&groups, drawing)
    }

    /// The plugin's frames after the one that is drawn.
    pub fn callers(&self) -> Vec<String> {
        self.details.source_stack.iter().skip(1).take(CALLERS_SHOWN).map(Location::to_string).collect()
    }
}

impl Location {
    /// The place and its line of code alone, for a page that shows the rest in its own way.
    pub fn draw(&self) -> String {
        render(&[with_place(Group::with_level(Level::ERROR), self)], Drawing::default())
    }
}

fn render(groups: &[Group<'_>], drawing: Drawing) -> String {
    let renderer = if drawing.has_color { Renderer::styled() } else { Renderer::plain() };
    // A frame that follows its origin is taken for a second place, and gets a line of its own to say so.
    let is_needed = |line: &&str| console::strip_ansi_codes(line).trim() != ":::";
    renderer
        .term_width(WIDTH)
        .render(groups)
        .lines()
        .map(str::trim_end)
        .filter(is_needed)
        .collect::<Vec<_>>()
        .join("\n")
}

fn with_place<'a>(group: Group<'a>, place: &Location) -> Group<'a> {
    let safe = |text: &str| plain_lines(&escape_controls(text));
    // The origin is written out, because the renderer would count the column in the cut frame.
    let group = group.element(Origin::path(safe(&place.to_string())));
    let Some((frame, line)) = place.frame.as_ref().zip(place.line) else { return group };
    let start = safe(&frame.before).len();
    let source = safe(&format!("{}{}", frame.before, frame.after));
    let start = source.floor_char_boundary(start);
    let marked = if place.column.is_some() { first_token(&source[start..]) } else { source[start..].trim_end() };
    let mark = AnnotationKind::Primary.span(start..start + marked.len());
    group.element(Snippet::source(source).line_start(line as usize).fold(false).annotation(mark))
}

/// A name, a number or a quoted string; or else one character.
fn first_token(text: &str) -> &str {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_$-/@".contains(letter);
    let end = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].find(quote).map_or(1, |end| end + 2),
        Some(first) if !is_in_word(first) => first.len_utf8(),
        _ => text.find(|letter| !is_in_word(letter)).unwrap_or(text.len()),
    };
    &text[..end]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::diagnostic::Code;

    fn place(file: &str, text: &str, column: usize) -> Location {
        Location::new(file, Some(2)).with_column(column).with_frame(&format!("\n{text}"), str::to_owned)
    }

    #[test]
    fn a_finding_shows_both_places_its_values_and_its_evidence() {
        let mut diagnostic = Code::ExerciseMismatch
            .because("add gives another sum\nit logged: overflow")
            .at(place("lib/index.js", "\treturn a.total + 1", 11))
            .with_values(3, 4)
            .with_evidence(["evidence/exercise-call-01.json"]);
        diagnostic.details.scenario = Some(place("dsh-testkit.yaml", "    equals: '插件 3'", 13));
        insta::assert_snapshot!(diagnostic.draw(Drawing { has_code: true, has_color: false }), @r"
        error[exercise.mismatch]: add gives another sum
         --> lib/index.js:2:11
          |
        2 |     return a.total + 1
          |              ^^^^^
          |
        note: the scenario asks for it here
         --> dsh-testkit.yaml:2:13
          |
        2 |     equals: '插件 3'
          |             ^^^^^^^^
          = detail: it logged: overflow
          = expected: 3
          = actual: 4
          = fix: correct the plugin or the expectation
          = evidence: evidence/exercise-call-01.json
        ");
    }

    #[test]
    fn a_long_line_is_cut_around_its_column_and_a_secret_before_that() {
        let line = format!("{}boom(){}", "a;".repeat(500), ";b".repeat(500));
        let drawn = place("a.js", &line, 1001).draw();
        assert!(drawn.contains("a.js:2:1001") && drawn.contains("…a;") && drawn.len() < 400, "{drawn}");
        let hidden = Location::new("a.js", Some(1))
            .with_column(12)
            .with_frame("f('secret-key')", |line| line.replace("secret-key", "[redacted]"));
        assert!(hidden.draw().contains("f('[redacted]')"));
    }

    #[test]
    fn any_column_of_any_text_can_be_drawn() {
        for text in ["", " ", "'", "::error::é", "a ##[error]\u{1b}[31m\u{2028}插", "\"\u{202e}"] {
            for column in 0..20 {
                let drawn = Code::BootRowFailed.because(text).at(place(text, text, column)).draw(Drawing::default());
                assert!(!drawn.contains("##[") && !drawn.contains(['\u{1b}', '\u{202e}']), "{drawn}");
            }
        }
    }
}
