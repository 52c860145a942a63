//! The steps of a test. Each problem's key is relative to its step.

use std::collections::BTreeMap;
use std::time::Duration;

use super::browser::{new_messages, script_problems, slot_error, with_stacks};
use super::results::{call_problems, captured, quote, result_mismatches, text_mismatches, value};
use crate::dsh::{Call, CallResult, Conversed, HttpResponse, ModelRequest, PageLoad, Paged};
use crate::lifecycle::stages::steps::{FileState, Taken};
use crate::scenario::{Action, Capture, PageStep, SentExpectation, Step, StepExpectation, Variables};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::{counted, list, nearest};

/// The values that the step captures, or why it has failed.
pub type Judged = Result<Variables, Vec<Diagnostic>>;

/// `bare` is the bare host's page.
pub fn judge(step: &Step, taken: &Taken, bare: Option<&PageLoad>) -> Judged {
    match (step.action().1, taken) {
        (Action::Call(exercise), Taken::Called(facts)) => {
            let kind = if exercise.tool.is_some() { TopicKind::Tool } else { TopicKind::Command };
            let problems = call_problems(exercise.name(), &exercise, &facts.outcome, facts.limit).into_iter();
            let problems = problems.map(|problem| problem.about(kind, exercise.name())).collect();
            unless(problems, &step.capture, facts.outcome.result.as_ref())
        }
        (Action::Request(request), Taken::Served(response)) => {
            let problems = response_problems(&step.expect, response, &request.path).into_iter();
            let lead = format!("{} {} ", request.method(), request.path);
            let problems = problems.map(|problem| problem.after(&lead).about(TopicKind::Route, &request.path));
            unless(problems.collect(), &step.capture, response.as_ref().ok().map(body_of).as_ref())
        }
        (Action::File(path), Taken::Read(state)) => {
            let content = if let FileState::Text(text) = state { Some(plain(text)) } else { None };
            let problems = file_problems(step, state).into_iter();
            let problems = problems.map(|problem| problem.after(format!("{path} ")).about(TopicKind::Path, path));
            unless(problems.collect(), &step.capture, content.as_ref())
        }
        (_, Taken::Conversed(facts, limit)) => conversation(step, facts, *limit),
        (Action::Page(action), Taken::Paged(paged)) => {
            unless(page_problems(action, paged, bare.unwrap_or(&PageLoad::default())), &step.capture, None)
        }
        _ => Ok(Variables::new()),
    }
}

fn unless(problems: Vec<Diagnostic>, captures: &BTreeMap<String, Capture>, result: Option<&CallResult>) -> Judged {
    if !problems.is_empty() {
        return Err(problems);
    }
    let none = CallResult::default();
    let values = captures.iter().map(|(name, it)| Ok((name.clone(), captured(name, it, result.unwrap_or(&none))?)));
    values.collect::<Result<_, _>>().map_err(|problem| vec![problem])
}

fn plain(text: &str) -> CallResult {
    CallResult { text: text.to_owned(), value: text.into(), ..CallResult::default() }
}

fn body_of(response: &HttpResponse) -> CallResult {
    CallResult { is_partial: response.is_partial, ..plain(&response.body) }
}

/// Gives a mismatch the code of what was looked at.
fn of_kind(code: Code) -> impl Fn(Diagnostic) -> Diagnostic {
    move |problem| if problem.code == Code::ExerciseMismatch { problem.recoded(code) } else { problem }
}

fn response_problems(expect: &StepExpectation, response: &Result<HttpResponse, String>, path: &str) -> Vec<Diagnostic> {
    match super::routes::with_status(response, path, expect.status) {
        Ok(response) => {
            result_mismatches(&expect.result, &body_of(response)).into_iter().map(of_kind(Code::HttpMismatch)).collect()
        }
        Err(problem) => vec![problem],
    }
}

fn file_problems(step @ Step { expect, .. }: &Step, state: &FileState) -> Vec<Diagnostic> {
    match (state, expect.exists.unwrap_or(true)) {
        (FileState::Absent, false) => Vec::new(),
        (FileState::Absent, true) => vec![Code::TestFile.because("does not exist").with_values("a file", "none")],
        (_, false) => vec![Code::TestFile.because("should not exist").at_key("expect.exists")],
        (FileState::Unread, true) => {
            let problem = Code::ExercisePastLimit.because("is not a regular file of at most 1 MiB, so it is not read");
            Vec::from_iter(step.reads_result().then(|| problem.with_fix("expect only that it exists")))
        }
        (FileState::Text(text), true) => {
            result_mismatches(&expect.result, &plain(text)).into_iter().map(of_kind(Code::TestFile)).collect()
        }
    }
}

fn conversation(step: &Step, facts: &Conversed, limit: Duration) -> Judged {
    let Conversed { turn, calls, sent, replied, offered_instead } = facts;
    let (mut variables, mut calls) = (Variables::new(), calls.iter());
    for (index, reply) in step.model.iter().enumerate().take(*replied) {
        let Some((exercise, call)) = reply.exercise().and_then(|it| Some((it, calls.next()?))) else { continue };
        // A call with no result was under way when the turn ended.
        let call =
            if call.result.is_some() { call } else { &Call { asked_approval: call.asked_approval, ..turn.clone() } };
        let judged =
            unless(call_problems(exercise.name(), &exercise, call, limit), &reply.capture, call.result.as_ref());
        let placed = |problem: Diagnostic| problem.under_key(&format!("model[{index}]"), "call");
        variables.extend(judged.map_err(|problems| problems.into_iter().map(placed).collect::<Vec<_>>())?);
    }
    let unused = step.model.get(*replied);
    let problem = match (broken_turn(turn, limit), unused.and_then(|it| it.call.as_ref()).zip(offered_instead.as_ref()))
    {
        (Some(problem), _) => Some(problem),
        (None, Some((name, offered))) => {
            let hint = nearest(name, offered)
                .map_or_else(|| format!("it has {}", list(offered)), |it| format!("did you mean {it}?"));
            let problem = Code::ExpectMissing.because(format!("the model is not offered the tool {name}; {hint}"));
            Some(problem.about(TopicKind::Tool, name).at_key(format!("model[{replied}].call")))
        }
        _ if unused.is_some() => {
            let cause =
                format!("the turn ended after {replied} of the model's {}", counted(step.model.len(), "answer"));
            Some(Code::TestConversation.because(cause).at_key(format!("model[{replied}]")))
        }
        _ => None,
    };
    let problems = problem.map_or_else(|| sent_problems(&step.sent, sent), |problem| vec![problem]);
    if problems.is_empty() { Ok(variables) } else { Err(problems) }
}

/// A plugin may stop a turn on purpose. The replies that are then left over show it.
fn broken_turn(turn: &Call, limit: Duration) -> Option<Diagnostic> {
    if turn.timed_out {
        return Some(Code::ExerciseTimeout.because(format!("the turn did not end within {} ms", limit.as_millis())));
    }
    let error = turn.turn_error.as_ref().filter(|error| !error.was_stopped).map(|error| &error.message);
    let cause = error.or(turn.result.as_ref().map(|result| &result.text))?;
    Some(Code::TurnFailed.because("the turn fails").quoting(quote(cause)).with_stack(cause))
}

fn sent_problems(expect: &SentExpectation, sent: &[ModelRequest]) -> Vec<Diagnostic> {
    if sent.is_empty() && *expect != SentExpectation::default() {
        return vec![Code::TestConversation.because("the model was sent nothing").at_key("sent")];
    }
    let texts: Vec<_> = sent.iter().map(ModelRequest::words).collect();
    let lists = [&expect.contains[..], &expect.matches, &expect.absent];
    let mut problems = text_mismatches("sent", lists, &texts.iter().map(String::as_str).collect::<Vec<_>>());
    // The start of the host's own prompt would say nothing, so the line that is most like the wanted text is shown.
    for (index, piece) in expect.contains.iter().enumerate() {
        let key = Some(format!("sent.contains[{index}]"));
        let Some(problem) = problems.iter_mut().find(|it| it.details.scenario_key == key) else { continue };
        let shared =
            |line: &&str| piece.split_whitespace().filter(|word| line.contains(word)).map(str::len).sum::<usize>();
        let closest = texts.iter().flat_map(|text| text.lines()).filter(|line| 2 * shared(line) >= piece.len());
        problem.details.actual = closest.min_by_key(|line| (std::cmp::Reverse(shared(line)), line.len())).map(value);
    }
    problems.into_iter().map(|it| it.after("what the model was sent ").recoded(Code::TestConversation)).collect()
}

fn page_problems(action: PageStep<'_>, paged: &Paged, bare: &PageLoad) -> Vec<Diagnostic> {
    if paged.is_frozen {
        return vec![super::browser::frozen()];
    }
    let (known, known_slots) = (bare.messages(), bare.slot_errors());
    let [exceptions, logged] = [&paged.exceptions, &paged.console_errors].map(|it| new_messages(it, &known));
    let mut problems = match slot_error(&new_messages(&paged.slot_errors, &known_slots), &exceptions, &logged) {
        Some(problem) => vec![problem],
        None => script_problems(&[], &exceptions, &Default::default()),
    };
    problems = with_stacks(problems, paged.exceptions.iter().chain(&paged.console_errors));
    if let Some(thrown) = &paged.thrown {
        problems.insert(
            0,
            Code::HttpMismatch.because("a route that the page uses threw").quoting(quote(thrown)).with_stack(thrown),
        );
    }
    let Some(cause) = paged.failure.as_ref().filter(|_| problems.is_empty()) else { return problems };
    let (lead, wanted) = match action {
        PageStep::Open(place) => {
            return vec![Code::BrowserLoadFailed.because(format!("{place} does not open: {}", quote(cause)))];
        }
        PageStep::Click(target) => (format!("cannot click {target}"), target.to_string()),
        PageStep::Fill(fields) => ("cannot fill in the form".to_owned(), format!("the fields {}", list(fields.keys()))),
        PageStep::See(target) => {
            let wanted = format!("{}{target}", target.count.map(|count| format!("{count} of ")).unwrap_or_default());
            (format!("the page should show {wanted}"), wanted)
        }
    };
    let problem = Code::BrowserElementMissing.because(format!("{lead}: {}", quote(cause)));
    vec![
        problem
            .with_fix("correct the plugin or the step; report.html has a picture of the page")
            .with_values(wanted, value(&paged.text)),
    ]
}

/// Says so if the step may have failed for want of a host.
pub fn noting_blocked(mut problem: Diagnostic, hosts: &[String]) -> Diagnostic {
    if !hosts.is_empty() {
        problem.message +=
            &format!("\nthe plugin tried to reach {}, which is in neither `mocks` nor `network.allow`", list(hosts));
    }
    problem
}

#[cfg(test)]
#[path = "steps_tests.rs"]
mod tests;
