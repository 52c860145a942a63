//! The rules for mocks, and for the parts of HTTP that requests share with them.

use std::collections::BTreeMap;

use hyper::header::{HeaderName, HeaderValue};

use super::{allowed_host, url_path};
use crate::scenario::conform::Places;
use crate::scenario::error::quote;
use crate::scenario::{Mock, MockRoute};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::list;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
/// They must agree with the body as it is sent.
const FRAMING_HEADERS: [&str; 2] = ["content-length", "transfer-encoding"];

pub(super) fn mocks(mocks: &[Mock], path: &str, places: &Places) -> Result<(), Diagnostic> {
    for (index, mock) in mocks.iter().enumerate() {
        host(mock).map_err(places.at(&format!("{path}[{index}].host")))?;
        for (number, each) in mock.routes.iter().enumerate() {
            route(each, &format!("{path}[{index}].routes[{number}]"), places)?;
        }
    }
    Ok(())
}

fn host(mock: &Mock) -> Result<(), Diagnostic> {
    let (text, name) = (&mock.host, mock.name());
    allowed_host(text, "a mock")?;
    if name.starts_with('*') {
        return Err(Diagnostic::input(format!("{} is not one host", quote(text)), "write a mock for each name"));
    }
    if name == "localhost" || name.ends_with(".localhost") {
        let fix = "mock a name such as `api.invalid`, and point the plugin there under `config` or `env`";
        return Err(Diagnostic::input("`localhost` is the sandbox itself, so it cannot be mocked", fix));
    }
    Ok(())
}

fn route(route: &MockRoute, path: &str, places: &Places) -> Result<(), Diagnostic> {
    url_path(&route.path).map_err(places.at(&format!("{path}.path")))?;
    if route.path.contains('?') {
        let fix = "move what follows the `?` under `query`, as in `query: { page: 2 }`";
        return Err(places.at(&format!("{path}.path"))(Diagnostic::input("a route's path has no query", fix)));
    }
    method(route.method.as_deref(), path, places)?;
    headers(&route.headers, path, places)?;
    headers(&route.reply.headers, &format!("{path}.reply"), places)?;
    one_body(route.reply.json.is_some() && route.reply.text.is_some(), &format!("{path}.reply"), places)
}

pub(super) fn method(method: Option<&str>, path: &str, places: &Places) -> Result<(), Diagnostic> {
    let Some(unknown) = method.filter(|it| !METHODS.contains(&&*it.to_ascii_uppercase())) else { return Ok(()) };
    let fix = format!("use one of: {}", METHODS.join(", "));
    Err(places.at(&format!("{path}.method"))(Diagnostic::input(format!("unknown method {}", quote(unknown)), fix)))
}

pub(super) fn headers(headers: &BTreeMap<String, String>, path: &str, places: &Places) -> Result<(), Diagnostic> {
    for (name, value) in headers {
        let (fault, fix) = match HeaderName::try_from(name) {
            Err(_) => ("is not the name of a header", "use ASCII letters, digits and `-`".to_owned()),
            Ok(name) if FRAMING_HEADERS.contains(&name.as_str()) => {
                ("follows from the body", format!("leave out {}", list(FRAMING_HEADERS)))
            }
            Ok(_) if !value.is_ascii() || HeaderValue::try_from(value).is_err() => {
                ("has a value that no header can hold", "write one line of ASCII".to_owned())
            }
            Ok(_) => continue,
        };
        let position = places.key(&format!("{path}.headers.{name}"));
        return Err(Diagnostic::input(format!("{} {fault}", quote(name)), fix).at_position(position));
    }
    Ok(())
}

pub(super) fn one_body(has_both: bool, path: &str, places: &Places) -> Result<(), Diagnostic> {
    let problem = Diagnostic::input("there is both `json` and `text`", "keep the one that is the body");
    if has_both { Err(problem.at_position(places.key(&format!("{path}.text")))) } else { Ok(()) }
}
