//! The Model Context Protocol on the wire: a client, a recorder, a replayer and a bridge, on standard streams and over HTTP.

pub mod bridge;
pub mod client;
pub mod http;
mod lines;
pub mod profile;
pub mod record;
pub mod replay;
mod sse;
mod target;
pub mod verify;

pub use target::{Target, http_client};

/// Tells the user something that ends nothing.
pub type Warn = fn(&str);

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INTERNAL_ERROR: i32 = -32603;

const SESSION_HEADER: &str = "mcp-session-id";
const LISTEN: &str = "subscriptions/listen";

fn over_the_limit(what: &str) -> String {
    over(what, crate::cassette::MAX_FRAME_BYTES)
}

fn over(what: &str, limit: usize) -> String {
    format!("{what} is over the limit of {} MiB", limit >> 20)
}
