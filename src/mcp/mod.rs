//! The Model Context Protocol on the wire: a client, a recorder, a replayer and a bridge, on standard streams and over HTTP.
//!
//! It also checks contracts, routes a profile's rows through cassettes, and answers the bundle's panels.

pub mod bridge;
pub mod cassette;
pub mod client;
pub mod contract;
mod fixture;
pub mod http;
pub mod inspect;
mod lines;
mod mirror;
pub mod output;
pub mod panel;
mod peer;
mod process;
pub mod profile;
pub mod record;
pub mod replay;
pub mod serving;
mod sse;
mod target;
pub mod verify;

use std::path::Path;

use crate::support::diagnostic::Diagnostic;
use crate::support::process::warn;

pub use fixture::export_fixture;
pub use peer::{DEFAULT_TIMEOUT_SECONDS, Peer, parse_command};
pub use target::{Target, http_client};

/// Tells the user something that ends nothing.
pub type Warn = fn(&str);

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";
const LISTEN: &str = "subscriptions/listen";
const DISCOVER: &str = "server/discover";
const FINAL_TASK_STATES: [&str; 3] = ["completed", "failed", "cancelled"];

fn over_the_limit(what: &str) -> String {
    over(what, crate::mcp::cassette::MAX_FRAME_BYTES)
}

fn over(what: &str, limit: usize) -> String {
    format!("{what} is over the limit of {} MiB", limit >> 20)
}

/// The notification that cancels the request whose id is this JSON.
fn cancellation(id: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{{"requestId":{id}}}}}"#)
}

fn empty_result(id: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#)
}

/// Reads a cassette that the user named, and shows its warnings.
pub fn read_cassette(path: &Path) -> Result<cassette::Cassette, Diagnostic> {
    cassette::Cassette::read(path).inspect(|cassette| warn_of(path, &cassette.warnings))
}

pub fn warn_of(path: &Path, warnings: &[String]) {
    warnings.iter().for_each(|warning| warn(format!("{}: {warning}", path.display())));
}
