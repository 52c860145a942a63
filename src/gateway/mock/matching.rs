//! Whether a request fits a mock's route, and if not, why.

use bytes::Bytes;
use hyper::Request;
use serde_json::Value;

use crate::gateway::source::decode;
use crate::scenario::MockRoute;
use crate::support::text::{Keys, difference, excerpt, parse_json};

const QUOTED_CHARACTERS: usize = 200;

/// One way in which a request departs from a route.
pub struct Departure {
    /// Of the route, such as `headers.accept`.
    pub key: String,
    /// Completes "which …".
    pub words: String,
}

/// The path comes first. With none, the request fits.
pub fn departures(route: &MockRoute, request: &Request<Bytes>) -> Vec<Departure> {
    let departure = |key: String, wanted: String, found: Option<String>| {
        let found = found.map_or("none".to_owned(), |text| format!("{:?}", excerpt(&text, QUOTED_CHARACTERS)));
        Departure { key, words: format!("wants {wanted}, and got {found}") }
    };
    let path = (!fits(&decode(&route.path), &decode(request.uri().path())))
        .then(|| Departure { key: "path".to_owned(), words: "has another path".to_owned() });
    let method = route.method.iter().filter(|it| !it.eq_ignore_ascii_case(request.method().as_str()));
    let method =
        method.map(|it| departure("method".to_owned(), format!("the method {it}"), Some(request.method().to_string())));

    let parameters: Vec<_> =
        url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).collect();
    let lacking = |key: &str, noun: &str, name: &str, wanted: &str, found: Vec<String>| {
        let wish = format!("the {noun} {name} to be {wanted:?}");
        (!found.iter().any(|it| it == wanted))
            .then(|| departure(format!("{key}.{name}"), wish, found.into_iter().next()))
    };
    let query = route.query.iter().filter_map(|(name, wanted)| {
        let found = parameters.iter().filter(|(other, _)| other == name).map(|(_, value)| value.to_string());
        lacking("query", "parameter", name, wanted, found.collect())
    });
    let headers = route.headers.iter().filter_map(|(name, wanted)| {
        let found = request.headers().get_all(name).into_iter().map(|it| String::from_utf8_lossy(it.as_bytes()).into());
        lacking("headers", "header", name, wanted, found.collect())
    });
    let body = route.json.iter().filter_map(|wanted: &Value| {
        let sent = parse_json(&String::from_utf8_lossy(request.body()));
        let found = difference(wanted, sent.as_deref(), Keys::AtLeast, "$").filter(|it| !it.is_undecided)?;
        let actual = found.actual.map_or("none".to_owned(), |text| excerpt(&text, QUOTED_CHARACTERS));
        let words = format!("wants a body with {} = {}, and got {actual}", found.path, found.expected);
        Some(Departure { key: "json".to_owned(), words })
    });
    path.into_iter().chain(method).chain(query).chain(headers).chain(body).collect()
}

/// The lower, the nearer.
pub fn distance(route: &MockRoute, request: &Request<Bytes>, departures: &[Departure]) -> (usize, usize) {
    let [wanted, found] = [&route.path, request.uri().path()].map(|path| excerpt(path, QUOTED_CHARACTERS));
    let has_other_path = departures.first().is_some_and(|it| it.key == "path");
    (if has_other_path { strsim::levenshtein(&wanted, &found) + 1 } else { 0 }, departures.len())
}

/// `*` stands for any text.
fn fits(pattern: &str, path: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == path };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = path.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1))).is_some()
}
