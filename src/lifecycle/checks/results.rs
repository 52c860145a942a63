//! A result against what the scenario expects of it. Each problem's key is relative to its exercise or step.

use std::time::Duration;

use regex::Regex;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::dsh::{Call, CallResult};
use crate::scenario::{Capture, Exercise, ExpectedError, ResultExpectation};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::{Difference, Keys, child, difference, excerpt, is_structured, parse_json};

const QUOTED_CHARACTERS: usize = 1000;
const VALUE_CHARACTERS: usize = 300;
/// Of the text around a piece that should be absent.
const CONTEXT_BYTES: usize = 80;

pub fn call_problems(name: &str, exercise: &Exercise, call: &Call, limit: Duration) -> Vec<Diagnostic> {
    let thrown = call.thrown.as_deref().unwrap_or_default();
    let failed = |cause: &str| {
        let problem = Code::ExerciseFailed.because(format!("{name} failed")).quoting(quote(cause));
        vec![problem.with_stack(cause).with_stack(thrown)]
    };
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
            let problem = mismatch("expect.error", format!("should fail with {text:?}")).with_stack(thrown);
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

/// A result has a value for programs and a text for the model, and either may hold JSON.
fn json_forms(result: &CallResult) -> Vec<Box<RawValue>> {
    let (whole, text) = (to_raw_value(&result.value).ok(), to_raw_value(&result.text).ok());
    [whole, result.value.as_str().and_then(parse_json), parse_json(&result.text), text].into_iter().flatten().collect()
}

fn texts(result: &CallResult) -> Vec<&str> {
    std::iter::once(result.text.as_str()).chain(result.value.as_str()).collect()
}

/// Any form of the result may meet an expectation.
pub fn result_mismatches(expect: &ResultExpectation, result: &CallResult) -> Vec<Diagnostic> {
    let forms = json_forms(result);
    // The difference from the most telling form, unless one of them has none.
    let differs = |expected: &Value, keys| {
        let differences =
            forms.iter().map(|form| Some((is_structured(form), difference(expected, Some(form), keys, "$")?)));
        let differences = differences.collect::<Option<Vec<_>>>()?.into_iter();
        differences.min_by_key(|(is_structured, it)| (!it.is_undecided, !is_structured)).map(|(_, it)| it)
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
    let in_text = text_mismatches("expect", [&expect.contains, &expect.matches, &expect.absent], &texts(result));
    let subset = expect.json.iter().filter_map(|expected| {
        let found = differs(expected, Keys::AtLeast)?;
        Some(describe(&found, Code::ExerciseMismatch).at_key(found.path.replacen('$', "expect.json", 1)))
    });
    let mismatches: Vec<_> = unequal.chain(in_text).chain(subset).collect();
    match result.is_partial {
        // It may be in the part that was cut.
        true if mismatches.is_empty() && !expect.absent.is_empty() => vec![too_large(mismatch("expect.absent", ""))],
        true => mismatches.into_iter().map(too_large).collect(),
        false => mismatches,
    }
}

/// `owner` is the key that has the lists `contains`, `matches` and `absent`.
pub fn text_mismatches(owner: &str, [contains, matches, absent]: [&[String]; 3], texts: &[&str]) -> Vec<Diagnostic> {
    let whole = || value(texts.first());
    let lacking = contains.iter().enumerate().filter(|(_, piece)| !texts.iter().any(|text| text.contains(*piece)));
    let lacking = lacking.map(|(index, piece)| {
        mismatch(format!("{owner}.contains[{index}]"), format!("should contain {piece:?}"))
            .with_values(format!("text with {piece:?}"), whole())
    });
    let unmatched = matches.iter().enumerate().filter(|(_, pattern)| first_match(pattern, texts).is_none());
    let unmatched = unmatched.map(|(index, pattern)| {
        mismatch(format!("{owner}.matches[{index}]"), format!("should match `{pattern}`"))
            .with_values(format!("text that matches `{pattern}`"), whole())
    });
    let present = absent.iter().enumerate().filter_map(|(index, piece)| {
        let (text, start) = texts.iter().find_map(|text| Some((text, text.find(piece)?)))?;
        // Back to a space, so that no secret is cut at its start.
        let before = &text[..text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))];
        let from = before.rfind(|it: char| it.is_ascii_whitespace()).map_or(0, |space| space + 1);
        let problem = mismatch(format!("{owner}.absent[{index}]"), format!("should not contain {piece:?}"));
        Some(problem.with_values(format!("text without {piece:?}"), value(&text[from..])))
    });
    lacking.chain(unmatched).chain(present).collect()
}

/// Its first group, or all of it if it has none.
fn first_match<'a>(pattern: &str, texts: &[&'a str]) -> Option<&'a str> {
    let pattern = Regex::new(pattern).ok()?;
    let groups = texts.iter().find_map(|text| pattern.captures(text))?;
    Some(groups.get(1).or(groups.get(0))?.as_str())
}

pub fn captured(name: &str, capture: &Capture, result: &CallResult) -> Result<Value, Diagnostic> {
    let forms = json_forms(result);
    let at_pointer = |pointer: &String| {
        let keys = || pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
        let mut found = forms.iter().filter_map(|form| keys().try_fold(&**form, |json, key| child(json, &key)));
        let json = found.find(|json| json.get() != "null")?.get();
        // A number that is too long for JSON's usual readers keeps its digits, as text.
        Some(
            serde_json::from_str(json)
                .ok()
                .filter(|it: &Value| it.as_number().is_none_or(|number| number.to_string() == json))
                .unwrap_or(json.into()),
        )
    };
    let by_pattern = capture.matches.as_ref().and_then(|pattern| first_match(pattern, &texts(result)));
    capture.pointer.as_ref().and_then(at_pointer).or(by_pattern.map(Value::from)).ok_or_else(|| {
        let wanted = match &capture.pointer {
            Some(pointer) => format!("a value at {pointer}"),
            None => format!("text that matches `{}`", capture.matches.as_deref().unwrap_or_default()),
        };
        let actual = if result.value.is_null() { value(&result.text) } else { value(&result.value) };
        let problem = Code::TestCapture.because(format!("{name} cannot be captured: the result lacks {wanted}"));
        problem.at_key(format!("capture.{name}")).with_values(wanted, actual)
    })
}

pub fn too_large(mismatch: Diagnostic) -> Diagnostic {
    let key = mismatch.details.scenario_key.unwrap_or_default();
    Code::ExercisePastLimit.because("returned more than the limit of 3 MiB, so this cannot be judged").at_key(key)
}

pub fn describe(Difference { path, expected, actual, is_undecided }: &Difference, code: Code) -> Diagnostic {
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

/// As JSON, on one line.
pub fn value(value: impl serde::Serialize) -> String {
    excerpt(&json!(value).to_string(), VALUE_CHARACTERS)
}

pub fn quote(text: &str) -> String {
    excerpt(text.trim(), QUOTED_CHARACTERS)
}
