//! The table and the remedy of a rehearsal.

use maud::{Markup, html};

use super::parts::{Tone, block, code, line, prose, table};
use crate::report::output::rehearsal::{COLUMNS, advice, cells};
use crate::report::{Rehearsed, State};

pub fn rehearsal(rehearsed: &Rehearsed) -> Markup {
    let badge = |state: State, text: &str| match state {
        State::Works => Tone::Good.badge(&line(text)),
        State::Broken => Tone::Bad.badge(&line(text)),
        State::NotJudged => Tone::Doubtful.badge(&line(text)),
        State::Off | State::Absent => Tone::Quiet.badge(&line(text)),
    };
    let rows = rehearsed.parts.iter().map(|part| {
        let [name, before, after, cause, remedy] = cells(part);
        [code(&name), badge(part.before.state, &before), badge(part.after.state, &after), prose(&cause), prose(&remedy)]
    });
    html! {
        @if !rehearsed.change.is_empty() { p.note { "The change: " (prose(&rehearsed.change.join(", "))) } }
        div.card { (table(COLUMNS, rows)) }
        @for (sentence, lines) in advice(rehearsed) {
            p { (prose(&sentence)) }
            @if !lines.is_empty() { (block(&lines.join("\n"))) }
        }
    }
}
