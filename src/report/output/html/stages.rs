//! The timeline, in which each stage opens to show its assertions.

use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::parts::{ITEMS_SHOWN, Tone, assertion_mark, block, code, evidence_links, line, more_in, prose};
use crate::report::evidence::exhibits::Exhibits;
use crate::report::output::wording::{duration, status_name};
use crate::report::{Assertion, AssertionStatus, Outcome, Stage, StageStatus};
use crate::support::diagnostic::Severity;
use crate::support::text::{counted, shell_command};

/// In percent, so that the shortest stage can be seen.
const NARROWEST_BAR: f64 = 0.8;

pub fn stages(outcome: &Outcome, exhibits: &Exhibits) -> Markup {
    let stages = &outcome.report.stages;
    let ran = || stages.iter().filter(|stage| stage.status != StageStatus::Skipped);
    let start = ran().map(|stage| stage.started_at).min().unwrap_or_default();
    let end = ran().map(|stage| stage.ended_at).max().unwrap_or_default();
    html! {
        div.card.rows {
            @for stage in stages {
                @let row = row(stage, outcome, start, end);
                @let id = format!("stage-{}", stage.id.as_str());
                @if stage.assertions.is_empty() && stage.artifacts.is_empty() {
                    div id=(id) { div.stage { (row) } }
                } @else {
                    details id=(id) { summary.stage { (row) } (detail(stage, exhibits)) }
                }
            }
        }
    }
}

fn row(stage: &Stage, outcome: &Outcome, start: DateTime<Utc>, end: DateTime<Utc>) -> Markup {
    let (tone, has_run) = (Tone::from(stage.status), stage.status != StageStatus::Skipped);
    let warnings =
        outcome.findings.iter().filter(|it| it.stage == stage.id && it.severity == Severity::Warning).count();
    let percent = |time: DateTime<Utc>| {
        (100.0 * (time - start).as_seconds_f64() / (end - start).as_seconds_f64().max(0.001)).clamp(0.0, 100.0)
    };
    let left = percent(stage.started_at).min(100.0 - NARROWEST_BAR);
    let width = (percent(stage.ended_at) - left).max(NARROWEST_BAR);
    html! {
        (tone.mark(status_name(stage.status)))
        span.name.note[!has_run] { (stage.id.as_str()) }
        span.summary.note[!has_run] {
            (prose(&stage.summary))
            @if warnings > 0 { " " (Tone::Doubtful.badge(&counted(warnings, "warning"))) }
        }
        @if has_run {
            // The page's policy forbids inline styles, and SVG is placed by attributes.
            svg.(tone.class()) aria-hidden="true" {
                rect x=(format!("{left:.1}%")) width=(format!("{width:.1}%")) height="100%" rx="2" {}
            }
            span.time { (duration(stage.duration_ms)) }
        }
    }
}

fn detail(stage: &Stage, exhibits: &Exhibits) -> Markup {
    html! {
        div.detail {
            @for one in stage.assertions.iter().take(ITEMS_SHOWN) { (assertion(one)) }
            (more_in(stage.assertions.len().saturating_sub(ITEMS_SHOWN), "report.json"))
            @if let Some(command) = &stage.command { (block(&shell_command(command))) }
            @if let Some(code) = stage.exit_code { p.note { "The command exited with code " (code) "." } }
            @if let Some(signal) = &stage.signal { p.note { "The command was ended by " (line(signal)) "." } }
            (evidence_links("Files", &stage.artifacts, exhibits))
        }
    }
}

fn assertion(assertion: &Assertion) -> Markup {
    let values = [("expected", &assertion.expected), ("actual", &assertion.actual)];
    let values = values.into_iter().filter(|_| assertion.status != AssertionStatus::Passed);
    html! {
        div.assertion {
            (assertion_mark(assertion.status))
            div {
                p { span.file { (line(&assertion.id)) } " " span.note { (prose(&assertion.message)) } }
                @for (name, value) in values {
                    @if let Some(value) = value { p.note { (name) " " (code(&value.to_string())) } }
                }
            }
        }
    }
}
