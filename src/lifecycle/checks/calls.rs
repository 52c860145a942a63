//! Turns, results and HTTP responses.

use std::time::Duration;

use serde_json::Value;

use crate::finding::{Code, Problem};
use crate::host::{Call, CallResult, HttpResponse, Turn};
use crate::redact::excerpt;
use crate::scenario::{Exercise, ExpectedError, ResultExpectation, Route};
use crate::subject::Manifest;

const QUOTED_CHARACTERS: usize = 1000;
/// The host's codes for a request that went to another provider, or to none.
const ROUTING_ERRORS: [&str; 5] = ["NO_ADAPTER", "TRANSPORT", "MISSING_CREDENTIAL", "AUTH", "UNKNOWN_MODEL"];

pub fn failed_turn(turn: &Turn) -> Option<Problem> {
    let cause = turn.failure()?;
    let is_rerouted = match &turn.call.turn_error {
        Some(error) => turn.requests == 0 && error.code.as_deref().is_some_and(|code| ROUTING_ERRORS.contains(&code)),
        None => turn.tool.is_none() && turn.call.result.is_none() && !turn.call.timed_out,
    };
    Some(if is_rerouted {
        Code::TurnUnreachable.because(format!("a scripted turn cannot be run with this plugin: {cause}"))
    } else if turn.call.denied && turn.call.turn_error.is_none() && !turn.call.timed_out {
        Code::TurnDenied.because(format!("the plugin denies a harmless call: {}", quote(&cause)))
    } else {
        Code::TurnFailed.because(format!("an agent turn fails: {}", quote(&cause)))
    })
}

pub fn call_problems(name: &str, exercise: &Exercise, call: &Call, limit: Duration) -> Vec<Problem> {
    let failed = |cause: &str| vec![Code::ExerciseFailed.because(format!("{name} failed: {}", quote(cause)))];
    if call.timed_out {
        return vec![
            Code::ExerciseTimeout
                .because(format!("{name} timed out: it did not return within {} ms", limit.as_millis())),
        ];
    }
    let lacks_turn =
        call.result.as_ref().is_some_and(|result| result.is_error && result.text.contains("outside an open turn"));
    if exercise.approval.is_none() && (call.asked_approval || lacks_turn) {
        return vec![
            Code::ExerciseNeedsApproval.because(format!("{name} asks for approval, and the scenario gives no answer")),
        ];
    }
    let result = match (&call.result, &call.turn_error) {
        (_, Some(error)) => return failed(&format!("the turn around it ended in an error: {}", error.message)),
        (None, None) => return failed("the host never ran it"),
        (Some(result), None) => result,
    };
    let mut mismatches = Vec::new();
    match (&exercise.expect.error, result.is_error) {
        (None | Some(ExpectedError::Any(false)), true) => return failed(result.text.trim_start_matches("Error: ")),
        (Some(ExpectedError::Any(true) | ExpectedError::Containing(_)), false) => {
            mismatches.push("should fail, but succeeded".to_owned())
        }
        (Some(ExpectedError::Containing(text)), true) if !result.text.contains(text) => {
            mismatches.push(format!("should fail with {text:?}"));
        }
        _ => {}
    }
    if exercise.approval.is_some() && !call.asked_approval {
        mismatches.push("should ask for approval, but did not".to_owned());
    }
    mismatches.extend(result_mismatches(&exercise.expect, result));
    mismatches
        .into_iter()
        .map(|mismatch| {
            Code::ExerciseMismatch.because(format!("{name} {mismatch}; it returned: {}", quote(&result.text)))
        })
        .collect()
}

/// A result has a value for programs and a text for the model. Either may meet the expectation.
fn result_mismatches(expect: &ResultExpectation, result: &CallResult) -> Vec<String> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    let forms = [
        Some(result.value.clone()),
        result.value.as_str().and_then(parse),
        parse(&result.text),
        Some(result.text.clone().into()),
    ];
    let forms: Vec<Value> = forms.into_iter().flatten().collect();
    let is_equal = |expected: &Value| {
        forms.iter().any(|form| first_difference(expected, form, "").or(first_difference(form, expected, "")).is_none())
    };
    let holds = |piece: &String| {
        result.text.contains(piece) || result.value.as_str().is_some_and(|value| value.contains(piece))
    };

    let unequal = expect
        .equals
        .iter()
        .filter(|expected| !is_equal(expected))
        .map(|expected| format!("should equal {}", quote(&expected.to_string())));
    let absent = expect.contains.iter().filter(|piece| !holds(piece)).map(|piece| format!("should contain {piece:?}"));
    let subset = expect.json.iter().filter_map(|expected| {
        let mut differences = forms
            .iter()
            .map(|form| Some((form.is_object() || form.is_array(), first_difference(expected, form, "$")?)))
            .collect::<Option<Vec<_>>>()?;
        differences.sort_by_key(|(is_structured, _)| !is_structured);
        differences.into_iter().next().map(|(_, difference)| format!("should have {difference}"))
    });
    unequal.chain(absent).chain(subset).collect()
}

/// Where `actual` departs from `expected`. Objects may have more keys; lists must match item by item.
fn first_difference(expected: &Value, actual: &Value, path: &str) -> Option<String> {
    match (expected, actual) {
        (Value::Object(wanted), Value::Object(found)) => wanted.iter().find_map(|(key, value)| match found.get(key) {
            Some(inner) => first_difference(value, inner, &format!("{path}.{key}")),
            None => Some(format!("{path}.{key} = {}, which is absent", quote(&value.to_string()))),
        }),
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => wanted
            .iter()
            .zip(found)
            .enumerate()
            .find_map(|(index, (value, inner))| first_difference(value, inner, &format!("{path}.{index}"))),
        (Value::Number(wanted), Value::Number(found)) if wanted.as_f64() == found.as_f64() => None,
        _ if expected == actual => None,
        _ => Some(format!("{path} = {}, not {}", quote(&expected.to_string()), quote(&actual.to_string()))),
    }
}

pub fn route_mismatches(route: &Route, response: &Result<HttpResponse, String>, manifest: &Manifest) -> Vec<Problem> {
    let mismatch = |detail: String| Code::HttpMismatch.because(format!("GET {} {detail}", route.path));
    let response = match response {
        Ok(response) => response,
        Err(cause) => return vec![mismatch(format!("got no response: {cause}"))],
    };
    if response.is_fallback && route.path != "/" && (200..300).contains(&route.expect.status) {
        return vec![mismatch(format!("has no route: the web UI's fallback answered {}", response.status))];
    }
    if response.status != route.expect.status {
        return vec![mismatch(format!(
            "answered {}, not {}: {}",
            response.status,
            route.expect.status,
            quote(&response.body)
        ))];
    }
    let Ok(body) = serde_json::from_str::<Value>(&response.body) else {
        return (!route.expect.json.is_empty())
            .then(|| mismatch(format!("answered with no JSON: {}", quote(&response.body))))
            .into_iter()
            .collect();
    };
    let differences = route.expect.json.iter().filter_map(|(path, expected)| {
        let expected = match expected.as_str() {
            Some("$subject.packageVersion") => manifest.version.clone().into(),
            Some("$subject.packageName") => manifest.name.clone().into(),
            _ => expected.clone(),
        };
        let step =
            |value: &'_ Value, key: &str| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)).cloned();
        match path.split('.').try_fold(body.clone(), |value, key| step(&value, key)) {
            Some(actual) => first_difference(&expected, &actual, path),
            None => Some(format!("{path} = {expected}, which is absent")),
        }
    });
    differences.map(|difference| mismatch(format!("should have {difference}"))).collect()
}

fn quote(text: &str) -> String {
    excerpt(text.trim(), QUOTED_CHARACTERS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn messages(expect: Value, is_error: bool, text: &str, value: Value) -> Vec<String> {
        let exercise = Exercise { expect: serde_json::from_value(expect).unwrap(), ..Exercise::default() };
        let call = Call { result: Some(CallResult { is_error, text: text.to_owned(), value }), ..Call::default() };
        call_problems("t", &exercise, &call, Duration::ZERO).into_iter().map(|problem| problem.message).collect()
    }

    #[test]
    fn the_value_or_the_text_may_meet_an_expectation() {
        let value = json!({ "count": 2.0, "items": [{ "id": 1, "name": "a" }] });
        for expect in [
            json!({ "equals": "two items" }),
            json!({ "json": { "count": 2, "items": [{ "id": 1 }] } }),
            json!({ "contains": ["two"] }),
        ] {
            assert_eq!(messages(expect, false, "two items", value.clone()), [""; 0]);
        }
        assert_eq!(messages(json!({ "json": { "ok": true } }), false, r#"{"ok":true,"n":1}"#, Value::Null), [""; 0]);
    }

    #[test]
    fn a_mismatch_names_the_place() {
        let found = messages(json!({ "json": { "a": { "b": 1 } } }), false, "done", json!({ "a": { "b": 2 } }));
        assert_eq!(found, ["t should have $.a.b = 1, not 2; it returned: done"]);
        assert_eq!(
            messages(json!({ "equals": { "a": 1 } }), false, "", json!({ "a": 1, "b": 2 })).len(),
            1,
            "a subset is not equal"
        );
    }

    #[test]
    fn an_error_passes_only_if_it_is_the_expected_one() {
        assert_eq!(messages(json!({ "error": "no such" }), true, "Error: no such note", Value::Null), [""; 0]);
        assert_eq!(messages(json!({}), true, "Error: no such note", Value::Null), ["t failed: no such note"]);
        assert_eq!(
            messages(json!({ "error": "denied" }), true, "boom", Value::Null),
            ["t should fail with \"denied\"; it returned: boom"]
        );
        assert_eq!(
            messages(json!({ "error": true }), false, "fine", Value::Null),
            ["t should fail, but succeeded; it returned: fine"]
        );
    }
}
