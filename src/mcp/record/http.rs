//! Records between HTTP clients and a Streamable HTTP server. No header is stored.

use std::io;

use bytes::Bytes;
use futures_util::stream;
use hyper::header::{HOST, HeaderValue, WWW_AUTHENTICATE};
use hyper::{HeaderMap, Request, StatusCode};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::tap::{Shared, Tap};
use super::{Recording, oauth};
use crate::mcp::INTERNAL_ERROR;
use crate::mcp::cassette::{Frame, error_text};
use crate::mcp::http::{self, Handler, Listener, Response};
use crate::mcp::target::{describe, http_client};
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
    /// The user's, which replace those of the client.
    headers: HeaderMap,
    shared: Shared,
}

impl Proxy {
    pub fn begin(mut recording: Recording, upstream: Url, headers: HeaderMap) -> Result<Self, Diagnostic> {
        let client = http_client(&upstream)?;
        recording.writer.begin()?;
        Ok(Self { client, upstream, headers, shared: Shared::new(recording) })
    }

    pub async fn serve(&self, listener: Listener, interrupted: &CancellationToken) {
        interrupted.run_until_cancelled(listener.serve(self.clone())).await;
        self.shared.state().is_ending = true;
    }

    /// For when every connection has been dropped. Returns whether something is missing from the cassette.
    pub fn finish(&self) -> bool {
        let state = &mut *self.shared.state();
        state.recording.finish(state.was_unreachable.then_some("the server could not be reached"));
        state.recording.has_gap
    }

    async fn forward(&self, request: Request<Bytes>, address: Url, id: &str) -> Result<reqwest::Response, Response> {
        let (head, body) = request.into_parts();
        match self.client.request(head.method, address).headers(forwarded(head.headers)).body(body).send().await {
            Ok(upstream) => Ok(upstream),
            Err(error) => {
                let cause = format!("the server cannot be reached: {}", describe(error));
                self.clone().refused(StatusCode::BAD_GATEWAY, cause.clone()).await;
                Err(http::json(StatusCode::BAD_GATEWAY, error_text(id, INTERNAL_ERROR, &cause, None)))
            }
        }
    }

    /// `own` is our origin, as the client has it.
    fn head_of(&self, upstream: &reqwest::Response, own: &str) -> (StatusCode, HeaderMap) {
        let mut headers = forwarded(upstream.headers().clone());
        for (_, value) in headers.iter_mut().filter(|(name, _)| *name == WWW_AUTHENTICATE) {
            let changed = value.to_str().ok().map(|it| oauth::with_own_metadata(it, &self.upstream, own));
            changed.and_then(|it| HeaderValue::from_str(&it).ok()).into_iter().for_each(|it| *value = it);
        }
        (upstream.status(), headers)
    }

    async fn sign_in(&self, request: Request<Bytes>, address: Url, own: &str) -> Result<Response, Response> {
        let upstream = self.forward(request, address.clone(), "null").await?;
        let head = self.head_of(&upstream, own);
        let body = upstream.bytes().await.map_err(|error| http::refusal(StatusCode::BAD_GATEWAY, &describe(error)))?;
        let changed =
            oauth::is_resource_metadata(&address).then(|| oauth::with_own_resource(&body, &self.upstream, own));
        Ok(with_head(http::whole(head.0, changed.flatten().map_or(body, Bytes::from)), head))
    }

    async fn record(&self, mut request: Request<Bytes>, own: &str) -> Result<Response, Response> {
        request.headers_mut().extend(self.headers.clone());
        let frame = Frame::parse(&decode(request.body()));
        let mut tap = Tap::new(&self.shared, frame.as_ref(), &request);
        let sent = self.forward(request, self.upstream.clone(), frame.as_ref().map_or("null", Frame::id)).await;
        let upstream = sent.inspect_err(|_| tap.fail())?;
        let head = self.head_of(&upstream, own);
        tap.see_head(head.0, &head.1);

        // With no length given, the client sees the end only after the tap has gone, and so has written.
        let pieces = stream::try_unfold((upstream, tap), async |(mut upstream, mut tap)| {
            let bytes = upstream.chunk().await.map_err(|error| io::Error::other(describe(error)));
            tap.see(bytes.as_ref().ok().and_then(Option::as_deref));
            Ok(bytes?.map(|bytes| (bytes, (upstream, tap))))
        });
        Ok(with_head(http::streamed(pieces), head))
    }
}

impl Handler for Proxy {
    async fn handle(self, request: Request<Bytes>) -> Response {
        let own = format!("http://{}", request.headers().get(HOST).and_then(|it| it.to_str().ok()).unwrap_or_default());
        let handled = match oauth::address(&self.upstream, request.uri()) {
            Some(address) => self.sign_in(request, address, &own).await,
            None => self.record(request, &own).await,
        };
        handled.unwrap_or_else(|refusal| refusal)
    }

    async fn refused(self, status: StatusCode, cause: String) {
        (self.shared.state().recording.warn)(&format!("answered HTTP {}: {cause}", status.as_u16()));
    }
}

fn forwarded(mut headers: HeaderMap) -> HeaderMap {
    NOT_FORWARDED.into_iter().for_each(|name| drop(headers.remove(name)));
    headers
}

fn with_head(mut response: Response, head: (StatusCode, HeaderMap)) -> Response {
    (*response.status_mut(), *response.headers_mut()) = head;
    response
}
