//! Answers a sandbox's HTTP and HTTPS requests from the scenario's `mocks`. Nothing here opens a connection.

mod authority;
mod matching;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

pub use authority::Authority;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};

use crate::report::MockRequest;
use crate::scenario::{Mock, MockReply, typed_body};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
use crate::support::text::excerpt;

const MAX_BODY_BYTES: usize = 8 << 20;
/// Plugin code must not be able to fill the memory through a mock.
const REQUESTS_KEPT: usize = 200;
const MISSES_KEPT: usize = 10;
const CHARACTERS_KEPT: usize = 2000;
const TLS_HANDSHAKE: u8 = 0x16;

/// The mocks of one sandbox. Clones share what they have answered.
#[derive(Clone)]
pub struct Mocks {
    /// Each after its key in the scenario.
    list: Arc<[(String, Mock)]>,
    pub authority: Arc<Authority>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// How often each route has answered, by its key.
    uses: HashMap<String, u32>,
    requests: Vec<MockRequest>,
    misses: Vec<Miss>,
}

/// A request that no route fits.
pub struct Miss {
    /// The host's name and the path.
    pub address: String,
    pub problem: Diagnostic,
}

/// Where a connection goes.
#[derive(Clone)]
struct Origin {
    name: String,
    port: u16,
    is_secure: bool,
}

impl Mocks {
    pub fn new(list: Vec<(String, Mock)>, authority: Arc<Authority>) -> Self {
        Self { list: list.into(), authority, state: Arc::default() }
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.list.iter().map(|(_, mock)| mock.name())
    }

    /// None if the host is not mocked.
    pub fn ports_for(&self, name: &str) -> Vec<u16> {
        self.list.iter().filter(|(_, mock)| mock.name() == name).flat_map(|(_, mock)| mock.ports()).collect()
    }

    /// Those since the last time.
    pub fn take_requests(&self) -> Vec<MockRequest> {
        std::mem::take(&mut self.state.lock().requests)
    }

    /// Those since the last time.
    pub fn take_misses(&self) -> Vec<Miss> {
        std::mem::take(&mut self.state.lock().misses)
    }

    /// Answers one connection, with or without TLS as the client begins it.
    pub async fn serve(self, name: String, port: u16, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let mut stream = BufReader::new(stream);
        let is_secure = stream.fill_buf().await.is_ok_and(|start| start.first() == Some(&TLS_HANDSHAKE));
        let origin = Origin { name, port, is_secure };
        if !is_secure {
            self.serve_http(origin, stream).await;
        } else if let Ok(stream) = self.authority.acceptor.accept(stream).await {
            self.serve_http(origin, stream).await;
        }
    }

    async fn serve_http(&self, origin: Origin, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request: Request<Incoming>| async {
            let (head, body) = request.into_parts();
            let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map(|body| body.to_bytes());
            let request = Request::from_parts(head, body.unwrap_or_else(|_| "(cut short, or over 8 MiB)".into()));
            Ok::<_, Infallible>(self.answer(&origin, &request))
        });
        let _ = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    }

    fn answer(&self, origin: &Origin, request: &Request<Bytes>) -> Response<Full<Bytes>> {
        let state = &mut *self.state.lock();
        let (route, response) = match self.choose(origin, request, &mut state.uses) {
            Ok((key, reply)) => (Some(key), response_of(reply)),
            Err(problem) => {
                let text = Some("no route of the scenario's mock fits this request".to_owned());
                let miss = Miss { address: format!("{}{}", origin.name, request.uri().path()), problem };
                if state.misses.len() < MISSES_KEPT && !state.misses.iter().any(|it| it.problem == miss.problem) {
                    state.misses.push(miss);
                }
                (None, response_of(&MockReply { status: Some(501), text, ..MockReply::default() }))
            }
        };
        if state.requests.len() < REQUESTS_KEPT {
            let kept = |bytes: &[u8]| excerpt(&String::from_utf8_lossy(bytes), CHARACTERS_KEPT);
            state.requests.push(MockRequest {
                method: kept(request.method().as_str().as_bytes()),
                url: origin.url_of(request),
                headers: request
                    .headers()
                    .iter()
                    .map(|(name, it)| (kept(name.as_ref()), kept(it.as_bytes())))
                    .collect(),
                body: kept(request.body()),
                status: response.status().as_u16(),
                route,
            });
        }
        response
    }

    /// The key and the reply of the first route that fits.
    fn choose(
        &self,
        origin: &Origin,
        request: &Request<Bytes>,
        uses: &mut HashMap<String, u32>,
    ) -> Result<(String, &MockReply), Diagnostic> {
        let own = self.list.iter().filter(|(_, it)| it.name() == origin.name && it.ports().contains(&origin.port));
        let mut near = Vec::new();
        for (mock_key, mock) in own.clone() {
            for (index, route) in mock.routes.iter().enumerate() {
                let (key, mut departures) =
                    (format!("{mock_key}.routes[{index}]"), matching::departures(route, request));
                let used = uses.entry(key.clone()).or_default();
                if route.times.is_some_and(|times| *used >= times) {
                    let words = "has answered as many times as it may".to_owned();
                    departures.push(matching::Departure { key: "times".to_owned(), words });
                }
                if departures.is_empty() {
                    *used = used.saturating_add(1);
                    return Ok((key, &route.reply));
                }
                near.push((matching::distance(route, request, &departures), key, route, departures.remove(0)));
            }
        }
        let cause = format!("no mock route fits {} {}", request.method(), origin.url_of(request));
        let problem = match near.into_iter().min_by_key(|(distance, ..)| *distance) {
            Some((_, key, route, departure)) => Code::MockUnmatched
                .because(format!("{cause}\nthe nearest is {}, which {}", route.path, departure.words))
                .at_key(format!("{key}.{}", departure.key)),
            None => {
                Code::MockUnmatched.because(cause).at_key(own.map(|(key, _)| key.clone()).next().unwrap_or_default())
            }
        };
        Err(problem.about(TopicKind::Route, request.uri().path()))
    }
}

impl Origin {
    fn url_of(&self, request: &Request<Bytes>) -> String {
        let (scheme, usual_port) = if self.is_secure { ("https", 443) } else { ("http", 80) };
        let port = if self.port == usual_port { String::new() } else { format!(":{}", self.port) };
        let path = request.uri().path_and_query().map_or("", |it| it.as_str());
        excerpt(&format!("{scheme}://{}{port}{path}", self.name), CHARACTERS_KEPT)
    }
}

fn response_of(MockReply { status, headers, json, text }: &MockReply) -> Response<Full<Bytes>> {
    let (kind, body) = typed_body(json.as_ref(), text.as_deref()).unzip();
    let mut response = Response::new(Full::from(body.unwrap_or_default()));
    *response.status_mut() = status.and_then(|code| StatusCode::from_u16(code).ok()).unwrap_or_default();
    response.headers_mut().extend(kind.map(|kind| (CONTENT_TYPE, HeaderValue::from_static(kind))));
    // Loading has refused a header that cannot be sent.
    for (name, value) in headers.iter().filter_map(|(name, it)| HeaderName::try_from(name).ok().zip(it.parse().ok())) {
        response.headers_mut().insert(name, value);
    }
    response
}
