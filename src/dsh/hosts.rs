//! Finds a host in the backend's store, or builds it there once, however many runs ask at the same time.

use std::path::PathBuf;
use std::rc::Rc;

use serde_json::json;

use super::recipe::{Installed, Recipe, recipe_digest};
use super::{Layout, release};
use crate::gateway::Gateway;
use crate::report::evidence::Evidence;
use crate::sandbox::backend::StoredHost;
use crate::sandbox::{Backend, Browser, HostName, Sandbox, Supply};
use crate::scenario::{Dsh, HostOrigin};
use crate::support::cache::{Entry, LastUse, Section, key};
use crate::support::diagnostic::{Code, Diagnostic};

pub struct Hosts {
    pub backend: Rc<dyn Backend>,
    /// Serves the host's own packages.
    pub gateway: Gateway,
    pub cache_dir: PathBuf,
    /// The bytes that stored hosts may take.
    pub cache_limit: u64,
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
    /// `None` if no check needs one.
    pub browser: Option<Browser>,
    pub was_cached: bool,
    /// Its own, and that of the Chromium below it.
    names: Vec<HostName>,
}

/// What is installed in a sandbox, and then stored.
#[derive(Clone, Copy)]
enum Layer<'a> {
    Chromium,
    Dsh(&'a Dsh),
}

impl Host {
    pub fn has_browser(&self) -> bool {
        self.browser.as_ref().is_some_and(|browser| *browser != Browser::Absent)
    }
}

impl Hosts {
    pub async fn get(
        &self,
        wanted: &Dsh,
        with_browser: bool,
        preparation: Preparation<'_>,
    ) -> Result<Host, Diagnostic> {
        let supply = Supply { gateway: &self.gateway, announce: preparation.announce };
        let base = self.backend.base(supply).await?;
        let (dsh, browser) = (release::pin(&self.gateway, wanted).await?, with_browser.then(|| self.backend.browser()));
        match self.on(base.clone(), &dsh, browser.clone(), preparation).await {
            Err(too_old) if too_old.code == Code::HostNode => {
                self.on(self.backend.renew_base(&base, too_old, supply).await?, &dsh, browser, preparation).await
            }
            host => host,
        }
    }

    /// Starts a sandbox on the host. `gateway` serves the packages that are installed there.
    pub async fn open(&self, host: &Host, gateway: &Gateway, evidence: &Evidence) -> Result<Sandbox, Diagnostic> {
        Sandbox::open(self.backend.start(&host.id).await?, self.backend.abilities(), gateway, evidence).await
    }

    pub async fn discard(&self, host: &Host) {
        for name in &host.names {
            self.backend.discard(name).await;
        }
    }

    /// Where Chromium is in an image, it goes below the host, so that one copy serves all hosts.
    async fn on(
        &self,
        base: String,
        dsh: &Dsh,
        browser: Option<Browser>,
        preparation: Preparation<'_>,
    ) -> Result<Host, Diagnostic> {
        let chromium = (browser == Some(Browser::InImage))
            .then(|| HostName { label: "chromium".to_owned(), key: key(&[&base, &recipe_digest()]) });
        let (below, pnpm) = (chromium.as_ref().map_or(&base, |it| &it.key), self.pnpm.as_deref().unwrap_or_default());
        let name = host_name(dsh, &key(&[&dsh.to_string(), below, pnpm, &recipe_digest()]));
        let names: Vec<_> = [&name].into_iter().chain(&chromium).cloned().collect();
        for name in &names {
            self.last_use().note(&name.key).await;
        }
        let parent = async {
            if dsh.from == HostOrigin::Npm {
                release::find_on_npm(&self.gateway, &dsh.version).await?;
            }
            let Some(name) = &chromium else { return Ok(base.clone()) };
            Ok(self.find_or_build(name, Layer::Chromium, async { Ok(base.clone()) }, preparation).await?.0.id)
        };
        let (stored, was_cached) = self.find_or_build(&name, Layer::Dsh(dsh), parent, preparation).await?;
        let installed = serde_json::from_str(&stored.description)
            .map_err(|_| Code::EngineFailed.because(format!("DSH {dsh} was stored without its description")))?;
        let installation = self.backend.installation(&name);
        Ok(Host { installed, id: stored.id, base, installation, browser, was_cached, names })
    }

    /// Also returns whether it was there already. `parent` is awaited only if it was not.
    async fn find_or_build(
        &self,
        name: &HostName,
        layer: Layer<'_>,
        parent: impl Future<Output = Result<String, Diagnostic>>,
        Preparation { evidence, announce }: Preparation<'_>,
    ) -> Result<(StoredHost, bool), Diagnostic> {
        if let Some(stored) = self.backend.find(name).await? {
            return Ok((stored, true));
        }
        let (what, gateway) = match layer {
            Layer::Chromium => ("Chromium".to_owned(), self.gateway.with_apt_mirror()?),
            Layer::Dsh(dsh) => (format!("DSH {dsh}"), self.gateway.clone()),
        };
        let entry = Entry::new(&self.cache_dir, Section::Hosts, &name.key);
        let _lock = entry.lock(|| announce(&format!("waiting for another run to install {what}"))).await?;
        if let Some(stored) = self.backend.find(name).await? {
            return Ok((stored, true));
        }
        let parent = Box::pin(parent).await?;
        if let evicted @ 1.. = self.backend.evict(&self.last_use()).await {
            announce(&format!("removed cached hosts that were long unused, or past the size limit: {evicted}"));
        }
        let abilities = self.backend.abilities();
        announce(&format!(
            "installing {what} into {}, once",
            if abilities.has_images { "an image" } else { "the cache" }
        ));
        let started = self.backend.start_build(name, &parent).await?;
        let sandbox = Sandbox::open(started, abilities, &gateway, evidence).await?;
        let built = self.build(&sandbox, name, layer).await;
        sandbox.close_after(built).await?;
        let vanished = || Code::EngineFailed.because(format!("{what} vanished as it was stored"));
        Ok((self.backend.find(name).await?.ok_or_else(vanished)?, false))
    }

    async fn build(&self, sandbox: &Sandbox, name: &HostName, layer: Layer<'_>) -> Result<(), Diagnostic> {
        let installation = &self.backend.installation(name);
        // The host's own add-ons may not compile under an unusual path.
        let layout = &Layout::new(sandbox, installation, &[]);
        layout.create(sandbox).await?;
        let recipe = Recipe { sandbox, gateway: &self.gateway, layout, installation, pnpm: self.pnpm.as_deref() };
        let description = match layer {
            Layer::Chromium => recipe.install_chromium().await.map(|()| json!({})).map_err(about_chromium)?,
            Layer::Dsh(dsh) => json!(recipe.install_host(dsh).await?),
        };
        sandbox.handle.store(name, &description.to_string()).await
    }

    fn last_use(&self) -> LastUse {
        LastUse::new(&self.cache_dir, self.cache_limit)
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
    HostName { label: format!("{}-{}", dsh.from, dsh.version), key: key.to_owned() }
}
