//! Why a request has no recorded answer, and how it differs from the nearest that has one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::matching::is_repeatable;
use super::player::Player;
use crate::mcp::cassette::log::Miss;
use crate::mcp::cassette::{Frame, differences};
use crate::support::text::excerpt;

const DIFFERENCES_NAMED: usize = 3;
const DIFFERENCES_KEPT: usize = 50;
const NAMES_LISTED: usize = 10;
const NAME_CHARACTERS: usize = 80;

/// For a request that the player has looked for in vain.
pub fn diagnose(Player { tape, pools, .. }: &Player, request: &Frame) -> Miss {
    let (method, live) = (request.method(), tape.matcher.shown(request));
    let tool = (method == "tools/call").then(|| live["name"].as_str().unwrap_or_default());
    let subject = excerpt(&tool.map_or(method.to_owned(), |tool| format!("{method} {tool}")), NAME_CHARACTERS);
    let miss = |reason: &str, cause: &str, nearest_line| Miss {
        reason: reason.to_owned(),
        message: format!("no recorded answer to {subject} ({reason}): {cause}"),
        nearest_line,
        differences: Vec::new(),
    };

    let pool = pools.with_key(&tape.matcher.key(request));
    if !pool.is_empty() {
        let last = pool.last().map(|last| (tape.request(*last).line, tape.response(*last)));
        let (reason, cause) = match last.and_then(|(_, response)| response) {
            _ if is_repeatable(method) => ("exhausted", "no recorded page has this cursor".to_owned()),
            _ if method == "tasks/get" => ("task-not-terminal", "the recording ends before the task does".to_owned()),
            response => {
                let times = if pool.len() == 1 { "once".to_owned() } else { format!("{} times", pool.len()) };
                let is_stream = response.is_none_or(|it| it.stream.is_some());
                (if is_stream { "stream-exhausted" } else { "exhausted" }, format!("it was recorded only {times}"))
            }
        };
        return miss(reason, &cause, last.map(|(line, _)| line));
    }

    let requests = || tape.cassette.calls().map(|(request, _)| request);
    let same_method =
        || requests().filter(|it| it.frame.method() == method).map(|it| (it.line, tape.matcher.shown(&it.frame)));
    let candidates = same_method().filter(|(_, recorded)| tool.is_none() || recorded["name"] == live["name"]);
    let nearest =
        candidates.map(|(line, recorded)| (line, differences(&recorded, &live))).min_by_key(|(_, it)| it.len());
    let Some((line, mut found)) = nearest else {
        let name = |(_, params): (usize, Value)| params["name"].as_str().map(str::to_owned);
        let tools: BTreeSet<_> = same_method().filter_map(name).collect();
        return match requests().map(|it| it.frame.method().to_owned()).collect::<BTreeSet<_>>() {
            methods if methods.is_empty() => miss("empty-cassette", "the cassette holds no request", None),
            methods if tools.is_empty() => {
                miss("unknown-method", &format!("the cassette has {}", listed(&methods)), None)
            }
            _ => miss("unknown-tool", &format!("the cassette has calls of {}", listed(&tools)), None),
        };
    };
    let reason = if tool.is_some() { "arguments-differ" } else { "params-differ" };
    if is_repeatable(method) && !found.is_empty() {
        return miss(reason, "that page was not recorded", Some(line));
    }
    if found.is_empty() {
        let is_answered = tape.cassette.calls().any(|(request, response)| request.line == line && response.is_some());
        return match is_answered {
            true => miss(reason, &format!("the nearest, at line {line}, differs in a secret"), Some(line)),
            false => miss("unanswered", &format!("it is at line {line}, but the recording has no answer"), Some(line)),
        };
    }
    let mut named: Vec<_> = found.iter().take(DIFFERENCES_NAMED).map(ToString::to_string).collect();
    named.extend((found.len() > named.len()).then(|| format!("and {} more", found.len() - named.len())));
    found.truncate(DIFFERENCES_KEPT);
    let cause = format!("the nearest, at line {line}, differs at {}", named.join("; "));
    Miss { differences: found, ..miss(reason, &cause, Some(line)) }
}

fn listed(names: &BTreeSet<String>) -> String {
    let shown = names.iter().take(NAMES_LISTED).map(|name| excerpt(name, NAME_CHARACTERS));
    shown.chain((names.len() > NAMES_LISTED).then(|| "…".to_owned())).collect::<Vec<_>>().join(", ")
}
