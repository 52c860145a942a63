//! Lets a client sign in through the recorder. None of these requests is recorded.

use hyper::Uri;
use serde_json::Value;
use url::Url;

use crate::mcp::http::{PATH, WELL_KNOWN};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
/// Where a client looks if the server publishes no metadata.
const USUAL_PATHS: [&str; 4] = ["/authorize", "/token", "/register", "/revoke"];

/// The server's address for a request that is part of signing in. `None` for one that belongs to MCP.
pub fn address(upstream: &Url, asked: &Uri) -> Option<Url> {
    let path = asked.path();
    if path == upstream.path() || !(path.contains(WELL_KNOWN) || USUAL_PATHS.contains(&path)) {
        return None;
    }
    // A client adds the endpoint's path, and knows only ours.
    let own_path =
        path.strip_suffix(PATH).filter(|rest| rest.strip_prefix(WELL_KNOWN).is_some_and(|it| !it.contains('/')));
    let mut address = upstream.clone();
    address
        .set_path(&own_path.map_or(path.to_owned(), |rest| format!("{rest}{}", upstream.path().trim_end_matches('/'))));
    address.set_query(asked.query());
    Some(address)
}

pub fn is_resource_metadata(address: &Url) -> bool {
    address.path().contains(RESOURCE_METADATA)
}

/// A client refuses metadata that names another resource than the one that it connects to. `own` is our origin.
pub fn with_own_resource(metadata: &[u8], upstream: &Url, own: &str) -> Option<String> {
    let mut metadata: Value = serde_json::from_slice(metadata).ok()?;
    let resource = metadata.get_mut("resource")?;
    Url::parse(resource.as_str()?).ok().filter(|named| named.origin() == upstream.origin())?;
    *resource = own.into();
    Some(metadata.to_string())
}

/// A challenge whose metadata is fetched through the recorder.
pub fn with_own_metadata(challenge: &str, upstream: &Url, own: &str) -> String {
    let theirs = format!("{}{RESOURCE_METADATA}", upstream.origin().ascii_serialization());
    challenge.replace(&theirs, &format!("{own}{RESOURCE_METADATA}"))
}
