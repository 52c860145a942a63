//! Finds a host in the backend's store, or builds it there once, however many runs ask at the same time.

use std::path::PathBuf;
use std::rc::Rc;

use super::recipe::{Installed, Recipe, recipe_digest};
use super::{Layout, release};
use crate::gateway::Gateway;
use crate::report::evidence::Evidence;
use crate::sandbox::{Backend, HostName, Sandbox};
use crate::scenario::{Dsh, HostOrigin};
use crate::support::cache::{Entry, LastUse, Section, UNUSED_DAYS, key};
use crate::support::diagnostic::{Code, Diagnostic};

pub struct Hosts {
    pub backend: Rc<dyn Backend>,
    /// Serves the host's own packages.
    pub gateway: Gateway,
    pub cache_dir: PathBuf,
    /// The pnpm for `dsh plugin`, in place of the host's own choice.
    pub pnpm: Option<String>,
}

/// Where the work of making a host is logged and announced.
#[derive(Clone, Copy)]
pub struct Preparation<'a> {
    pub evidence: &'a Evidence,
    pub announce: &'a dyn Fn(&str),
}

#[derive(Clone, Debug)]
pub struct Host {
    pub installed: Installed,
    /// Its id in the backend's store.
    pub id: String,
    /// The id of what it is built on.
    pub base: String,
    pub installation: String,
    pub has_browser: bool,
    pub was_cached: bool,
    /// Of its layers, the top one first.
    keys: Vec<String>,
}

impl Hosts {
    pub async fn get(
        &self,
        wanted: &Dsh,
        with_browser: bool,
        preparation: Preparation<'_>,
    ) -> Result<Host, Diagnostic> {
        let base = self.backend.base(preparation.announce).await?;
        let dsh = release::pin(&self.gateway, wanted).await?;
        let host = match self.layer(&dsh, &base, None, preparation).await {
            Err(too_old) if too_old.code == Code::HostNode => {
                let base = self.backend.renew_base(&base, too_old, preparation.announce).await?;
                self.layer(&dsh, &base, None, preparation).await?
            }
            host => host?,
        };
        if with_browser && self.backend.abilities().has_images {
            return self.layer(&dsh, &host.base, Some(&host), preparation).await;
        }
        // Without images, Chromium is this machine's own.
        Ok(Host { has_browser: with_browser, ..host })
    }

    /// Starts a sandbox on the host. `gateway` serves the packages that are installed there.
    pub async fn open(&self, host: &Host, gateway: &Gateway, evidence: &Evidence) -> Result<Sandbox, Diagnostic> {
        Sandbox::open(self.backend.start(&host.id).await?, self.backend.abilities(), gateway, evidence).await
    }

    pub async fn discard(&self, host: &Host) {
        for key in &host.keys {
            self.backend.discard(&host_name(&host.installed.spec(), key)).await;
        }
    }

    /// The host on top of the base, or Chromium on top of `below`.
    async fn layer(
        &self,
        dsh: &Dsh,
        base: &str,
        below: Option<&Host>,
        preparation: Preparation<'_>,
    ) -> Result<Host, Diagnostic> {
        let parent = below.map_or(base, |host| &host.id);
        let key = key(&[&dsh.to_string(), parent, self.pnpm.as_deref().unwrap_or_default(), &recipe_digest()]);
        let name = host_name(dsh, &key);
        let last_use = LastUse::new(&self.cache_dir);
        last_use.note(&key).await;
        let find = async |was_cached| -> Result<Option<Host>, Diagnostic> {
            Ok(self.backend.find(&name).await?.and_then(|stored| {
                Some(Host {
                    installed: serde_json::from_str(&stored.description).ok()?,
                    id: stored.id,
                    base: base.to_owned(),
                    installation: self.backend.installation(&name),
                    has_browser: below.is_some(),
                    was_cached: was_cached && below.is_none_or(|host| host.was_cached),
                    keys: [&key].into_iter().chain(below.iter().flat_map(|host| &host.keys)).cloned().collect(),
                })
            }))
        };
        if let Some(host) = find(true).await? {
            return Ok(host);
        }
        let what = if below.is_some() { "Chromium".to_owned() } else { format!("DSH {dsh}") };
        let entry = Entry::new(&self.cache_dir, Section::Hosts, &key);
        let _lock =
            entry.lock(|| (preparation.announce)(&format!("waiting for another run to install {what}"))).await?;
        if let Some(host) = find(true).await? {
            return Ok(host);
        }
        if dsh.from == HostOrigin::Npm && below.is_none() {
            release::find_on_npm(&self.gateway, &dsh.version).await?;
        }
        if let evicted @ 1.. = self.backend.evict(&last_use).await {
            (preparation.announce)(&format!("removed cached hosts that were unused for {UNUSED_DAYS} days: {evicted}"));
        }
        let abilities = self.backend.abilities();
        let place = if abilities.has_images { "an image".to_owned() } else { self.backend.installation(&name) };
        (preparation.announce)(&format!("installing {what} into {place}, once"));
        let gateway = if below.is_some() { self.gateway.with_apt_mirror()? } else { self.gateway.clone() };
        let started = self.backend.start_build(&name, parent).await?;
        let sandbox = Sandbox::open(started, abilities, &gateway, preparation.evidence).await?;
        let built = self.build(&sandbox, &name, dsh, below).await;
        sandbox.close_after(built).await?;
        find(false).await?.ok_or_else(|| Code::EngineFailed.because(format!("{what} vanished as it was stored")))
    }

    async fn build(
        &self,
        sandbox: &Sandbox,
        name: &HostName,
        dsh: &Dsh,
        below: Option<&Host>,
    ) -> Result<(), Diagnostic> {
        let installation = &self.backend.installation(name);
        // The host's own add-ons may not compile under an unusual path.
        let layout = &Layout::new(sandbox, installation, &[]);
        layout.create(sandbox).await?;
        let recipe = Recipe { sandbox, gateway: &self.gateway, layout, installation, pnpm: self.pnpm.as_deref() };
        let installed = match below {
            Some(host) => recipe.install_chromium().await.map(|()| host.installed.clone()).map_err(about_chromium)?,
            None => recipe.install_host(dsh).await?,
        };
        sandbox.handle.store(name, &serde_json::json!(installed).to_string()).await
    }
}

/// The usual advice for an unreachable host is about a plugin's needs, and would not help here.
fn about_chromium(problem: Diagnostic) -> Diagnostic {
    match problem.code {
        Code::NetworkUnreachable => problem.after("Chromium cannot be installed: ").recoded(Code::HostBrowser),
        _ => problem,
    }
}

pub fn host_name(dsh: &Dsh, key: &str) -> HostName {
    let origin = match dsh.from {
        HostOrigin::Npm => "npm",
        HostOrigin::Pypi => "pypi",
    };
    HostName { label: format!("{origin}-{}", dsh.version), key: key.to_owned() }
}
