//! Calls with made-up arguments. A tool may refuse them; it may not break on them.

use super::prompt::object_text_in;
use crate::dsh::{Call, Habit, messages};
use crate::lifecycle::stages::{Called, MadeUpCall};
use crate::scenario::{Calls, Exercise};
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind};
use crate::support::text::excerpt;

const INVALID_OUTPUT: &str = "INVALID_TOOL_OUTPUT";
const QUOTED_CHARACTERS: usize = 600;
const REASON_CHARACTERS: usize = 200;

/// At most one. `has_worked` says that it succeeded in one of the scenario's exercises.
pub fn fault(called: &Called, has_worked: bool) -> Option<Diagnostic> {
    let has_worked = has_worked || called.has_succeeded();
    let faults = called.calls.iter().filter_map(|call| Some((call, fault_of(called, call, has_worked)?)));
    let (call, problem) = faults.min_by_key(|(_, problem)| !problem.is_error())?;
    let message = format!("{}\nit was called {}", problem.message, given(&call.input));
    Some(about(Diagnostic { message, ..problem }, &called.name))
}

fn fault_of(Called { name, limit, .. }: &Called, made: &MadeUpCall, has_worked: bool) -> Option<Diagnostic> {
    let call = match &made.outcome {
        Ok(call) => call,
        Err(ended) => return Some(ended_host(ended)),
    };
    if call.timed_out {
        // One that ends when it is cancelled was waiting, perhaps for its user.
        let message = format!("{name} does not return within {} ms, nor when it is cancelled", limit.as_millis());
        return (call.ignores_abort && !made.tried_network).then(|| Code::CallsHang.because(message));
    }
    let result = call.result.as_ref().filter(|result| result.is_error)?;
    let cause = call.thrown.as_ref().unwrap_or(&result.text).trim_start_matches("Error: ");
    // Every user meets the fault if no argument of ours, and no lack of a network, can have led to it.
    let is_bare = made.input.arguments.is_empty() && made.input.command.as_ref().is_none_or(|line| line == name);
    let severity = if is_bare && !has_worked && !made.tried_network { Severity::Error } else { Severity::Warning };
    let failed = |code: Code, lead: String| code.because(lead).quoting(quote(cause)).with_stack(cause);
    if result.code.as_deref() == Some(INVALID_OUTPUT) {
        return Some(
            failed(Code::CallsInvalidOutput, format!("the host refuses the result of {name}")).with_severity(severity),
        );
    }
    let words = cause.lines().next().unwrap_or_default();
    // The sandbox lacks what users install for the plugin: a program, or a package that the plugin asks them for.
    if messages::names_a_missing_program(words) || call.is_reworded && messages::missing_import(words).is_some() {
        return None;
    }
    if messages::is_programming_error(words) {
        return Some(failed(Code::CallsThrew, format!("{name} hits a programming error")).with_severity(severity));
    }
    // The host gives a code to each error that a user or a model can cause. One that is reworded was foreseen.
    let misuse = failed(Code::CallsThrew, format!("{name} never succeeds, as the host refuses what it asks"));
    let is_misuse = result.code.is_none() && !call.is_reworded && messages::thrower(&misuse.details.stack).is_some();
    (is_misuse && !has_worked && !made.tried_network && !quotes_input(cause, &made.input)).then_some(misuse)
}

fn ended_host(ended: &Diagnostic) -> Diagnostic {
    match ended.code {
        Code::LingerUnresponsive => ended.clone().recoded(Code::CallsHang),
        _ if ended.details.stack.is_empty() => {
            ended.clone().recoded(Code::CallsCrashed).with_severity(Severity::Warning)
        }
        _ => ended.clone().recoded(Code::CallsCrashed),
    }
}

fn quotes_input(cause: &str, input: &Exercise) -> bool {
    let words = input.command.iter().flat_map(|line| line.split(' ').skip(1));
    input
        .arguments
        .values()
        .filter_map(|value| value.as_str())
        .chain(words)
        .any(|text| text.len() > 1 && cause.contains(text))
}

pub fn object_text(Called { name, calls, .. }: &Called) -> Option<Diagnostic> {
    let mut results =
        calls.iter().filter(|call| call.input.tool.is_some()).flat_map(|call| &call.outcome).flat_map(|it| &it.result);
    results.find_map(|result| object_text_in(&format!("the result of {name}"), &result.text)).map(|it| about(it, name))
}

/// For a call that succeeds in a sandbox with no habit, and fails in one with this habit alone.
pub fn needs_habit_gone(called: &Called, habit: Habit) -> Diagnostic {
    let problem = Code::CallsUserMachine.because(format!("{} fails only when {}", called.name, habit.describe()));
    about(problem.quoting(outcome(called).err().unwrap_or_default()).with_fix(habit.fix()), &called.name)
}

/// The error is why it never succeeded, in one line.
pub fn outcome(called: &Called) -> Result<(), String> {
    match called.calls.last().map(|call| &call.outcome) {
        _ if called.has_succeeded() => Ok(()),
        Some(Ok(call)) => outcome_of(call),
        Some(Err(_)) => Err("the host did not outlive the call".to_owned()),
        None => Err("no arguments that its schema accepts could be made up".to_owned()),
    }
}

pub fn outcome_of(call: &Call) -> Result<(), String> {
    let reason = match (&call.result, &call.turn_error) {
        _ if call.has_succeeded() => return Ok(()),
        _ if call.asked_approval => "it asks for approval, which was denied",
        _ if call.timed_out => "it did not return in time",
        (Some(result), _) => result.text.trim_start_matches("Error: "),
        (None, Some(error)) => &error.message,
        (None, None) => "the host never ran it",
    };
    Err(excerpt(reason.trim().lines().next().unwrap_or_default(), REASON_CHARACTERS))
}

/// A slip there would have the very tool called that was meant to be spared.
pub fn unknown_exclusions(patterns: &[String], names: &[String]) -> Vec<Diagnostic> {
    let unknown = patterns.iter().enumerate().filter(|(_, it)| !names.iter().any(|name| Calls::stands_for(it, name)));
    let problem = |(index, pattern): (usize, &String)| {
        let missing = super::inventory::missing(kind_of(pattern), pattern, names, &[]);
        missing.with_severity(Severity::Warning).at_key(format!("calls.exclude[{index}]"))
    };
    unknown.map(problem).collect()
}

fn kind_of(name: &str) -> TopicKind {
    if name.starts_with('/') { TopicKind::Command } else { TopicKind::Tool }
}

fn about(problem: Diagnostic, name: &str) -> Diagnostic {
    problem.about(kind_of(name), name)
}

fn given(input: &Exercise) -> String {
    match &input.command {
        Some(line) => format!("as {line}"),
        None => format!("with {}", quote(&serde_json::json!(input.arguments).to_string())),
    }
}

/// The lines after the first are the places where it was thrown.
fn quote(text: &str) -> String {
    text.lines().take(8).map(|line| excerpt(line, QUOTED_CHARACTERS)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests;
