//! SARIF 2.1.0, for a run's findings that have a file.

use std::collections::{BTreeSet, HashMap};

use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::InRepository;
use super::markup::ENCODED_IN_LINKS;
use super::wording::{errors_first, severity_name};
use crate::report::{Finding, Outcome};
use crate::support::diagnostic::{Code, Location, Severity, Verdict};
use crate::support::text::{plain_lines, sha256};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn sarif(outcome: &Outcome, in_repository: &InRepository<'_>) -> String {
    let report = &outcome.report;
    let findings = errors_first(&outcome.findings).into_iter();
    let located: Vec<_> = findings.filter_map(|finding| Some((finding, in_repository(finding)?))).collect();
    let codes: BTreeSet<_> = located.iter().map(|(finding, _)| finding.code).collect();
    let results = located.into_iter().map(|(finding, location)| result(finding, &location));
    // Without a verdict on the plugin, an empty list of results vouches for nothing.
    let invocation = json!({
        "executionSuccessful": matches!(report.verdict, Verdict::Passed | Verdict::Failed | Verdict::Flaky),
        "exitCode": report.verdict.exit_code(),
    });
    log(&report.testkit_version, codes.into_iter().map(rule).collect(), &invocation, results.collect())
}

/// Each result comes with its [`fingerprint`].
pub fn log(version: &str, rules: Value, invocation: &Value, results: Vec<(Value, String)>) -> String {
    // GitHub follows an alert by this key alone, and takes results that share its value for one.
    let mut counts = HashMap::new();
    let numbered = results.into_iter().map(|(mut result, fingerprint)| {
        let count = counts.entry(fingerprint.clone()).and_modify(|count| *count += 1).or_insert(1);
        result["partialFingerprints"]["primaryLocationLineHash"] = format!("{fingerprint}:{count}").into();
        result
    });
    let results: Value = numbered.collect();
    let driver = json!({ "name": "dsh-test", "version": plain_lines(version), "rules": rules });
    let run = json!({ "tool": { "driver": driver }, "invocations": [invocation], "results": results });
    format!("{:#}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}

/// A short hash of what makes a result the same one in a later run.
pub fn fingerprint(parts: &[&str]) -> String {
    format!("{:.16}", sha256(parts.join("\0")))
}

fn rule(code: Code) -> Value {
    let entry = code.entry();
    json!({
        "id": code.as_str(),
        "shortDescription": { "text": doubled_braces(entry.meaning) },
        "fullDescription": { "text": doubled_braces(entry.meaning) },
        "help": { "text": doubled_braces(&format!("Fix: {}", entry.fix)) },
        "defaultConfiguration": { "level": severity_name(entry.severity) },
    })
}

fn result(finding: &Finding, location: &Location) -> (Value, String) {
    let text = format!("{}\nFix: {}", finding.message, finding.fix);
    let mut result = placed(finding.code.as_str(), finding.severity, &text, location);
    result["properties"] = json!({ "stage": finding.stage });
    // Line numbers move, and messages hold times and ports.
    let line = location.frame.as_ref().map(|frame| format!("{}{}", frame.before, frame.after)).unwrap_or_default();
    let mut parts = vec![finding.code.as_str(), &location.file, line.trim()];
    parts.extend(finding.details.about.iter().map(|topic| topic.name.as_str()));
    (result, fingerprint(&parts))
}

pub fn placed(rule: &str, severity: Severity, text: &str, location: &Location) -> Value {
    let uri = utf8_percent_encode(&location.file, ENCODED_IN_LINKS).to_string();
    // Brackets would make a link, even in plain text.
    let text = doubled_braces(&plain_lines(text)).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({
        "ruleId": rule,
        "level": severity_name(severity),
        "message": { "text": text },
        "locations": [{
            "physicalLocation": {
                "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
                // GitHub requires a line.
                "region": { "startLine": location.line.unwrap_or(1) },
            },
        }],
    })
}

/// A single brace opens a placeholder.
fn doubled_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;
    use crate::report::StageId;
    use crate::support::diagnostic::TopicKind;

    fn run_of(outcome: &Outcome) -> Value {
        serde_json::from_str::<Value>(&sarif(outcome, &|it| {
            it.place(|file| Some(format!("my plugin/{file}")), |_| None)
        }))
        .unwrap()["runs"][0]
            .take()
    }

    #[test]
    fn a_finding_with_a_file_is_a_result_with_a_rule() {
        let mut outcome = samples::failed();
        let finding = &mut outcome.findings[0];
        (finding.message, finding.fix) = ("see [this](https://a.invalid) {0}".into(), "mend it".into());
        finding.details.location = Some(Location::new("lib/a#1.js", Some(7)));

        let run = run_of(&outcome);

        let place = json!({
            "artifactLocation": { "uri": "my%20plugin/lib/a%231.js", "uriBaseId": "%SRCROOT%" },
            "region": { "startLine": 7 },
        });
        let expected = json!({
            "ruleId": "residue.file",
            "level": "error",
            "message": { "text": "see \\[this\\](https://a.invalid) {{0}}\nFix: mend it" },
            "locations": [{ "physicalLocation": place }],
            "properties": { "stage": "uninstall" },
            "partialFingerprints": { "primaryLocationLineHash": "9fece07c0af25abf:1" },
        });
        assert_eq!(run["results"], json!([expected]));
        assert_eq!(run["tool"]["driver"]["rules"], json!([rule(Code::ResidueFile)]));
    }

    #[test]
    fn a_run_without_a_verdict_on_the_plugin_is_not_successful() {
        let invocation = |outcome| run_of(&outcome)["invocations"][0].take();
        assert_eq!(invocation(samples::failed()), json!({ "executionSuccessful": true, "exitCode": 1 }));
        assert_eq!(invocation(samples::host_fault()), json!({ "executionSuccessful": false, "exitCode": 3 }));
    }

    #[test]
    fn a_fingerprint_is_one_results_own_and_outlasts_a_move() {
        let fingerprints = |findings: &[(&str, usize)]| {
            let finding = |&(tool, line)| {
                let problem = Code::ExpectMissing.because(format!("at {line}")).about(TopicKind::Tool, tool);
                problem.at(Location::new("index.js", Some(line))).in_stage(StageId::Register)
            };
            let run = run_of(&Outcome { findings: findings.iter().map(finding).collect(), ..samples::failed() });
            let results = run["results"].as_array().unwrap().iter();
            results.map(|it| it["partialFingerprints"]["primaryLocationLineHash"].to_string()).collect::<Vec<_>>()
        };
        let all = fingerprints(&[("a", 1), ("a", 1), ("b", 1)]);
        assert_eq!(BTreeSet::from_iter(&all).len(), 3);
        assert_eq!(fingerprints(&[("b", 9)]), all[2..]);
    }
}
