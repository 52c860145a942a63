//! The agent as a plain process on this machine, with no isolation.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::process::{Child, Command};

use super::{Abilities, Backend, Browser, Handle, HostName, Started, StoredHost, Supply, folders};
use crate::sandbox::connection::{Connection, StreamConnection};
use crate::sandbox::protocol::Hello;
use crate::sandbox::{Agent, Places, agent_files};
use crate::support::cache::LastUse;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::scratch::Scratch;

const EXIT_WAIT: Duration = Duration::from_secs(5);

/// Its hosts are folders in the cache.
pub struct Local {
    pub cache_dir: PathBuf,
}

struct LocalAgent {
    child: Child,
    connection: Arc<StreamConnection>,
    folder: Scratch,
    cache_dir: PathBuf,
}

#[async_trait(?Send)]
impl Backend for Local {
    fn abilities(&self) -> Abilities {
        Abilities { confines: false, has_procfs: cfg!(target_os = "linux"), has_shell: false, has_images: false }
    }

    /// Its sandboxes share this machine's ports.
    async fn capacity(&self) -> Option<super::Capacity> {
        None
    }

    async fn start(&self, _: &str) -> Result<Started, Diagnostic> {
        start(&self.cache_dir).await
    }

    async fn finish(&self) {}

    /// A host's native add-ons depend on this machine's Node.
    async fn base(&self, _: Supply<'_>) -> Result<String, Diagnostic> {
        let Started { runtime, handle, .. } = start(&self.cache_dir).await?;
        handle.destroy().await?;
        Ok(format!("{} {} {}", runtime.node, runtime.platform, runtime.arch))
    }

    /// It is whatever PATH leads to when the page is opened.
    fn browser(&self) -> Browser {
        Browser::OfMachine(String::new())
    }

    fn installation(&self, name: &HostName) -> String {
        folders::of(&self.cache_dir, name).path.to_string_lossy().into_owned()
    }

    /// Node adds to a host's compile cache as it runs, so a changed folder is no damaged one.
    async fn find(&self, name: &HostName) -> Result<Option<StoredHost>, Diagnostic> {
        let description = folders::of(&self.cache_dir, name).open_unchecked();
        Ok(description.map(|description| StoredHost { id: name.key.clone(), description }))
    }

    async fn start_build(&self, name: &HostName, _: &str) -> Result<Started, Diagnostic> {
        folders::of(&self.cache_dir, name).clear()?;
        start(&self.cache_dir).await
    }

    async fn discard(&self, name: &HostName) {
        folders::of(&self.cache_dir, name).unseal();
    }

    async fn evict(&self, last_use: &LastUse) -> usize {
        folders::evict(&self.cache_dir, last_use).await
    }

    fn describe(&self, _: &str, _: &str) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

async fn start(cache_dir: &Path) -> Result<Started, Diagnostic> {
    let no_node = |cause: String| {
        Code::EngineUnavailable
            .because(format!("the local runner cannot start its agent: {cause}"))
            .with_fix("put Node 22 or later on PATH, on Linux or macOS, or use the Docker runner")
    };
    if !cfg!(unix) {
        return Err(no_node("it needs a POSIX system".to_owned()));
    }
    let marker = format!("{:032x}", fastrand::u128(..));
    let (folder, places) = lay_out(&marker)
        .map_err(|error| Code::RunStorage.because(format!("cannot create a temporary folder: {error}")))?;
    let mut command = Command::new("node");
    command
        .arg(format!("{}/{}", places.agent_files, agent_files::AGENT_ENTRY))
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("DSH_TEST_MARKER", &marker)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    // Out of reach of Ctrl-C, which would leave it no time to kill what it started.
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn().map_err(|error| no_node(format!("node: {error}")))?;
    let (Some(input), Some(output)) = (child.stdout.take(), child.stdin.take()) else {
        return Err(no_node("it has no standard streams".to_owned()));
    };
    let (connection, notices) = StreamConnection::open(input, output);
    let runtime = Agent(connection.clone()).call(Hello::default()).await.map_err(|problem| no_node(problem.message))?;
    let handle =
        Box::new(LocalAgent { child, connection: connection.clone(), folder, cache_dir: cache_dir.to_owned() });
    Ok(Started { connection, notices, places, runtime, is_agent_shielded: false, handle })
}

fn lay_out(marker: &str) -> io::Result<(Scratch, Places)> {
    // All that is random in the name is hexadecimal, which is masked when paths are compared with the control's.
    let folder = tempfile::Builder::new().prefix(&format!("dsh-test-{marker}")).rand_bytes(0).tempdir()?;
    let folder = Scratch::adopt(folder)?;
    let root = dunce::canonicalize(folder.path())?.to_string_lossy().into_owned();
    let places =
        Places { work: format!("{root}/work"), temporary: format!("{root}/tmp"), agent_files: format!("{root}/kit") };
    std::fs::create_dir(&places.work)?;
    std::fs::create_dir(&places.temporary)?;
    tar::Archive::new(agent_files::archive()?.as_slice()).unpack(&places.agent_files)?;
    Ok((folder, places))
}

#[async_trait(?Send)]
impl Handle for LocalAgent {
    async fn store(&self, name: &HostName, description: &str) -> Result<(), Diagnostic> {
        folders::of(&self.cache_dir, name).seal(description)
    }

    async fn destroy(mut self: Box<Self>) -> Result<(), Diagnostic> {
        self.connection.hang_up();
        if tokio::time::timeout(EXIT_WAIT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
        let path = self.folder.path().display().to_string();
        self.folder.close().map_err(|error| Code::RunStorage.because(format!("cannot remove {path}: {error}")))
    }
}
