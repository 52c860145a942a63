//! The rules that types and bounds cannot express.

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
    }
    bindings(&scenario.mcp, places)?;
    routes(&scenario.http.routes, places)?;
    if let Some(path) = scenario.browser.smoke.as_ref().and_then(|smoke| smoke.path.as_ref()) {
        at_value("browser.smoke.path", url_path(path))?;
    }
    for (index, entry) in scenario.network.allow.iter().enumerate() {
        at_value(&format!("network.allow[{index}]"), allowed_host(entry))?;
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

fn allowed_host(entry: &str) -> Result<(), Diagnostic> {
    let (name, port) = entry.split_once(':').map_or((entry, None), |(name, port)| (name, Some(port)));
    let name = name.strip_prefix("*.").unwrap_or(name);
    let is_name = name.len() <= 253 && name.split('.').all(|label| is_word(label, b"_-"));
    let is_port = |port: &str| is_word(port, b"") && matches!(port.parse::<u16>(), Ok(1..));
    if name.parse::<std::net::Ipv4Addr>().is_ok() {
        return Err(Diagnostic::input(
            "`network.allow` takes names, not addresses",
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
            Diagnostic::input("`network.allow` takes hosts, not URLs", format!("write {host}"))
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
