//! Wheels, found through an index's Simple API.

use std::fs;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use serde::Deserialize;
use url::Url;

use super::cache::Cache;
use super::config::{DefaultUrl, Manager, PipConfig};
use super::fault::{Failure, FaultKind};
use super::integrity::{Algorithm, Integrity};
use super::retry::with_retries;
use super::source::{Credential, Source, authority, decode, userinfo_authorization};
use super::upstream::{Request, Upstream};
use super::{Download, Settings};
use crate::support::cache::Section;

const ACCEPT: &str =
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.2, text/html; q=0.1";
const MAX_PAGE_BYTES: u64 = 16 << 20;
const VERSIONS_LISTED: usize = 30;

pub(super) struct Pypi {
    settings: Arc<Settings>,
    cache: Cache,
    config: OnceLock<PipConfig>,
    upstream: OnceLock<Upstream>,
    default_index: DefaultUrl,
}

struct Wheel {
    version: String,
    abi: String,
    platforms: String,
    url: Url,
    integrity: Option<Integrity>,
}

impl Pypi {
    pub fn new(settings: Arc<Settings>, cache: Cache) -> Pypi {
        let default_index = DefaultUrl::new(Manager::Pip);
        Pypi { settings, cache, config: OnceLock::new(), upstream: OnceLock::new(), default_index }
    }

    pub fn config(&self) -> &PipConfig {
        self.config.get_or_init(|| PipConfig::load(&self.settings.env))
    }

    fn upstream(&self) -> &Upstream {
        self.upstream
            .get_or_init(|| Upstream::new(self.config().transport(), self.settings.offline, self.cache.clone()))
    }

    pub async fn index_url(&self) -> Result<Url, Failure> {
        match self.config().index_url()? {
            Some(url) => Ok(url),
            None => self.default_index.get(&self.settings.env, &self.cache).await.cloned().ok_or_else(|| {
                Failure::configuration("no Python package index is configured, and pip gave none: set PIP_INDEX_URL")
            }),
        }
    }

    async fn source(&self) -> Result<Source, Failure> {
        let index = self.index_url().await?;
        // As with pip, an index's credential is for its whole origin: the files lie beside the pages, not below them.
        let credential = userinfo_authorization(&index)
            .map(|authorization| Credential { prefix: format!("//{}/", authority(&index)), authorization });
        Ok(Source::named_by_user(&index, Vec::from_iter(credential), &[]))
    }

    pub async fn check(&self, project: &str) -> Result<String, Failure> {
        let source = self.source().await?;
        self.list(&source, project).await.map(|_| authority(&source.base))
    }

    pub async fn wheel(&self, project: &str, version: &str, arch: &str) -> Result<Download, Failure> {
        let project =
            normalise(project).ok_or_else(|| Failure::new(FaultKind::NotFound, "not a valid project name"))?;
        let source = self.source().await?;

        // A published wheel does not change, so a note of its hash spares later runs the index.
        let note = self.cache.path_for(Section::Wheels, &source, &format!("{project}\n{version}\n{arch}"));
        let _claim = self.cache.claim(&note).await;
        if let Some(integrity) = tokio::fs::read_to_string(&note).await.ok().and_then(|sri| Integrity::from_sri(&sri))
            && let Some(stored) = self.cache.verified(&integrity).await?
        {
            return Ok(stored.download);
        }

        let wheels = self.list(&source, &project).await?;
        let wheel = choose(&wheels, version, arch)?;
        let integrity = wheel.integrity.as_ref().ok_or_else(|| {
            Failure::new(FaultKind::Corrupt, format!("{} lists no sha256 hash for the wheel", authority(&source.base)))
        })?;
        let download = self.upstream().file(&source, &wheel.url, integrity).await?.download;
        let sri = download.integrity.clone();
        self.cache.blocking(move |cache| cache.write(&note, &sri).map_err(|error| cache.failure(error))).await?;
        Ok(download)
    }

    async fn list(&self, source: &Source, project: &str) -> Result<Vec<Wheel>, Failure> {
        let url = Url::parse(&format!("{}{project}/", source.base))
            .map_err(|error| Failure::configuration(format!("the index's URL is unusable: {error}")))?;
        let request = Request { source, url: &url, accept: Some(ACCEPT), etag: None, max_bytes: MAX_PAGE_BYTES };
        with_retries(|| async {
            let fetched = self.upstream().fetch(&request).await?;
            let parse = move |cache: &Cache| {
                let page = fs::read(fetched.body.path()).map_err(|error| cache.failure(error))?;
                parse_page(&crate::support::text::decode(&page), &fetched.url).ok_or_else(|| {
                    Failure::transient(
                        FaultKind::Corrupt,
                        format!("{} sent a bad project page", authority(&fetched.url)),
                    )
                })
            };
            self.cache.blocking(parse).await
        })
        .await
    }
}

/// As PEP 503 has it.
fn normalise(project: &str) -> Option<String> {
    let words: Vec<_> = project.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    let valid = !words.is_empty() && words.iter().all(|word| word.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    valid.then(|| words.join("-").to_ascii_lowercase())
}

/// Mirrors label pages loosely, so the content decides between JSON and HTML.
fn parse_page(page: &str, page_url: &Url) -> Option<Vec<Wheel>> {
    #[derive(Deserialize)]
    struct Page {
        files: Vec<File>,
    }
    #[derive(Deserialize)]
    struct File {
        filename: String,
        url: String,
        #[serde(default)]
        hashes: Hashes,
    }
    #[derive(Default, Deserialize)]
    struct Hashes {
        sha256: Option<String>,
    }

    if page.trim_start().starts_with('<') {
        let links = Regex::new(r#"(?i)\shref\s*=\s*["']?([^"'\s>]+)"#).ok()?;
        let wheels = links.captures_iter(page).filter_map(|link| {
            let url = page_url.join(&link.get(1)?.as_str().replace("&amp;", "&").replace("&#43;", "+")).ok()?;
            Wheel::new(&decode(url.path_segments()?.next_back()?), url.clone(), None)
        });
        return Some(wheels.collect());
    }
    let files = serde_json::from_str::<Page>(page).ok()?.files.into_iter();
    let wheel = |file: File| Wheel::new(&file.filename, page_url.join(&file.url).ok()?, file.hashes.sha256.as_deref());
    Some(files.filter_map(wheel).collect())
}

impl Wheel {
    fn new(filename: &str, url: Url, sha256: Option<&str>) -> Option<Wheel> {
        let parts: Vec<_> = filename.strip_suffix(".whl")?.split('-').collect();
        let [_name, version, .., _python, abi, platforms] = parts.as_slice() else { return None };
        let sha256 = sha256.or_else(|| url.fragment()?.strip_prefix("sha256="));
        Some(Wheel {
            version: version.to_ascii_lowercase(),
            abi: (*abi).to_owned(),
            platforms: (*platforms).to_owned(),
            integrity: sha256.and_then(|hex| Integrity::from_hex(Algorithm::Sha256, hex)),
            url,
        })
    }

    fn runs_on(&self, arch: &str) -> bool {
        self.platforms.split('.').any(|tag| tag.starts_with("manylinux") && tag.ends_with(&format!("_{arch}")))
    }
}

fn choose<'a>(wheels: &'a [Wheel], version: &str, arch: &str) -> Result<&'a Wheel, Failure> {
    let usable = || wheels.iter().filter(|wheel| wheel.runs_on(arch));
    // One that is not tied to a Python ABI suits any sandbox.
    let matching = usable().filter(|wheel| wheel.version.eq_ignore_ascii_case(version));
    matching.min_by_key(|wheel| wheel.abi != "none").ok_or_else(|| {
        let mut versions: Vec<&str> = Vec::new();
        for wheel in usable().rev() {
            if versions.len() <= VERSIONS_LISTED && !versions.contains(&wheel.version.as_str()) {
                versions.push(&wheel.version);
            }
        }
        if let Some(overflow) = versions.get_mut(VERSIONS_LISTED) {
            *overflow = "...";
        }
        versions.reverse();
        let others = if versions.is_empty() { "none".to_owned() } else { versions.join(", ") };
        let message = format!("no manylinux {arch} wheel of this version; versions that have one: {others}");
        Failure::new(FaultKind::NotFound, message)
    })
}
