//! HTTP requests to registries. Redirects are followed here, so that each hop gets its own checks and credentials.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{self, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use tempfile::NamedTempFile;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;
use url::{Host, Url};

use super::address::{AddressError, Reach, SystemDns};
use super::cache::{Cache, Stored};
use super::config::Transport;
use super::fault::{Failure, FaultKind};
use super::integrity::Integrity;
use super::relay::CONNECT_TIMEOUT;
use super::retry::with_retries;
use super::source::{Source, authority, host_of, is_http, userinfo_authorization, without_userinfo};

const MAX_REDIRECTS: usize = 10;
/// Each transfer holds buffers, so their number bounds the memory.
const TRANSFERS: usize = 16;
const BUFFER_BYTES: usize = 64 * 1024;
/// Keeps an endless body from filling the disk.
const MAX_FILE_BYTES: u64 = 2 << 30;

pub(super) struct Upstream {
    pub transport: Transport,
    offline: bool,
    cache: Cache,
    transfers: Semaphore,
    clients: Mutex<HashMap<Route, Client>>,
}

/// A client pools its connections, so one that was opened with a wider reach must not serve a narrower one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    reach: Reach,
    proxy: Option<Url>,
    tls: bool,
}

impl Route {
    /// The only host that such a client connects to is the user's proxy.
    fn through(proxy: Url, tls: bool) -> Route {
        Route { reach: Reach::Anywhere, tls: tls || proxy.scheme() == "https", proxy: Some(proxy) }
    }
}

pub(super) struct Request<'a> {
    pub source: &'a Source,
    pub url: &'a Url,
    /// The media types of a document. `None` asks for a file, byte for byte.
    pub accept: Option<&'a str>,
    pub etag: Option<&'a str>,
    pub max_bytes: u64,
}

pub(super) struct Fetched {
    pub body: NamedTempFile,
    /// After redirects.
    pub url: Url,
    pub etag: Option<String>,
    /// The request's ETag still holds, and the body is empty.
    pub unchanged: bool,
}

impl Upstream {
    pub fn new(transport: Transport, offline: bool, cache: Cache) -> Upstream {
        Upstream { transport, offline, cache, transfers: Semaphore::new(TRANSFERS), clients: Mutex::default() }
    }

    /// The file with this hash, from the cache or else from `url`.
    pub async fn file(&self, source: &Source, url: &Url, integrity: &Integrity) -> Result<Stored, Failure> {
        let _claim = self.cache.claim(&self.cache.file_path(integrity)).await;
        if let Some(stored) = self.cache.verified(integrity).await? {
            return Ok(stored);
        }
        let request = Request { source, url, accept: None, etag: None, max_bytes: MAX_FILE_BYTES };
        with_retries(|| async {
            let fetched = self.fetch(&request).await?;
            self.cache.admit(fetched.body, integrity).await?.ok_or_else(|| {
                let (server, hash) = (authority(&fetched.url), integrity.algorithm.name());
                Failure::transient(FaultKind::Corrupt, format!("{server} sent a file with the wrong {hash} hash"))
            })
        })
        .await
    }

    /// One try, streamed into a temporary file.
    pub async fn fetch(&self, request: &Request<'_>) -> Result<Fetched, Failure> {
        if self.offline {
            return Err(Failure::offline());
        }
        let _transfer = self.transfers.acquire().await;
        let response = self.follow(request).await?;
        let unchanged = response.status() == StatusCode::NOT_MODIFIED && request.etag.is_some();
        if response.status() != StatusCode::OK && !unchanged {
            return Err(status_failure(&response));
        }
        let (url, etag) = (response.url().clone(), header_text(&response, header::ETAG).map(str::to_owned));
        Ok(Fetched { body: self.save(response, request.max_bytes).await?, url, etag, unchanged })
    }

    /// One try, whatever its status.
    pub async fn follow(&self, request: &Request<'_>) -> Result<Response, Failure> {
        let mut url = request.url.clone();
        let mut left_origin = false;
        for _ in 0..=MAX_REDIRECTS {
            left_origin |= url.origin() != request.url.origin();
            let configured = request.source.authorization(&url).filter(|_| !left_origin).map(str::to_owned);
            let authorization = userinfo_authorization(&url).or(configured);
            url = without_userinfo(&url);
            let response = self.send(request, &url, authorization).await?;
            match header_text(&response, header::LOCATION).and_then(|location| url.join(location).ok()) {
                Some(next) if matches!(response.status().as_u16(), 301..=303 | 307 | 308) => url = next,
                _ => return Ok(response),
            }
        }
        Err(Failure::new(FaultKind::Unavailable, format!("{} redirects without end", authority(request.url))))
    }

    async fn send(&self, request: &Request<'_>, url: &Url, authorization: Option<String>) -> Result<Response, Failure> {
        let client = self.client(self.route(request.source, url).await?).await?;
        let mut builder = match request.accept {
            Some(accept) => client.get(url.clone()).header(header::ACCEPT, accept),
            None => client.get(url.clone()).header(header::ACCEPT_ENCODING, "identity"),
        };
        if let Some(etag) = request.etag {
            builder = builder.header(header::IF_NONE_MATCH, etag);
        }
        if let Some(authorization) = authorization {
            let mut value = HeaderValue::try_from(authorization).map_err(|_| {
                Failure::configuration(format!("the credential for {} is not valid in a header", authority(url)))
            })?;
            value.set_sensitive(true);
            builder = builder.header(header::AUTHORIZATION, value);
        }
        let sent = timeout(self.transport.stall, builder.send()).await.map_err(|_| self.stalled(url))?;
        sent.map_err(|error| connection_failure(url, &error.without_url()))
    }

    async fn route(&self, source: &Source, url: &Url) -> Result<Route, Failure> {
        let (Some(host), Some(port), true) = (host_of(url), url.port_or_known_default(), is_http(url)) else {
            let message = format!("{} gave a URL that is not HTTP", authority(&source.base));
            return Err(Failure::new(FaultKind::Corrupt, message));
        };
        let reach = source.reach(url, self.transport.verifies_certificates);
        let tls = url.scheme() == "https";
        if let Some(proxy) = self.transport.proxies.select(&host, port, tls)? {
            reach.check_for_proxy(&host, &SystemDns).await.map_err(|error| address_failure(&error))?;
            return Ok(Route::through(proxy, tls));
        }
        // The client consults its resolver only for names.
        if !matches!(host, Host::Domain(_)) {
            reach.resolve(&host, &SystemDns).await.map_err(|error| address_failure(&error))?;
        }
        Ok(Route { reach, proxy: None, tls })
    }

    /// For plain HTTP to hosts that the caller has checked.
    pub async fn client_behind(&self, proxy: &Url) -> Result<Client, Failure> {
        self.client(Route::through(proxy.clone(), false)).await
    }

    async fn client(&self, route: Route) -> Result<Client, Failure> {
        let mut clients = self.clients.lock().await;
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let (transport, key) = (self.transport.clone(), route.clone());
        let client = self.cache.blocking(move |_| build_client(&transport, route)).await?;
        clients.insert(key, client.clone());
        Ok(client)
    }

    async fn save(&self, mut response: Response, max_bytes: u64) -> Result<NamedTempFile, Failure> {
        let url = response.url().clone();
        let unwritable = |error| self.cache.failure(error);
        let body = self.cache.blocking(|cache| cache.temporary().map_err(|error| cache.failure(error))).await?;
        let mut file = tokio::fs::File::from_std(body.as_file().try_clone().map_err(unwritable)?);
        file.set_max_buf_size(BUFFER_BYTES);
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
        let mut room = max_bytes;
        loop {
            let chunk = timeout(self.transport.stall, response.chunk()).await.map_err(|_| self.stalled(&url))?;
            let chunk = chunk.map_err(|_| {
                Failure::transient(FaultKind::Corrupt, format!("{} sent a truncated or damaged body", authority(&url)))
            })?;
            let Some(chunk) = chunk else { break };
            room = room.checked_sub(chunk.len() as u64).ok_or_else(|| {
                Failure::new(FaultKind::Corrupt, format!("{} sent more than {} MiB", authority(&url), max_bytes >> 20))
            })?;
            writer.write_all(&chunk).await.map_err(unwritable)?;
        }
        writer.flush().await.map_err(unwritable)?;
        Ok(body)
    }

    fn stalled(&self, url: &Url) -> Failure {
        let message = format!("{} sent nothing for {:?}", authority(url), self.transport.stall);
        Failure::transient(FaultKind::Unavailable, message)
    }
}

/// Must come before any HTTP client is built.
pub fn install_tls() {
    // This fails only if a provider is installed already.
    let _ = tls_provider().install_default();
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider is far harder to build")]
pub(super) fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn build_client(transport: &Transport, route: Route) -> Result<Client, Failure> {
    install_tls();
    let unusable = |error: reqwest::Error| {
        Failure::configuration(format!("unusable certificate or proxy settings: {}", root_cause(&error.without_url())))
    };
    let mut builder = Client::builder()
        .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .dns_resolver(CheckedResolver(route.reach))
        .connect_timeout(transport.stall.max(CONNECT_TIMEOUT))
        .no_proxy();
    if let Some(proxy) = route.proxy {
        builder = builder.proxy(reqwest::Proxy::all(proxy).map_err(unusable)?);
    }
    builder = if route.tls {
        builder
            .tls_certs_merge(transport.extra_roots()?)
            .tls_danger_accept_invalid_certs(!transport.verifies_certificates)
    } else {
        // Plain HTTP has to work on a machine that has no trust store.
        builder.tls_certs_only([])
    };
    builder.build().map_err(unusable)
}

/// Hands the client only those addresses that the policy admits.
struct CheckedResolver(Reach);

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (reach, host) = (self.0.clone(), Host::Domain(name.as_str().to_owned()));
        Box::pin(async move {
            let addresses = reach.resolve(&host, &SystemDns).await?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

fn header_text(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn status_failure(response: &Response) -> Failure {
    let message = format!("{} answered {}", authority(response.url()), response.status());
    match response.status().as_u16() {
        404 | 410 => Failure::new(FaultKind::NotFound, message),
        401 | 403 | 407 => Failure::new(FaultKind::Denied, message),
        408 | 429 | 500.. => {
            let asked = header_text(response, header::RETRY_AFTER).and_then(parse_retry_after);
            Failure { kind: FaultKind::Unavailable, message, retry_after: Some(asked.unwrap_or_default()) }
        }
        _ => Failure::new(FaultKind::Unavailable, message),
    }
}

fn parse_retry_after(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = chrono::DateTime::parse_from_rfc2822(text).ok()?;
        date.signed_duration_since(chrono::Utc::now()).to_std().ok()
    })
}

fn connection_failure(url: &Url, error: &reqwest::Error) -> Failure {
    let cause = root_cause(error);
    match cause.downcast_ref() {
        Some(refused) => address_failure(refused),
        None => Failure::transient(FaultKind::Unavailable, format!("cannot reach {}: {cause}", authority(url))),
    }
}

fn address_failure(error: &AddressError) -> Failure {
    match error {
        AddressError::Forbidden(_) => Failure::configuration(error.to_string()),
        AddressError::Unresolved(_) => Failure::transient(FaultKind::Unavailable, error.to_string()),
    }
}

pub fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
