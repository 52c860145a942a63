//! The page that sums up a matrix. The evidence is in each host's own page.

use maud::{Markup, html};

use super::parts::{Tone, code, file_link, line, prose, table};
use super::{document, findings, heading, title};
use crate::report::output::matrix::{COLUMNS, cause, declared, report_as};
use crate::report::output::wording::{duration, lead, verdict_name};
use crate::report::{Outcome, Report};
use crate::support::text::sanitise;

pub fn page(outcome: &Outcome) -> String {
    let sections = [
        ("hosts", "Hosts", Some(hosts(&outcome.report))),
        ("findings", "Findings", findings::findings_of_hosts(&outcome.findings)),
    ];
    document(&title(&outcome.report), &header(outcome), sections)
}

fn header(outcome: &Outcome) -> Markup {
    let Report { subject, scenario, verdict, run_id, reproduction_command, .. } = &outcome.report;
    html! {
        header.card.(Tone::from(*verdict).class()) {
            (heading(&outcome.report))
            p.note { (lead(outcome)) }
            dl.tested {
                div { dt { "Scenario" } dd { (line(&scenario.name)) } }
                div { dt { "Source" } dd { (code(&subject.input)) } }
                div { dt { "Run" } dd { (line(run_id)) } }
            }
            dl { dt { "Reproduce" } dd { pre #reproduce .paste { code { (sanitise(reproduction_command)) } } } }
        }
    }
}

fn hosts(report: &Report) -> Markup {
    let rows = report.environment.hosts.iter().map(|host| {
        [
            code(&host.host),
            Tone::from(host.verdict).badge(verdict_name(host.verdict)),
            html! { (declared(host)) },
            html! { span.time { (duration(host.duration_ms)) } },
            prose(&cause(host)),
            file_link(&report_as(host, "html")),
        ]
    });
    html! { div.card { (table(COLUMNS, rows)) } }
}
