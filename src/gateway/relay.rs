//! Carries a sandbox's TCP connection to another host.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use url::{Host, Url};

use super::Gateway;
use super::address::{AddressError, Reach, SystemDns};
use super::apt::AptMirror;
use super::forward::{self, NextHop};
use super::source::{authority, host_of, userinfo_authorization};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The head start that each address gets over the next, so that one dead route does not use up the time.
const STAGGER: Duration = Duration::from_millis(250);
const MAX_PROXY_REPLY_BYTES: usize = 16 * 1024;

/// Why a connection was not relayed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RelayRefusal {
    #[error("refused by the network policy: {0}")]
    Policy(String),
    #[error("refused by the network policy: {0}")]
    Private(String),
    #[error("unreachable: {0}")]
    Unreachable(String),
}

impl From<AddressError> for RelayRefusal {
    fn from(error: AddressError) -> RelayRefusal {
        match error {
            AddressError::Forbidden(_) => RelayRefusal::Private(error.to_string()),
            AddressError::Unresolved(_) => RelayRefusal::Unreachable(error.to_string()),
        }
    }
}

#[derive(Clone)]
pub(super) struct Target {
    pub host: Host,
    pub port: u16,
    /// An exact `allow` entry names it, and the user lets such entries lead anywhere.
    pub named: bool,
}

pub(super) async fn run(
    gateway: &Gateway,
    target: &Target,
    stream: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<(), RelayRefusal> {
    let (Target { host, port, .. }, upstream) = (target, gateway.0.npm.upstream());
    if let Some(mirror) = gateway.0.apt_mirror.as_ref().filter(|_| *port == 80 && AptMirror::stands_for(host)) {
        return forward::serve(upstream, NextHop::Mirror(mirror), stream).await;
    }
    let proxy = upstream.transport.proxies.select(host, *port, *port != 80);
    let proxy = proxy.map_err(|failure| RelayRefusal::Unreachable(failure.message))?;
    let mut stream = BufReader::new(stream);
    let mut joined = match &proxy {
        Some(proxy) => {
            within_reach(gateway, target, |reach| async move { Ok(reach.check_for_proxy(host, &SystemDns).await?) })
                .await?;
            if *port == 80 && stream.fill_buf().await.is_ok_and(forward::is_plain_http) {
                return forward::serve(upstream, NextHop::Proxy { proxy, host }, stream).await;
            }
            let name = format!("{host}:{port} through the proxy {}", authority(proxy));
            in_time(&name, tunnel(proxy, target)).await?
        }
        None => {
            let resolve = |reach: Reach| async move { Ok(reach.resolve(host, &SystemDns).await?) };
            let addresses = within_reach(gateway, target, resolve).await?;
            in_time(&format!("{host}:{port}"), connect_any(addresses, *port)).await?
        }
    };
    // Once joined, a reset is a matter between the two ends.
    let _ = tokio::io::copy_bidirectional(&mut stream, &mut joined).await;
    Ok(())
}

/// Applies the address policy, which the user's own registries are exempt from.
async fn within_reach<T, Check: Future<Output = Result<T, RelayRefusal>>>(
    gateway: &Gateway,
    target: &Target,
    check: impl Fn(Reach) -> Check,
) -> Result<T, RelayRefusal> {
    let checked =
        tokio::time::timeout(CONNECT_TIMEOUT, check(if target.named { Reach::Anywhere } else { Reach::Public }));
    match checked.await.map_err(|_| AddressError::Unresolved(target.host.clone()))? {
        // Checked last, because finding the user's registries can mean running a package manager.
        Err(RelayRefusal::Private(_)) if is_users_registry(gateway, target).await => check(Reach::Anywhere).await,
        outcome => outcome,
    }
}

async fn is_users_registry(gateway: &Gateway, target: &Target) -> bool {
    let is_target =
        |url: &Url| host_of(url).as_ref() == Some(&target.host) && url.port_or_known_default() == Some(target.port);
    gateway.0.npm.named_registries().await.iter().any(is_target)
        || gateway.0.pypi.index_url().await.is_ok_and(|url| is_target(&url))
}

async fn in_time(
    name: &str,
    connecting: impl Future<Output = io::Result<TcpStream>>,
) -> Result<TcpStream, RelayRefusal> {
    match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await {
        Ok(connected) => connected.map_err(|error| RelayRefusal::Unreachable(format!("{name}: {error}"))),
        Err(_) => Err(RelayRefusal::Unreachable(format!("{name} did not answer in {CONNECT_TIMEOUT:?}"))),
    }
}

async fn connect_any(addresses: Vec<IpAddr>, port: u16) -> io::Result<TcpStream> {
    let mut attempts = FuturesUnordered::new();
    for (turn, address) in (0..).zip(addresses) {
        attempts.push(async move {
            tokio::time::sleep(STAGGER * turn).await;
            TcpStream::connect((address, port)).await
        });
    }
    let mut last_error = io::ErrorKind::AddrNotAvailable.into();
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// Asks for the target by name, as proxies filter by name and may be alone in being able to resolve it.
async fn tunnel(proxy: &Url, Target { host, port, .. }: &Target) -> io::Result<TcpStream> {
    let (Some(proxy_host), Some(proxy_port), "http") = (host_of(proxy), proxy.port_or_known_default(), proxy.scheme())
    else {
        return Err(io::Error::other("only an http:// proxy can carry relays"));
    };
    let addresses = Reach::Anywhere.resolve(&proxy_host, &SystemDns).await.map_err(io::Error::other)?;
    let mut stream = connect_any(addresses, proxy_port).await?;
    let credential = userinfo_authorization(proxy).map(|value| format!("Proxy-Authorization: {value}\r\n"));
    let request =
        format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{}\r\n", credential.unwrap_or_default());
    stream.write_all(request.as_bytes()).await?;

    // A byte at a time, as whatever follows the reply belongs to the sandbox.
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") && !reply.ends_with(b"\n\n") {
        if reply.len() == MAX_PROXY_REPLY_BYTES {
            return Err(io::Error::other("its reply is too long"));
        }
        reply.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&reply).split_whitespace().nth(1).and_then(|status| status.parse::<u16>().ok()) {
        Some(200..=299) => Ok(stream),
        Some(status) => Err(io::Error::other(format!("it answered {status}"))),
        None => Err(io::Error::other("its reply is not HTTP")),
    }
}
