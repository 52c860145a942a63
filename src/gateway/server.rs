//! The read-only registry that a sandbox sees.
//!
//! Nothing of a request goes upstream but a validated package name, and nothing of an upstream's headers or error
//! bodies comes back.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_util::io::ReaderStream;

use super::fault::{Failure, FaultKind};
use super::npm::{Form, PackageName, is_version_or_tag, no_such_version, with_origin};
use super::session::Session;
use super::source::decode;

const CHUNK_BYTES: usize = 64 * 1024;
/// A request that takes longer counts as a fault until it is answered.
const SLOW: Duration = Duration::from_secs(2);
const JSON: &str = "application/json";

type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Resource {
    Packument(PackageName),
    Manifest { name: PackageName, version_or_tag: String },
    Tarball { name: PackageName, version: String },
}

impl Resource {
    fn parse(path: &str) -> Option<Resource> {
        let path = decode(path.strip_prefix('/')?);
        let segments: Vec<_> = path.split('/').collect();
        let (name, rest) = segments.split_at_checked(if path.starts_with('@') { 2 } else { 1 })?;
        let name = PackageName::parse(&name.join("/"))?;
        let file = match *rest {
            [] | [""] => return Some(Resource::Packument(name)),
            [wanted] if is_version_or_tag(wanted) => {
                return Some(Resource::Manifest { name, version_or_tag: wanted.to_owned() });
            }
            ["-", file] => file,
            // Lockfiles made against some registries repeat the scope.
            ["-", scope, file] if name.scope() == Some(scope) => file,
            _ => return None,
        };
        let version = file.strip_prefix(name.basename())?.strip_prefix('-')?.strip_suffix(".tgz")?;
        is_version_or_tag(version).then(|| Resource::Tarball { name, version: version.to_owned() })
    }

    pub fn subject(&self) -> String {
        match self {
            Resource::Packument(name) => name.to_string(),
            Resource::Manifest { name, version_or_tag: version } | Resource::Tarball { name, version } => {
                format!("{name}@{version}")
            }
        }
    }
}

pub(super) async fn serve(session: Session, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
    let service = service_fn(move |request: Request<_>| {
        let (session, head) = (session.clone(), request.into_parts().0);
        async move { Ok::<_, Infallible>(respond(&session, &head).await) }
    });
    // A client that hangs up or talks nonsense is no fault of the registry.
    let _ = http1::Builder::new()
        .half_close(true)
        .max_buf_size(CHUNK_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

async fn respond(session: &Session, request: &Parts) -> Response {
    if !session.registry_is_open() {
        return error(StatusCode::FORBIDDEN, "the registry is open only while packing and installing");
    }
    if !matches!(request.method, Method::GET | Method::HEAD) {
        let mut response = error(StatusCode::METHOD_NOT_ALLOWED, "the registry is read-only");
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let Some(resource) = Resource::parse(request.uri.path()) else {
        return error(StatusCode::NOT_FOUND, "only package metadata and tarballs are served");
    };
    let Some(origin) = origin(request) else {
        return error(StatusCode::BAD_REQUEST, "the Host header is missing or invalid");
    };
    let mut fetching = pin!(fetch(session, &resource, form(request), origin));
    let outcome = match tokio::time::timeout(SLOW, &mut fetching).await {
        Ok(outcome) => outcome,
        Err(_) => {
            let waiting = Failure::new(FaultKind::Pending, "the registry had not sent it when the command ended");
            session.record(&resource, Some(&waiting));
            fetching.await
        }
    };
    session.record(&resource, outcome.as_ref().err());
    // Package managers would retry a 5xx or a 429 for minutes, and the gateway has retried already.
    outcome.unwrap_or_else(|failure| match failure.kind {
        FaultKind::NotFound => error(StatusCode::NOT_FOUND, "not found"),
        FaultKind::Denied => error(StatusCode::FORBIDDEN, "the upstream registry denied access"),
        _ => error(StatusCode::FAILED_DEPENDENCY, "the gateway could not get this from the upstream registry"),
    })
}

/// It is spliced into JSON, so it must need no escaping.
fn origin(request: &Parts) -> Option<String> {
    let host = request.headers.get(header::HOST)?.to_str().ok()?;
    let plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte));
    (plain && (1..=260).contains(&host.len())).then(|| format!("http://{host}"))
}

/// Clients list their preference first, and leave the abbreviated form out when they need `time`.
fn form(request: &Parts) -> Form {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if accept.starts_with("application/vnd.npm.install-v1+json") { Form::Abbreviated } else { Form::Full }
}

async fn fetch(session: &Session, resource: &Resource, form: Form, origin: String) -> Result<Response, Failure> {
    match resource {
        Resource::Packument(name) => {
            let packument = session.packument(name, form, None).await?;
            metadata(packument.file, 0, packument.length, origin)
        }
        Resource::Manifest { name, version_or_tag } => {
            let packument = session.packument(name, Form::Full, Some(version_or_tag)).await?;
            let release = packument.index.release(version_or_tag).ok_or_else(no_such_version)?;
            metadata(packument.file, release.offset, release.length, origin)
        }
        Resource::Tarball { name, version } => {
            let stored = session.npm().tarball(name.as_str(), version).await?;
            let mut response = streamed("application/octet-stream", read(stored.file, 0, stored.length)?);
            response.headers_mut().insert(header::CONTENT_LENGTH, stored.length.into());
            Ok(response)
        }
    }
}

fn metadata(file: File, offset: u64, length: u64, origin: String) -> Result<Response, Failure> {
    Ok(streamed(JSON, read(file, offset, length)?.map_ok(move |piece| with_origin(&piece, &origin).into())))
}

fn read(mut file: File, offset: u64, length: u64) -> Result<impl Stream<Item = io::Result<Bytes>>, Failure> {
    file.seek(SeekFrom::Start(offset))
        .map_err(|error| Failure::new(FaultKind::Cache, format!("cannot read the cache: {error}")))?;
    Ok(ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(length), CHUNK_BYTES))
}

fn streamed(content_type: &'static str, chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    let mut response = Response::new(StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn error(status: StatusCode, message: &str) -> Response {
    let body = Full::from(serde_json::json!({ "error": message }).to_string());
    let mut response = Response::new(body.map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
