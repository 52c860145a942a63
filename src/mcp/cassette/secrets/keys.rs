//! What a key says of its value. Many keys sound like a secret's, and are not.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::could_be_secret;
use super::walk::Place;
use crate::support::redact::names::{Naming, assigned_values, holds_original_word, names_secret, words};

/// A key that ends in one of these describes a secret, as `token_type` does, and holds none.
#[rustfmt::skip]
const DESCRIBING_WORDS: [&str; 27] = [
    "type", "types", "kind", "name", "names", "label", "title", "description", "symbol", "status", "scope", "scopes",
    "format", "method", "mode", "policy", "count", "usage", "limit", "details", "at", "created", "updated", "expires",
    "expiry", "file", "path",
];

/// Their values are words that a client acts on.
const VOCABULARY: [&str; 8] = ["name", "type", "mimeType", "role", "status", "action", "level", "resultType"];

/// OAuth's metadata, whose addresses are public.
const ENDPOINTS: [&str; 5] = [
    "token_endpoint",
    "authorization_endpoint",
    "token_endpoint_auth_methods_supported",
    "revocation_endpoint_auth_methods_supported",
    "introspection_endpoint_auth_methods_supported",
];

/// Below these, a key such as `password` names a parameter and holds its description.
const STRUCTURES: [&str; 6] = [
    "inputSchema",
    "outputSchema",
    "requestedSchema",
    "inputRequests",
    "capabilities",
    "io.modelcontextprotocol/clientCapabilities",
];

/// A name and its value, as JSON, Python and a shell write them.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)')"#;
    Regex::new(&format!(r#"([A-Z][A-Z0-9_]+)=([^\s"'$<][^\s"']*)|([A-Za-z0-9_.-]+){quoted}"#)).expect("valid pattern")
});

/// `Related` is for a key that may hold a secret text, though its numbers are counts, as with `tokens`.
pub fn sensitivity(key: &str) -> Naming {
    match names_secret(key) {
        true => Naming::Secret,
        false if holds_original_word(key) && !describes(key) => Naming::Related,
        false => Naming::Plain,
    }
}

/// What its own key and those around it say of this value.
pub fn hides(place: &Place<'_>, value: &str) -> Naming {
    let key = place.key();
    let (own, guard) = (sensitivity(key), place.guard());
    match own.max(guard) {
        Naming::Plain => Naming::Plain,
        _ if is_progress_token(place.parent(), key) || is_public_endpoint(key, value) => Naming::Plain,
        _ if own != Naming::Secret && (describes(key) || is_date(value)) => Naming::Plain,
        most => most,
    }
}

/// Where a text that is not JSON gives a value to a secret's name.
pub fn assigned_in(text: &str, is_sensitive: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    if !text.contains([':', '=']) && !text.contains("--") {
        return Vec::new();
    }
    let (mut places, mut harmless) = (assigned_values(text), Vec::new());
    for (_, [name, value]) in PAIR.captures_iter(text).map(|found| found.extract()) {
        let start = value.as_ptr().addr() - text.as_ptr().addr();
        if is_sensitive(name) { places.push(start..start + value.len()) } else { harmless.push(start) }
    }
    places.retain(|it| harmless.binary_search(&it.start).is_err() && text.get(it.clone()).is_some_and(could_be_secret));
    places.sort_by_key(|place| (place.start, usize::MAX - place.end));
    places
}

pub fn is_vocabulary(key: &str) -> bool {
    VOCABULARY.contains(&key)
}

pub fn is_login_scheme(word: &str) -> bool {
    ["bearer", "basic", "token"].iter().any(|scheme| scheme.eq_ignore_ascii_case(word))
}

fn describes(key: &str) -> bool {
    words(key).last().is_some_and(|last| DESCRIBING_WORDS.contains(&last.as_str()))
}

fn is_date(text: &str) -> bool {
    let is_time = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || b"TZ :.+-".contains(&byte));
    chrono::NaiveDate::parse_and_remainder(text, "%Y-%m-%d").is_ok_and(|(_, rest)| is_time(rest))
}

fn is_public_endpoint(key: &str, value: &str) -> bool {
    let is_plain = |url: url::Url| {
        ["http", "https"].contains(&url.scheme())
            && url.query().is_none()
            && url.username().is_empty()
            && url.password().is_none()
    };
    ENDPOINTS.iter().any(|known| known.eq_ignore_ascii_case(key)) && url::Url::parse(value).is_ok_and(is_plain)
}

pub fn opens_structure(key: &str) -> bool {
    STRUCTURES.contains(&key)
}

/// The protocol's own token pairs a request with its progress, and is no secret.
fn is_progress_token(parent: &str, key: &str) -> bool {
    key == "progressToken" && ["_meta", "params"].contains(&parent)
}
