//! The scenario's tests. One that did not pass opens to show its steps, its conversation, its requests and its page.

use maud::{Markup, html};

use super::parts::{ITEMS_SHOWN, Tone, block, code, file_link, line, more_in, not_embedded, picture, prose, table};
use crate::report::evidence::exhibits::{Exhibit, Exhibits};
use crate::report::output::coverage;
use crate::report::output::wording::{duration, status_name};
use crate::report::{Message, MockRequest, Outcome, Report, StageStatus, StepLog, TestLog, TestResult};
use crate::support::diagnostic::TopicKind;

pub fn tests(outcome: &Outcome, exhibits: &Exhibits) -> Option<Markup> {
    let tests = &outcome.report.environment.tests;
    (!tests.is_empty()).then(|| {
        html! {
            div.card.rows {
                @for test in tests {
                    @if let Some(log) = exhibits.tests.iter().find(|log| Some(&log.path) == test.log.as_ref()) {
                        details open { summary.test { (row(test)) } div.detail { (explanation(test, log, outcome, exhibits)) } }
                    } @else { div { div.test { (row(test)) } } }
                }
            }
        }
    })
}

pub fn coverage(report: &Report) -> Option<Markup> {
    let files = report.environment.coverage.as_ref()?;
    let rows = coverage::rows(files).map(|[file, rest @ ..]| {
        let [lines, share, missed] = rest.map(|text| html! { (line(&text)) });
        [code(&file), lines, share, missed]
    });
    Some(html! { p.note { (coverage::total(files)) } div.card { (table(coverage::COLUMNS, rows)) } })
}

fn row(test: &TestResult) -> Markup {
    html! {
        (Tone::from(test.status).mark(status_name(test.status)))
        span {
            (line(&test.name))
            @if !test.summary.is_empty() { br; span.note { (prose(&test.summary)) } }
        }
        span.time { @if test.status != StageStatus::Skipped { (duration(test.duration_ms)) } }
    }
}

fn explanation(test: &TestResult, log: &Exhibit<TestLog>, outcome: &Outcome, exhibits: &Exhibits) -> Markup {
    let Some(TestLog { steps, conversation, requests, .. }) = &log.content else { return not_embedded(&log.path) };
    let findings = outcome.findings.iter().filter(|it| it.names(TopicKind::Test).any(|name| name == test.name));
    let places = findings.take(1).flat_map(|it| it.details.location.iter().chain(&it.details.scenario));
    let screenshot =
        exhibits.screenshots.iter().find(|it| it.path.strip_suffix("png") == log.path.strip_suffix("json"));
    html! {
        h3 { "Steps" }
        @for each in steps.iter().take(ITEMS_SHOWN) { (step(each)) }
        (more_in(steps.len().saturating_sub(ITEMS_SHOWN), &log.path))
        @for place in places.filter(|place| place.frame.is_some()) { (block(&place.draw())) }
        @if !requests.is_empty() {
            h3 { "Requests to the mocks" }
            @for each in requests.iter().take(ITEMS_SHOWN) { (request(each)) }
        }
        @if !conversation.is_empty() {
            h3 { "Conversation " small { "as the model was last sent it" } }
            dl.pairs { @for Message { role, text } in conversation.iter().take(ITEMS_SHOWN) { dt { (line(role)) } dd { (message(text)) } } }
        }
        @if let Some(screenshot) = screenshot { h3 { "The page when it failed" } (picture(screenshot)) }
        p.links { span { "Log" } " " (file_link(&log.path)) }
    }
}

fn step(StepLog { text, status, result, .. }: &StepLog) -> Markup {
    html! {
        div.assertion {
            (Tone::from(*status).mark(status_name(*status)))
            div { p.file { (line(text)) } @if !result.is_empty() { (block(result)) } }
        }
    }
}

/// The host's own prompt is long, and would push the rest off the screen.
fn message(text: &str) -> Markup {
    const SHOWN_UNFOLDED: usize = 400;
    html! {
        @if text.len() <= SHOWN_UNFOLDED { (block(text)) } @else {
            details { summary.log { span.note { (text.chars().count()) " characters" } } (block(text)) }
        }
    }
}

fn request(MockRequest { method, url, headers, body, status, route }: &MockRequest) -> Markup {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
    let mark = if route.is_some() { Tone::Good.mark("answered") } else { Tone::Bad.mark("no route fits") };
    html! {
        div.assertion {
            (mark)
            div {
                p { span.file { (line(method)) " " (line(url)) } " " span.note { (status) } }
                (block(format!("{headers}\n{body}").trim_end()))
            }
        }
    }
}
