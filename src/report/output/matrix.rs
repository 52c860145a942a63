//! The summary of a matrix, for the terminal and as Markdown.

use std::path::Path;

use super::lines::{INDENT, Painter, aligned, verdict_label};
use super::markup::{code, code_block, prose, table};
use super::wording::{duration, elapsed_ms, errors_first, lead, more_findings, verdict_name};
use super::{markdown, summary};
use crate::report::{HostResult, Outcome, Report};
use crate::support::diagnostic::Verdict;
use crate::support::text::counted;

const FINDINGS_SHOWN: usize = 20;
/// The others tell of one host.
const SHARED_NOTES: [&str; 5] = ["not checked", "unobserved", "reproduce", "web page", "report"];

pub const COLUMNS: [&str; 6] = ["Host", "Verdict", "Declared", "Time", "Cause", "Report"];

/// Such as `2 hosts passed, 1 failed, in 4.2s`.
pub fn tally(report: &Report) -> String {
    use Verdict::{Failed, Flaky, InfrastructureError, Invalid, Passed, Unsupported};
    let count = |verdict| report.environment.hosts.iter().filter(|host| host.verdict == verdict).count();
    let others = [Failed, Flaky, Unsupported, Invalid, InfrastructureError].into_iter().filter(|it| count(*it) > 0);
    let others: String = others.map(|verdict| format!(", {} {}", count(verdict), verdict_name(verdict))).collect();
    format!("{} passed{others}, in {}", counted(count(Passed), "host"), duration(elapsed_ms(report)))
}

pub fn declared(host: &HostResult) -> &'static str {
    host.declared.map_or("", |is_declared| if is_declared { "yes" } else { "no" })
}

pub fn cause(host: &HostResult) -> String {
    host.stage.zip(host.cause.as_ref()).map(|(stage, cause)| format!("{}: {cause}", stage.as_str())).unwrap_or_default()
}

/// The host's own report in another format.
pub fn report_as(host: &HostResult, extension: &str) -> String {
    format!("{}.{extension}", host.report.trim_end_matches(".json"))
}

pub fn terminal(outcome: &Outcome, run_dir: &Path, painter: Painter) -> String {
    let hosts = &outcome.report.environment.hosts;
    let rows = hosts.iter().zip(aligned(hosts.iter().map(|host| &host.host))).map(|(host, name)| {
        let mut text = verdict_name(host.verdict).to_owned();
        text.extend(host.stage.map(|stage| format!(" at {}", stage.as_str())));
        text.extend(host.declared.map(|is_declared| if is_declared { " (declared)" } else { " (not declared)" }));
        painter.row(verdict_label(host.verdict), &name, &text, Some(host.duration_ms))
    });
    let shown = errors_first(&outcome.findings).into_iter().take(FINDINGS_SHOWN).map(|one| painter.finding(one));
    let more = more_findings(outcome.findings.len().saturating_sub(FINDINGS_SHOWN));
    let mut notes = summary::notes(outcome, run_dir);
    notes.retain(|(label, _)| SHARED_NOTES.contains(label));
    summary::paragraphs(&[
        shown.chain(more.map(|more| format!("{INDENT}{more}"))).collect(),
        ["Hosts".to_owned()].into_iter().chain(rows).collect(),
        summary::closing(outcome, notes, painter),
    ])
}

/// `file` is the markup for a path in the run directory.
pub fn page(outcome: &Outcome, file: fn(&str) -> String) -> String {
    let Report { subject, environment, verdict, reproduction_command, .. } = &outcome.report;
    let rows = environment.hosts.iter().map(|host| {
        let name = verdict_name(host.verdict);
        let verdict = if host.verdict == Verdict::Passed { name.to_owned() } else { format!("**{name}**") };
        let (time, report) = (duration(host.duration_ms), file(&report_as(host, "md")));
        [code(&host.host), verdict, declared(host).to_owned(), time, prose(&cause(host)), report]
    });
    let sections = [
        ("Hosts", table(COLUMNS, rows)),
        ("Findings", markdown::findings(&outcome.findings, file)),
        ("Reproduce", code_block("sh", reproduction_command)),
    ];
    let (plugin, source) = (format!("{} {}", subject.package_name, subject.package_version), code(&subject.input));
    let mut page = format!("# dsh-test: {}\n\n{}\n\n", verdict_name(*verdict), lead(outcome));
    page.push_str(&format!("- Plugin: {}\n- Source: {source}\n", code(&plugin)));
    for (title, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        page.push_str(&format!("\n## {title}\n\n{body}\n"));
    }
    page
}

#[cfg(all(test, unix))]
mod tests {
    use super::super::{junit_of_matrix, samples};
    use super::*;

    #[test]
    fn the_terminal_ends_with_a_row_for_each_host() {
        let whole = Outcome { findings: Vec::new(), ..samples::matrix(samples::failed(), "a file is left") };
        insta::assert_snapshot!(super::super::summary(&whole, Path::new("runs/1"), false), @r"

        Hosts
          ok    0.1.0            passed                                             5.0s
          FAIL  pypi:0.2.1-rc.2  failed at uninstall (declared)                     5.0s

        FAILED  1 host passed, 1 failed, in 5.0s
          not checked: toggle
          unobserved:  network
          reproduce:   dsh-test . --dsh 0.1.0
          web page:    runs/1/report.html
          report:      runs/1/report.md
        ");
    }

    #[test]
    fn markdown_links_each_row_to_its_report() {
        let page = markdown::markdown(&samples::matrix(samples::failed(), "a file is left"));
        let row = "| `pypi:0.2.1-rc.2` | **failed** | yes | 5.0s | uninstall: a file is left | [`hosts/b/report.md`](hosts/b/report.md) |";
        assert!(page.contains(row) && page.contains("## Findings") && !page.contains("## Stages"), "{page}");
    }

    #[test]
    fn junit_has_a_suite_for_each_host_and_one_for_a_verdict_that_none_explains() {
        let (mut whole, cells) = (samples::matrix(samples::failed(), ""), [&samples::passed(), &samples::failed()]);
        let xml = junit_of_matrix(&whole, &cells);
        assert_eq!(xml.matches("<testsuite ").count(), 2);
        assert!(xml.contains(r#"name="notes on DSH pypi:0.2.1-rc.2""#) && xml.contains(r#""declared" value="true""#));
        whole.report.verdict = Verdict::InfrastructureError;
        assert_eq!(junit_of_matrix(&whole, &cells).matches("<testsuite ").count(), 3);
    }
}
