//! The rules that types and bounds cannot express.

use std::collections::HashMap;

use super::conform::Places;
use super::error::{Problem, quote};
use super::{Exercise, McpBinding, Route, Scenario, keeps};
use crate::cassette::Volatile;

const SANDBOX_VARIABLES: [&str; 5] = ["HOME", "DSH_HOME", "PATH", "TMPDIR", "DSH_TESTKIT_CANARY"];
const SANDBOX_VARIABLE_PREFIX: &str = "DSH_TEST_";

/// Checks a profile name given on the command line.
pub fn validate_profile(name: &str) -> Result<(), String> {
    profile(name).map_err(Problem::one_line)
}

pub(super) fn scenario(scenario: &Scenario, places: &Places) -> Result<(), Problem> {
    let at_value = |path: &str, outcome: Result<(), Problem>| outcome.map_err(|problem| problem.at(places.value(path)));

    if let Some(name) = &scenario.profile {
        at_value("profile", profile(name))?;
    }
    for (name, value) in &scenario.env {
        variable(name, value).map_err(|problem| problem.at(places.key(&format!("env.{name}"))))?;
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

fn profile(name: &str) -> Result<(), Problem> {
    if is_word(name, b"_-") {
        return Ok(());
    }
    Err(Problem::new(format!("{} is not a profile name", quote(name)), "use only ASCII letters, digits, `_` and `-`"))
}

fn variable(name: &str, value: &str) -> Result<(), Problem> {
    let (fault, fix) = if !is_word(name, b"_") || name.starts_with(|first: char| first.is_ascii_digit()) {
        ("is not a variable name", "use ASCII letters, digits and `_`, and do not start with a digit")
    } else if SANDBOX_VARIABLES.contains(&name) || name.starts_with(SANDBOX_VARIABLE_PREFIX) {
        ("is reserved for the sandbox", "remove it from `env`")
    } else if value.contains('\0') {
        ("holds a NUL character, which no variable can", "remove that character")
    } else {
        return Ok(());
    };
    Err(Problem::new(format!("{} {fault}", quote(name)), fix))
}

fn exercise(call: &Exercise, path: &str, places: &Places) -> Result<(), Problem> {
    let key = |name| places.key(&format!("{path}.{name}"));
    Err(match (&call.tool, &call.command) {
        (Some(_), None) => return Ok(()),
        (None, None) => {
            let fix = "add `tool: <name>` or `command: /<name>`";
            Problem::new("this exercise has neither `tool` nor `command`", fix).at(places.value(path))
        }
        (Some(_), Some(_)) => {
            Problem::new("this exercise has both `tool` and `command`", "make it two exercises").at(key("command"))
        }
        (None, Some(_)) if !call.arguments.is_empty() => {
            let fix = "write them in the command, as in `command: /notes list`";
            Problem::new("`arguments` is for tools, not for commands", fix).at(key("arguments"))
        }
        (None, Some(_)) if call.approval.is_some() => {
            Problem::new("`approval` is for tools, not for commands", "remove it").at(key("approval"))
        }
        (None, Some(command)) if !command.starts_with('/') => {
            let fix = format!("write it as a user types it: {}", quote(&format!("/{command}")));
            Problem::new("a command starts with `/`", fix).at(places.value(&format!("{path}.command")))
        }
        (None, Some(_)) => return Ok(()),
    })
}

fn bindings(bindings: &[McpBinding], places: &Places) -> Result<(), Problem> {
    for (index, McpBinding { row, volatile, .. }) in bindings.iter().enumerate() {
        let value = |name: &str| places.value(&format!("mcp[{index}].{name}"));
        if bindings.iter().take(index).any(|earlier| earlier.row == *row) {
            let cause = format!("the row {} has two cassettes", quote(row));
            return Err(Problem::new(cause, "record them into one, with --mode append").at(value("row")));
        }
        for (index, pointer) in volatile.iter().enumerate() {
            let refuse = |fix| Problem::new(format!("{} cannot be volatile", quote(pointer)), fix);
            Volatile::parse(pointer).map_err(|fix| refuse(fix).at(value(&format!("volatile[{index}]"))))?;
        }
    }
    Ok(())
}

fn routes(routes: &[Route], places: &Places) -> Result<(), Problem> {
    let mut first_lines = HashMap::new();
    for (index, route) in routes.iter().enumerate() {
        let value = |name| places.value(&format!("http.routes[{index}].{name}"));
        if let Some(line) = first_lines.insert(&route.id, value("id").line) {
            let cause = format!("duplicate route id {}, first used on line {line}", quote(&route.id));
            return Err(Problem::new(cause, "give each route its own id").at(value("id")));
        }
        url_path(&route.path).map_err(|problem| problem.at(value("path")))?;
    }
    Ok(())
}

fn url_path(path: &str) -> Result<(), Problem> {
    if path.contains(char::is_control) {
        return Err(Problem::new(format!("the path {} holds a control character", quote(path)), "percent-encode it"));
    }
    // Resolved against the host's address, a path that starts with two slashes would name another server.
    if path.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\'])) {
        return Ok(());
    }
    let meant = match web_url(path) {
        Some(url) => url.path().to_owned(),
        None => format!("/{}", path.trim_start_matches(['/', '\\'])),
    };
    Err(Problem::new("a path must start with one `/`", format!("write {}", quote(&meant))))
}

fn allowed_host(entry: &str) -> Result<(), Problem> {
    let (name, port) = entry.split_once(':').map_or((entry, None), |(name, port)| (name, Some(port)));
    let name = name.strip_prefix("*.").unwrap_or(name);
    let is_name = name.len() <= 253 && name.split('.').all(|label| is_word(label, b"_-"));
    let is_port = |port: &str| is_word(port, b"") && matches!(port.parse::<u16>(), Ok(1..));
    if name.parse::<std::net::Ipv4Addr>().is_ok() {
        return Err(Problem::new(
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
            Problem::new("`network.allow` takes hosts, not URLs", format!("write {host}"))
        }
        None => Problem::new(
            format!("{} is not a host", quote(entry)),
            "write `name`, `name:port` or `*.name`, in ASCII, with a port from 1 to 65535",
        ),
    })
}

fn web_url(text: &str) -> Option<url::Url> {
    url::Url::parse(text).ok().filter(url::Url::has_host)
}
