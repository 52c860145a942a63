//! JUnit XML, with one test case for each stage and for each of the scenario's tests.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::wording::{elapsed_ms, other_culprit, severity_name, verdict_name};
use crate::report::{AssertionStatus, Finding, Outcome, Report, Stage, StageStatus, TestResult};
use crate::support::diagnostic::{Diagnostic, TopicKind, Verdict};
use crate::support::text::{inline, plain_lines};

pub fn junit(outcome: &Outcome) -> String {
    document(&outcome.report, [suite(outcome, &outcome.report.scenario.name)])
}

/// One suite for each host. `cells` are in the order of the summary's hosts.
pub fn junit_of_matrix(whole: &Outcome, cells: &[&Outcome]) -> String {
    let (name, hosts) = (&whole.report.scenario.name, &whole.report.environment.hosts);
    let suites = hosts.iter().zip(cells).map(|(host, cell)| {
        let mut suite = suite(cell, &format!("{name} on DSH {}", host.host));
        suite.add_properties(host.declared.map(|declared| ("declared".to_owned(), declared.to_string())));
        suite
    });
    // A verdict that no host accounts for must not read as a pass.
    let is_unexplained = hosts.iter().all(|host| host.verdict != whole.report.verdict);
    document(&whole.report, suites.chain(is_unexplained.then(|| suite(whole, name))))
}

fn document(report: &Report, suites: impl IntoIterator<Item = TestSuite>) -> String {
    let mut document = quick_junit::Report::new("dsh-test");
    document.set_timestamp(report.started_at).set_time(Duration::from_millis(elapsed_ms(report)));
    document.add_test_suites(suites);
    // Only the writer can fail, and this one is memory.
    document.to_string().unwrap_or_default()
}

fn suite(outcome: &Outcome, name: &str) -> TestSuite {
    let report = &outcome.report;
    let name = inline(name);
    let elapsed = Duration::from_millis(elapsed_ms(report));
    let properties = [
        ("verdict", verdict_name(report.verdict)),
        ("runId", &report.run_id),
        ("package", &report.subject.package_name),
        ("version", &report.subject.package_version),
        ("dsh", &report.dsh.version),
        ("profile", &report.scenario.profile),
        ("reproduce", &report.reproduction_command),
    ];

    let mut suite = TestSuite::new(&name);
    suite.set_timestamp(report.started_at).set_time(elapsed);
    suite.add_properties(properties.map(|(key, value)| (key.to_owned(), inline(value))));
    for mut case in report.stages.iter().map(|stage| stage_case(stage, outcome)).chain(verdict_case(outcome)) {
        case.set_classname(format!("dsh-test.{name}"));
        suite.add_test_case(case);
    }
    for mut case in report.environment.tests.iter().map(|test| test_case(test, outcome)) {
        case.set_classname(format!("dsh-test.{name}.tests"));
        suite.add_test_case(case);
    }
    suite
}

fn test_case(test: &TestResult, outcome: &Outcome) -> TestCase {
    let is_own = |finding: &&Finding| finding.names(TopicKind::Test).any(|name| name == test.name);
    let found: Vec<_> = outcome.findings.iter().filter(is_own).collect();
    let status = match test.status {
        StageStatus::Passed => TestCaseStatus::success(),
        StageStatus::Skipped => skipped(&test.summary),
        StageStatus::Unsupported => skipped(&format!("unsupported: {}", test.summary)),
        StageStatus::Failed => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(inline(&test.summary)).set_description(describe(&found));
            found.first().into_iter().for_each(|first| _ = status.set_type(first.code.as_str()));
            status
        }
    };
    let mut case = TestCase::new(inline(&test.name), status);
    case.set_time(Duration::from_millis(test.duration_ms));
    case
}

fn stage_case(stage: &Stage, outcome: &Outcome) -> TestCase {
    let found = outcome.findings.iter().filter(|finding| finding.stage == stage.id);
    let failed = stage.status == StageStatus::Failed;
    let (errors, asides): (Vec<_>, Vec<_>) = found.partition(|finding| failed && finding.is_error());
    let status = match stage.status {
        StageStatus::Passed => TestCaseStatus::success(),
        StageStatus::Skipped => skipped(&stage.summary),
        StageStatus::Unsupported => skipped(&format!("unsupported: {}", stage.summary)),
        // Under `--strict`, warnings may be all that failed the stage.
        StageStatus::Failed if errors.is_empty() && outcome.report.environment.strict => {
            failure(stage, &asides, outcome.report.verdict)
        }
        StageStatus::Failed => failure(stage, &errors, outcome.report.verdict),
    };
    let mut case = TestCase::new(stage.id.as_str(), status);
    case.set_time(Duration::from_millis(stage.duration_ms));
    if !asides.is_empty() {
        case.set_system_out(describe(&asides));
    }
    case
}

fn skipped(reason: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(inline(reason));
    status
}

fn failure(stage: &Stage, causes: &[&Finding], verdict: Verdict) -> TestCaseStatus {
    let is_error = other_culprit(stage).is_some() && verdict != Verdict::Flaky;
    let kind = if is_error { NonSuccessKind::Error } else { NonSuccessKind::Failure };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(inline(&stage.summary));
    if let Some(first) = causes.first() {
        status.set_type(first.code.as_str()).set_description(describe(causes));
    } else {
        let failed = stage.assertions.iter().filter(|assertion| assertion.status == AssertionStatus::Failed);
        let lines: String = failed.map(|assertion| format!("\n{}: {}", assertion.id, assertion.message)).collect();
        status.set_description(body(&format!("{}{lines}", stage.summary)));
    }
    status
}

/// A run that has not passed must not read as a pass, even if no stage has failed.
fn verdict_case(outcome: &Outcome) -> Option<TestCase> {
    let kind = match outcome.report.verdict {
        _ if outcome.report.stages.iter().any(|stage| stage.status == StageStatus::Failed) => return None,
        Verdict::Passed => return None,
        Verdict::Failed | Verdict::Flaky => NonSuccessKind::Failure,
        Verdict::Invalid | Verdict::InfrastructureError | Verdict::Unsupported => NonSuccessKind::Error,
    };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(verdict_name(outcome.report.verdict));
    status.set_description(describe(&outcome.findings.iter().collect::<Vec<_>>()));
    Some(TestCase::new("verdict", status))
}

fn describe(findings: &[&Finding]) -> String {
    let paragraphs = findings.iter().map(|finding| {
        let Diagnostic { code, severity, message, fix, evidence, details } = &finding.diagnostic;
        let evidence: String = evidence.iter().map(|path| format!("\nevidence: {path}")).collect();
        let places: String = details.location.iter().chain(&details.scenario).map(|it| format!("\nat {it}")).collect();
        body(&format!("{} {}: {message}{places}\nfix: {fix}{evidence}", severity_name(*severity), code.as_str()))
    });
    paragraphs.collect::<Vec<_>>().join("\n\n")
}

/// quick-junit drops tabs, which would join the words around them.
fn body(text: &str) -> String {
    plain_lines(text).replace('\t', "    ")
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;

    #[test]
    fn a_failure_carries_its_findings() {
        insta::assert_snapshot!(junit(&samples::failed()), @r#"
        <?xml version="1.0" encoding="UTF-8"?>
        <testsuites name="dsh-test" tests="6" skipped="2" failures="1" errors="0" timestamp="2026-01-02T03:04:05.000+00:00" time="5.000">
            <testsuite name="notes" tests="6" skipped="2" errors="0" failures="1" timestamp="2026-01-02T03:04:05.000+00:00" time="5.000">
                <properties>
                    <property name="verdict" value="failed"/>
                    <property name="runId" value="run-1"/>
                    <property name="package" value="@acme/notes"/>
                    <property name="version" value="1.2.0"/>
                    <property name="dsh" value="0.1.0"/>
                    <property name="profile" value="web"/>
                    <property name="reproduce" value="dsh-test . --dsh 0.1.0"/>
                </properties>
                <testcase name="install-dsh" classname="dsh-test.notes" time="1.300"/>
                <testcase name="register" classname="dsh-test.notes" time="1.300"/>
                <testcase name="update" classname="dsh-test.notes" time="1.300">
                    <skipped message="no update source"/>
                </testcase>
                <testcase name="uninstall" classname="dsh-test.notes" time="1.300">
                    <failure message="1 file outlives the plugin" type="residue.file">error residue.file: ~/.dsh-notes/index.db, first seen during boot
        4 KiB, mode 644
        fix: if it is meant to stay, declare it:  expect: { keeps: [&quot;~/.dsh-notes/**&quot;] }
        evidence: evidence/files.json</failure>
                </testcase>
                <testcase name="reboot" classname="dsh-test.notes" time="1.300">
                    <skipped message="unsupported: the host cannot restart"/>
                </testcase>
                <testcase name="cleanup" classname="dsh-test.notes" time="1.300">
                    <system-out>warning residue.temporary: /tmp/notes.lock is left
        fix: remove it once it has served</system-out>
                </testcase>
            </testsuite>
        </testsuites>
        "#);
    }

    #[test]
    fn a_host_fault_is_an_error() {
        assert!(junit(&samples::host_fault()).contains(r#"errors="1" failures="0""#));
    }

    #[test]
    fn a_flaky_run_is_a_failure_even_without_a_failed_stage() {
        let mut unexplained = samples::passed();
        unexplained.report.verdict = Verdict::Flaky;
        for outcome in [unexplained, samples::repeated(&[samples::passed(), samples::failed()])] {
            assert!(junit(&outcome).contains(r#"errors="0" failures="1""#));
        }
    }

    #[test]
    fn only_a_pass_is_green() {
        use Verdict::{Failed, Flaky, InfrastructureError, Invalid, Passed, Unsupported};
        for verdict in [Passed, Failed, Flaky, Invalid, InfrastructureError, Unsupported] {
            let mut outcome = samples::passed();
            outcome.report.verdict = verdict;
            assert_eq!(junit(&outcome).contains(r#"errors="0" failures="0""#), verdict == Passed, "{verdict:?}");
        }
    }
}
