//! The rules for tests and their steps.

use std::collections::{BTreeMap, HashMap};

use super::mocks::{headers, method, mocks, one_body};
use super::{exercise, is_word, pattern, patterns, url_path};
use crate::scenario::conform::Places;
use crate::scenario::error::quote;
use crate::scenario::variables::{FOLDERS, Variables};
use crate::scenario::{Action, Capture, ModelReply, PageStep, Step, Target, Test, shown_path};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::nearest;

const MAX_TESTS: usize = 200;
const MAX_REPLIES: usize = 30;
const PLACES: [&str; 3] = ["start", "session", "settings"];
/// Each action, with the other keys that its step may have.
const ACTIONS: [(&str, &[&str]); 10] = [
    ("tool", &["arguments", "approval", "expect", "expect.error", "capture", "timeoutMs"]),
    ("command", &["expect", "expect.error", "capture", "timeoutMs"]),
    ("request", &["expect", "expect.status", "capture", "timeoutMs"]),
    ("file", &["expect", "expect.exists", "capture", "timeoutMs"]),
    ("restart", &[]),
    ("say", &["model", "sent", "timeoutMs"]),
    ("open", &[]),
    ("click", &["timeoutMs"]),
    ("fill", &["timeoutMs"]),
    ("see", &["timeoutMs"]),
];

pub(super) fn tests(tests: &[Test], places: &Places) -> Result<(), Diagnostic> {
    let mut first_lines = HashMap::new();
    for (index, each) in tests.iter().enumerate() {
        let (path, name) = (format!("tests[{index}]"), places.value(&format!("tests[{index}].name")));
        if index == MAX_TESTS {
            let cause = format!("the scenario is over the limit of {MAX_TESTS} tests");
            return Err(Diagnostic::input(cause, "move some to another scenario").at_position(name));
        }
        if let Some(line) = first_lines.insert(&each.name, name.line) {
            let cause = format!("duplicate test name {}, first used on line {line}", quote(&each.name));
            return Err(Diagnostic::input(cause, "give each test its own name").at_position(name));
        }
        test(each, &path, places)?;
    }
    Ok(())
}

fn test(test: &Test, path: &str, places: &Places) -> Result<(), Diagnostic> {
    for name in test.files.keys() {
        shown_path(name).map_err(|problem| problem.at_position(places.key(&format!("{path}.files.{name}"))))?;
    }
    mocks(&test.mocks, &format!("{path}.mocks"), places)?;
    if test.steps.is_empty() {
        let problem = Diagnostic::input("this test has no steps", "add one, such as `- tool: <name>`");
        return Err(problem.at_position(places.key(&format!("{path}.steps"))));
    }
    // The folders stand for themselves, and each captured value for some word.
    let mut variables: Variables = FOLDERS.iter().map(|(name, shown)| ((*name).to_owned(), (*shown).into())).collect();
    let mut has_page = false;
    for (index, written) in test.steps.iter().enumerate() {
        let path = &format!("{path}.steps[{index}]");
        let action = only_action(path, places)?;
        let step = written
            .filled_in(&variables)
            .map_err(|(key, name)| places.at(&format!("{path}.{key}"))(unknown_name(&name, &variables)))?;
        // A captured path is known only when the test runs.
        let has_known_path = written.file.as_ref().is_none_or(|it| !it.starts_with("${") || it.starts_with("${HOME"));
        check(&step, has_known_path, path, places)?;
        has_page = action == "open" || has_page && action != "restart";
        if ["click", "fill", "see"].contains(&action) && !has_page {
            let problem = Diagnostic::input("no page is open here", "put `- open: start` or `- open: settings` first");
            return Err(problem.at_position(places.value(path)));
        }
        let names = step.capture.keys().chain(step.model.iter().flat_map(|reply| reply.capture.keys()));
        variables.extend(names.map(|name| (name.clone(), "word".into())));
    }
    Ok(())
}

fn unknown_name(name: &str, variables: &Variables) -> Diagnostic {
    let fix = match nearest(name, &Vec::from_iter(variables.keys().cloned())) {
        Some(other) => format!("did you mean `${{{other}}}`?"),
        None => "capture it in an earlier step of this test, or write `$${` for a plain `${`".to_owned(),
    };
    Diagnostic::input(format!("no earlier step captures {}", quote(name)), fix)
}

/// Goes by the keys as they were written, since one that does not belong would be passed over in silence.
fn only_action(path: &str, places: &Places) -> Result<&'static str, Diagnostic> {
    let is_written = |key: &str| places.was_written(&format!("{path}.{key}"));
    let refuse = |key: &str, cause: String, fix: &str| {
        Err(Diagnostic::input(cause, fix).at_position(places.key(&format!("{path}.{key}"))))
    };
    let mut written = ACTIONS.iter().filter(|(key, _)| is_written(key));
    let Some((action, companions)) = written.next() else {
        let fix = format!("add one of: {}", ACTIONS.map(|(key, _)| key).join(", "));
        return Err(Diagnostic::input("this step does nothing", fix).at_position(places.value(path)));
    };
    if let Some((second, _)) = written.next() {
        let cause = format!("this step has both `{action}` and `{second}`");
        return refuse(second, cause, "make it two steps, each starting with `- `");
    }
    let mut others = ACTIONS.iter().flat_map(|(_, keys)| *keys);
    let Some(stray) = others.find(|key| is_written(key) && !companions.contains(key)) else { return Ok(action) };
    let owners = ACTIONS.iter().filter(|(_, keys)| keys.contains(stray)).map(|(key, _)| format!("`{key}`"));
    let fix = match (*action, *stray) {
        ("say", "expect" | "capture") => "move it to a call under `model`, or use `sent`".to_owned(),
        _ => format!("remove it; it goes with {}", owners.collect::<Vec<_>>().join(", ")),
    };
    refuse(stray, format!("`{stray}` does not go with `{action}`"), &fix)
}

fn check(step: &Step, has_known_path: bool, path: &str, places: &Places) -> Result<(), Diagnostic> {
    let (key, action) = step.action();
    let own = &format!("{path}.{key}");
    let refuse = |cause: &str, fix: &str| Err(places.at(own)(Diagnostic::input(cause, fix)));
    patterns(&step.expect.result.matches, &format!("{path}.expect"), places)?;
    captures(&step.capture, path, places)?;
    match action {
        Action::Call(call) => exercise(&call, path, places),
        Action::Request(request) => {
            url_path(&request.path).map_err(places.at(&format!("{own}.path")))?;
            method(request.method.as_deref(), own, places)?;
            headers(&request.headers, own, places)?;
            one_body(request.json.is_some() && request.text.is_some(), own, places)
        }
        Action::File(file) => {
            if has_known_path {
                shown_path(file).map_err(places.at(own))?;
            }
            let needless = Diagnostic::input("a file that does not exist has no text", "remove the other keys");
            let is_needless = step.expect.exists == Some(false) && step.reads_result();
            if is_needless { Err(places.at(&format!("{path}.expect.exists"))(needless)) } else { Ok(()) }
        }
        Action::Restart if step.restart == Some(false) => refuse("`restart: false` does nothing", "remove the step"),
        Action::Say(_) => {
            patterns(&step.sent.matches, &format!("{path}.sent"), places)?;
            let mut replies = step.model.iter().enumerate();
            replies.try_for_each(|(index, each)| reply(each, index, &format!("{path}.model[{index}]"), places))
        }
        Action::Page(PageStep::Open(place)) if place.starts_with('/') => url_path(place).map_err(places.at(own)),
        Action::Page(PageStep::Open(place)) if !PLACES.contains(&&*place.to_lowercase()) => refuse(
            &format!("{} is no place to open", quote(place)),
            "use `start`, `session`, `settings` or a path, and then `click` your way on",
        ),
        Action::Page(PageStep::Click(Target { count: Some(_), .. })) => refuse("`count` is for `see`", "remove it"),
        Action::Page(PageStep::Click(target) | PageStep::See(target))
            if target.to_string().trim_matches(['"', ' ']).is_empty() =>
        {
            refuse("this names no element", "give its `text`, `role`, `name` or `selector`")
        }
        Action::Page(PageStep::Fill(fields)) if fields.is_empty() => {
            refuse("`fill` names no field", "write it as `fill: { <label>: <value> }`")
        }
        Action::Restart | Action::Page(_) => Ok(()),
    }
}

fn reply(reply: &ModelReply, index: usize, path: &str, places: &Places) -> Result<(), Diagnostic> {
    let is_only_text = *reply == ModelReply { text: reply.text.clone(), ..ModelReply::default() };
    let (cause, fix) = match (&reply.call, &reply.text) {
        _ if index == MAX_REPLIES => (format!("the turn is over the limit of {MAX_REPLIES} replies"), "split it"),
        (None, None) => {
            ("this reply has neither `call` nor `text`".to_owned(), "add `call: <tool>` or `text: <words>`")
        }
        (_, Some(_)) if !is_only_text => {
            ("a reply with `text` has no other key".to_owned(), "make the call a reply of its own, before this one")
        }
        _ => {
            return patterns(&reply.expect.matches, &format!("{path}.expect"), places)
                .and_then(|()| captures(&reply.capture, path, places));
        }
    };
    Err(Diagnostic::input(cause, fix).at_position(places.value(path)))
}

fn captures(captures: &BTreeMap<String, Capture>, path: &str, places: &Places) -> Result<(), Diagnostic> {
    for (name, capture) in captures {
        let key = &format!("{path}.capture.{name}");
        let (cause, fix) = match (&capture.pointer, &capture.matches) {
            _ if !is_word(name, b"_-") || FOLDERS.iter().any(|(folder, _)| folder == name) => (
                format!("{} cannot name a captured value", quote(name)),
                "use ASCII letters, digits, `_` and `-`, and not the name of a folder such as HOME".to_owned(),
            ),
            (Some(pointer), None) if pointer.is_empty() || pointer.starts_with('/') => continue,
            (Some(text), None) => {
                let parts = text.trim_start_matches('$').split(['.', '[', ']']).filter(|part| !part.is_empty());
                let pointer: String = parts.map(|part| format!("/{part}")).collect();
                let fix = format!("write {}, or `{{ matches: <regular expression> }}`", quote(&pointer));
                (format!("{} is not a JSON pointer", quote(text)), fix)
            }
            (None, Some(text)) => {
                pattern(text).map_err(places.at(&format!("{key}.matches")))?;
                continue;
            }
            _ => ("a capture has one of `pointer` and `matches`".to_owned(), format!("write `{name}: /{name}`")),
        };
        return Err(places.at(key)(Diagnostic::input(cause, fix)));
    }
    Ok(())
}
