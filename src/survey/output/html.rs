//! `results.html`: a survey's counts and all of its results, in the style of a run's page.

use std::io::{self, Write};

use maud::{Markup, PreEscaped, html};

use crate::report::output::html::document;
use crate::report::output::html::parts::{Tone, code, line, prose};
use crate::report::output::wording::{duration, severity_name, verdict_name};
use crate::survey::output::{VERDICTS, extent, meaning, named_sources};
use crate::survey::{Cell, Record, Survey, Tally};

/// Stands for the rows, which are too many to hold at once. No escaped text can contain it.
const ROWS: &str = "<!--rows-->";

pub fn html(survey: &Survey, tally: &Tally, out: &mut dyn Write) -> io::Result<()> {
    let page = page(survey, tally);
    let (start, end) = page.split_once(ROWS).unwrap_or((&page, ""));
    out.write_all(start.as_bytes())?;
    for result in survey.rows() {
        let (cell, record) = result?;
        writeln!(out, "{}", row(cell, record.as_ref()).into_string())?;
    }
    out.write_all(end.as_bytes())
}

fn page(survey: &Survey, tally: &Tally) -> String {
    let tone = if tally.unanswered() == 0 { Tone::Quiet } else { Tone::Doubtful };
    let header = html! {
        header.card.(tone.class()) {
            p.product { "dsh-test" }
            h1 { "Survey" }
            p.cause { (prose(&extent(&survey.definition, tally))) }
            (verdicts(tally))
        }
    };
    let results = html! {
        div.card.results { table {
            thead { tr { @for title in ["Source", "Host", "Verdict", "Findings", "Time"] { th scope="col" { (title) } } } }
            tbody { (PreEscaped(ROWS)) }
        } }
    };
    let sections = [("codes", "Plugins by finding code", Some(codes(tally))), ("results", "Results", Some(results))];
    document("Survey", &header, sections)
}

fn verdicts(tally: &Tally) -> Markup {
    html! {
        dl.tested { @for host in &tally.hosts { div {
            dt { "DSH " (line(&host.host)) }
            dd {
                @for verdict in VERDICTS.into_iter().filter(|verdict| host.count(*verdict) > 0) {
                    (Tone::from(verdict).badge(&host.describe(verdict))) " "
                }
                @if host.untested > 0 { (Tone::Quiet.badge(&format!("{} untested", host.untested))) }
            }
        } } }
    }
}

fn codes(tally: &Tally) -> Markup {
    html! {
        @if tally.codes.is_empty() { p.note { "There are no findings." } } @else {
            div.card.results { table {
                thead { tr {
                    th scope="col" { "Code" }
                    th scope="col" { "Severity" }
                    @for host in &tally.hosts { th.host scope="col" { (line(&host.host)) } }
                    th scope="col" { "Meaning and sources" }
                } }
                tbody { @for count in &tally.codes { tr {
                    td { (code(&count.code)) }
                    td { (Tone::from(count.severity).badge(severity_name(count.severity))) }
                    @for number in &count.by_host { td { (number) } }
                    td.text { (prose(meaning(count))) p.note { (named_sources(count, line).join(", ")) } }
                } } }
            } }
        }
    }
}

fn row(cell: Cell<'_>, record: Option<&Record>) -> Markup {
    html! {
        tr {
            td.text {
                @if record.is_some_and(|record| record.run.is_some()) {
                    a.file href={ (cell.run_directory()) "/report.html" } { (line(cell.source)) }
                } @else { span.file { (line(cell.source)) } }
            }
            td.host { (line(cell.host)) }
            @if let Some(record) = record {
                td { (Tone::from(record.verdict).badge(verdict_name(record.verdict))) }
                td.text {
                    @for note in &record.findings { (Tone::from(note.severity).badge(&note.code)) " " }
                    @if let Some(note) = record.cause() {
                        p { strong { (note.stage.as_str()) ":" } " " (prose(&note.message)) }
                    }
                }
                td.time { (duration(record.duration_ms)) }
            } @else {
                td { (Tone::Quiet.badge("untested")) } td {} td {}
            }
        }
    }
}
