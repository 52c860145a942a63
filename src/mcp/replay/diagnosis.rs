//! Why a request has no recorded answer, and how it differs from the nearest that has one.

use super::nearest::{Nearest, subject_of};
use super::tape::Tape;
use crate::mcp::cassette::log::Miss;
use crate::mcp::cassette::{Difference, Frame, Redaction, differences, value};
use crate::support::text::excerpt;

pub const UNKNOWN_METHOD: &str = "unknown-method";
pub const NO_REPLY: &str = "the client never replied to the server's question";
const DIFFERENCES_NAMED: usize = 3;
const DIFFERENCES_KEPT: usize = 50;
const NAMES_LISTED: usize = 10;
const NAME_CHARACTERS: usize = 80;

pub fn miss(request: &Frame, reason: &str, cause: &str, nearest_line: Option<usize>) -> Miss {
    let subject = match subject_of(request) {
        (method, Some(tool)) if method == "tools/call" => format!("{method} {}", Redaction::default().text(&tool)),
        (method, _) => method,
    };
    let message = format!("no recorded answer to {} ({reason}): {cause}", excerpt(&subject, NAME_CHARACTERS));
    Miss::new(reason, message, nearest_line)
}

/// For a request whose recordings, those of `pool`, are all spent.
pub fn exhausted(tape: &Tape, request: &Frame, pool: &[usize]) -> Miss {
    let times = if pool.len() == 1 { "once".to_owned() } else { format!("{} times", pool.len()) };
    let is_stream = pool.last().and_then(|last| tape.response(*last)).is_none_or(|it| it.stream.is_some());
    let (reason, cause) = match request.method() {
        "tasks/get" => ("task-not-terminal", "the recording ends before the task does".to_owned()),
        _ => (if is_stream { "stream-exhausted" } else { "exhausted" }, format!("it was recorded only {times}")),
    };
    miss(request, reason, &cause, pool.last().map(|last| tape.request(*last).line))
}

/// For a request that matches no recording.
pub fn unrecorded(tape: &Tape, nearest: &mut Nearest, request: &Frame, redaction: &mut Redaction) -> Miss {
    let ((method, name), live) = (subject_of(request), tape.matcher.shown(request, redaction));
    let is_call = method == "tools/call";
    let Some(exchange) = nearest.find(tape, &(method, name.filter(|_| is_call)), &live) else {
        let (reason, cause) = match (listed(nearest.methods()), listed(nearest.names(request.method()))) {
            (methods, _) if methods.is_empty() => ("empty-cassette", "the cassette holds no request".to_owned()),
            (methods, tools) if tools.is_empty() => (UNKNOWN_METHOD, format!("the cassette has {methods}")),
            (_, tools) => ("unknown-tool", format!("the cassette has calls of {tools}")),
        };
        return miss(request, reason, &cause, None);
    };
    let (recorded, reason) = (tape.request(exchange), if is_call { "arguments-differ" } else { "params-differ" });
    let (line, found) = (recorded.line, differences(&tape.matcher.shown(&recorded.frame, redaction), &live));
    if found.is_empty() && !tape.can_answer(exchange) {
        return miss(
            request,
            "unanswered",
            &format!("it is at line {line}, but the recording has no answer"),
            Some(line),
        );
    }
    differing(request, reason, &format!("the nearest, at line {line},"), line, found)
}

/// For a request whose answer followed from the reply at `line`. Both replies are JSON.
pub fn other_reply(
    request: &Frame,
    question: &str,
    line: usize,
    replies: [&str; 2],
    redaction: &mut Redaction,
) -> Miss {
    let [recorded, live] = replies.map(|reply| value::read(&redaction.json(reply)).value);
    let subject = format!("the client's reply to {question}, recorded at line {line},");
    differing(request, "reply-differs", &subject, line, differences(&recorded, &live))
}

fn differing(request: &Frame, reason: &str, subject: &str, line: usize, mut found: Vec<Difference>) -> Miss {
    let mut named: Vec<_> = found.iter().take(DIFFERENCES_NAMED).map(ToString::to_string).collect();
    named.extend((found.len() > named.len()).then(|| format!("and {} more", found.len() - named.len())));
    found.truncate(DIFFERENCES_KEPT);
    let place = if named.is_empty() { "in a secret".to_owned() } else { format!("at {}", named.join("; ")) };
    Miss { differences: found, ..miss(request, reason, &format!("{subject} differs {place}"), Some(line)) }
}

fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut shown: Vec<_> = names.by_ref().take(NAMES_LISTED).map(|name| excerpt(name, NAME_CHARACTERS)).collect();
    shown.extend(names.next().map(|_| "…".to_owned()));
    shown.join(", ")
}
