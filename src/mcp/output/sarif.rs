//! The remarks on an MCP server or a cassette, as SARIF.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::mcp::contract::lint::{Level, Remark, Rule};
use crate::report::output::sarif::{fingerprint, log, placed};
use crate::support::diagnostic::{Location, Severity};

/// Every remark is placed in `file`.
pub fn sarif(remarks: &[Remark], file: &str, line: &dyn Fn(&Remark) -> Option<usize>) -> String {
    let codes: BTreeSet<_> = remarks.iter().map(|remark| remark.code).collect();
    let results = remarks.iter().map(|remark| {
        let severity = if remark.level == Level::Error { Severity::Error } else { Severity::Warning };
        let text = format!("{}: {}\n{}", remark.subject, remark.message, remark.excerpt.as_deref().unwrap_or_default());
        let mut result = placed(remark.code, severity, text.trim_end(), &Location::new(file, line(remark)));
        // This is mcp-cassette's fingerprint, for consumers that follow its results by that.
        let digest = fingerprint(&[remark.code, &remark.subject]);
        result["partialFingerprints"] = json!({ "mcpCassetteFindingV1": digest });
        if let Some(reason) = &remark.waived {
            result["suppressions"] = json!([{ "kind": "external", "justification": reason }]);
        }
        (result, digest)
    });
    let rules = codes.into_iter().map(lint_rule).collect();
    log(env!("CARGO_PKG_VERSION"), rules, &json!({ "executionSuccessful": true }), results.collect())
}

fn lint_rule(code: &str) -> Value {
    let Some(rule) = Rule::with_id(code) else { return json!({ "id": code }) };
    let mut tags = vec!["security".to_owned(), format!("evidence/{}", if rule.is_intent { "intent" } else { "shape" })];
    tags.extend(rule.owasp.iter().map(|id| format!("OWASP/{id}")).chain(rule.technique.map(str::to_owned)));
    json!({ "id": code, "shortDescription": { "text": format!("The text {}.", rule.detects) }, "properties": { "tags": tags } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_has_githubs_fingerprint_and_mcp_cassettes() {
        let remark = Remark {
            level: Level::Error,
            code: "a",
            subject: "b".into(),
            message: String::new(),
            excerpt: None,
            owasp: &[],
            line: None,
            waived: None,
        };
        let log: Value = serde_json::from_str(&sarif(&[remark], "file", &|_| None)).unwrap();
        let expected =
            json!({ "mcpCassetteFindingV1": "59b271ae1bbcb1d3", "primaryLocationLineHash": "59b271ae1bbcb1d3:1" });
        assert_eq!(log["runs"][0]["results"][0]["partialFingerprints"], expected);
    }
}
