//! Whether a client speaks the cassette's revision of MCP, and what a server would say if it does not.

use hyper::HeaderMap;
use serde_json::json;

use super::tape::Tape;
use crate::mcp::cassette::{Era, Frame, Kind, VERSION_KEY, error_text};
use crate::mcp::{
    DISCOVER, HEADER_MISMATCH, INVALID_PARAMS, INVALID_REQUEST, UNSUPPORTED_VERSION, VERSION_HEADER, mirror,
};
use crate::support::text::excerpt;

/// Over HTTP, each has the status 400.
pub struct Refusal {
    pub cause: String,
    pub response: String,
}

impl Refusal {
    fn new(request: &Frame, code: i32, cause: String) -> Self {
        Self { response: error_text(request.id(), code, &cause, None), cause }
    }
}

/// For a stateless cassette, if the request is a handshake or states another revision.
pub fn unsupported(tape: &Tape, request: &Frame) -> Option<Refusal> {
    let requested = match request.method() {
        _ if tape.era == Era::Legacy => return None,
        "initialize" => offered(request).unwrap_or_default(),
        _ => request.stated_version().filter(|stated| stated != tape.version())?,
    };
    let (own, asked) = (tape.version(), if request.method() == "initialize" { "began a handshake" } else { "asked" });
    let cause = format!("the cassette is of the stateless MCP {own}, and the client {asked} for {}", shown(&requested));
    let data = json!({ "supported": [own], "requested": requested });
    Some(Refusal { response: error_text(request.id(), UNSUPPORTED_VERSION, &cause, Some(data)), cause })
}

/// A client offers the latest revision that it knows, and gives up on a later or an unknown one.
pub fn too_new(request: &Frame, welcome: &Frame) -> Option<String> {
    let (offered, own) = (offered(request)?, welcome.value_at(&["result", "protocolVersion"]).as_str()?.to_owned());
    let is_spoken = own == offered || (own < offered && Era::LEGACY_VERSIONS.contains(&own.as_str()));
    (!is_spoken)
        .then(|| format!("the cassette is of MCP {}, and the client asked for {}", shown(&own), shown(&offered)))
}

/// What is wrong with the headers of a POST.
pub fn bad_headers(tape: &Tape, request: &Frame, headers: &HeaderMap) -> Option<Refusal> {
    let header = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let (version, stated) = (header(VERSION_HEADER), request.stated_version());
    if request.kind() != Kind::Request || request.method() == "initialize" {
        return None;
    }
    if tape.era == Era::Legacy {
        let is_recorded = |version: &str| {
            let welcomes = tape.cassette.calls().filter(|(request, _)| request.frame.method() == "initialize");
            welcomes.filter_map(|(_, it)| it).any(|it| it.frame.value_at(&["result", "protocolVersion"]) == version)
        };
        // The refusal of a probe is its answer.
        let is_fine =
            |it: &String| Era::LEGACY_VERSIONS.contains(&&**it) || request.method() == DISCOVER || is_recorded(it);
        let cause = format!(
            "the cassette begins with a handshake, and is not of MCP {}",
            shown(&version.filter(|it| !is_fine(it))?)
        );
        return Some(Refusal::new(request, INVALID_REQUEST, cause));
    }
    // A request that claims nothing of 2026-07-28, as one from curl does, is taken as it is.
    version.as_ref().or(stated.as_ref()).or(header("mcp-method").as_ref())?;
    let has_capabilities = request.at(&["params", "_meta", "io.modelcontextprotocol/clientCapabilities"]).is_some();
    let Some(stated) = stated.filter(|_| has_capabilities) else {
        let cause = format!("params._meta lacks {VERSION_KEY} or io.modelcontextprotocol/clientCapabilities");
        return Some(Refusal::new(request, INVALID_PARAMS, cause));
    };
    let mirrored = mirror::mirrored(request, |tool| tape.tool(tool)?.get("inputSchema").cloned());
    [(VERSION_HEADER.to_owned(), stated)].into_iter().chain(mirrored).find_map(|(name, wanted)| {
        let is_equal = |given: String| given == wanted || given.parse::<f64>().is_ok_and(|it| Ok(it) == wanted.parse());
        let fault = match header(&name) {
            // Only the extension for tasks asks for it.
            None if name == "mcp-name" && request.method().starts_with("tasks/") => return None,
            None => "is missing",
            Some(given) if mirror::decode(&given).is_some_and(is_equal) => return None,
            Some(_) => "differs from the body",
        };
        Some(Refusal::new(request, HEADER_MISMATCH, format!("the header {} {fault}", shown(&name))))
    })
}

fn offered(handshake: &Frame) -> Option<String> {
    handshake.value_at(&["params", "protocolVersion"]).as_str().map(str::to_owned)
}

fn shown(text: &str) -> String {
    excerpt(text, 80)
}
