//! Turns, results and HTTP responses.

use std::time::Duration;

use serde_json::Value;
use serde_json::json;
use serde_json::value::to_raw_value;

use super::json::{Difference, Keys, child, difference, is_structured, parse};
use super::prompt::object_text_in;
use crate::dsh::{Call, CallResult, Turn};
use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::stages::{Exercised, Manner, RouteAnswer};
use crate::scenario::{Exercise, ExpectedError, Phase, ResultExpectation};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::excerpt;

const QUOTED_CHARACTERS: usize = 1000;
const VALUE_CHARACTERS: usize = 300;
/// The host's codes for a request that went to another provider, or to none.
const ROUTING_ERRORS: [&str; 5] = ["NO_ADAPTER", "TRANSPORT", "MISSING_CREDENTIAL", "AUTH", "UNKNOWN_MODEL"];

pub fn turn(turn: &Turn, _: &Criteria<'_>) -> Vec<Diagnostic> {
    Vec::from_iter(failed_turn(turn))
}

pub fn failed_turn(turn: &Turn) -> Option<Diagnostic> {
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
        Code::TurnFailed.because("an agent turn fails").quoting(quote(&cause))
    })
}

/// For a turn after the harmless one has passed. A plugin may deny, stop or reroute it on purpose.
pub fn broken_turn(turn: &Turn) -> Option<Diagnostic> {
    let has_failed = turn.call.timed_out || turn.call.turn_error.as_ref().is_some_and(|error| !error.was_stopped);
    failed_turn(turn).filter(|problem| has_failed && problem.code == Code::TurnFailed)
}

pub fn exercise(facts: &Exercised, _: &Criteria<'_>) -> Vec<Judgement> {
    let Exercised { number, exercise, outcome, manner, limit, misses, shown_result } = facts;
    let (name, key) = (exercise.name(), format!("exercise[{}]", number - 1));
    // A miss explains whatever else went wrong, and an expected error does not excuse it.
    let problems = if misses.is_empty() { call_problems(name, exercise, outcome, *limit) } else { misses.clone() };
    let occasion = match exercise.when {
        Some(Phase::BeforeUpdate) => "before the update",
        Some(Phase::AfterUpdate) => "after the update",
        None => "",
    };
    let (kind, own_key) =
        if exercise.tool.is_some() { (TopicKind::Tool, "tool") } else { (TopicKind::Command, "command") };
    let placed = problems.into_iter().map(|problem| {
        let key = format!("{key}.{}", problem.details.scenario_key.as_deref().unwrap_or(own_key));
        problem.at_key(key).about(kind, name).when(occasion)
    });
    let manner = match manner {
        Manner::Usual => "",
        Manner::OutsideTurn => ", outside a turn",
        Manner::NotOffered => ", outside a turn, since the model was not offered it",
    };
    let actual = outcome.result.as_ref().map(|result| json!({ "isError": result.is_error, "text": shown_result }));
    let judgement =
        Judgement::new(exercise_id(*number, exercise), format!("{name} answers as expected{manner}"), placed);
    vec![judgement.with_values(Some(json!(exercise.expect)), actual)]
}

pub fn object_text(Exercised { exercise, outcome, .. }: &Exercised, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let sent = exercise.tool.as_ref().zip(outcome.result.as_ref());
    Vec::from_iter(sent.and_then(|(tool, result)| object_text_in(&format!("the result of {tool}"), &result.text)))
}

pub fn exercise_id(number: usize, exercise: &Exercise) -> String {
    format!("exercise.{}.{number}", exercise.name().trim_start_matches('/'))
}

/// Their scenario keys are relative to the exercise.
fn call_problems(name: &str, exercise: &Exercise, call: &Call, limit: Duration) -> Vec<Diagnostic> {
    let failed = |cause: &str| vec![Code::ExerciseFailed.because(format!("{name} failed")).quoting(quote(cause))];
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
            mismatches.push(mismatch("expect.error", "should fail, but succeeded").with_values("an error", "success"));
        }
        (Some(ExpectedError::Containing(text)), true) if !result.text.contains(text) => {
            let problem = mismatch("expect.error", format!("should fail with {text:?}"));
            mismatches.push(problem.with_values(format!("an error with {text:?}"), value(&result.text)));
        }
        _ => {}
    }
    if exercise.approval.is_some() && !call.asked_approval {
        let problem = mismatch("approval", "should ask for approval, but did not");
        mismatches.push(problem.with_values("a request for approval", "none"));
    }
    mismatches.extend(result_mismatches(&exercise.expect, result));
    let complete = |problem: Diagnostic| Diagnostic {
        message: format!("{name} {}; it returned: {}", problem.message, quote(&result.text)),
        ..problem
    };
    mismatches.into_iter().map(complete).collect()
}

fn mismatch(key: impl Into<String>, message: impl Into<String>) -> Diagnostic {
    Code::ExerciseMismatch.because(message).at_key(key)
}

/// A result has a value for programs and a text for the model. Either may meet the expectation.
fn result_mismatches(expect: &ResultExpectation, result: &CallResult) -> Vec<Diagnostic> {
    let (whole, text) = (to_raw_value(&result.value).ok(), to_raw_value(&result.text).ok());
    let forms = [whole, result.value.as_str().and_then(parse), parse(&result.text), text];
    let forms: Vec<_> = forms.into_iter().flatten().collect();
    // The difference from the most telling form, unless one of them has none.
    let differs = |expected: &Value, keys| {
        let differences =
            forms.iter().map(|form| Some((is_structured(form), difference(expected, Some(form), keys, "$")?)));
        let differences = differences.collect::<Option<Vec<_>>>()?.into_iter();
        differences.min_by_key(|(is_structured, it)| (!it.is_undecided, !is_structured)).map(|(_, it)| it)
    };
    let holds = |piece: &String| {
        result.text.contains(piece) || result.value.as_str().is_some_and(|value| value.contains(piece))
    };

    let unequal = expect.equals.iter().filter_map(|expected| {
        let found = differs(expected, Keys::Exactly)?;
        if found.is_undecided {
            return Some(describe(&found, Code::ExerciseMismatch).at_key("expect.equals"));
        }
        let actual = if result.value.is_null() { value(&result.text) } else { value(&result.value) };
        let problem = mismatch("expect.equals", format!("should equal {}", quote(&expected.to_string())));
        Some(problem.with_values(value(expected), actual))
    });
    let absent = expect.contains.iter().enumerate().filter(|(_, piece)| !holds(piece)).map(|(index, piece)| {
        mismatch(format!("expect.contains[{index}]"), format!("should contain {piece:?}"))
            .with_values(format!("text with {piece:?}"), value(&result.text))
    });
    let subset = expect.json.iter().filter_map(|expected| {
        Some(describe(&differs(expected, Keys::AtLeast)?, Code::ExerciseMismatch).at_key("expect.json"))
    });
    let mismatches = unequal.chain(absent).chain(subset);
    mismatches.map(|problem| if result.is_partial { too_large(problem) } else { problem }).collect()
}

fn too_large(mismatch: Diagnostic) -> Diagnostic {
    let key = mismatch.details.scenario_key.unwrap_or_default();
    Code::ExercisePastLimit.because("returned more than the limit of 3 MiB, so this cannot be judged").at_key(key)
}

fn describe(Difference { path, expected, actual, is_undecided }: &Difference, code: Code) -> Diagnostic {
    if *is_undecided {
        let problem =
            Code::ExercisePastLimit.because(format!("has at {path} a whole number that does not fit in 64 bits"));
        return problem.with_fix("expect its digits as text, with `contains`");
    }
    let found = actual.as_ref().map_or("which is absent".to_owned(), |actual| format!("not {}", quote(actual)));
    let shown = actual.as_ref().map_or("nothing".to_owned(), |actual| excerpt(actual, VALUE_CHARACTERS));
    code.because(format!("should have {path} = {}, {found}", quote(&expected.to_string())))
        .with_values(value(expected), shown)
}

pub fn route(facts: &RouteAnswer, _: &Criteria<'_>) -> Vec<Judgement> {
    let RouteAnswer { index, route, response, .. } = facts;
    let placed = route_mismatches(facts).into_iter().map(|problem| {
        let key = format!("http.routes[{index}].{}", problem.details.scenario_key.as_deref().unwrap_or("path"));
        problem.at_key(key).about(TopicKind::Route, &route.path).after(format!("GET {} ", route.path))
    });
    let judgement =
        Judgement::new(format!("http.route.{}", route.id), format!("GET {} answers as expected", route.path), placed);
    let actual = response.as_ref().ok().map(|response| json!({ "status": response.status }));
    vec![judgement.with_values(Some(json!(route.expect)), actual)]
}

/// Their scenario keys are relative to the route.
fn route_mismatches(RouteAnswer { route, response, package, .. }: &RouteAnswer) -> Vec<Diagnostic> {
    let (mismatch, status) = (|detail: String| Code::HttpMismatch.because(detail), route.expect.status);
    let response = match response {
        Ok(response) => response,
        Err(cause) => return vec![mismatch(format!("got no response: {cause}")).with_values(status, "no response")],
    };
    if response.is_fallback && route.path != "/" && (200..300).contains(&status) {
        let problem = mismatch(format!("has no route: the web UI's fallback answered {}", response.status));
        return vec![problem.with_values(status, "no route")];
    }
    if response.status != status {
        let problem = mismatch(format!("answered {}, not {status}", response.status)).quoting(quote(&response.body));
        return vec![problem.at_key("expect.status").with_values(status, response.status)];
    }
    let Some(body) = parse(&response.body) else {
        let problem = mismatch("answered with no JSON".to_owned()).quoting(quote(&response.body));
        let problem = problem.at_key("expect.json").with_values("JSON", value(&response.body));
        let problem = if response.is_partial { too_large(problem) } else { problem };
        return Vec::from_iter((!route.expect.json.is_empty()).then_some(problem));
    };
    let differences = route.expect.json.iter().filter_map(|(path, expected)| {
        let expected = match expected.as_str() {
            Some("$subject.packageVersion") => package.version.clone().into(),
            Some("$subject.packageName") => package.name.clone().into(),
            _ => expected.clone(),
        };
        let found = difference(&expected, path.split('.').try_fold(&*body, child), Keys::AtLeast, path)?;
        Some(describe(&found, Code::HttpMismatch).at_key(format!("expect.json.{path}")))
    });
    differences.collect()
}

/// As JSON, on one line.
fn value(value: impl serde::Serialize) -> String {
    excerpt(&json!(value).to_string(), VALUE_CHARACTERS)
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
        let call = Call {
            result: Some(CallResult { is_error, text: text.to_owned(), value, ..CallResult::default() }),
            ..Call::default()
        };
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
