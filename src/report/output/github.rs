//! Annotations and job summaries for GitHub Actions.

use super::InRepository;
use super::markdown::page;
use super::markup::{code, code_block};
use super::wording::{more_findings, severity_name, tally, verdict_name};
use crate::report::{Finding, Outcome};
use crate::support::diagnostic::{Severity, Verdict};
use crate::support::text::plain_lines;

/// GitHub shows this many errors of a step, and as many warnings.
const ANNOTATIONS_SHOWN: usize = 10;
/// GitHub drops a longer summary whole.
const LARGEST_SUMMARY: usize = 1024 * 1024;

/// One line for each.
pub fn annotations(findings: &[Finding], locate: &InRepository<'_>) -> Vec<String> {
    let of = |severity| findings.iter().filter(move |finding| finding.severity == severity).take(ANNOTATIONS_SHOWN);
    let mut lines: Vec<_> =
        of(Severity::Error).chain(of(Severity::Warning)).map(|finding| of_finding(finding, locate)).collect();
    lines.extend(more_findings(findings.len() - lines.len()).map(|text| command("notice", &[], &text)));
    lines
}

pub fn annotation(severity: Severity, text: &str) -> String {
    command(severity_name(severity), &[("title", "dsh-test".to_owned())], text)
}

/// `report.md`, but files are only named, since links into an artifact lead nowhere.
pub fn job_summary(outcome: &Outcome, artifact: &str) -> String {
    let pointer = format!("\nThe full report and its evidence are in the artifact {}.\n", code(artifact));
    let whole = page(outcome, code) + &pointer;
    if whole.len() <= LARGEST_SUMMARY {
        return whole;
    }
    format!("# dsh-test: {}\n\n{}.\n{pointer}", verdict_name(outcome.report.verdict), tally(outcome))
}

pub fn refusal_summary(verdict: Verdict, text: &str) -> String {
    format!("# dsh-test: {}\n\n{}\n", verdict_name(verdict), code_block("text", text.trim_end()))
}

fn of_finding(finding: &Finding, locate: &InRepository<'_>) -> String {
    let mut properties = vec![("title", format!("dsh-test {} in {}", finding.code.as_str(), finding.stage.as_str()))];
    if let Some(location) = locate(finding) {
        properties.push(("file", location.file));
        properties.extend(location.line.map(|line| ("line", line.to_string())));
    }
    command(severity_name(finding.severity), &properties, &format!("{}\nfix: {}", finding.message, finding.fix))
}

fn command(name: &str, properties: &[(&str, String)], text: &str) -> String {
    let properties = properties
        .iter()
        .map(|(key, value)| format!("{key}={}", escape(value).replace(':', "%3A").replace(',', "%2C")));
    let head = format!("{name} {}", properties.collect::<Vec<_>>().join(","));
    format!("::{}::{}", head.trim_end(), escape(text.trim_end()))
}

fn escape(text: &str) -> String {
    plain_lines(text).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;
    use crate::report::StageId;
    use crate::support::diagnostic::Location;

    fn at(file: &str, message: &str) -> Finding {
        let mut finding = samples::warning(message);
        finding.details.location = Some(Location::new(file, Some(3)));
        finding
    }

    #[test]
    fn a_finding_is_one_command_whatever_it_holds() {
        let findings = [at("a,line=9::b.js", "100%0A\n::error::forged ##[error]too")];
        insta::assert_snapshot!(annotations(&findings, &|it| it.place(|file| Some(format!("plugin/{file}")), |_| None)).join("\n"), @r"::warning title=dsh-test residue.temporary in cleanup,file=plugin/a%2Cline=9%3A%3Ab.js,line=3::100%250A%0A\::error::forged ##\[error]too%0Afix: remove it once it has served");
    }

    #[test]
    fn a_file_outside_the_repository_is_not_named() {
        let lines = annotations(&[at("dist/index.js", "left")], &|_| None);
        assert_eq!(
            lines,
            ["::warning title=dsh-test residue.temporary in cleanup::left%0Afix: remove it once it has served"]
        );
    }

    #[test]
    fn errors_come_first_and_what_github_would_hide_is_counted() {
        let mut findings = vec![samples::warning("left"); 12];
        findings.push(samples::error(StageId::Boot, "broken"));
        let lines = annotations(&findings, &|_| None);
        assert_eq!(lines.len(), 12);
        assert!(lines[0].starts_with("::error "));
        assert_eq!(lines[11], "::notice::and 2 more in findings.json");
    }

    #[test]
    fn a_summary_has_no_dead_links_and_fits() {
        let mut outcome = samples::repeated(&[samples::passed(), samples::failed()]);
        let summary = job_summary(&outcome, "evidence-1");
        assert!(summary.contains("`attempts/01/report.json`") && !summary.contains("]("), "{summary}");

        outcome.findings.push(samples::warning(&"a line\n".repeat(LARGEST_SUMMARY / 6)));
        let summary = job_summary(&outcome, "evidence-1");
        assert!(summary.starts_with("# dsh-test: flaky") && summary.ends_with("`evidence-1`.\n"));
        assert!(summary.len() < LARGEST_SUMMARY);
    }
}
