//! Sends a cassette's requests to the real server again, and says which answers have drifted.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::LISTEN;
use super::client::Client;
use crate::mcp::cassette::{Cassette, Difference, Frame, Redaction, differences};

/// Handles that a server makes up, and that a later request gives back: where each is issued, and where it is used.
const HANDLES: [(&str, &str); 4] =
    [("/nextCursor", "cursor"), ("/requestState", "requestState"), ("/task/taskId", "taskId"), ("/taskId", "taskId")];

#[derive(Serialize)]
pub struct Verified {
    pub status: Status,
    /// The request's line in the cassette.
    pub line: usize,
    pub method: String,
    /// The tool, prompt or resource that it names.
    pub name: Option<String>,
    pub differences: Vec<Difference>,
    /// Why there was no answer.
    pub cause: Option<String>,
    /// False for a match, and for a change that the user allows.
    pub fails: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING-KEBAB-CASE")]
pub enum Status {
    Match,
    Changed,
    /// One answer is a result, and the other an error.
    ErrorShapeChanged,
    Missing,
}

/// Pointers are into a result or an error, and cover all that is below them.
#[derive(Default)]
pub struct Tolerance {
    pub ignored: Vec<String>,
    pub allowed: Vec<String>,
    pub allows_all: bool,
}

/// The recorded greeting, since what a server offers may depend on the client's capabilities.
pub fn greeting(cassette: &Cassette) -> Option<String> {
    let (request, _) = cassette.calls().find(|(request, _)| request.frame.method() == "initialize")?;
    request.frame.params().map(str::to_owned)
}

pub async fn verify(cassette: &Cassette, client: &mut Client, tolerance: &Tolerance) -> Vec<Verified> {
    let (mut results, mut handles) = (Vec::new(), HashMap::<String, String>::new());
    for (request, response) in cassette.calls() {
        let (method, Some(recorded)) = (request.frame.method(), response.map(|it| &it.frame)) else { continue };
        if method == "initialize" || method == LISTEN || (method == "server/discover" && recorded.is_error()) {
            continue;
        }
        let used = HANDLES.iter().filter_map(|(_, key)| request.frame.at(&["params", key]));
        let renewed = used.filter_map(|old| Frame::parse(&request.frame.replacing(old, handles.get(old)?))).next();
        let answer = client.request(method, renewed.as_ref().unwrap_or(&request.frame).params()).await;

        let params = serde_json::from_str::<Value>(&Redaction::default().json(request.frame.params().unwrap_or("{}")));
        let name = params.ok().and_then(|it| Some(it.get("name").or(it.get("uri"))?.as_str()?.to_owned()));
        let (status, differences, cause) = match answer.map(|answer| answer.response) {
            Err(error) => (Status::Missing, Vec::new(), Some(error.message)),
            Ok(live) => {
                let [old, new] = [recorded, &live].map(|frame| frame.value_at(&["result"]));
                let issued = |(at, _): &(&str, _)| Some((old.pointer(at)?.to_string(), new.pointer(at)?.to_string()));
                handles.extend(HANDLES.iter().filter_map(issued));
                let (status, differences) = compare(recorded, &live, tolerance);
                (status, differences, None)
            }
        };
        let is_allowed = tolerance.allows_all || differences.iter().all(|it| covers(&tolerance.allowed, &it.path));
        let fails = status != Status::Match && !(status == Status::Changed && is_allowed);
        results.push(Verified {
            line: request.line,
            method: method.to_owned(),
            status,
            name,
            differences,
            cause,
            fails,
        });
    }
    results
}

/// Both sides are redacted, since the recording may be, and since the differences are shown.
fn compare(recorded: &Frame, live: &Frame, tolerance: &Tolerance) -> (Status, Vec<Difference>) {
    let [old, new] = [recorded, live].map(|frame| {
        let payload = frame.at(&[if frame.is_error() { "error" } else { "result" }]).unwrap_or("null");
        let payload = Redaction::default().json(payload);
        serde_json::from_str(&payload).unwrap_or_else(|_| Value::from(payload))
    });
    if recorded.is_error() != live.is_error() {
        return (
            Status::ErrorShapeChanged,
            vec![Difference { path: String::new(), recorded: Some(old), live: Some(new) }],
        );
    }
    let mut found = differences(&old, &new);
    found.retain(|it| !is_incidental(it) && !covers(&tolerance.ignored, &it.path));
    (if found.is_empty() { Status::Match } else { Status::Changed }, found)
}

fn covers(pointers: &[String], path: &str) -> bool {
    let is_below =
        |pointer: &str| path.strip_prefix(pointer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    pointers.iter().any(|pointer| is_below(pointer) || pointer.strip_prefix("/result").is_some_and(is_below))
}

/// Metadata, handles, times and random ids differ in every session.
fn is_incidental(Difference { path, recorded, live }: &Difference) -> bool {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    static TIME_OR_ID: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]{5,}(?:Z|[+-][0-9:]{2,5})?)?";
        Regex::new(&format!("(?i)^(?:({time})|[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})$"))
            .expect("valid pattern")
    });
    let kind = |value: &Option<Value>| match value.as_ref()? {
        Value::String(_) if HANDLES.iter().any(|(issued_at, _)| issued_at == path) => Some("handle"),
        Value::String(text) => Some(if TIME_OR_ID.captures(text)?.get(1).is_some() { "date" } else { "id" }),
        other => matches!(other.as_u64()?, 1_000_000_000..=3_000_000_000 | 1_000_000_000_000..=3_000_000_000_000)
            .then_some("epoch"),
    };
    path.split('/').any(|key| key == "_meta" || key == "ttlMs")
        || kind(recorded).is_some_and(|it| Some(it) == kind(live))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(old: &str, new: &str, ignored: &str) -> Status {
        let [old, new] = [old, new].map(|it| Frame::parse(&format!(r#"{{"jsonrpc":"2.0","id":1,{it}}}"#)).unwrap());
        compare(&old, &new, &Tolerance { ignored: vec![ignored.to_owned()], ..Tolerance::default() }).0
    }

    #[test]
    fn only_a_difference_of_substance_is_a_change() {
        let old = r#""result":{"at":"2026-01-01T00:00:00Z","n":1700000000,"ttlMs":1,"a":[1],"token":"[REDACTED:keyctx:11e84fcc]"}"#;
        let new = r#""result":{"at":"2026-02-02T01:02:03.4+01:00","n":1800000000,"_meta":{},"a":[2],"token":"hunter2-example"}"#;
        assert_eq!([status(old, new, "/a"), status(old, new, "/result/a/0")], [Status::Match; 2]);
        assert_eq!(status(old, new, "/at"), Status::Changed);
        assert_eq!(status(old, &new.replace("1800000000", "7"), "/a"), Status::Changed);
        assert_eq!(status(old, r#""error":{"code":1}"#, ""), Status::ErrorShapeChanged);
    }
}
