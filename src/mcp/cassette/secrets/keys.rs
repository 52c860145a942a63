//! Keys of the protocol that sound like a secret's, and are not.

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
