//! The page of a cassette, or of one replay of it. Its events have been redacted again, and the rest is here.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::mcp::cassette::log::{Event, State};
use crate::mcp::cassette::{Cassette, Difference, Redaction};
use crate::mcp::contract::lint::{Level, Remark};
use crate::mcp::contract::{Change, Tier};
use crate::mcp::output::change_counts;
use crate::report::output::html::document;
use crate::report::output::html::parts::{ITEMS_SHOWN, Tone, block, code, line, table};
use crate::report::output::wording::duration;
use crate::support::text::{as_text, counted};

/// Of those that went well, and as many of the others.
const REQUESTS_SHOWN: usize = 2000;

pub struct Inspection<'a> {
    pub name: &'a str,
    pub is_replay: bool,
    pub cassette: Option<&'a Cassette>,
    pub events: Vec<Event>,
    /// From a snapshot to the cassette's tools.
    pub drift: Option<Vec<Change>>,
    pub remarks: Vec<Remark>,
}

pub fn page(inspection: &Inspection<'_>) -> String {
    let Inspection { name, is_replay, cassette, events, drift, remarks } = inspection;
    let (misses, others): (Vec<_>, Vec<_>) = (1..).zip(events).partition(|(_, event)| event.miss.is_some());
    let tone = if !is_replay {
        Tone::Quiet
    } else if misses.is_empty() {
        Tone::Good
    } else {
        Tone::Bad
    };
    let header = html! {
        header.card.(tone.class()) {
            p.product { "dsh-test" }
            h1 { span.verdict { @if *is_replay { "replay" } @else { "cassette" } } " " span.plugin { (line(name)) } }
            p.cause {
                (counted(events.len(), "request"))
                @if *is_replay { ": " (others.len()) " hit, " (misses.len()) " missed" }
            }
            @if let Some(cassette) = cassette { (facts(cassette)) }
        }
    };
    let sections = [
        ("misses", "Misses", requests(&misses)),
        ("drift", "Contract drift", drift.as_deref().map(changes)),
        ("lint", "Lint", (!remarks.is_empty()).then(|| findings(remarks))),
        ("requests", if *is_replay { "Hits" } else { "Requests" }, requests(&others)),
    ];
    document(name, &header, sections)
}

fn facts(cassette: &Cassette) -> Markup {
    let header = &cassette.header;
    let command = header.command.as_ref().map(|words| Redaction::default().command(words).join(" "));
    let facts = [
        ("Server", command.or_else(|| header.url.clone()).unwrap_or_default()),
        ("Transport", as_text(&json!(header.transport))),
        ("Era", as_text(&json!(cassette.era()))),
        ("Format", header.cassette_version.to_string()),
        ("Recorded", format!("{} by {}", header.started_at, header.recorder)),
        ("File", if header.redaction.applied { "redacted" } else { "not redacted" }.to_owned()),
    ];
    html! { dl.tested { @for (name, value) in facts { div { dt { (name) } dd { (line(&clean(&value))) } } } } }
}

fn requests(events: &[(usize, &Event)]) -> Option<Markup> {
    (!events.is_empty()).then(|| {
        html! {
            div.card.rows { @for (number, event) in events.iter().take(REQUESTS_SHOWN) { (request(*number, event)) } }
            (more(events.len(), REQUESTS_SHOWN))
        }
    })
}

fn request(number: usize, event: &Event) -> Markup {
    let (tone, label) = match event.state {
        State::Miss => (Tone::Bad, "miss"),
        State::Error => (Tone::Bad, "error"),
        State::Borrowed => (Tone::Doubtful, "borrowed"),
        State::Passthrough => (Tone::Doubtful, "passthrough"),
        State::Hit => (Tone::Good, "hit"),
        State::Recorded => (Tone::Quiet, "recorded"),
    };
    html! {
        details open[event.miss.is_some()] {
            summary.log.call {
                span { (tone.badge(label)) }
                span.file { (number) ". " (line(&format!("{} {}", event.method, event.name()))) }
                span.time { @if event.has_error() { "error " } @if let Some(ms) = event.duration_ms { (duration(ms)) } }
            }
            div.output {
                @if let Some(miss) = &event.miss {
                    p { (line(&miss.message)) }
                    @if !miss.differences.is_empty() {
                        (table(["Path", "Recorded", "Live"], miss.differences.iter().map(difference)))
                    }
                }
                @if !event.params.is_null() { h3 { "Parameters" } (block(&format!("{:#}", event.params))) }
                h3 { "Answer" }
                @if event.answer.is_null() { p.note { "None." } } @else { (block(&format!("{:#}", event.answer))) }
            }
        }
    }
}

fn difference(Difference { path, recorded, live }: &Difference) -> [Markup; 3] {
    let side = |value: &Option<Value>| match value {
        Some(value) => code(&value.to_string()),
        None => html! { span.note { "absent" } },
    };
    [code(path), side(recorded), side(live)]
}

fn changes(changes: &[Change]) -> Markup {
    let row = |change: &Change| {
        let tone = match change.tier {
            Tier::Breaking => Tone::Bad,
            Tier::Dangerous => Tone::Doubtful,
            Tier::Minor | Tier::Info => Tone::Quiet,
        };
        [
            tone.badge(change.tier.as_str()),
            code(&change.subject),
            html! { (line(&clean(&change.message))) },
            code(change.rule),
        ]
    };
    html! {
        p.note { "From the snapshot to this recording: " (change_counts(changes)) "." }
        @if !changes.is_empty() { div.card.results { (table(["Tier", "Tool", "Change", "Rule"], changes.iter().map(row))) } }
        (more(changes.len(), ITEMS_SHOWN))
    }
}

fn findings(remarks: &[Remark]) -> Markup {
    let row = |remark: &Remark| {
        let tone = if remark.level == Level::Error { Tone::Bad } else { Tone::Doubtful };
        let said =
            html! { (line(&remark.message)) @if let Some(text) = &remark.excerpt { p { (code(&clean(text))) } } };
        [tone.badge(remark.level.as_str()), code(&clean(&remark.subject)), said, code(&remark.rule())]
    };
    html! {
        div.card.results { (table(["Level", "Subject", "Finding", "Rule"], remarks.iter().map(row))) }
        (more(remarks.len(), ITEMS_SHOWN))
    }
}

fn more(all: usize, shown: usize) -> Markup {
    html! { @if all > shown { p.note { "And " (all - shown) " more." } } }
}

fn clean(text: &str) -> String {
    Redaction::default().argument(text)
}
