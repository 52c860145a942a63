//! The remarks on an MCP server or a cassette, as SARIF.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::mcp::contract::lint::{Level, Remark, Rule};
use crate::report::output::sarif::{log, placed};
use crate::support::diagnostic::{Location, Severity};

/// Every remark is placed in `file`.
pub fn sarif(remarks: &[Remark], file: &str, line: &dyn Fn(&Remark) -> Option<usize>) -> String {
    let codes: BTreeSet<_> = remarks.iter().map(|remark| remark.code).collect();
    let results = remarks.iter().map(|remark| {
        let severity = if remark.level == Level::Error { Severity::Error } else { Severity::Warning };
        let text = format!("{}: {}\n{}", remark.subject, remark.message, remark.excerpt.as_deref().unwrap_or_default());
        let mut result = placed(remark.code, severity, text.trim_end(), &Location::new(file, line(remark)));
        // With mcp-cassette's fingerprint, alerts that it has opened or that were dismissed stay the same alerts.
        let digest = hex::encode(Sha256::digest([remark.code, &remark.subject].join("\0")));
        result["partialFingerprints"] = json!({ "mcpCassetteFindingV1": format!("{digest:.16}") });
        result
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
