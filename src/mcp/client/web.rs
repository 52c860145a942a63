//! A server behind Streamable HTTP.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{ACCEPT, CONTENT_TYPE};
use hyper::{HeaderMap, Method, StatusCode};
use reqwest::RequestBuilder;
use serde_json::Value;
use url::Url;

use super::Inbox;
use crate::mcp::cassette::{Era, Frame, MAX_FRAME_BYTES, Redaction};
use crate::mcp::target::{describe, http_client};
use crate::mcp::{SESSION_HEADER, over_the_limit, sse};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::{decode, excerpt};

pub struct Web {
    http: reqwest::Client,
    url: Url,
    /// The user's, and the session's id once there is one.
    headers: HeaderMap,
    /// By tool. They say which arguments go in headers too.
    schemas: HashMap<String, Value>,
}

impl Web {
    pub fn open(url: &Url, headers: &HeaderMap) -> Result<Self, Diagnostic> {
        Ok(Self { http: http_client(url)?, url: url.clone(), headers: headers.clone(), schemas: HashMap::new() })
    }

    /// An error's cause follows the server's name.
    pub(super) async fn send(&mut self, inbox: &mut Inbox<'_>, version: &str, era: Era) -> Result<(), Diagnostic> {
        let request = inbox.request;
        let mut post = self.start(Method::POST, version).body(request.text().to_owned());
        for (name, value) in if era == Era::Modern { self.mirrored(request) } else { Vec::new() } {
            post = post.header(name, header_safe(&value));
        }
        let mut response = post.send().await.map_err(unreachable)?;
        let (status, is_stream) = (response.status(), sse::is_stream(response.headers()));
        if let Some(session) = response.headers().get(SESSION_HEADER).filter(|_| request.method() == "initialize") {
            self.headers.insert(SESSION_HEADER, session.clone());
        }

        let too_large = || Diagnostic::input(over_the_limit("sent a frame that"), "ask for less");
        let (mut parser, mut body) = (sse::Parser::default(), Vec::new());
        while inbox.is_waiting()
            && let Some(bytes) = response.chunk().await.map_err(unreachable)?
        {
            if !is_stream {
                body.extend_from_slice(&bytes);
                if body.len() > MAX_FRAME_BYTES {
                    return Err(too_large());
                }
                continue;
            }
            for event in parser.feed(&bytes) {
                if let Some(reply) = inbox.take(&event.map_err(|_| too_large())?) {
                    self.start(Method::POST, version).body(reply).send().await.map_err(unreachable)?;
                }
            }
        }
        let body = decode(&body);
        inbox.take(&body);
        match &inbox.response {
            Some(response) if era == Era::Modern && request.method() == "tools/list" => self.learn_schemas(response),
            None if !status.is_success() => return Err(refused(request, status, &body)),
            _ => {}
        }
        Ok(())
    }

    pub async fn close(self, version: &str) {
        if self.headers.contains_key(SESSION_HEADER) {
            let _ = self.start(Method::DELETE, version).timeout(Duration::from_secs(2)).send().await;
        }
    }

    fn start(&self, method: Method, version: &str) -> RequestBuilder {
        let request = self.http.request(method, self.url.clone()).header(CONTENT_TYPE, "application/json");
        let request = request.header(ACCEPT, "application/json, text/event-stream").headers(self.headers.clone());
        if version.is_empty() { request } else { request.header("mcp-protocol-version", version) }
    }

    fn learn_schemas(&mut self, list: &Frame) {
        let tools = list.value_at(&["result", "tools"]);
        let schema = |tool: &Value| Some((tool["name"].as_str()?.to_owned(), tool["inputSchema"].clone()));
        self.schemas.extend(tools.as_array().into_iter().flatten().filter_map(schema));
    }

    /// The parts of a request that 2026-07-28 repeats in headers.
    fn mirrored(&self, request: &Frame) -> Vec<(String, String)> {
        let (method, params) = (request.method(), request.value_at(&["params"]));
        let name = match method {
            "tools/call" | "prompts/get" => params["name"].as_str(),
            "resources/read" => params["uri"].as_str(),
            _ => params["taskId"].as_str(),
        };
        let mut headers = vec![("mcp-method".to_owned(), method.to_owned())];
        headers.extend(name.map(|name| ("mcp-name".to_owned(), name.to_owned())));
        if let Some(schema) = name.filter(|_| method == "tools/call").and_then(|name| self.schemas.get(name)) {
            marked_arguments(schema, &params["arguments"], &mut headers);
        }
        headers
    }
}

fn marked_arguments(schema: &Value, argument: &Value, headers: &mut Vec<(String, String)>) {
    if let Some(name) = schema["x-mcp-header"].as_str().filter(|_| !argument.is_null()) {
        headers
            .push((format!("mcp-param-{name}"), argument.as_str().map_or_else(|| argument.to_string(), str::to_owned)));
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        marked_arguments(property, &argument[key], headers);
    }
}

fn header_safe(value: &str) -> String {
    let is_plain = value.trim() == value && value.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_plain && !value.starts_with("=?base64?") {
        return value.to_owned();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
}

fn unreachable(error: reqwest::Error) -> Diagnostic {
    Diagnostic::input(
        format!("cannot be reached: {}", describe(error)),
        "check the address, and that the server is running",
    )
}

fn refused(request: &Frame, status: StatusCode, body: &str) -> Diagnostic {
    let body = excerpt(&Redaction::default().line(body.trim()), 200);
    let fix = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "pass its credential with --header 'Authorization: …'",
        _ => "check that this is the address of a Streamable HTTP endpoint",
    };
    Diagnostic::input(format!("answered {} with HTTP {status} {body}", request.method()).trim_end(), fix)
}
