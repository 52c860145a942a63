//! SARIF 2.1.0, for a run's findings that have a file.

use std::collections::BTreeSet;

use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::markup::ENCODED_IN_LINKS;
use super::wording::{errors_first, severity_name};
use crate::report::{Finding, Outcome};
use crate::support::diagnostic::{Code, Location, Severity, Verdict};
use crate::support::text::plain_lines;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// `in_repository` turns a path in the package into one from the root of its repository.
pub fn sarif(outcome: &Outcome, in_repository: &dyn Fn(&str) -> String) -> String {
    let report = &outcome.report;
    let findings = errors_first(&outcome.findings).into_iter();
    let located: Vec<_> = findings.filter_map(|finding| Some((finding, finding.details.location.as_ref()?))).collect();
    let codes: BTreeSet<_> = located.iter().map(|(finding, _)| finding.code).collect();
    let results = located.into_iter().map(|(finding, location)| result(finding, location, in_repository));
    // Without a verdict on the plugin, an empty list of results vouches for nothing.
    let invocation = json!({
        "executionSuccessful": matches!(report.verdict, Verdict::Passed | Verdict::Failed | Verdict::Flaky),
        "exitCode": report.verdict.exit_code(),
    });
    log(&report.testkit_version, codes.into_iter().map(rule).collect(), &invocation, results.collect())
}

pub fn log(version: &str, rules: Value, invocation: &Value, results: Value) -> String {
    let driver = json!({ "name": "dsh-test", "version": plain_lines(version), "rules": rules });
    let run = json!({ "tool": { "driver": driver }, "invocations": [invocation], "results": results });
    format!("{:#}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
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
    let location = Location { file: in_repository(&location.file), ..location.clone() };
    let text = format!("{}\nFix: {}", finding.message, finding.fix);
    let mut result = placed(finding.code.as_str(), finding.severity, &text, &location);
    result["properties"] = json!({ "stage": finding.stage });
    result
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

    fn run_of(outcome: &Outcome) -> Value {
        serde_json::from_str::<Value>(&sarif(outcome, &|file| format!("my plugin/{file}"))).unwrap()["runs"][0].take()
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
