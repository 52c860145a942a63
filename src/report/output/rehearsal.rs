//! The table and the remedy of a rehearsal, for the terminal and as Markdown.

use std::path::Path;

use console::{Alignment, measure_text_width, pad_str};

use super::lines::{Painter, Tone};
use super::markup::{code, code_block, prose, table};
use super::summary;
use super::wording::{duration, elapsed_ms};
use crate::report::{Outcome, Part, PartKind, Rehearsed, Report, Standing, State};
use crate::support::text::{counted, excerpt, inline, plain_lines};

pub const COLUMNS: [&str; 5] = ["Plugin", "Before", "After", "Cause", "Remedy"];
/// In a terminal, longer text is wrapped.
const WIDTHS: [usize; 5] = [40, 24, 24, 44, 26];
const CAUSE_CHARS: usize = 260;
/// The others tell of one plugin.
const NOTES: [&str; 5] = ["host", "not checked", "reproduce", "web page", "report"];

impl Report {
    /// `None` also if the run ended before the rehearsal did.
    pub fn rehearsed(&self) -> Option<&Rehearsed> {
        self.environment.rehearsal.as_ref().filter(|rehearsed| rehearsed.boots > 0 || !rehearsed.parts.is_empty())
    }
}

/// Such as `4 plugins work, 2 broken by the change, 9 boots, in 40.0s`.
pub fn tally(report: &Report, rehearsed: &Rehearsed) -> String {
    let parts = || rehearsed.parts.iter();
    let working = parts().filter(|it| it.kind == PartKind::Plugin && it.after.state == State::Works).count();
    let broken = |was_broken: bool| {
        parts().filter(|it| it.after.state == State::Broken && (it.before.state == State::Broken) == was_broken).count()
    };
    let counts = [
        (broken(false), "broken by the change"),
        (broken(true), if rehearsed.change.is_empty() { "broken" } else { "already broken" }),
        (parts().filter(|it| it.after.state == State::NotJudged).count(), "not judged"),
    ];
    let others: String =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect();
    let (verb, boots) = (if working == 1 { "works" } else { "work" }, counted(rehearsed.boots as usize, "boot"));
    format!("{} {verb}{others}, {boots}, in {}", counted(working, "plugin"), duration(elapsed_ms(report)))
}

/// The text under each of the `COLUMNS`. It is not yet safe to show.
pub fn cells(part: &Part) -> [String; 5] {
    let Part { name, before, after, cause, remedy, exemption, .. } = part;
    let is_updated = before.version.is_some() && after.version.is_some() && before.version != after.version;
    let version = before.version.as_ref().or(after.version.as_ref()).filter(|_| !is_updated);
    let standing = |Standing { state, version }: &Standing| match version.as_ref().filter(|_| is_updated) {
        Some(version) => format!("{state} at {version}"),
        None => state.to_string(),
    };
    let exempted = exemption
        .as_ref()
        .map(|it| if it.failure.is_none() { "it works when exempted" } else { "it fails when exempted" });
    [
        version.map_or_else(|| name.clone(), |version| format!("{name} {version}")),
        standing(before),
        standing(after),
        excerpt(cause.as_deref().unwrap_or_default(), CAUSE_CHARS),
        remedy.as_deref().into_iter().chain(exempted).collect::<Vec<_>>().join("; "),
    ]
}

/// Each sentence with the lines for a shell that it leads up to.
pub fn advice(rehearsed: &Rehearsed) -> Vec<(String, Vec<String>)> {
    let Rehearsed { change, parts, remedy, remedy_passed, .. } = rehearsed;
    let when = if change.is_empty() { "" } else { ", after the change" };
    let proof = match remedy_passed {
        true if parts.iter().any(|it| it.after.state == State::NotJudged) => "what could be judged passed with it",
        true if parts.iter().any(|it| it.kind == PartKind::Sessions && it.after.state == State::Broken) => {
            "the profile passed with it, but for the stored sessions"
        }
        true => "the profile passed with it",
        false => "the profile still failed with it",
    };
    let mut advice = Vec::new();
    if !remedy.is_empty() {
        advice.push((
            format!("The remedy{when}. In the sandbox, {proof}. Nothing of yours was changed."),
            remedy.clone(),
        ));
    }
    for (name, exemption) in parts.iter().filter_map(|part| Some((&part.name, part.exemption.as_ref()?))) {
        advice.push(match &exemption.failure {
            None => (
                format!("To keep {name} as it is, exempt it instead. The profile passed that way too."),
                vec![exemption.command.clone()],
            ),
            Some(cause) => (format!("Exempting {name} does not help: {}", excerpt(cause, CAUSE_CHARS)), Vec::new()),
        });
    }
    advice
}

pub fn terminal(outcome: &Outcome, rehearsed: &Rehearsed, run_dir: &Path, painter: Painter) -> String {
    let change =
        (!rehearsed.change.is_empty()).then(|| format!("The change: {}", inline(&rehearsed.change.join(", "))));
    let mut blocks = vec![Vec::from_iter(change), grid(rehearsed, painter)];
    for (sentence, lines) in advice(rehearsed) {
        blocks.push(
            [inline(&sentence)]
                .into_iter()
                .chain(lines.iter().map(|line| format!("  {}", plain_lines(line))))
                .collect(),
        );
    }
    let mut notes = summary::notes(outcome, run_dir);
    notes.retain(|(label, _)| NOTES.contains(label));
    blocks.push(summary::closing(outcome, notes, painter));
    summary::paragraphs(&blocks)
}

fn grid(rehearsed: &Rehearsed, painter: Painter) -> Vec<String> {
    let tone = |standing: &Standing| match standing.state {
        State::Works => Tone::Good,
        State::Broken => Tone::Bad,
        State::NotJudged => Tone::Wary,
        State::Off | State::Absent => Tone::Quiet,
    };
    let header = (COLUMNS.map(str::to_owned), [Some(Tone::Strong); 5]);
    let rows =
        rehearsed.parts.iter().map(|it| (cells(it), [None, Some(tone(&it.before)), Some(tone(&it.after)), None, None]));
    let wrap = |(text, width): (&String, usize)| {
        let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
        // Any piece may come first in its line.
        textwrap::wrap(&inline(text), options).iter().map(|line| plain_lines(line)).collect::<Vec<_>>()
    };
    let rows: Vec<(Vec<_>, _)> = [header]
        .into_iter()
        .chain(rows)
        .map(|(cells, tones)| (cells.iter().zip(WIDTHS).map(wrap).collect(), tones))
        .collect();
    let width =
        |column: usize| rows.iter().flat_map(|(cells, _)| &cells[column]).map(|it| measure_text_width(it)).max();
    let widths: [usize; 5] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let mut lines = Vec::new();
    for (cells, tones) in &rows {
        for at in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let pieces = cells.iter().zip(tones).zip(widths).map(|((cell, tone), width)| {
                let text = cell.get(at).map_or("", String::as_str);
                let text = tone.filter(|_| !text.is_empty()).map_or(text.to_owned(), |tone| painter.paint(tone, text));
                format!("  {}", pad_str(&text, width, Alignment::Left, None))
            });
            lines.push(pieces.collect::<String>().trim_end().to_owned());
        }
    }
    lines
}

pub fn markdown(rehearsed: &Rehearsed) -> String {
    let rows = rehearsed.parts.iter().map(|part| {
        let [name, before, after, cause, remedy] = cells(part);
        [code(&name), prose(&before), prose(&after), prose(&cause), prose(&remedy)]
    });
    let change =
        (!rehearsed.change.is_empty()).then(|| format!("The change: {}.", prose(&rehearsed.change.join(", "))));
    let mut blocks = Vec::from_iter(change.into_iter().chain([table(COLUMNS, rows)]));
    for (sentence, lines) in advice(rehearsed) {
        blocks.push(prose(&sentence));
        blocks.extend((!lines.is_empty()).then(|| code_block("sh", &lines.join("\n"))));
    }
    blocks.join("\n\n")
}
