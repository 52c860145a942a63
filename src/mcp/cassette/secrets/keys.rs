//! Secrets that show by the key that they are kept under.

const WORDS: [&str; 9] =
    ["token", "secret", "password", "passwd", "apikey", "api_key", "api-key", "authorization", "credential"];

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

pub fn is_sensitive(key: &str) -> bool {
    let holds = |word: &str| key.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()));
    WORDS.into_iter().any(holds) || (holds("pin") && segments(key).split(' ').any(|it| it.eq_ignore_ascii_case("pin")))
}

/// The key with a space between its words.
fn segments(key: &str) -> String {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in key.chars() {
        if letter.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit()) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_whitespace() || "_.-".contains(letter) { ' ' } else { letter });
        previous = letter;
    }
    spaced
}

pub fn is_public_endpoint(key: &str, value: &str) -> bool {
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
pub fn is_progress_token(parent: &str, key: &str) -> bool {
    key == "progressToken" && ["_meta", "params"].contains(&parent)
}
