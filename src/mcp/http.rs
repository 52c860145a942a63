//! What the HTTP servers share: the socket, the guard against web pages, and bodies.

use std::convert::Infallible;
use std::future::Future;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use url::{Host, Url};

use super::{INVALID_REQUEST, over, sse};
use crate::mcp::cassette::{MAX_FRAME_BYTES, error_text};
use crate::support::diagnostic::Diagnostic;

pub const PATH: &str = "/mcp";
/// Where a client looks for how to sign in.
pub(super) const WELL_KNOWN: &str = "/.well-known/";

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// Answers requests that have passed the guard, and whose bodies are whole.
pub trait Handler: Clone + Send + 'static {
    const MAX_BODY_BYTES: usize = MAX_FRAME_BYTES;

    fn handle(self, request: Request<Bytes>) -> impl Future<Output = Response> + Send;

    /// Hears of each request that did not get as far as `handle`.
    fn refused(self, _status: StatusCode, _cause: String) -> impl Future<Output = ()> + Send {
        async {}
    }
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    /// Only this machine can reach it.
    pub is_loopback: bool,
}

impl Listener {
    /// `HOST:PORT`, or a port alone for 127.0.0.1. Port 0 is any free one.
    pub async fn bind(text: &str) -> Result<Self, Diagnostic> {
        let port_alone = text.strip_prefix(':').unwrap_or(text).parse::<u16>();
        let text = port_alone.map_or_else(|_| text.to_owned(), |port| format!("127.0.0.1:{port}"));
        let listener = |socket: TcpListener| {
            socket.local_addr().map(|address| Self { socket, address, is_loopback: address.ip().is_loopback() })
        };
        TcpListener::bind(&text).await.and_then(listener).map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => Diagnostic::input(
                format!("cannot listen on {text}: the port is already in use"),
                "stop what listens there, or pass --listen 127.0.0.1:0 for any free port",
            ),
            _ => Diagnostic::input(
                format!("cannot listen on {text}: {error}"),
                "pass --listen HOST:PORT, such as 127.0.0.1:6402",
            ),
        })
    }

    /// For a listener that another server, bound to `host`, passes its requests to.
    pub fn behind(self, host: &str) -> Self {
        Self { is_loopback: is_loopback_host(host), ..self }
    }

    pub fn url(&self) -> String {
        format!("http://{}{PATH}", self.address)
    }

    pub async fn serve(self, handler: impl Handler) -> Infallible {
        loop {
            match self.socket.accept().await {
                Ok((stream, _)) => {
                    let _ = stream.set_nodelay(true);
                    tokio::spawn(serve_connection(stream, self.is_loopback, handler.clone()));
                }
                // Out of descriptors, most likely, until a connection closes.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }
}

pub async fn serve_connection<H: Handler>(stream: impl AsyncRead + AsyncWrite + Unpin, is_loopback: bool, handler: H) {
    let service = service_fn(move |request| {
        let handler = handler.clone();
        async move {
            Ok::<_, Infallible>(match admit(request, is_loopback, H::MAX_BODY_BYTES).await {
                Ok(request) => handler.handle(request).await,
                Err((status, cause)) => {
                    handler.refused(status, cause.clone()).await;
                    refusal(status, &cause)
                }
            })
        }
    });
    let _ = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

async fn admit(
    request: Request<Incoming>,
    is_loopback: bool,
    limit: usize,
) -> Result<Request<Bytes>, (StatusCode, String)> {
    let (head, mut body) = request.into_parts();
    let stranger = stranger(&head.headers, is_loopback);
    // Read to the end in any case: closing on unread data would reset the connection, and hide the answer.
    let (mut bytes, mut length) = (Vec::new(), 0_usize);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("the body is cut short: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        length = length.saturating_add(data.len());
        if length <= limit && stranger.is_none() {
            bytes.extend_from_slice(&data);
        }
    }
    match stranger {
        Some(cause) => Err((StatusCode::FORBIDDEN, cause)),
        None if length > limit => Err((StatusCode::PAYLOAD_TOO_LARGE, over("the request", limit))),
        None => Ok(Request::from_parts(head, bytes.into())),
    }
}

/// A web page can reach a loopback port: directly, which shows in `Origin`, or by a name that it has pointed there.
fn stranger(headers: &HeaderMap, is_loopback: bool) -> Option<String> {
    let texts = |name| headers.get_all(name).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    if let Some(origin) = texts(header::ORIGIN).find(|origin| !Url::parse(origin).is_ok_and(|url| is_local(&url))) {
        return Some(format!("the Origin {origin} is not this machine, and only its pages may call"));
    }
    let is_fixed = |url: Url| is_local(&url) || url.domain().is_none_or(|name| name == "host.docker.internal");
    let host =
        texts(header::HOST).find(|host| is_loopback && !Url::parse(&format!("http://{host}")).is_ok_and(is_fixed))?;
    Some(format!("the Host {host} is not this machine; connect to 127.0.0.1 or localhost"))
}

pub(super) fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(super) fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => IpAddr::from(address).to_canonical().is_loopback(),
        None => false,
    }
}

pub(super) fn refusal(status: StatusCode, cause: &str) -> Response {
    json(status, error_text("null", INVALID_REQUEST, cause, None))
}

pub(super) fn empty(status: StatusCode) -> Response {
    whole(status, Bytes::new())
}

pub(super) fn json(status: StatusCode, text: String) -> Response {
    let mut response = whole(status, text.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(super) fn whole(status: StatusCode, bytes: Bytes) -> Response {
    let mut response = Response::new(Full::new(bytes).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response
}

pub(super) fn streamed(pieces: impl futures_util::Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    Response::new(StreamBody::new(futures_util::TryStreamExt::map_ok(pieces, hyper::body::Frame::data)).boxed_unsync())
}

/// One event for each frame.
pub(super) fn events(frames: impl futures_util::Stream<Item = String> + Send + 'static) -> Response {
    let mut response = streamed(futures_util::StreamExt::map(frames, |frame| Ok(sse::event(&frame).into())));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(sse::CONTENT_TYPE));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(name: &'static str, value: &'static str) -> bool {
        stranger(&HeaderMap::from_iter([(name.parse().unwrap(), HeaderValue::from_static(value))]), true).is_none()
    }

    #[test]
    fn only_this_machines_pages_and_names_pass() {
        for origin in ["http://localhost:3000", "https://127.0.0.1", "http://[::1]:1", "http://app.localhost"] {
            assert!(admits("origin", origin), "{origin}");
        }
        for origin in ["null", "", "http://localhost.page.invalid", "http://127.0.0.1@page.invalid", "file:///"] {
            assert!(!admits("origin", origin), "{origin}");
        }
        assert!(admits("host", "localhost:1") && admits("host", "[::1]:1") && !admits("host", "page.invalid:1"));
    }
}
