//! Records between HTTP clients and a Streamable HTTP server. No header is stored.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures_util::stream;
use hyper::header::HeaderValue;
use hyper::{HeaderMap, Method, Request, StatusCode};
use url::Url;

use super::{Open, Recording, stays_open};
use crate::mcp::cassette::{Direction, Frame, Kind, MAX_FRAME_BYTES, error_text, id_key};
use crate::mcp::http::{self, Handler, Response};
use crate::mcp::target::{describe, http_client};
use crate::mcp::{INTERNAL_ERROR, SESSION_HEADER, sse};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

/// These describe one connection, or a body that is encoded anew.
const NOT_FORWARDED: [&str; 10] = [
    "host",
    "connection",
    "keep-alive",
    "proxy-authorization",
    "te",
    "expect",
    "transfer-encoding",
    "upgrade",
    "content-length",
    "accept-encoding",
];

#[derive(Clone)]
pub struct Proxy {
    client: reqwest::Client,
    upstream: Url,
    state: Arc<Mutex<State>>,
}

struct State {
    recording: Recording,
    /// By session: requests whose stream ended early, and whose answer may come when the client resumes it.
    broken_off: HashMap<Option<HeaderValue>, Open>,
}

/// Records one response as it passes.
struct Tap {
    proxy: Proxy,
    session: Option<HeaderValue>,
    open: Open,
    /// As JSON, the id that the request is recorded under.
    id: Option<String>,
    /// Such a stream is written as it comes, or a recorder that is killed would lose all of it.
    is_endless: bool,
    opened_t: u64,
    status: StatusCode,
    sessioned: bool,
    /// `None` unless the response is an event stream.
    parser: Option<sse::Parser>,
    body: Vec<u8>,
    chunks: Vec<(u64, String)>,
}

impl Proxy {
    pub fn begin(mut recording: Recording, upstream: Url) -> Result<Self, Diagnostic> {
        let client = http_client(&upstream)?;
        recording.writer.begin()?;
        Ok(Self { client, upstream, state: Arc::new(Mutex::new(State { recording, broken_off: HashMap::new() })) })
    }

    pub fn has_gap(&self) -> bool {
        self.state().recording.has_gap
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tap(&self, frame: Option<&Frame>, request: &Request<Bytes>) -> Tap {
        let (recording, mut open) = (&mut self.state().recording, Open::default());
        match frame {
            Some(frame) => {
                let text = recording.outgoing(frame, &mut open);
                recording.frame(Direction::ToServer, &text, None);
            }
            None if request.body().trim_ascii().is_empty() => {}
            None => recording.write(|it| it.noise(Direction::ToServer, &decode(request.body()))),
        }
        Tap {
            proxy: self.clone(),
            session: request.headers().get(SESSION_HEADER).cloned(),
            id: frame.and_then(|frame| Some(open.0.get(&id_key(frame.id()))?.id.clone())),
            is_endless: request.method() == Method::GET || frame.is_some_and(stays_open),
            opened_t: recording.writer.now(),
            status: StatusCode::OK,
            sessioned: false,
            parser: None,
            body: Vec::new(),
            chunks: Vec::new(),
            open,
        }
    }
}

impl Handler for Proxy {
    async fn handle(self, request: Request<Bytes>) -> Response {
        let frame = Frame::parse(&decode(request.body()));
        let mut tap = self.tap(frame.as_ref(), &request);
        let (head, body) = request.into_parts();
        let sending =
            self.client.request(head.method, self.upstream.clone()).headers(forwarded(head.headers)).body(body);
        let upstream = match sending.send().await {
            Ok(upstream) => upstream,
            Err(error) => {
                let cause = format!("the server cannot be reached: {}", describe(error));
                self.refused(StatusCode::BAD_GATEWAY, cause.clone()).await;
                let id = frame.as_ref().map_or("null", Frame::id);
                return http::json(StatusCode::BAD_GATEWAY, error_text(id, INTERNAL_ERROR, &cause, None));
            }
        };
        let (status, headers) = (upstream.status(), forwarded(upstream.headers().clone()));
        (tap.status, tap.sessioned) = (status, headers.contains_key(SESSION_HEADER));
        tap.parser = sse::is_stream(&headers).then(sse::Parser::default);

        // With no length given, the client sees the end only after the tap has gone, and so has written.
        let mut response = http::streamed(stream::try_unfold((upstream, tap), async |(mut upstream, mut tap)| {
            let bytes = upstream.chunk().await.map_err(|error| io::Error::other(describe(error)))?;
            bytes.iter().for_each(|bytes| tap.see(bytes));
            Ok(bytes.map(|bytes| (bytes, (upstream, tap))))
        }));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        response
    }

    async fn refused(self, status: StatusCode, cause: String) {
        (self.state().recording.warn)(&format!("answered HTTP {}: {cause}", status.as_u16()));
    }
}

fn forwarded(mut headers: HeaderMap) -> HeaderMap {
    NOT_FORWARDED.into_iter().for_each(|name| drop(headers.remove(name)));
    headers
}

impl Tap {
    fn see(&mut self, bytes: &[u8]) {
        let Some(parser) = &mut self.parser else {
            if self.body.len() <= MAX_FRAME_BYTES {
                self.body.extend_from_slice(bytes);
            }
            return;
        };
        let (events, proxy) = (parser.feed(bytes), self.proxy.clone());
        let State { recording, broken_off } = &mut *proxy.state();
        for event in events {
            match event.map(|data| Frame::parse(&data).ok_or(data)) {
                Ok(Ok(frame)) => {
                    let resumed = broken_off.get_mut(&self.session).filter(|_| self.id.is_none());
                    let text = recording.incoming(&frame, resumed.unwrap_or(&mut self.open), self.sessioned);
                    self.chunks.push((recording.writer.now(), text));
                    if self.is_endless || frame.kind() == Kind::Response {
                        self.write_chunks(recording);
                    }
                }
                Ok(Err(data)) => recording.write(|writer| writer.noise(Direction::ToClient, &data)),
                Err(sse::Overlong) => recording.overlong(Direction::ToClient),
            }
        }
    }

    fn write_chunks(&mut self, recording: &mut Recording) {
        let chunks = std::mem::take(&mut self.chunks);
        if !chunks.is_empty() {
            recording.write(|writer| writer.stream(self.opened_t, self.id.as_deref(), &chunks));
        }
    }

    fn write_body(&mut self, recording: &mut Recording) {
        if self.body.len() > MAX_FRAME_BYTES {
            return recording.overlong(Direction::ToClient);
        }
        // Only a request has an answer to keep. A 405 to a GET, for one, has a body that belongs to no frame.
        let Some(id) = self.id.clone().filter(|_| !self.body.is_empty()) else { return };
        let body = decode(&self.body);
        let Some(frame) = Frame::parse(&body) else {
            return recording.write(|writer| writer.noise(Direction::ToClient, body.trim()));
        };
        // A server that refuses a request before reading it answers with no id, which would pair with nothing.
        let text = match frame.at(&["error"]).filter(|_| frame.id() == "null") {
            Some(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#),
            None => recording.incoming(&frame, &mut self.open, self.sessioned),
        };
        recording.frame(Direction::ToClient, &text, Some(self.status.as_u16()).filter(|status| *status != 200));
    }
}

/// This also runs when the client leaves, and when the recorder is interrupted.
impl Drop for Tap {
    fn drop(&mut self) {
        let proxy = self.proxy.clone();
        let State { recording, broken_off } = &mut *proxy.state();
        self.write_chunks(recording);
        self.write_body(recording);
        if self.parser.is_some() && !self.open.0.is_empty() {
            broken_off.entry(self.session.take()).or_default().0.extend(self.open.0.drain());
        }
    }
}
