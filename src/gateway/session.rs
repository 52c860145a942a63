//! One sandbox's view of the gateway.

use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use url::Host;

use super::Gateway;
use super::access::{Access, parse_host};
use super::fault::{Failure, FaultKind, RegistryFault};
use super::npm::{Form, Need, Npm, PackageName, Packument};
use super::relay::{self, RelayRefusal, Target};
use super::server::{self, Resource};

/// A sandbox can ask for missing packages without end.
const MAX_FAULTS: usize = 4096;

/// Clones share their access, connections and faults.
#[derive(Clone)]
pub struct Session {
    gateway: Gateway,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    access: Access,
    connections: Vec<(Purpose, Weak<CancellationToken>)>,
    refreshed: Option<SystemTime>,
    served_unconfirmed: bool,
    faults: Vec<(Resource, RegistryFault)>,
}

enum Purpose {
    Registry,
    Relay(Target),
}

impl Purpose {
    fn is_admitted_by(&self, access: &Access) -> bool {
        match self {
            Purpose::Registry => access.opens_registry(),
            Purpose::Relay(Target { host, port, named }) => {
                access.ports_for(host).contains(port) && (!named || access.names(host, *port))
            }
        }
    }
}

impl State {
    /// The token is cancelled when the access no longer admits the connection.
    fn track(&mut self, purpose: Purpose) -> Arc<CancellationToken> {
        let token = Arc::new(CancellationToken::new());
        self.connections.retain(|(_, token)| token.strong_count() > 0);
        self.connections.push((purpose, Arc::downgrade(&token)));
        token
    }
}

impl Session {
    pub(super) fn new(gateway: Gateway) -> Session {
        Session { gateway, state: Arc::default() }
    }

    /// Also ends the open connections that `access` would not admit.
    pub fn set_access(&self, access: Access) {
        let mut state = self.state.lock();
        let ended = state.connections.extract_if(.., |(purpose, _)| !purpose.is_admitted_by(&access));
        ended.filter_map(|(_, token)| token.upgrade()).for_each(|token| token.cancel());
        state.access = access;
    }

    /// From now on, serves no metadata that the registry has not confirmed since this call.
    ///
    /// Returns whether any was served from the cache before, in which case a failed install is worth another try.
    pub fn refresh_metadata(&self) -> bool {
        let mut state = self.state.lock();
        state.refreshed = Some(SystemTime::now());
        std::mem::take(&mut state.served_unconfirmed)
    }

    /// The ports on which `host` may be relayed, judged by its name alone. None means that it is blocked.
    pub fn ports_for(&self, host: &str) -> Vec<u16> {
        let host = parse_host(host).filter(|_| !self.gateway.0.settings.offline);
        host.map(|host| self.state.lock().access.ports_for(&host)).unwrap_or_default()
    }

    /// Joins `stream` to `host:port` until both sides are done, or the access no longer admits it.
    pub async fn relay(
        &self,
        host: &str,
        port: u16,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(), RelayRefusal> {
        let host = parse_host(host).ok_or_else(|| RelayRefusal::Policy("not a valid host name".into()))?;
        let (target, ended) = self.admit(host, port)?;
        ended.run_until_cancelled(relay::run(&self.gateway, &target, stream)).await.unwrap_or(Ok(()))
    }

    fn admit(&self, host: Host, port: u16) -> Result<(Target, Arc<CancellationToken>), RelayRefusal> {
        if self.gateway.0.settings.offline {
            return Err(RelayRefusal::Policy("the run is offline".into()));
        }
        let mut state = self.state.lock();
        if !state.access.ports_for(&host).contains(&port) {
            return Err(RelayRefusal::Policy(format!("{host}:{port} is not allowed")));
        }
        let target =
            Target { named: self.gateway.0.settings.allow_private && state.access.names(&host, port), host, port };
        Ok((target.clone(), state.track(Purpose::Relay(target))))
    }

    /// Answers one HTTP/1.1 connection from a package manager in the sandbox.
    pub async fn serve_registry(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let ended = self.state.lock().track(Purpose::Registry);
        ended.run_until_cancelled(server::serve(self.clone(), stream)).await;
    }

    /// The faults met so far, less those that a later request overcame.
    pub fn faults(&self) -> Vec<RegistryFault> {
        self.state.lock().faults.iter().map(|(_, fault)| fault.clone()).collect()
    }

    /// Keeps only the faults that can explain a later command: it may need a package that an earlier one went without.
    pub fn begin_command(&self) {
        self.state.lock().faults.retain(|(_, fault)| !matches!(fault.kind, FaultKind::NotFound | FaultKind::Pending));
    }

    pub(super) fn registry_is_open(&self) -> bool {
        self.state.lock().access.opens_registry()
    }

    pub(super) fn npm(&self) -> &Npm {
        &self.gateway.0.npm
    }

    pub(super) async fn packument(
        &self,
        name: &PackageName,
        form: Form,
        holding: Option<&str>,
    ) -> Result<Packument, Failure> {
        let confirmed_since = self.state.lock().refreshed;
        let found = self.npm().packument(name, Need { form, holding, confirmed_since }).await?;
        self.state.lock().served_unconfirmed |= found.unconfirmed;
        Ok(found.packument)
    }

    /// Only the last outcome for each resource counts.
    pub(super) fn record(&self, resource: &Resource, failure: Option<&Failure>) {
        let mut state = self.state.lock();
        state.faults.retain(|(earlier, _)| earlier != resource);
        if let Some(failure) = failure.filter(|_| state.faults.len() < MAX_FAULTS) {
            let fault = failure.clone().about(resource.subject());
            state.faults.push((resource.clone(), fault));
        }
    }
}
