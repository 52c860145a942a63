//! A simulation for tests: sandboxes that run nothing, and answer with what a real one once said.

mod agent;
mod recording;
mod tap;

use std::sync::Arc;

use async_trait::async_trait;
pub use recording::{Answer, Recording, Then, Visit};
use serde_json::Value;
pub use tap::Tap;

use super::{Abilities, Backend, Browser, Handle, HostName, Started, StoredHost, Supply};
use crate::sandbox::protocol::Runtime;
use crate::support::diagnostic::Diagnostic;

/// Changes an answer before it is given. It also gets the request.
pub type Edit = Box<dyn Fn(&mut Answer, &Value) + Send + Sync>;

/// What every sandbox of a fake backend plays.
#[derive(Default)]
pub struct Script {
    pub recording: Recording,
    /// By the key of the answer, in which `*` may stand for the label.
    pub edits: Vec<(&'static str, Edit)>,
    /// What any download gives.
    pub tarball: Vec<u8>,
}

pub struct Fake(pub Arc<Script>);

struct NoHandle;

#[async_trait(?Send)]
impl Backend for Fake {
    fn abilities(&self) -> Abilities {
        Abilities { confines: true, has_procfs: true, has_shell: false, has_images: true }
    }

    async fn capacity(&self) -> Option<super::Capacity> {
        None
    }

    async fn start(&self, _: &str) -> Result<Started, Diagnostic> {
        let (connection, notices) = agent::FakeAgent::open(Arc::clone(&self.0));
        let [node, platform, arch, path] = ["v24.0.0", "linux", "x64", "/usr/bin"].map(str::to_owned);
        let (places, runtime) =
            (super::confinement::places(), Runtime { node, platform, arch, path, lacks: Vec::new() });
        Ok(Started { connection, notices, places, runtime, is_agent_shielded: true, handle: Box::new(NoHandle) })
    }

    async fn finish(&self) {}

    async fn base(&self, _: Supply<'_>) -> Result<String, Diagnostic> {
        Ok("base".to_owned())
    }

    fn browser(&self) -> Browser {
        Browser::InImage
    }

    fn installation(&self, _: &HostName) -> String {
        "/opt/host".to_owned()
    }

    /// Every host is the recorded one.
    async fn find(&self, _: &HostName) -> Result<Option<StoredHost>, Diagnostic> {
        Ok(self.0.recording.host.clone().map(|description| StoredHost { id: "recorded".to_owned(), description }))
    }

    async fn start_build(&self, _: &HostName, parent: &str) -> Result<Started, Diagnostic> {
        self.start(parent).await
    }

    async fn discard(&self, _: &HostName) {}

    fn describe(&self, _: &str, _: &str) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

#[async_trait(?Send)]
impl Handle for NoHandle {
    async fn store(&self, _: &HostName, _: &str) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn destroy(self: Box<Self>) -> Result<(), Diagnostic> {
        Ok(())
    }
}
