//! The only way out of a sandbox.
//!
//! A [`Gateway`] fetches packages with the user's mirror, proxy, trust store and tokens, and caches them. A
//! [`Session`] is what one sandbox may see of it: a read-only registry, and relays to the hosts that it is allowed.

mod access;
mod address;
mod apt;
mod cache;
mod config;
mod fault;
mod forward;
mod integrity;
mod mock;
mod npm;
mod pypi;
mod relay;
mod retry;
mod server;
mod session;
mod source;
mod upstream;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use access::Access;
pub use fault::{FaultKind, RegistryFault, registry_problem};
pub use mock::{Authority, Miss, Mocks};
pub use relay::RelayRefusal;
pub use session::Session;
pub use upstream::{install_tls, root_cause};

use apt::AptMirror;
use cache::Cache;
use npm::Npm;
use pypi::Pypi;

use crate::support::diagnostic::Diagnostic;

/// Everything that a gateway takes from its surroundings.
pub struct Settings {
    pub cache_dir: PathBuf,
    /// Answer from the cache alone, and relay nothing.
    pub offline: bool,
    /// Lets an exact `allow` entry lead to any address. A scenario alone must not, as a plugin can bring its own.
    pub allow_private: bool,
    /// Sends no npm registry a credential, so that a plugin can read only what anyone can.
    pub anonymous: bool,
    /// Where the plugin's own `.npmrc` is. That file is not trusted.
    pub project_dir: Option<PathBuf>,
    /// The process environment.
    pub env: BTreeMap<String, String>,
}

impl Settings {
    /// For DSH's own packages, which a plugin's settings must never choose.
    pub fn for_hosts(cache_dir: PathBuf, offline: bool, env: BTreeMap<String, String>) -> Self {
        Self { cache_dir, offline, allow_private: true, anonymous: false, project_dir: None, env }
    }
}

/// A verified file in the cache.
#[derive(Clone, Debug)]
pub struct Download {
    pub path: PathBuf,
    /// In Subresource Integrity form.
    pub integrity: String,
}

/// Fetches and caches packages. Clones share connections and downloads.
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

struct Shared {
    settings: Arc<Settings>,
    apt_mirror: Option<AptMirror>,
    npm: Npm,
    pypi: Pypi,
}

impl Gateway {
    /// Reads nothing: configuration, trust roots and clients are loaded on first need.
    pub fn new(settings: Settings) -> Gateway {
        Gateway::assemble(Arc::new(settings), None)
    }

    /// A gateway that sends requests for Debian's servers to the user's apt mirror, if they have named one.
    ///
    /// The mirror may be private and have a credential, so this is not for a sandbox that runs a plugin.
    pub fn with_apt_mirror(&self) -> Result<Gateway, Diagnostic> {
        Ok(Gateway::assemble(self.0.settings.clone(), AptMirror::parse(self.apt_setting())?))
    }

    fn assemble(settings: Arc<Settings>, apt_mirror: Option<AptMirror>) -> Gateway {
        let cache = Cache::new(settings.cache_dir.clone());
        let (npm, pypi) = (Npm::new(settings.clone(), cache.clone()), Pypi::new(settings.clone(), cache));
        Gateway(Arc::new(Shared { settings, apt_mirror, npm, pypi }))
    }

    fn apt_setting(&self) -> &str {
        self.0.settings.env.get(apt::VARIABLE).map_or("", |setting| setting.trim())
    }

    pub fn is_anonymous(&self) -> bool {
        self.0.settings.anonymous
    }

    /// Every credential in the settings for npm, pnpm, pip and apt and in proxy URLs, in each encoding it is known by.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = self.0.npm.config().secrets();
        secrets.extend(self.0.pypi.config().secrets());
        secrets.extend(apt::words(self.apt_setting()).flat_map(source::url_secrets));
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort();
        secrets.dedup();
        secrets
    }

    /// The full packument, less its readmes, as recent as `wanted` (a version or a dist-tag) needs it to be.
    ///
    /// A packument that still lacks `wanted` is returned all the same, so that the caller can say what there is.
    pub async fn npm_metadata(&self, name: &str, wanted: &str) -> Result<serde_json::Value, RegistryFault> {
        self.0.npm.document(name, wanted).await.map_err(|failure| failure.about(name))
    }

    /// The tarball of an exact version.
    pub async fn npm_tarball(&self, name: &str, version: &str) -> Result<Download, RegistryFault> {
        let stored = self.0.npm.tarball(name, version).await;
        stored.map(|stored| stored.download).map_err(|failure| failure.about(format!("{name}@{version}")))
    }

    /// The same, if it has this hash, whatever the registry says its hash is.
    #[cfg(target_os = "linux")]
    pub async fn pinned_npm_tarball(&self, name: &str, version: &str, sri: &str) -> Result<Download, RegistryFault> {
        let (download, pin) = (self.npm_tarball(name, version).await?, integrity::Integrity::from_sri(sri));
        // A download has been checked against the hash that it comes with.
        let is_same = |pin: integrity::Integrity| std::fs::File::open(&download.path).and_then(|it| pin.matches(it));
        if download.integrity == sri || pin.is_some_and(|pin| is_same(pin).unwrap_or(false)) {
            return Ok(download);
        }
        let failure = fault::Failure::new(FaultKind::Corrupt, "the registry's tarball is not the one that was pinned");
        Err(failure.about(format!("{name}@{version}")))
    }

    /// The manylinux wheel of a normalised PEP 440 version, for `x86_64` or `aarch64`.
    pub async fn pypi_wheel(&self, project: &str, version: &str, arch: &str) -> Result<Download, RegistryFault> {
        self.0.pypi.wheel(project, version, arch).await.map_err(|failure| failure.about(format!("{project}@{version}")))
    }

    /// The `host:port` of the registry, if it has this package's metadata. A cached copy counts.
    pub async fn check_npm(&self, name: &str) -> Result<String, RegistryFault> {
        self.0.npm.check(name).await.map_err(|failure| failure.about(name))
    }

    /// The `host:port` of the index, if it has this project's page.
    pub async fn check_pypi(&self, project: &str) -> Result<String, RegistryFault> {
        self.0.pypi.check(project).await.map_err(|failure| failure.about(project))
    }

    /// A view for one sandbox. It starts closed.
    pub fn session(&self) -> Session {
        Session::new(self.clone())
    }
}
