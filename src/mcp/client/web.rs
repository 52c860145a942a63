//! A server behind Streamable HTTP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use parking_lot::Mutex;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::mpsc::Sender;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::{Incoming, too_large};
use crate::mcp::cassette::{Era, Frame, Kind, MAX_FRAME_BYTES, Redaction, id_key};
use crate::mcp::target::{describe, http_client};
use crate::mcp::{SESSION_HEADER, VERSION_HEADER, mirror, sse};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::{decode, excerpt};

/// Before a stream is resumed, unless the server names another time.
const USUAL_RETRY: Duration = Duration::from_millis(250);
/// For a request that the session can do without.
const BRIEF: Duration = Duration::from_secs(2);

pub struct Web {
    endpoint: Endpoint,
    /// The task that reads each request's answer, by id, and that of the standalone stream.
    readers: HashMap<Option<String>, AbortOnDropHandle<()>>,
}

#[derive(Clone)]
struct Endpoint {
    http: reqwest::Client,
    url: Url,
    incoming: Sender<Incoming>,
    learnt: Arc<Mutex<Learnt>>,
}

struct Learnt {
    /// The user's, and the session's id and revision once there are any.
    headers: HeaderMap,
    /// By tool. They say which arguments go in headers too.
    schemas: HashMap<String, Value>,
}

impl Web {
    pub fn open(url: &Url, headers: &HeaderMap, incoming: Sender<Incoming>) -> Result<Self, Diagnostic> {
        let learnt = Arc::new(Mutex::new(Learnt { headers: headers.clone(), schemas: HashMap::new() }));
        let endpoint = Endpoint { http: http_client(url)?, url: url.clone(), incoming, learnt };
        Ok(Self { endpoint, readers: HashMap::new() })
    }

    pub fn state_version(&self, version: Option<&str>) {
        let headers = &mut self.endpoint.learnt.lock().headers;
        headers.remove(VERSION_HEADER);
        headers.extend(version.and_then(|it| Some((VERSION_HEADER.parse().ok(), HeaderValue::from_str(it).ok()?))));
    }

    /// A request's answer comes later, with the rest of what the server sends. An error follows the server's name.
    pub async fn send(&mut self, frame: Frame, era: Era) -> Result<(), Diagnostic> {
        let endpoint = self.endpoint.clone();
        let mut post = endpoint.start(Method::POST).body(frame.text().to_owned());
        if frame.kind() != Kind::Request {
            let status = post.send().await.map_err(unreachable)?.status();
            return if status.is_success() { Ok(()) } else { Err(refused(&frame, status, "")) };
        }
        if era == Era::Modern {
            for (name, value) in mirror::mirrored(&frame, |tool| endpoint.learnt.lock().schemas.get(tool).cloned()) {
                post = post.header(name, mirror::encode(&value));
            }
        }
        let id = id_key(frame.id());
        self.keep(Some(id.clone()), async move {
            if let Err(error) = endpoint.ask(post, &frame, era).await {
                let _ = endpoint.incoming.send(Incoming::Failure(Some(id), error)).await;
            }
        });
        Ok(())
    }

    /// Opens the stream on which a server asks what belongs to no request. It need not offer one.
    pub async fn listen(&mut self) {
        let endpoint = self.endpoint.clone();
        let Ok(Ok(response)) = timeout(BRIEF, endpoint.start(Method::GET).send()).await else { return };
        if response.status().is_success() && sse::is_stream(response.headers()) {
            self.keep(
                None,
                async move { drop(endpoint.read_events(response, &mut sse::Parser::default(), None).await) },
            );
        }
    }

    /// Closes the request's stream.
    pub fn abandon(&mut self, id: &str) {
        self.readers.remove(&Some(id.to_owned()));
    }

    pub async fn close(mut self) {
        self.readers.clear();
        if self.endpoint.learnt.lock().headers.contains_key(SESSION_HEADER) {
            let _ = self.endpoint.start(Method::DELETE).timeout(BRIEF).send().await;
        }
    }

    fn keep(&mut self, id: Option<String>, reading: impl Future<Output = ()> + Send + 'static) {
        self.readers.retain(|_, reader| !reader.is_finished());
        self.readers.insert(id, AbortOnDropHandle::new(tokio::spawn(reading)));
    }
}

impl Endpoint {
    fn start(&self, method: Method) -> RequestBuilder {
        let request = self.http.request(method, self.url.clone()).header(CONTENT_TYPE, "application/json");
        request.header(ACCEPT, "application/json, text/event-stream").headers(self.learnt.lock().headers.clone())
    }

    /// Returns once the answer has been passed on. Up to 2025-11-25, a server may close its stream before that.
    async fn ask(&self, post: RequestBuilder, request: &Frame, era: Era) -> Result<(), Diagnostic> {
        let mut response = post.send().await.map_err(unreachable)?;
        if let Some(session) = response.headers().get(SESSION_HEADER).filter(|_| request.method() == "initialize") {
            self.learnt.lock().headers.insert(SESSION_HEADER, session.clone());
        }
        let (mut last_id, mut retry) = (None, USUAL_RETRY);
        while sse::is_stream(response.headers()) {
            let mut parser = sse::Parser::default();
            if self.read_events(response, &mut parser, Some(request)).await? {
                return Ok(());
            }
            (last_id, retry) = (parser.ids.pop().or(last_id), parser.retry.unwrap_or(retry));
            let id = last_id.as_ref().filter(|_| era == Era::Legacy).ok_or_else(|| unanswered(request))?;
            sleep(retry).await;
            response = self.start(Method::GET).header(sse::LAST_EVENT_ID, id).send().await.map_err(unreachable)?;
        }
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(bytes) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&bytes);
            if body.len() > MAX_FRAME_BYTES {
                return Err(too_large());
            }
        }
        let body = decode(&body);
        // A refusal of the credential is no answer of the server's, even in JSON-RPC.
        let wants_login = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        match !wants_login && self.pass_on(&body, Some(request)).await? {
            true => Ok(()),
            false if status.is_success() => Err(unanswered(request)),
            false => Err(refused(request, status, &body)),
        }
    }

    /// Returns whether the request was answered before the stream ended or broke.
    async fn read_events(
        &self,
        mut response: Response,
        parser: &mut sse::Parser,
        request: Option<&Frame>,
    ) -> Result<bool, Diagnostic> {
        while let Ok(Some(bytes)) = response.chunk().await {
            for event in parser.feed(&bytes) {
                if self.pass_on(&event.map_err(|_| too_large())?, request).await? {
                    return Ok(true);
                }
            }
            parser.ids.drain(..parser.ids.len().saturating_sub(1));
        }
        Ok(false)
    }

    /// Returns whether it is the request's answer.
    async fn pass_on(&self, text: &str, request: Option<&Frame>) -> Result<bool, Diagnostic> {
        let frame = match Incoming::parse(text) {
            Some(Incoming::Frame(frame)) => frame,
            Some(Incoming::Failure(_, error)) => return Err(error),
            None => return Ok(false),
        };
        let answered = request.filter(|it| frame.kind() == Kind::Response && id_key(frame.id()) == id_key(it.id()));
        if answered.is_some_and(|request| request.method() == "tools/list") {
            let tools = frame.value_at(&["result", "tools"]);
            let schema = |tool: &Value| Some((tool["name"].as_str()?.to_owned(), tool["inputSchema"].clone()));
            self.learnt.lock().schemas.extend(tools.as_array().into_iter().flatten().filter_map(schema));
        }
        let _ = self.incoming.send(Incoming::Frame(frame)).await;
        Ok(answered.is_some())
    }
}

fn unanswered(request: &Frame) -> Diagnostic {
    Diagnostic::input(format!("did not answer {}", request.method()), "check that it is an MCP server")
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
    let what = if request.kind() == Kind::Response { "our reply" } else { request.method() };
    Diagnostic::input(format!("answered {what} with HTTP {status} {body}").trim_end(), fix)
}
