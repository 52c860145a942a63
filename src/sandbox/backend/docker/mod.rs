//! Sandboxes as Docker containers. Nothing outside this module knows bollard.

mod archive;
mod container;
mod discovery;
mod engine;
mod gaps;
mod inside;
mod login;
mod owner;
mod podman;
mod pull;
mod resources;
mod settings;
mod shell;

#[cfg(test)]
pub use self::container::failed_start;
use async_trait::async_trait;
pub use discovery::absence;
pub use engine::Engine;
pub use resources::EngineResources;
pub use settings::Purpose;
pub use shell::{OpenShell, Shell, Window};
use tokio::sync::OnceCell;

use super::confinement::INSTALLATION;
use super::{Abilities, Backend, BackendSettings, Browser, Capacity, HostName, Started, StoredHost, Supply};
use crate::support::cache::LastUse;
use crate::support::diagnostic::{Code, Diagnostic};

pub const DEFAULT_BASE_IMAGE: &str = "node:24-bookworm";
pub const IMAGE_REPOSITORY: &str = "dsh-test-host";

pub const ABILITIES: Abilities = Abilities { confines: true, has_procfs: true, has_shell: true, has_images: true };

pub(super) struct Docker {
    settings: BackendSettings,
    engine: OnceCell<Result<Engine, Diagnostic>>,
}

impl Docker {
    pub fn new(settings: BackendSettings) -> Self {
        Self { settings, engine: OnceCell::new() }
    }

    async fn engine(&self) -> Result<&Engine, Diagnostic> {
        let connect = async || Engine::connect(&self.settings.env).await.inspect(Engine::sweep);
        self.engine.get_or_init(connect).await.as_ref().map_err(Clone::clone)
    }

    fn connected(&self) -> Option<&Engine> {
        self.engine.get()?.as_ref().ok()
    }
}

#[async_trait(?Send)]
impl Backend for Docker {
    fn abilities(&self) -> Abilities {
        ABILITIES
    }

    async fn capacity(&self) -> Option<Capacity> {
        let engine = self.engine().await.ok()?;
        let sandboxes = engine.memory_bytes.checked_div(i64::from(self.settings.memory_mib) << 20)?;
        Some(Capacity { processors: engine.cpus.try_into().ok()?, sandboxes: sandboxes.try_into().ok()? })
    }

    async fn start(&self, host: &str) -> Result<Started, Diagnostic> {
        self.engine().await?.start(host, Purpose::Test { memory_mib: self.settings.memory_mib }).await
    }

    async fn finish(&self) {
        if let Some(engine) = self.connected() {
            engine.finish().await;
        }
    }

    async fn base(&self, Supply { announce, .. }: Supply<'_>) -> Result<String, Diagnostic> {
        let (engine, name) = (self.engine().await?, &self.settings.base_image);
        if let Some(image) = engine.image(name).await? {
            return Ok(image.id);
        }
        if !self.settings.offline {
            engine.pull(name, announce).await?;
        }
        let absent = || Code::EngineBaseImage.because(format!("the engine has no image {name}"));
        Ok(engine.image(name).await?.ok_or_else(absent)?.id)
    }

    /// The default image's tag moves on with Node's releases. An image that the user named is never replaced.
    async fn renew_base(&self, old: &str, too_old: Diagnostic, supply: Supply<'_>) -> Result<String, Diagnostic> {
        let announce = supply.announce;
        if self.settings.base_image != DEFAULT_BASE_IMAGE || self.settings.offline {
            return Err(too_old);
        }
        announce(&format!("{}, so {DEFAULT_BASE_IMAGE} is pulled again", too_old.message));
        let engine = self.engine().await?;
        if let Err(failure) = engine.pull(DEFAULT_BASE_IMAGE, announce).await {
            return Err(Diagnostic { message: format!("{}\n{}", too_old.message, failure.message), ..too_old });
        }
        engine.image(DEFAULT_BASE_IMAGE).await?.map(|new| new.id).filter(|new| new != old).ok_or(too_old)
    }

    fn browser(&self) -> Browser {
        Browser::InImage
    }

    fn installation(&self, _: &HostName) -> String {
        INSTALLATION.to_owned()
    }

    async fn find(&self, name: &HostName) -> Result<Option<StoredHost>, Diagnostic> {
        let image = self.engine().await?.image(&tag(name)).await?;
        Ok(image.and_then(|image| Some(StoredHost { id: image.id, description: image.facts? })))
    }

    async fn start_build(&self, _: &HostName, parent: &str) -> Result<Started, Diagnostic> {
        self.engine().await?.start(parent, Purpose::Build).await
    }

    async fn discard(&self, name: &HostName) {
        if let Some(engine) = self.connected() {
            engine.untag(&tag(name)).await;
        }
    }

    async fn evict(&self, last_use: &LastUse) -> usize {
        let Some(engine) = self.connected() else { return 0 };
        // A run with another cache directory shows only by its containers, and may need any image next.
        let Ok(EngineResources { images, at_work: 0, .. }) = engine.resources(IMAGE_REPOSITORY).await else { return 0 };
        let keyed =
            images.iter().filter_map(|image| Some((image.tag.rsplit_once('-')?.1.to_owned(), image.bytes, image)));
        last_use.evict(keyed, async |image| engine.release_image(image).await.is_ok()).await
    }

    fn describe(&self, base: &str, host: &str) -> Vec<(&'static str, String)> {
        vec![
            ("engine", self.connected().map(|engine| engine.version.clone()).unwrap_or_default()),
            ("baseImage", self.settings.base_image.clone()),
            ("baseImageId", base.to_owned()),
            ("hostImageId", host.to_owned()),
        ]
    }
}

/// The name of a host's image.
pub fn tag(HostName { label, key }: &HostName) -> String {
    format!("{IMAGE_REPOSITORY}:{:.69}-{key}", label.replace('+', "_"))
}
