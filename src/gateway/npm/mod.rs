//! Packuments and tarballs, from the cache or from the user's registries.

mod name;
mod packument;
mod rewrite;
mod scanner;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use url::Url;

pub(super) use name::{PackageName, is_version_or_tag};
pub(super) use packument::Packument;
pub(super) use rewrite::with_origin;

use super::Settings;
use super::cache::{Cache, Stored};
use super::config::{DefaultUrl, Manager, NpmConfig};
use super::fault::{Failure, FaultKind};
use super::integrity::Integrity;
use super::retry::with_retries;
use super::source::{Source, authority};
use super::upstream::{Fetched, Request, Upstream};
use crate::support::cache::Section;
use rewrite::Tarball;

const FRESH_FOR: Duration = Duration::from_secs(5 * 60);
const MAX_PACKUMENT_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// Only what an install needs. It lacks `time`.
    Abbreviated,
    Full,
}

impl Form {
    fn accept(self) -> &'static str {
        match self {
            Form::Abbreviated => "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*",
            Form::Full => "application/json",
        }
    }
}

/// What a caller needs of a packument.
pub(super) struct Need<'a> {
    pub form: Form,
    /// A version or tag. A cached copy that lacks it is of no use.
    pub holding: Option<&'a str>,
    /// Accept no copy that the registry last confirmed before this, not even if it is unreachable.
    pub confirmed_since: Option<SystemTime>,
}

pub(super) struct Found {
    pub packument: Packument,
    /// The registry has not confirmed it for this request, so it may lag.
    pub unconfirmed: bool,
}

pub(super) struct Npm {
    settings: Arc<Settings>,
    cache: Cache,
    config: OnceLock<NpmConfig>,
    upstream: OnceLock<Upstream>,
    default_registry: DefaultUrl,
    sources_by_scope: Mutex<HashMap<Option<String>, Arc<Source>>>,
}

impl Npm {
    pub fn new(settings: Arc<Settings>, cache: Cache) -> Npm {
        Npm {
            settings,
            cache,
            config: OnceLock::new(),
            upstream: OnceLock::new(),
            default_registry: DefaultUrl::new(Manager::Npm),
            sources_by_scope: Mutex::default(),
        }
    }

    pub fn config(&self) -> &NpmConfig {
        self.config.get_or_init(|| NpmConfig::load(&self.settings.env, self.settings.project_dir.as_deref()))
    }

    pub fn upstream(&self) -> &Upstream {
        self.upstream
            .get_or_init(|| Upstream::new(self.config().transport(), self.settings.offline, self.cache.clone()))
    }

    pub async fn named_registries(&self) -> Vec<Url> {
        self.config().named_registries(self.default_for(None).await)
    }

    async fn default_for(&self, scope: Option<&str>) -> Option<&Url> {
        if !self.config().needs_default(scope) {
            return None;
        }
        self.default_registry.get(&self.settings.env, &self.cache).await
    }

    async fn source(&self, name: &PackageName) -> Result<Arc<Source>, Failure> {
        let key = name.scope().map(str::to_owned);
        if let Some(source) = self.sources_by_scope.lock().get(&key) {
            return Ok(source.clone());
        }
        let source = self.config().source(name.scope(), self.default_for(name.scope()).await)?;
        let source = Arc::new(if self.settings.anonymous { source.without_credentials() } else { source });
        self.sources_by_scope.lock().insert(key, source.clone());
        Ok(source)
    }

    pub async fn check(&self, name: &str) -> Result<String, Failure> {
        let name = parse_name(name)?;
        self.packument(&name, Need { form: Form::Abbreviated, holding: None, confirmed_since: None }).await?;
        Ok(authority(&self.source(&name).await?.base))
    }

    /// The full packument as a value, with tarball URLs below the registry's own.
    pub async fn document(&self, name: &str, wanted: &str) -> Result<serde_json::Value, Failure> {
        let name = parse_name(name)?;
        let source = self.source(&name).await?;
        let cached = self.cached(&self.path(&source, &name, Form::Full)).await?;
        let packument = match cached.filter(|packument| packument.index.versions.contains_key(wanted)) {
            Some(packument) => packument,
            None => {
                let need = Need { form: Form::Full, holding: Some(wanted), confirmed_since: None };
                self.packument(&name, need).await?.packument
            }
        };
        let parse = move |cache: &Cache| {
            let json = packument.read_json().map_err(|error| cache.failure(error))?;
            serde_json::from_slice(&with_origin(&json, source.base.as_str().trim_end_matches('/')))
                .map_err(|error| Failure::new(FaultKind::Corrupt, format!("the metadata is not usable JSON: {error}")))
        };
        self.cache.blocking(parse).await
    }

    pub async fn packument(&self, name: &PackageName, need: Need<'_>) -> Result<Found, Failure> {
        let asked = SystemTime::now();
        let since = asked.checked_sub(FRESH_FOR).max(need.confirmed_since).unwrap_or(asked);
        let holds = |packument: &Packument| need.holding.is_none_or(|wanted| packument.index.release(wanted).is_some());
        // One that was fetched while this request waited its turn is as good as it gets, whatever it holds.
        let suffices = |it: &Packument| it.confirmed_since(asked) || (holds(it) && it.confirmed_since(since));

        let source = self.source(name).await?;
        let path = self.path(&source, name, need.form);
        let _claim = self.cache.claim(&path).await;
        let mut same_form = self.cached(&path).await?;
        if let Some(packument) = same_form.take_if(|packument| suffices(packument)) {
            return Ok(Found { packument, unconfirmed: true });
        }
        let mut full = match need.form {
            Form::Abbreviated => self.cached(&self.path(&source, name, Form::Full)).await?,
            Form::Full => None,
        };
        if let Some(packument) = full.take_if(|packument| suffices(packument)) {
            return Ok(Found { packument, unconfirmed: true });
        }

        let etag = same_form.as_ref().and_then(|packument| packument.index.etag.as_deref());
        match self.download(&source, name, need.form, etag).await {
            Ok(downloaded) => {
                let packument = downloaded.or(same_form);
                let packument = packument.ok_or_else(|| self.cache.failure(io::ErrorKind::NotFound.into()))?;
                Ok(Found { packument, unconfirmed: false })
            }
            Err(failure) => {
                let stale_will_do = failure.kind == FaultKind::Offline
                    || (failure.kind == FaultKind::Unavailable && need.confirmed_since.is_none());
                let stale = same_form.into_iter().chain(full).filter(|packument| stale_will_do && holds(packument));
                let newest = stale.max_by_key(|packument| packument.confirmed);
                newest.map(|packument| Found { packument, unconfirmed: true }).ok_or(failure)
            }
        }
    }

    /// `None` if the copy with `etag` is still current.
    async fn download(
        &self,
        source: &Source,
        name: &PackageName,
        form: Form,
        etag: Option<&str>,
    ) -> Result<Option<Packument>, Failure> {
        let url = Url::parse(&format!("{}{}", source.base, name.as_str().replace('/', "%2f")))
            .map_err(|error| Failure::configuration(format!("the registry's URL is unusable: {error}")))?;
        let request = Request { source, url: &url, accept: Some(form.accept()), etag, max_bytes: MAX_PACKUMENT_BYTES };
        with_retries(|| async {
            let fetched = self.upstream().fetch(&request).await?;
            let (path, name) = (self.path(source, name, form), name.clone());
            self.cache.blocking(move |cache| keep(cache, &path, &name, fetched)).await
        })
        .await
    }

    pub async fn tarball(&self, name: &str, version: &str) -> Result<Stored, Failure> {
        let asked = SystemTime::now();
        let name = parse_name(name)?;
        let source = self.source(&name).await?;
        let mut refused = None;
        if let Some(tarball) = self.cached_tarball(&source, &name, version).await? {
            match self.fetch_tarball(&source, &tarball).await {
                // Old metadata may hold a URL that has expired, or the hash of a version that was published again.
                Err(failure)
                    if matches!(failure.kind, FaultKind::NotFound | FaultKind::Denied | FaultKind::Corrupt) =>
                {
                    refused = Some((tarball, failure));
                }
                outcome => return outcome,
            }
        }
        let need = Need { form: Form::Abbreviated, holding: Some(version), confirmed_since: Some(asked) };
        let current = self.packument(&name, need).await.map(|found| tarball_of(found.packument, version));
        match (current, refused) {
            (Ok(Some(current)), Some((tried, failure))) if current == tried => Err(failure),
            (Ok(Some(current)), _) => self.fetch_tarball(&source, &current).await,
            (Ok(None), _) => Err(no_such_version()),
            (Err(_), Some((_, failure))) | (Err(failure), None) => Err(failure),
        }
    }

    /// A published version does not change, so metadata of any age will do.
    async fn cached_tarball(
        &self,
        source: &Source,
        name: &PackageName,
        version: &str,
    ) -> Result<Option<Tarball>, Failure> {
        let mut paths = [Form::Abbreviated, Form::Full].map(|form| self.path(source, name, form));
        let version = version.to_owned();
        let find = move |_: &Cache| {
            paths.sort_by_cached_key(|path| path.metadata().and_then(|metadata| metadata.modified()).ok());
            Ok(paths.iter().rev().find_map(|path| tarball_of(Packument::open(path).ok()?, &version)))
        };
        self.cache.blocking(find).await
    }

    async fn fetch_tarball(&self, source: &Source, tarball: &Tarball) -> Result<Stored, Failure> {
        let lacks =
            |what| Failure::new(FaultKind::Corrupt, format!("{} lists no usable {what}", authority(&source.base)));
        let url = source.base.join(&tarball.url).map_err(|_| lacks("tarball URL"))?;
        let integrity = tarball.integrity.as_deref().and_then(Integrity::from_sri).ok_or_else(|| lacks("hash"))?;
        self.upstream().file(source, &url, &integrity).await
    }

    fn path(&self, source: &Source, name: &PackageName, form: Form) -> PathBuf {
        self.cache.path_for(Section::Packuments, source, &format!("{name}\n{}", form.accept()))
    }

    async fn cached(&self, path: &Path) -> Result<Option<Packument>, Failure> {
        let path = path.to_owned();
        self.cache.blocking(move |_| Ok(Packument::open(&path).ok())).await
    }
}

fn keep(cache: &Cache, path: &Path, name: &PackageName, fetched: Fetched) -> Result<Option<Packument>, Failure> {
    if fetched.unchanged {
        Packument::confirm(path);
        return Ok(None);
    }
    let server = authority(&fetched.url);
    Packument::store(cache, path, name, fetched).map(Some).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => {
            Failure::transient(FaultKind::Corrupt, format!("{server} sent bad metadata: {error}"))
        }
        _ => cache.failure(error),
    })
}

fn tarball_of(mut packument: Packument, version: &str) -> Option<Tarball> {
    packument.index.versions.remove(version)?.tarball
}

fn parse_name(name: &str) -> Result<PackageName, Failure> {
    PackageName::parse(name).ok_or_else(|| Failure::new(FaultKind::NotFound, "not a valid package name"))
}

pub(super) fn no_such_version() -> Failure {
    Failure::new(FaultKind::NotFound, "the registry has no such version")
}
