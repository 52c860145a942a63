//! The rules that types and bounds cannot express.

mod mocks;
mod steps;

use std::collections::HashMap;

use super::conform::Places;
use super::error::quote;
use super::{Exercise, McpBinding, Route, Scenario, keeps};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;

const SANDBOX_VARIABLES: [&str; 5] = ["HOME", "DSH_HOME", "PATH", "TMPDIR", "DSH_TESTKIT_CANARY"];
const SANDBOX_VARIABLE_PREFIX: &str = "DSH_TEST_";

/// Checks a profile name given on the command line.
pub fn validate_profile(name: &str) -> Result<(), String> {
    profile(name).map_err(Diagnostic::one_line)
}

pub(super) fn scenario(scenario: &Scenario, places: &Places) -> Result<(), Diagnostic> {
    let at_value = |path: &str, outcome: Result<(), Diagnostic>| {
        outcome.map_err(|problem| problem.at_position(places.value(path)))
    };

    if let Some(name) = &scenario.profile {
        at_value("profile", profile(name))?;
    }
    for (name, value) in &scenario.env {
        variable(name, value).map_err(|problem| problem.at_position(places.key(&format!("env.{name}"))))?;
    }
    for (index, pattern) in scenario.expect.keeps.iter().enumerate() {
        at_value(&format!("expect.keeps[{index}]"), keeps::globs(pattern).map(drop))?;
    }
    at_value("expect.keeps", keeps::matcher(&scenario.expect.keeps).map(drop))?;
    for (index, call) in scenario.exercise.iter().enumerate() {
        exercise(call, &format!("exercise[{index}]"), places)?;
        patterns(&call.expect.matches, &format!("exercise[{index}].expect"), places)?;
    }
    steps::tests(&scenario.tests, places)?;
    mocks::mocks(&scenario.mocks, "mocks", places)?;
    bindings(&scenario.mcp, places)?;
    routes(&scenario.http.routes, places)?;
    if let Some(path) = scenario.browser.smoke.as_ref().and_then(|smoke| smoke.path.as_ref()) {
        at_value("browser.smoke.path", url_path(path))?;
    }
    for (index, entry) in scenario.network.allow.iter().enumerate() {
        at_value(&format!("network.allow[{index}]"), allowed_host(entry, "`network.allow`"))?;
    }
    Ok(())
}

fn is_word(text: &str, punctuation: &[u8]) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

fn profile(name: &str) -> Result<(), Diagnostic> {
    if is_word(name, b"_-") {
        return Ok(());
    }
    Err(Diagnostic::input(
        format!("{} is not a profile name", quote(name)),
        "use only ASCII letters, digits, `_` and `-`",
    ))
}

fn variable(name: &str, value: &str) -> Result<(), Diagnostic> {
    let (fault, fix) = if !is_word(name, b"_") || name.starts_with(|first: char| first.is_ascii_digit()) {
        ("is not a variable name", "use ASCII letters, digits and `_`, and do not start with a digit")
    } else if SANDBOX_VARIABLES.contains(&name) || name.starts_with(SANDBOX_VARIABLE_PREFIX) {
        ("is reserved for the sandbox", "remove it from `env`")
    } else if value.contains('\0') {
        ("holds a NUL character, which no variable can", "remove that character")
    } else {
        return Ok(());
    };
    Err(Diagnostic::input(format!("{} {fault}", quote(name)), fix))
}

fn exercise(call: &Exercise, path: &str, places: &Places) -> Result<(), Diagnostic> {
    let key = |name| places.key(&format!("{path}.{name}"));
    Err(match (&call.tool, &call.command) {
        (Some(_), None) => return Ok(()),
        (None, None) => {
            let fix = "add `tool: <name>` or `command: /<name>`";
            Diagnostic::input("this exercise has neither `tool` nor `command`", fix).at_position(places.value(path))
        }
        (Some(_), Some(_)) => Diagnostic::input("this exercise has both `tool` and `command`", "make it two exercises")
            .at_position(key("command")),
        (None, Some(_)) if !call.arguments.is_empty() => {
            let fix = "write them in the command, as in `command: /notes list`";
            Diagnostic::input("`arguments` is for tools, not for commands", fix).at_position(key("arguments"))
        }
        (None, Some(_)) if call.approval.is_some() => {
            Diagnostic::input("`approval` is for tools, not for commands", "remove it").at_position(key("approval"))
        }
        (None, Some(command)) if !command.starts_with('/') => {
            let fix = format!("write it as a user types it: {}", quote(&format!("/{command}")));
            Diagnostic::input("a command starts with `/`", fix).at_position(places.value(&format!("{path}.command")))
        }
        (None, Some(_)) => return Ok(()),
    })
}

/// `path` is of the record that has them under `matches`.
fn patterns(texts: &[String], path: &str, places: &Places) -> Result<(), Diagnostic> {
    let mut texts = texts.iter().enumerate();
    texts.try_for_each(|(index, text)| pattern(text).map_err(places.at(&format!("{path}.matches[{index}]"))))
}

fn pattern(text: &str) -> Result<(), Diagnostic> {
    let (fault, fix) = match regex::Regex::new(text) {
        // In double quotes, YAML has already turned `\b` into a backspace.
        Ok(_) if text.contains('\u{8}') => ("holds a backspace".to_owned(), "put it in single quotes"),
        Ok(_) if is_between_slashes(text) => {
            ("is written as in JavaScript".to_owned(), "leave out the slashes, and put a flag first, as in `(?i)text`")
        }
        Ok(_) => return Ok(()),
        Err(error) => (
            format!("is not valid: {}", error.to_string().rsplit("error: ").next().unwrap_or_default()),
            "put `\\` before a plain `(`, `[`, `*` or `+`, and the whole in single quotes",
        ),
    };
    Err(Diagnostic::input(format!("the regular expression {} {fault}", quote(text)), fix))
}

/// A path such as `/notes/` is a fair pattern, so only one with an anchor or a flag counts.
fn is_between_slashes(text: &str) -> bool {
    let parts = text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
    parts.is_some_and(|(body, flags)| {
        flags.len() < 3
            && flags.chars().all(|flag| "gim".contains(flag))
            && (!flags.is_empty() || body.starts_with('^') || body.ends_with('$'))
    })
}

fn bindings(bindings: &[McpBinding], places: &Places) -> Result<(), Diagnostic> {
    for (index, McpBinding { row, volatile, .. }) in bindings.iter().enumerate() {
        let value = |name: &str| places.value(&format!("mcp[{index}].{name}"));
        if bindings.iter().take(index).any(|earlier| earlier.row == *row) {
            let cause = format!("the row {} has two cassettes", quote(row));
            return Err(Diagnostic::input(cause, "record them into one, with --mode append").at_position(value("row")));
        }
        for (index, pointer) in volatile.iter().enumerate() {
            let refuse = |fix| Diagnostic::input(format!("{} cannot be volatile", quote(pointer)), fix);
            Volatile::parse(pointer).map_err(|fix| refuse(fix).at_position(value(&format!("volatile[{index}]"))))?;
        }
    }
    Ok(())
}

fn routes(routes: &[Route], places: &Places) -> Result<(), Diagnostic> {
    let mut first_lines = HashMap::new();
    for (index, route) in routes.iter().enumerate() {
        let value = |name| places.value(&format!("http.routes[{index}].{name}"));
        if let Some(line) = first_lines.insert(&route.id, value("id").line) {
            let cause = format!("duplicate route id {}, first used on line {line}", quote(&route.id));
            return Err(Diagnostic::input(cause, "give each route its own id").at_position(value("id")));
        }
        url_path(&route.path).map_err(|problem| problem.at_position(value("path")))?;
    }
    Ok(())
}

fn url_path(path: &str) -> Result<(), Diagnostic> {
    if path.contains(char::is_control) {
        return Err(Diagnostic::input(
            format!("the path {} holds a control character", quote(path)),
            "percent-encode it",
        ));
    }
    // Resolved against the host's address, a path that starts with two slashes would name another server.
    if path.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\'])) {
        return Ok(());
    }
    let meant = match web_url(path) {
        Some(url) => url.path().to_owned(),
        None => format!("/{}", path.trim_start_matches(['/', '\\'])),
    };
    Err(Diagnostic::input("a path must start with one `/`", format!("write {}", quote(&meant))))
}

/// `taker` is what the entry was given to.
fn allowed_host(entry: &str, taker: &str) -> Result<(), Diagnostic> {
    let (name, port) = entry.split_once(':').map_or((entry, None), |(name, port)| (name, Some(port)));
    let name = name.strip_prefix("*.").unwrap_or(name);
    let is_name = name.len() <= 253 && name.split('.').all(|label| is_word(label, b"_-"));
    let is_port = |port: &str| is_word(port, b"") && matches!(port.parse::<u16>(), Ok(1..));
    if name.parse::<std::net::Ipv4Addr>().is_ok() {
        return Err(Diagnostic::input(
            format!("{taker} takes names, not addresses"),
            "give the host a name, and have the plugin use it",
        ));
    }
    if is_name && port.is_none_or(is_port) {
        return Ok(());
    }
    let url = web_url(entry).or_else(|| web_url(&format!("https://{entry}")).filter(|_| entry.contains('/')));
    Err(match url {
        Some(url) => {
            let host = quote(&url[url::Position::BeforeHost..url::Position::AfterPort]);
            Diagnostic::input(format!("{taker} takes hosts, not URLs"), format!("write {host}"))
        }
        None => Diagnostic::input(
            format!("{} is not a host", quote(entry)),
            "write `name`, `name:port` or `*.name`, in ASCII, with a port from 1 to 65535",
        ),
    })
}

fn web_url(text: &str) -> Option<url::Url> {
    url::Url::parse(text).ok().filter(url::Url::has_host)
}
