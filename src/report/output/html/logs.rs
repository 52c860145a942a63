//! The output of each command. Logs that an error cites start open.

use maud::{Markup, html};

use super::parts::{file_link, line, log_id, not_embedded};
use crate::report::Outcome;
use crate::report::evidence::exhibits::{Exhibit, Exhibits, Log};
use crate::support::text::{sanitise, size};

pub fn logs(outcome: &Outcome, exhibits: &Exhibits) -> Option<Markup> {
    let errors = || outcome.findings.iter().filter(|finding| finding.is_error());
    let is_cited = |path: &String| errors().any(|finding| finding.evidence.contains(path));
    (!exhibits.logs.is_empty()).then(|| {
        html! {
            div.card.rows {
                @for (index, Exhibit { path, content }) in exhibits.logs.iter().enumerate() {
                    details open[is_cited(path)] {
                        summary.log {
                            span.file { (line(path)) }
                            @if let Some(log) = content { span.time { (size(log.bytes)) } }
                        }
                        // A link to something inside a closed `details` opens it.
                        div.output id=(log_id(index)) {
                            @if let Some(log) = content { (text(log, path)) } @else { (not_embedded(path)) }
                        }
                    }
                }
            }
        }
    })
}

fn text(log: &Log, path: &str) -> Markup {
    html! {
        pre tabindex="0" { code { (sanitise(&log.head)) } }
        @if let Some(tail) = &log.tail {
            p.note {
                (size(log.bytes.saturating_sub((log.head.len() + tail.len()) as u64)))
                " left out. The whole log is in " (file_link(path)) "."
            }
            pre tabindex="0" { code { (sanitise(tail)) } }
        }
    }
}
