//! Compares a recorded answer with a live one, less what differs in every session.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Status;
use crate::mcp::cassette::placeholder::uncover;
use crate::mcp::cassette::{Difference, Frame, Redaction, differences, value};

/// Handles that a server makes up, and that a later request gives back: where each is issued, and where it is used.
pub const HANDLES: [(&str, &str); 4] =
    [("/nextCursor", "cursor"), ("/requestState", "requestState"), ("/task/taskId", "taskId"), ("/taskId", "taskId")];

/// Dates and times of day as people and programs write them, Unix times in four units, and UUIDs.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static TIME_OR_ID: LazyLock<Regex> = LazyLock::new(|| {
    let zone = r"(?:\s?(?:Z|UTC|GMT))?(?:\s?[+-]\d{2}:?\d{2})?";
    let clock = format!(r"\d{{1,2}}:\d{{2}}(?::\d{{2}}(?:[.,]\d+)?)?(?:[\s\x{{202f}}]?[AP]M)?{zone}");
    let month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";
    let named = format!(
        r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,?\s)?(?:\d{{1,2}}\s{month}|{month}\s+\d{{1,2}}),?\s(?:{clock}\s)?\d{{4}}"
    );
    let day = format!(r"\d{{4}}[-/]\d{{1,2}}[-/]\d{{1,2}}|\d{{1,2}}/\d{{1,2}}/\d{{4}}|{named}");
    let alone = format!(r"\d{{1,2}}:\d{{2}}:\d{{2}}(?:[.,]\d+)?(?:[\s\x{{202f}}]?[AP]M)?{zone}");
    let unix = r"[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?";
    let uuid = "(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})";
    let pattern = format!(r"(?-u:\b)(?:({uuid})|(?:{day})(?:(?:T|,?\s|\sat\s){clock})?|{alone}|{unix})(?-u:\b)");
    Regex::new(&pattern.replace(r"\d", "[0-9]")).expect("valid pattern")
});

/// Pointers are into a result or an error, and cover all that is below them.
#[derive(Default)]
pub struct Tolerance {
    pub ignored: Vec<String>,
    pub allowed: Vec<String>,
    pub allows_all: bool,
}

impl Tolerance {
    pub(super) fn allows(&self, differences: &[Difference]) -> bool {
        self.allows_all || differences.iter().all(|it| covers(&self.allowed, &it.path))
    }
}

/// Both sides are redacted, since the recording may be, and since the differences are shown.
pub fn compare(
    recorded: &Frame,
    live: &Frame,
    tolerance: &Tolerance,
    redaction: &mut Redaction,
) -> (Status, Vec<Difference>) {
    let [old, new] = [recorded, live].map(|frame| {
        let payload = frame.at(&[if frame.is_error() { "error" } else { "result" }]).unwrap_or("null");
        without_times_as_keys(value::read(&redaction.json(payload)).value)
    });
    if recorded.is_error() != live.is_error() {
        return (
            Status::ErrorShapeChanged,
            vec![Difference { path: String::new(), recorded: Some(old), live: Some(new) }],
        );
    }
    // A task may or may not have got anywhere by the time that it is handed out.
    let task_at = ["/task", ""].into_iter().find(|at| old.pointer(&format!("{at}/taskId")).is_some());
    let is_under_way = |at: &&str| !at.is_empty() || old["resultType"] == "task";
    let early = task_at.filter(is_under_way).map(|at| ["status", "statusMessage"].map(|key| format!("{at}/{key}")));
    let mut found = differences(&old, &new);
    found.retain(|it| {
        !is_incidental(it)
            && !covers(&tolerance.ignored, &it.path)
            && !early.iter().flatten().any(|path| *path == it.path)
    });
    (if found.is_empty() { Status::Match } else { Status::Changed }, found)
}

fn covers(pointers: &[String], path: &str) -> bool {
    let is_below =
        |pointer: &str| path.strip_prefix(pointer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    pointers.iter().any(|pointer| is_below(pointer) || pointer.strip_prefix("/result").is_some_and(is_below))
}

/// Metadata, handles, times and random ids differ in every session. So does how a secret was redacted.
fn is_incidental(Difference { path, recorded, live }: &Difference) -> bool {
    if path.split('/').any(|key| key == "_meta" || key == "ttlMs") {
        return true;
    }
    let is_handle = path.ends_with("/taskId") || HANDLES.iter().any(|(issued_at, _)| issued_at == path);
    let masked = |text: &str| Value::from(without_times(text)).to_string();
    let is_covered = |old: &str, new: &str| uncover(old, new, &|_, _| false).is_some();
    match recorded.as_ref().zip(live.as_ref()) {
        Some((Value::String(_), Value::String(_))) if is_handle => true,
        Some((Value::String(old), Value::String(new))) => is_covered(&masked(old), &masked(new)),
        Some((Value::Number(old), Value::Number(new))) => masked(&old.to_string()) == masked(&new.to_string()),
        _ => false,
    }
}

fn without_times(text: &str) -> Cow<'_, str> {
    TIME_OR_ID.replace_all(text, |found: &Captures<'_>| if found.get(1).is_some() { "<id>" } else { "<time>" })
}

/// Members whose keys are times or ids are compared in their order.
fn without_times_as_keys(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_times_as_keys).collect(),
        Value::Object(members) => {
            let mut count = 0;
            let mut renamed = |key: String| match without_times(&key) {
                Cow::Owned(masked) => {
                    count += 1;
                    format!("{masked} {count}")
                }
                Cow::Borrowed(_) => key,
            };
            members.into_iter().map(|(key, inner)| (renamed(key), without_times_as_keys(inner))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(old: &str, new: &str, ignored: &str) -> Status {
        let [old, new] = [old, new].map(|it| Frame::parse(&format!(r#"{{"jsonrpc":"2.0","id":1,{it}}}"#)).unwrap());
        let tolerance = Tolerance { ignored: vec![ignored.to_owned()], ..Tolerance::default() };
        compare(&old, &new, &tolerance, &mut Redaction::default()).0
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

    #[test]
    fn a_time_may_differ_wherever_it_stands_and_what_is_beside_it_may_not() {
        for (old, new) in [
            ("2026-01-02T03:04:05.678Z", "2026-12-30T11:12:13+08:00"),
            ("2026-01-02 03:04", "2026-12-30 11:12"),
            ("Fri, 02 Jan 2026 03:04:05 GMT", "Wed, 30 Dec 2026 11:12:13 GMT"),
            ("Fri Jan 02 2026 03:04:05 GMT+0000", "Wed Dec 30 2026 11:12:13 GMT+0000"),
            ("Fri Jan  2 03:04:05 UTC 2026", "Wed Dec 30 11:12:13 UTC 2026"),
            ("1/2/2026, 3:04:05 AM", "12/30/2026, 11:12:13 PM"),
            ("3:04:05 AM", "11:12:13 PM"),
            ("1767323045.25", "1798629133"),
            ("1767323045000", "1798629133001"),
            ("123e4567-e89b-42d3-a456-426614174000", "00000000-0000-4000-8000-00000000000A"),
        ] {
            let answer = |time: &str, count: u8| {
                let (text, number) = (format!("{count} notes at {time}."), time.parse::<f64>().ok());
                format!(
                    r#""result":{}"#,
                    json!({ "text": text, "copy": json!({ "at": time }).to_string(), time: number })
                )
            };
            assert_eq!(status(&answer(old, 1), &answer(new, 1), "/none"), Status::Match, "{old}");
            assert_eq!(status(&answer(old, 1), &answer(new, 2), "/none"), Status::Changed, "{old}");
        }
        assert_eq!(status(r#""result":"John 3:16""#, r#""result":"John 3:17""#, "/none"), Status::Changed);
    }
}
