//! The page that sums up a matrix. The evidence is in each host's own page.

use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::parts::{Tone, code, file_link, line, prose, table};
use super::{document, findings, heading, title};
use crate::report::output::markup::relative_url;
use crate::report::output::matrix::{COLUMNS, cause, declared, report_as};
use crate::report::output::wording::{duration, lead, status_name, verdict_name};
use crate::report::{Outcome, Report, StageId};
use crate::support::text::sanitise;

/// `cells` has each host's folder and outcome.
pub fn page(outcome: &Outcome, cells: &[(String, Outcome)]) -> String {
    let sections = [
        ("hosts", "Hosts", Some(hosts(&outcome.report))),
        ("stages", "Stages", (!cells.is_empty()).then(|| grid(&outcome.report, cells))),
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

/// A row for each stage and test, and a column for each host. A row in which the hosts differ stands out.
fn grid(report: &Report, cells: &[(String, Outcome)]) -> Markup {
    let reports = || cells.iter().map(|(_, cell)| &cell.report);
    let of_stage = |id: StageId| {
        let found = reports().map(|it| it.stage(id).map(|it| (it.status, &it.summary)));
        (id.as_str(), format!("stage-{}", id.as_str()), found.collect::<Vec<_>>())
    };
    let of_tests = report.environment.tests.iter().enumerate().map(|(index, test)| {
        let found = reports().map(|it| it.environment.tests.get(index).map(|it| (it.status, &it.summary)));
        (test.name.as_str(), "tests".to_owned(), found.collect())
    });
    html! {
        div.card.wide {
            table.matrix {
                thead { tr { th scope="col" { "Stage or test" } @for host in &report.environment.hosts { th scope="col" { (line(&host.host)) } } } }
                tbody {
                    @for (name, anchor, found) in StageId::iter().map(of_stage).chain(of_tests) {
                        tr.split[found.windows(2).any(|pair| pair[0].map(|it| it.0) != pair[1].map(|it| it.0))] {
                            th scope="row" { (line(name)) }
                            @for ((folder, _), found) in cells.iter().zip(found) {
                                td {
                                    @if let Some(((status, summary), url)) = found.zip(relative_url(folder)) {
                                        a href={ (url) "/report.html#" (anchor) } title=(line(summary)) { (Tone::from(status).mark(status_name(status))) }
                                    }
                                }
                            }
                        }
                    }
                }
            }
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
