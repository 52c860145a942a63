//! `report.html`, the page of one run.

mod attempts;
mod behaviour;
mod differences;
mod document;
mod findings;
mod logs;
mod matrix;
pub mod parts;
mod rehearsal;
mod stages;
#[cfg(test)]
mod tests;

use maud::{Markup, html};

pub use self::document::document;
use self::parts::{Tone, code, codes, line, picture, prose, table};
use super::wording::{companions, decisive_stage, environment_facts, lead, observers, verdict_name};
use crate::report::evidence::exhibits::{Exhibit, Exhibits};
use crate::report::{Outcome, Report};
use crate::support::text::{counted, sanitise};

/// `attempts` holds each attempt's folder and outcome, if there were several. For a matrix it holds each host's.
pub fn html(outcome: &Outcome, attempts: &[(String, Outcome)], exhibits: &Exhibits) -> String {
    let report = &outcome.report;
    if report.is_matrix() {
        return matrix::page(outcome, attempts);
    }
    let sections = [
        ("rehearsal", "Rehearsal", report.rehearsed().map(rehearsal::rehearsal)),
        ("findings", "Findings", findings::findings(&outcome.findings, exhibits)),
        ("tests", "Tests", behaviour::tests(outcome, exhibits)),
        ("coverage", "Coverage", behaviour::coverage(report)),
        ("attempts", "Attempts", attempts::attempts(report, attempts)),
        ("proved", "Proved", proved(report)),
        ("stages", "Stages", Some(stages::stages(outcome, exhibits))),
        ("inventory", "Inventory", inventory(report)),
        (
            "differences",
            "Differences",
            report.environment.rehearsal.is_none().then(|| differences::differences(report, exhibits)),
        ),
        ("screenshots", "Screenshots", screenshots(&exhibits.screenshots)),
        ("logs", "Logs", logs::logs(outcome, exhibits)),
        ("environment", "Environment", Some(environment(report))),
    ];
    document(&title(report), &header(outcome), sections)
}

fn title(report: &Report) -> String {
    format!("{}: {}", plugin_name(report), verdict_name(report.verdict))
}

/// A source that could not be fetched has no package name.
fn plugin_name(report: &Report) -> String {
    let subject = &report.subject;
    if subject.package_name.is_empty() {
        return subject.input.clone();
    }
    format!("{} {}", subject.package_name, subject.package_version)
}

fn heading(report: &Report) -> Markup {
    html! {
        p.product { "dsh-test" }
        h1 {
            span.verdict { (verdict_name(report.verdict)) } " "
            span.plugin { (line(&plugin_name(report))) }
        }
    }
}

fn header(outcome: &Outcome) -> Markup {
    let Report { subject, scenario, environment, verdict, dsh, stages, reproduction_command, .. } = &outcome.report;
    html! {
        header.card.(Tone::from(*verdict).class()) {
            (heading(&outcome.report))
            @if let Some(stage) = decisive_stage(stages, *verdict) {
                p.cause { strong { (stage.id.as_str()) ":" } " " (prose(&stage.summary)) }
            }
            p.note { (lead(outcome)) }
            dl.tested {
                div {
                    dt { "Host" }
                    dd {
                        "DSH " (line(&dsh.version))
                        @if let Some(old) = outcome.report.old_host() { small { "upgraded from " (line(old)) } }
                    }
                }
                div {
                    dt { "Profile" }
                    dd {
                        (line(&scenario.profile))
                        @if let Some(reason) = &environment.profile_reason { small { (prose(reason)) } }
                    }
                }
                div {
                    dt { "Scenario" }
                    dd {
                        (line(&scenario.name))
                        @if let Some(case) = scenario.case { small { "only through " (case.as_str()) } }
                        @if environment.strict { small { "with warnings as errors" } }
                    }
                }
                div {
                    dt { "Source" }
                    dd { (code(&subject.input)) @if subject.mutable { small { "mutable" } } }
                }
                @if !environment.companions.is_empty() {
                    div { dt { "With" } dd { (codes(&companions(&outcome.report))) } }
                }
                @if !environment.skipped_checks.is_empty() {
                    div { dt { "Not checked" } dd { (codes(&environment.skipped_checks)) } }
                }
            }
            dl { dt { "Reproduce" } dd { pre #reproduce .paste { code { (sanitise(reproduction_command)) } } } }
        }
    }
}

fn inventory(report: &Report) -> Option<Markup> {
    let kinds = report.environment.inventory.as_ref()?.kinds();
    let kinds: Vec<_> = kinds.into_iter().filter(|(_, names)| !names.is_empty()).collect();
    Some(html! {
        @if kinds.is_empty() {
            p.note { "The plugin adds nothing that the bare host lacks." }
        } @else {
            p.note { "What the plugin adds to the bare host." }
            dl.card.pairs {
                @for (kind, names) in kinds {
                    dt { (counted(names.len(), kind)) }
                    dd { (codes(names)) }
                }
            }
        }
    })
}

fn proved(report: &Report) -> Option<Markup> {
    let lines = super::usage::proved(report);
    (!lines.is_empty())
        .then(|| html! { dl.card.pairs { @for (label, text) in lines { dt { (label) } dd { (prose(&text)) } } } })
}

fn screenshots(exhibits: &[Exhibit<Vec<u8>>]) -> Option<Markup> {
    let figure = |(index, exhibit)| html! { div id=(parts::screenshot_id(index)) { (picture(exhibit)) } };
    (!exhibits.is_empty()).then(|| html! { div.gallery { @for one in exhibits.iter().enumerate() { (figure(one)) } } })
}

fn environment(report: &Report) -> Markup {
    let observers = observers(report).map(|(name, coverage)| {
        let mode = if coverage.available {
            html! { (line(&coverage.mode)) }
        } else {
            Tone::Doubtful.badge(&coverage.mode)
        };
        [html! { (name) }, mode, html! { @for it in &coverage.limitations { p { (prose(it)) } } }]
    });
    let commit = report.subject.git_commit.clone().map(|commit| ("commit", commit));
    html! {
        div.card { (table(["Observer", "Mode", "Limitations"], observers)) }
        dl.card.pairs {
            @for (name, value) in environment_facts(report).chain(commit) {
                dt { (line(name)) }
                dd.file { (line(&value)) }
            }
        }
    }
}
