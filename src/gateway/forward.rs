//! Reads a sandbox's plain HTTP, and sends each request on: to the user's proxy, or to their apt mirror.
//!
//! Proxies commonly refuse a tunnel to port 80, and expect such requests one by one.

use std::io;
use std::sync::OnceLock;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use url::{Host, Url};

use super::apt::AptMirror;
use super::relay::RelayRefusal;
use super::source::{authority, userinfo_authorization};
use super::upstream::{Upstream, root_cause};

/// These concern one connection, and are not passed on.
const HOP_HEADERS: [&str; 8] = [
    "connection",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
];

type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub(super) enum NextHop<'a> {
    /// Every request goes to `host`, whatever the request itself names.
    Proxy {
        proxy: &'a Url,
        host: &'a Host,
    },
    Mirror(&'a AptMirror),
}

/// Whether a connection's first bytes are a request that stays HTTP, as a WebSocket's does not.
pub(super) fn is_plain_http(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start).to_ascii_lowercase();
    let mut head = text.lines().take_while(|line| !line.is_empty());
    head.next().is_some_and(|line| line.contains(" http/1.")) && !head.any(|line| line.starts_with("upgrade:"))
}

/// Ends at the first request that does not get through, and says why it did not.
pub(super) async fn serve(
    upstream: &Upstream,
    next: NextHop<'_>,
    stream: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<(), RelayRefusal> {
    let refusal = OnceLock::new();
    let service = service_fn(|request| async {
        let (mut response, cause) = match next.send(upstream, request).await {
            Ok(answer) => {
                let cause = next.is_refusal(answer.status()).then(|| format!("it answered {}", answer.status()));
                (next.pass_on(answer), cause)
            }
            Err(cause) => (empty(StatusCode::BAD_GATEWAY), Some(cause)),
        };
        if let Some(cause) = cause {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            refusal.get_or_init(|| RelayRefusal::Unreachable(format!("{}: {cause}", next.name())));
        }
        Ok::<_, io::Error>(response)
    });
    // A client that hangs up or talks nonsense is no fault of the network.
    let _ = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(stream), service).await;
    refusal.into_inner().map_or(Ok(()), Err)
}

impl NextHop<'_> {
    async fn send(&self, upstream: &Upstream, request: Request<Incoming>) -> Result<reqwest::Response, String> {
        let (mut head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        // A proxy may answer TRACE with the request as it arrived, which holds the user's credential.
        if !path.starts_with('/') || matches!(head.method, Method::TRACE | Method::CONNECT) {
            return Err(format!("this {} request cannot be passed on", head.method));
        }
        match self {
            Self::Mirror(mirror) => mirror.get(upstream, path).await.map_err(|failure| failure.message),
            Self::Proxy { proxy, host } => {
                let client = upstream.client_behind(proxy).await.map_err(|failure| failure.message)?;
                remove_hop_headers(&mut head.headers);
                let request = client.request(head.method, format!("http://{host}{path}")).headers(head.headers);
                let sent = request.body(reqwest::Body::wrap(body)).send().await;
                sent.map_err(|error| root_cause(&error.without_url()).to_string())
            }
        }
    }

    /// A proxy's own refusals cannot be told from the same answers of the server behind it.
    fn is_refusal(&self, status: StatusCode) -> bool {
        match self {
            Self::Proxy { .. } => matches!(status.as_u16(), 403 | 407 | 502..=504),
            Self::Mirror(_) => !status.is_success(),
        }
    }

    fn pass_on(&self, mut answer: reqwest::Response) -> Response {
        let mut response = empty(answer.status());
        let has_credential = matches!(self, Self::Proxy { proxy, .. } if userinfo_authorization(proxy).is_some());
        // A proxy's error page may quote the request, with the credential.
        if !(has_credential && answer.status().as_u16() >= 400) {
            *response.headers_mut() = std::mem::take(answer.headers_mut());
            remove_hop_headers(response.headers_mut());
            let frames = answer.bytes_stream().map_ok(Frame::data).map_err(io::Error::other);
            *response.body_mut() = StreamBody::new(frames).boxed_unsync();
        }
        response
    }

    fn name(&self) -> String {
        match self {
            Self::Proxy { proxy, host } => format!("{host}:80 through the proxy {}", authority(proxy)),
            Self::Mirror(mirror) => format!("the apt mirror {}", mirror.name()),
        }
    }
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
}

fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}
