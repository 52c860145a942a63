//! Turns, results and HTTP responses.

use serde_json::json;

use super::prompt::object_text_in;
use super::results::{call_problems, describe, quote, too_large, value};
use crate::dsh::Turn;
use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::stages::{Exercised, Manner, RouteAnswer};
use crate::scenario::{Exercise, Phase};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::{Keys, child, difference, parse_json};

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
        Code::TurnFailed.because("an agent turn fails").quoting(quote(&cause)).with_stack(&cause)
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
    // All that fails before an update says so.
    let occasion = if exercise.when == Some(Phase::AfterUpdate) { "after the update" } else { "" };
    let (kind, own_key) =
        if exercise.tool.is_some() { (TopicKind::Tool, "tool") } else { (TopicKind::Command, "command") };
    let placed = problems.into_iter().map(|problem| {
        let problem = if problem.code == Code::MockUnmatched { problem } else { problem.under_key(&key, own_key) };
        problem.about(kind, name).when(occasion)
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

pub fn route(facts: &RouteAnswer, _: &Criteria<'_>) -> Vec<Judgement> {
    let RouteAnswer { index, route, response, .. } = facts;
    let placed = route_mismatches(facts).into_iter().map(|problem| {
        problem
            .under_key(&format!("http.routes[{index}]"), "path")
            .about(TopicKind::Route, &route.path)
            .after(format!("GET {} ", route.path))
    });
    let judgement =
        Judgement::new(format!("http.route.{}", route.id), format!("GET {} answers as expected", route.path), placed);
    let actual = response.as_ref().ok().map(|response| json!({ "status": response.status }));
    vec![judgement.with_values(Some(json!(route.expect)), actual)]
}

/// Their scenario keys are relative to the route.
fn route_mismatches(RouteAnswer { route, response, package, .. }: &RouteAnswer) -> Vec<Diagnostic> {
    let response = match super::routes::with_status(response, &route.path, Some(route.expect.status)) {
        Ok(response) => response,
        Err(problem) => return vec![problem],
    };
    let Some(body) = parse_json(&response.body) else {
        let problem = Code::HttpMismatch.because("answered with no JSON").quoting(quote(&response.body));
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::Value;

    use super::*;
    use crate::dsh::{Call, CallResult};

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
