//! The attempts of a repeated run, side by side.

use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::parts::{Tone, prose};
use crate::report::output::markup::relative_url;
use crate::report::output::wording::{decisive_stage, duration, elapsed_ms, status_name, verdict_name};
use crate::report::{Outcome, Repeatability, Report, Stage, StageId, StageStatus};
use crate::support::text::plural;

pub fn attempts(report: &Report, attempts: &[(String, Outcome)]) -> Option<Markup> {
    let repeat = report.repeatability.as_ref().filter(|_| !attempts.is_empty())?;
    let reports: Vec<_> = attempts.iter().map(|(_, attempt)| &attempt.report).collect();
    let first_file = report.stages.iter().flat_map(|stage| &stage.artifacts).next();
    let shown = first_file.and_then(|path| attempts.iter().position(|(folder, _)| path.starts_with(folder)));
    Some(html! {
        p.note {
            "The attempts " (if repeat.consistent { "agree" } else { "differ" }) "."
            @if let Some(index) = shown { " The sections below show attempt " (index + 1) "." }
            " Each number leads to that attempt's own report."
        }
        @if !repeat.consistent { dl.card.pairs { (results(repeat, &reports)) } }
        div.card.wide tabindex="0" role="region" aria-label="Stages by attempt" {
            table.matrix {
                thead {
                    tr {
                        th scope="col" { "Attempt" }
                        @for (number, (folder, _)) in (1u32..).zip(attempts) {
                            th scope="col" { a href=[relative_url(&format!("{folder}/report.html"))] { (number) } }
                        }
                    }
                }
                tbody { @for id in StageId::iter() { (stage_row(id, &reports)) } }
                tfoot {
                    tr {
                        th scope="row" { "Verdict" }
                        @for one in &reports {
                            td {
                                (Tone::from(one.verdict).badge(verdict_name(one.verdict)))
                                span.time { (duration(elapsed_ms(one))) }
                            }
                        }
                    }
                }
            }
        }
    })
}

/// Each distinct result, with the attempts that had it.
fn results(repeat: &Repeatability, reports: &[&Report]) -> Markup {
    let mut groups: Vec<(&str, &Report, Vec<String>)> = Vec::new();
    for (number, (summary, report)) in (1u32..).zip(repeat.attempts.iter().zip(reports)) {
        match groups.iter_mut().find(|(digest, ..)| *digest == summary.semantic_digest) {
            Some((.., numbers)) => numbers.push(number.to_string()),
            None => groups.push((&summary.semantic_digest, report, vec![number.to_string()])),
        }
    }
    html! {
        @for (_, report, numbers) in groups {
            dt { (plural(numbers.len(), "Attempt")) " " (numbers.join(", ")) }
            dd {
                (Tone::from(report.verdict).badge(verdict_name(report.verdict)))
                @if let Some(stage) = decisive_stage(&report.stages, report.verdict) {
                    " " strong { (stage.id.as_str()) ":" } " " (prose(&stage.summary))
                }
            }
        }
    }
}

fn stage_row(id: StageId, reports: &[&Report]) -> Markup {
    let cells: Vec<Option<&Stage>> = reports.iter().map(|it| it.stage(id)).collect();
    if cells.iter().flatten().all(|stage| stage.status == StageStatus::Skipped) {
        return html! {};
    }
    let mut statuses: Vec<_> = cells.iter().map(|cell| cell.map(|stage| stage.status)).collect();
    statuses.dedup();
    // Stages that were skipped as a consequence differ too, and would bury the cause.
    let is_split = statuses.len() > 1
        && cells.iter().flatten().any(|stage| matches!(stage.status, StageStatus::Failed | StageStatus::Unsupported));
    html! {
        tr.split[is_split] {
            th scope="row" { (id.as_str()) }
            @for cell in cells {
                td {
                    @if let Some(stage) = cell {
                        (Tone::from(stage.status).mark(status_name(stage.status)))
                        @if stage.status != StageStatus::Skipped { " " span.time { (duration(stage.duration_ms)) } }
                    }
                }
            }
        }
    }
}
