//! Provides hosts and their controls, each made once however many runs ask at the same time.

use std::path::PathBuf;
use std::time::SystemTime;

use super::cache::{Entry, key};
use super::recipe::{Installed, PNPM_VERSION, RECIPE_VERSION, Recipe};
use super::{Control, Layout, release};
use crate::evidence::{Evidence, unwritable};
use crate::finding::{Code, Problem};
use crate::gateway::Gateway;
use crate::sandbox::{Engine, Image, Purpose, kit_digest};
use crate::scenario::{Dsh, HostOrigin};
use crate::workbench::{Runner, Workbench};

pub const DEFAULT_BASE_IMAGE: &str = "node:24-bookworm";
pub const IMAGE_REPOSITORY: &str = "dsh-test-host";
const INSTALLATION_IN_IMAGE: &str = "/opt/dsh-test";

pub struct Hosts {
    pub runner: Runner,
    pub gateway: Gateway,
    pub cache_dir: PathBuf,
    pub base_image: String,
    pub offline: bool,
    pub memory_mib: u32,
    /// The text of a script that Node loads before the host.
    pub preload: Option<String>,
    /// The pnpm for `dsh plugin`, in place of the host's own choice.
    pub pnpm: Option<String>,
    /// A cached control with a failed proof is measured again if it is older than this.
    pub failed_proofs_since: SystemTime,
}

/// Where the work of making a host is logged and announced.
pub struct Preparation<'a> {
    pub evidence: &'a Evidence,
    pub announce: &'a dyn Fn(&str),
}

#[derive(Clone, Debug)]
pub struct Host {
    pub installed: Installed,
    /// The id of the image. For the local runner, the key of the installation.
    pub image: String,
    pub base_image: Option<String>,
    pub installation: String,
    pub has_browser: bool,
    pub was_cached: bool,
    /// Of its layers, the top one first.
    keys: Vec<String>,
}

impl Hosts {
    /// A host with its control. One from the cache that fails may be damaged, so it is built once more.
    pub async fn working_host(
        &self,
        wanted: &Dsh,
        with_browser: bool,
        profile: &str,
        preparation: &Preparation<'_>,
    ) -> Result<(Host, Control), Problem> {
        let host = self.host(wanted, with_browser, preparation).await?;
        match self.control(&host, profile, preparation).await {
            Err(problem)
                if host.was_cached
                    && !self.offline
                    && matches!(problem.code, Code::HostBootFailed | Code::EngineBaseImage) =>
            {
                (preparation.announce)("the cached host does not work, so it is installed again");
                self.discard(&host).await;
                let host = self.host(wanted, with_browser, preparation).await?;
                self.control(&host, profile, preparation).await.map(|control| (host, control))
            }
            control => control.map(|control| (host, control)),
        }
    }

    async fn host(&self, wanted: &Dsh, with_browser: bool, preparation: &Preparation<'_>) -> Result<Host, Problem> {
        let dsh = release::pin(&self.gateway, wanted).await?;
        let Runner::Docker(engine) = &self.runner else {
            return self.local_host(&dsh, with_browser, preparation).await;
        };
        let mut base = self.base(engine, preparation).await?;
        let host = match self.layer(engine, &dsh, &base.id, None, preparation).await {
            Err(problem) if problem.code == Code::HostNode => {
                base = self.renew_base(engine, &base, problem, preparation).await?;
                self.layer(engine, &dsh, &base.id, None, preparation).await?
            }
            host => host?,
        };
        let host =
            if with_browser { self.layer(engine, &dsh, &host.image, Some(&host), preparation).await? } else { host };
        Ok(Host { base_image: Some(base.id), ..host })
    }

    pub async fn control(&self, host: &Host, profile: &str, preparation: &Preparation<'_>) -> Result<Control, Problem> {
        let entry = Entry::new(&self.cache_dir, "controls", &self.control_key(host, profile));
        let cached = || entry.read().filter(|control: &Control| control.holds_since(self.failed_proofs_since));
        if let Some(control) = cached() {
            return Ok(control);
        }
        let _lock = entry.lock(|| (preparation.announce)("waiting for another run to boot the bare host")).await?;
        if let Some(control) = cached() {
            return Ok(control);
        }
        (preparation.announce)(&format!("booting the bare host on the {profile} profile, once"));
        let bench = self.open(host, &self.gateway, preparation.evidence).await?;
        let control = Control::measure(&bench, host, profile, self.preload.as_deref()).await;
        let control = bench.close_after(control).await?;
        if control.is_worth_caching() {
            entry.write(&control)?;
        }
        Ok(control)
    }

    /// The kit's digest covers the mend, which a wheel with a browser gets.
    pub(super) fn control_key(&self, host: &Host, profile: &str) -> String {
        let (has_browser, preload) = (host.has_browser.to_string(), self.preload.as_deref().unwrap_or_default());
        key(&[&host.image, profile, &has_browser, preload, &kit_digest(), env!("CONTROL_CODE_DIGEST")])
    }

    pub async fn open(&self, host: &Host, gateway: &Gateway, evidence: &Evidence) -> Result<Workbench, Problem> {
        let purpose = Purpose::Test { memory_mib: self.memory_mib };
        Workbench::open(&self.runner, &host.image, purpose, gateway, evidence).await
    }

    async fn discard(&self, host: &Host) {
        for key in &host.keys {
            match &self.runner {
                Runner::Docker(engine) => engine.untag(&tag(&host.installed.version, host.installed.from, key)).await,
                Runner::Local => Entry::new(&self.cache_dir, "hosts", key).remove(),
            }
        }
    }

    async fn base(&self, engine: &Engine, preparation: &Preparation<'_>) -> Result<Image, Problem> {
        let name = &self.base_image;
        if let Some(image) = engine.image(name).await? {
            return Ok(image);
        }
        if !self.offline {
            (preparation.announce)(&format!("pulling {name}"));
            engine.pull(name).await?;
        }
        engine
            .image(name)
            .await?
            .ok_or_else(|| Code::EngineBaseImage.because(format!("the engine has no image {name}")))
    }

    /// The default image's tag moves on with Node's releases. An image that the user named is never replaced.
    async fn renew_base(
        &self,
        engine: &Engine,
        old: &Image,
        too_old: Problem,
        preparation: &Preparation<'_>,
    ) -> Result<Image, Problem> {
        if self.base_image != DEFAULT_BASE_IMAGE || self.offline {
            return Err(too_old);
        }
        (preparation.announce)(&format!("{}, so {DEFAULT_BASE_IMAGE} is pulled again", too_old.message));
        if let Err(failure) = engine.pull(DEFAULT_BASE_IMAGE).await {
            return Err(Problem { message: format!("{}\n{}", too_old.message, failure.message), ..too_old });
        }
        engine.image(DEFAULT_BASE_IMAGE).await?.filter(|new| new.id != old.id).ok_or(too_old)
    }

    /// The host on top of the base image, or Chromium on top of `below`.
    async fn layer(
        &self,
        engine: &Engine,
        dsh: &Dsh,
        parent: &str,
        below: Option<&Host>,
        preparation: &Preparation<'_>,
    ) -> Result<Host, Problem> {
        let key = self.recipe_key(dsh, parent);
        let tag = tag(&dsh.version, dsh.from, &key);
        let find = async |was_cached| -> Result<Option<Host>, Problem> {
            Ok(engine.image(&tag).await?.and_then(|image| {
                Some(Host {
                    installed: serde_json::from_str(&image.facts?).ok()?,
                    image: image.id,
                    base_image: None,
                    installation: INSTALLATION_IN_IMAGE.to_owned(),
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
        let entry = Entry::new(&self.cache_dir, "hosts", &key);
        let _lock =
            entry.lock(|| (preparation.announce)(&format!("waiting for another run to install {what}"))).await?;
        if let Some(host) = find(true).await? {
            return Ok(host);
        }
        if dsh.from == HostOrigin::Npm && below.is_none() {
            release::find_on_npm(&self.gateway, &dsh.version).await?;
        }
        (preparation.announce)(&format!("installing {what} into an image, once"));
        let bench = Workbench::open(&self.runner, parent, Purpose::Build, &self.gateway, preparation.evidence).await?;
        let built = async {
            let installed = self.install(&bench, INSTALLATION_IN_IMAGE, dsh, below).await?;
            bench.sandbox.commit(&tag, &serde_json::to_string(&installed).unwrap_or_default()).await
        };
        let built = built.await;
        bench.close_after(built).await?;
        find(false)
            .await?
            .ok_or_else(|| Code::EngineFailed.because(format!("the image {tag} vanished as it was built")))
    }

    async fn local_host(&self, dsh: &Dsh, with_browser: bool, preparation: &Preparation<'_>) -> Result<Host, Problem> {
        let bench = Workbench::open(&self.runner, "", Purpose::Build, &self.gateway, preparation.evidence).await?;
        let runtime = &bench.sandbox.runtime;
        let key = self.recipe_key(dsh, &format!("{} {} {}", runtime.node, runtime.platform, runtime.arch));
        let (entry, folder) = (Entry::new(&self.cache_dir, "hosts", &key), self.cache_dir.join("hosts").join(&key));
        let installation = folder.to_string_lossy().into_owned();
        let installed = async {
            let _lock = entry.lock(|| (preparation.announce)("waiting for another run to install the host")).await?;
            if let Some(installed) = entry.read().filter(|_| folder.is_dir()) {
                return Ok((installed, true));
            }
            (preparation.announce)(&format!("installing DSH {dsh} into {installation}, once"));
            if folder.exists() {
                std::fs::remove_dir_all(&folder).map_err(|error| unwritable(&folder, &error))?;
            }
            let installed = self.install(&bench, &installation, dsh, None).await?;
            entry.write(&installed).map(|()| (installed, false))
        };
        let installed = installed.await;
        let (installed, was_cached) = bench.close_after(installed).await?;
        Ok(Host {
            installed,
            image: key.clone(),
            base_image: None,
            installation,
            has_browser: with_browser,
            was_cached,
            keys: vec![key],
        })
    }

    async fn install(
        &self,
        bench: &Workbench,
        installation: &str,
        dsh: &Dsh,
        below: Option<&Host>,
    ) -> Result<Installed, Problem> {
        let layout = Layout::new(bench, installation);
        layout.create(bench).await?;
        let recipe =
            Recipe { bench, gateway: &self.gateway, layout: &layout, installation, pnpm: self.pnpm.as_deref() };
        match below {
            Some(host) => recipe.install_chromium().await.map(|()| host.installed.clone()),
            None => recipe.install_host(dsh).await,
        }
    }

    fn recipe_key(&self, dsh: &Dsh, parent: &str) -> String {
        let chosen_pnpm = self.pnpm.as_deref().unwrap_or_default();
        key(&[&dsh.to_string(), parent, PNPM_VERSION, chosen_pnpm, &RECIPE_VERSION.to_string()])
    }
}

pub(super) fn tag(version: &str, from: HostOrigin, key: &str) -> String {
    let origin = match from {
        HostOrigin::Npm => "npm",
        HostOrigin::Pypi => "pypi",
    };
    let version: String = version.chars().take(64).map(|letter| if letter == '+' { '_' } else { letter }).collect();
    format!("{IMAGE_REPOSITORY}:{origin}-{version}-{key}")
}
