//! `report.sarif`: SARIF 2.1.0 for the findings that have a file.

use std::collections::BTreeSet;

use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::markup::ENCODED_IN_LINKS;
use super::text::plain_lines;
use super::wording::{errors_first, severity_name};
use crate::finding::{Code, Finding, Location};
use crate::report::{Outcome, Verdict};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// `in_repository` turns a path in the package into one from the root of its repository.
pub fn sarif(outcome: &Outcome, in_repository: &dyn Fn(&str) -> String) -> String {
    let report = &outcome.report;
    let findings = errors_first(&outcome.findings).into_iter();
    let located: Vec<_> = findings.filter_map(|finding| Some((finding, finding.location.as_ref()?))).collect();
    let codes: BTreeSet<_> = located.iter().map(|(finding, _)| finding.code).collect();
    let results = located.into_iter().map(|(finding, location)| result(finding, location, in_repository));
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {
                "driver": {
                    "name": "dsh-test",
                    "version": plain_lines(&report.testkit_version),
                    "rules": codes.into_iter().map(rule).collect::<Vec<_>>(),
                },
            },
            // Without a verdict on the plugin, an empty list of results vouches for nothing.
            "invocations": [{
                "executionSuccessful": matches!(report.verdict, Verdict::Passed | Verdict::Failed | Verdict::Flaky),
                "exitCode": report.verdict.exit_code(),
            }],
            "results": results.collect::<Vec<_>>(),
        }],
    });
    format!("{log:#}\n")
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

fn result(finding: &Finding, location: &Location, in_repository: &dyn Fn(&str) -> String) -> Value {
    let uri = utf8_percent_encode(&in_repository(&location.file), ENCODED_IN_LINKS).to_string();
    let text = plain_lines(&format!("{}\nFix: {}", finding.message, finding.fix));
    // Brackets would make a link, even in plain text.
    let text = doubled_braces(&text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({
        "ruleId": finding.code.as_str(),
        "level": severity_name(finding.severity),
        "message": { "text": text },
        "locations": [{
            "physicalLocation": {
                "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
                // GitHub requires a line.
                "region": { "startLine": location.line.unwrap_or(1) },
            },
        }],
        "properties": { "stage": finding.stage },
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

    fn run_of(outcome: &Outcome) -> Value {
        serde_json::from_str::<Value>(&sarif(outcome, &|file| format!("my plugin/{file}"))).unwrap()["runs"][0].take()
    }

    #[test]
    fn a_finding_with_a_file_is_a_result_with_a_rule() {
        let mut outcome = samples::failed();
        let finding = &mut outcome.findings[0];
        (finding.message, finding.fix) = ("see [this](https://a.invalid) {0}".into(), "mend it".into());
        finding.location = Some(Location::new("lib/a#1.js", Some(7)));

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
}
