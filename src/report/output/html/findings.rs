//! Each finding with its cause and its fix.

use maud::{Markup, html};

use super::parts::{Tone, block, evidence_links, line, more_in, prose};
use crate::report::Finding;
use crate::report::evidence::exhibits::Exhibits;
use crate::report::output::wording::{errors_first, severity_name};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::sanitise;

const FINDINGS_SHOWN: usize = 100;
const FIX_LINES: usize = 10;

pub fn findings(findings: &[Finding], exhibits: &Exhibits) -> Option<Markup> {
    list(findings, exhibits, true)
}

/// For a page that has no stages to link to.
pub fn findings_of_hosts(findings: &[Finding]) -> Option<Markup> {
    list(findings, &Exhibits::default(), false)
}

fn list(findings: &[Finding], exhibits: &Exhibits, has_stages: bool) -> Option<Markup> {
    (!findings.is_empty()).then(|| {
        html! {
            @for one in errors_first(findings).into_iter().take(FINDINGS_SHOWN) { (finding(one, exhibits, has_stages)) }
            (more_in(findings.len().saturating_sub(FINDINGS_SHOWN), "findings.json"))
        }
    })
}

fn finding(finding: &Finding, exhibits: &Exhibits, has_stages: bool) -> Markup {
    let Finding { stage, diagnostic: Diagnostic { code, severity, message, fix, evidence, details } } = finding;
    let places = || details.location.iter().chain(&details.scenario);
    let tone = Tone::from(*severity);
    let callers = Some(finding.callers().join("\n")).filter(|text| !text.is_empty());
    let message = sanitise(message);
    let (headline, detail) = message.trim().split_once('\n').unwrap_or((message.trim(), ""));
    html! {
        article.card.finding.(tone.class()) {
            h3 {
                (tone.badge(severity_name(*severity))) " "
                span.file { (code.as_str()) } " "
                small {
                    "in "
                    @if has_stages { a href={ "#stage-" (stage.as_str()) } { (stage.as_str()) } } @else { (stage.as_str()) }
                }
                @for location in places() {
                    " "
                    small.file.place { (line(&location.file)) @if let Some(number) = location.line { ":" (number) } }
                }
            }
            p.cause { (prose(headline)) }
            @if !detail.is_empty() { (block(detail)) }
            @for place in places().filter(|place| place.frame.is_some()) { (block(&place.draw())) }
            @for (name, value) in [("Called from", &callers), ("Expected", &details.expected), ("Actual", &details.actual)] {
                @if let Some(value) = value { dl.fix { dt { (name) } dd { (block(value)) } } }
            }
            dl.fix { dt { "Fix" } dd { @for step in fix.lines().take(FIX_LINES) { (fix_step(step)) } } }
            (evidence_links("Evidence", evidence, exhibits))
        }
    }
}

/// In a fix, a colon and two spaces lead to something to paste.
fn fix_step(step: &str) -> Markup {
    match step.split_once(":  ") {
        Some((advice, setting)) => html! { p { (prose(advice)) ":" } div.paste { (block(setting)) } },
        None => html! { p { (prose(step)) } },
    }
}
