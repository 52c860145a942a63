//! The bridge over Streamable HTTP.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, StatusCode};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use sha2::{Digest, Sha256};

use super::server::Server;
use crate::mcp::http::{self, Handler, Response};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::environment;

const TOKEN_VARIABLE: &str = "DSH_TEST_BRIDGE_TOKEN";
const SHORTEST_TOKEN: usize = 16;

#[derive(Clone)]
pub struct Endpoint {
    service: StreamableHttpService<Server, LocalSessionManager>,
    /// Hashes are compared, so that the time it takes says nothing of the token.
    token_hash: Option<[u8; 32]>,
}

pub fn token() -> Option<String> {
    environment().remove(TOKEN_VARIABLE).filter(|token| !token.is_empty())
}

pub fn check_token(is_loopback: bool, token: Option<&str>) -> Result<(), Diagnostic> {
    let cause = match token {
        None if !is_loopback => "an address that is not loopback needs a bearer token",
        Some(token) if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            "the bearer token is too short, or is not printable ASCII"
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::input(cause, format!("set {TOKEN_VARIABLE} to {SHORTEST_TOKEN} or more random letters and digits")))
}

impl Endpoint {
    /// `is_loopback` is whether only this machine can reach it.
    pub fn new(server: Server, is_loopback: bool, token: Option<&str>) -> Result<Self, Diagnostic> {
        check_token(is_loopback, token)?;
        // The listener checks Host and Origin, as it does for the other servers.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
        let service = StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
        Ok(Self { service, token_hash: token.map(|token| Sha256::digest(token).into()) })
    }

    fn is_authorised(&self, request: &Request<Bytes>) -> bool {
        let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let given = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        self.token_hash.is_none() || self.token_hash == given.map(|token| Sha256::digest(token).into())
    }
}

impl Handler for Endpoint {
    const MAX_BODY_BYTES: usize = 4 << 20;

    async fn handle(self, request: Request<Bytes>) -> Response {
        if !self.is_authorised(&request) {
            let mut response =
                http::refusal(StatusCode::UNAUTHORIZED, "send the bridge's token as Authorization: Bearer");
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        }
        if request.uri().path() != http::PATH {
            return http::refusal(StatusCode::NOT_FOUND, &format!("the endpoint is {}", http::PATH));
        }
        let is_delete = request.method() == Method::DELETE;
        let mut response = self.service.handle(request.map(Full::new)).await;
        // The Python client takes a 202 for a failure to end its session.
        if is_delete && response.status() == StatusCode::ACCEPTED {
            *response.status_mut() = StatusCode::OK;
        }
        response.map(|body| body.map_err(|never| match never {}).boxed_unsync())
    }
}
