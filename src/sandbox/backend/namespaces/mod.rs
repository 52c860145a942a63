//! The embedded sandbox: this binary confines the agent in Linux namespaces, with no daemon and no root.
//!
//! `inside` is the code that runs as the sandbox's own first processes. All else here runs in `dsh-test` itself.

mod inside;
mod launch;
mod node;
mod protocol;
mod system;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
pub use inside::enter;
use serde::{Deserialize, Serialize};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use tokio_util::task::TaskTracker;

use self::launch::Launch;
use self::node::Node;
use self::protocol::{Share, Spec};
use self::system::Chromium;
use super::confinement::{BUILD_MIB, INSTALLATION};
use super::{Abilities, Backend, BackendSettings, Browser, Capacity, HostName, Started, StoredHost, Supply, folders};
use crate::sandbox::programs::USUAL_PROGRAMS;
use crate::sandbox::{Agent, Command};
use crate::support::cache::{Entry, Folder, LastUse, Section};
use crate::support::diagnostic::{Code, Diagnostic};

pub struct Namespaces {
    settings: BackendSettings,
    chromium: OnceCell<Option<Chromium>>,
    /// By the ids that `base` has given out.
    nodes: RefCell<HashMap<String, Node>>,
    /// The Node of each host that `find` has found, by the host's id.
    hosts: RefCell<HashMap<String, Node>>,
    /// One task for each sandbox, which ends when the sandbox is gone.
    sandboxes: TaskTracker,
}

/// What a host's folder is sealed with.
#[derive(Serialize, Deserialize)]
struct Built {
    node: Node,
    description: String,
}

impl Namespaces {
    pub fn new(settings: BackendSettings) -> Self {
        let (nodes, hosts) = Default::default();
        Self { settings, chromium: OnceCell::new(), nodes, hosts, sandboxes: TaskTracker::new() }
    }

    fn chromium(&self) -> Option<&Chromium> {
        self.chromium.get_or_init(Chromium::find).as_ref()
    }

    /// With no host, and no limit on memory.
    fn launch(&self, node: &Node) -> Launch<'_> {
        let mut spec = Spec {
            shares: node.shares.clone(),
            links: node.links().collect(),
            hidden: system::private_paths(&self.settings),
            home: self.settings.home_name.clone(),
            disk_mib: BUILD_MIB,
            memory_mib: None,
        };
        self.chromium().inspect(|chromium| chromium.add_to(&mut spec));
        Launch { spec, build: None, sandboxes: &self.sandboxes }
    }

    /// Whether this system lets a sandbox be made. It needs no Node, and writes nothing.
    pub async fn try_out(&self) -> Result<(), Diagnostic> {
        system::check_kernel()?;
        match self.launch(&Node::default()).start().await {
            Err(problem) if problem.code != Code::EngineBaseImage => Err(problem),
            _ => Ok(()),
        }
    }

    /// Those of the usual programs that a sandbox would not find.
    pub fn lacks(&self) -> Vec<&'static str> {
        USUAL_PROGRAMS.into_iter().filter(|name| system::find_program(name).is_none()).collect()
    }

    /// Whether this machine's own Node and npm start with the rest of its files hidden. It is tried once.
    async fn can_run(&self, node: &Node) -> Result<bool, Diagnostic> {
        let entry = Entry::new(&self.settings.cache_dir, Section::Runtimes, &node.id);
        if entry.read() == Some(true) {
            return Ok(true);
        }
        let started = match self.launch(node).start().await {
            Err(problem) if problem.code == Code::EngineBaseImage => return Ok(false),
            started => started?,
        };
        let argv = ["npm", "--version"].map(str::to_owned).to_vec();
        let command = Command { argv, cwd: started.places.work, ..Command::default() };
        let works = Agent(started.connection).spawn("try-npm", &command).exit.await.is_ok_and(|it| it.is_success());
        started.handle.destroy().await?;
        entry.write(&works).map(|()| works)
    }

    fn offer(&self, node: Node) -> String {
        let id = node.id.clone();
        self.nodes.borrow_mut().insert(id.clone(), node);
        id
    }

    fn known(table: &RefCell<HashMap<String, Node>>, id: &str) -> Result<Node, Diagnostic> {
        let unknown = || Code::EngineFailed.because(format!("{id} was not looked up before it was used"));
        table.borrow().get(id).cloned().ok_or_else(unknown)
    }
}

fn installation_from(folder: &Path, is_writable: bool) -> Share {
    Share { source: folder.to_owned(), target: PathBuf::from(INSTALLATION), is_writable }
}

#[async_trait(?Send)]
impl Backend for Namespaces {
    fn abilities(&self) -> Abilities {
        Abilities { confines: true, has_procfs: true, has_shell: false, has_images: false }
    }

    async fn capacity(&self) -> Option<Capacity> {
        let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
        let sandboxes = system.ok()?.total_memory().checked_div(u64::from(self.settings.memory_mib) << 20)?;
        let processors = std::thread::available_parallelism().ok()?.get();
        Some(Capacity { processors, sandboxes: sandboxes.try_into().ok()? })
    }

    async fn start(&self, host: &str) -> Result<Started, Diagnostic> {
        let (mut launch, mib) = (self.launch(&Self::known(&self.hosts, host)?), self.settings.memory_mib);
        let folder = Folder::new(&self.settings.cache_dir, Section::Hosts, host);
        launch.spec.shares.push(installation_from(&folder.path, false));
        (launch.spec.disk_mib, launch.spec.memory_mib) = (mib, Some(mib));
        launch.start().await
    }

    async fn finish(&self) {
        self.sandboxes.close();
        self.sandboxes.wait().await;
    }

    async fn base(&self, supply: Supply<'_>) -> Result<String, Diagnostic> {
        system::check_kernel()?;
        if let Some(own) = Node::on_path(&self.settings.env)
            && self.can_run(&own).await?
        {
            return Ok(self.offer(own));
        }
        // A system that forbids the sandbox says so before the download.
        if !Node::is_downloaded(&self.settings.cache_dir) {
            self.try_out().await?;
        }
        Ok(self.offer(Node::pinned(&self.settings.cache_dir, supply).await?))
    }

    async fn renew_base(&self, old: &str, too_old: Diagnostic, supply: Supply<'_>) -> Result<String, Diagnostic> {
        let pinned = self.offer(Node::pinned(&self.settings.cache_dir, supply).await?);
        if pinned == old { Err(too_old) } else { Ok(pinned) }
    }

    fn browser(&self) -> Browser {
        self.chromium().map_or(Browser::Absent, |chromium| Browser::OfMachine(chromium.id.clone()))
    }

    fn installation(&self, _: &HostName) -> String {
        INSTALLATION.to_owned()
    }

    async fn find(&self, name: &HostName) -> Result<Option<StoredHost>, Diagnostic> {
        Ok(folders::of(&self.settings.cache_dir, name).open().map(|Built { node, description }| {
            self.hosts.borrow_mut().insert(name.key.clone(), node);
            StoredHost { id: name.key.clone(), description }
        }))
    }

    async fn start_build(&self, name: &HostName, parent: &str) -> Result<Started, Diagnostic> {
        let (folder, node) = (folders::of(&self.settings.cache_dir, name), Self::known(&self.nodes, parent)?);
        folder.clear()?;
        let mut launch = self.launch(&node);
        launch.spec.shares.push(installation_from(&folder.path, true));
        Launch { build: Some((folder, node)), ..launch }.start().await
    }

    async fn discard(&self, name: &HostName) {
        folders::of(&self.settings.cache_dir, name).unseal();
    }

    async fn evict(&self, last_use: &LastUse) -> usize {
        folders::evict(&self.settings.cache_dir, last_use).await
    }

    fn describe(&self, base: &str, _: &str) -> Vec<(&'static str, String)> {
        let node = self.nodes.borrow().get(base).map(|node| ("nodeFrom", node.origin.clone()));
        node.into_iter().chain([("kernel", system::kernel_release())]).collect()
    }
}
