//! The agent as a plain process on this machine, with no isolation.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::process::{Child, Command};

use super::{Abilities, Backend, Handle, HostName, Started, StoredHost};
use crate::sandbox::connection::{Connection, StreamConnection};
use crate::sandbox::protocol::Hello;
use crate::sandbox::{Agent, Places, agent_files};
use crate::support::cache::{Entry, LastUse, Section, contents};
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
    async fn base(&self, _: &dyn Fn(&str)) -> Result<String, Diagnostic> {
        let Started { runtime, handle, .. } = start(&self.cache_dir).await?;
        handle.destroy().await?;
        Ok(format!("{} {} {}", runtime.node, runtime.platform, runtime.arch))
    }

    fn installation(&self, name: &HostName) -> String {
        Section::Hosts.folder(&self.cache_dir).join(&name.key).to_string_lossy().into_owned()
    }

    async fn find(&self, name: &HostName) -> Result<Option<StoredHost>, Diagnostic> {
        let description = entry(&self.cache_dir, name).read().filter(|_| Path::new(&self.installation(name)).is_dir());
        Ok(description.map(|description| StoredHost { id: name.key.clone(), description }))
    }

    async fn start_build(&self, name: &HostName, _: &str) -> Result<Started, Diagnostic> {
        let unfinished = PathBuf::from(self.installation(name));
        if unfinished.exists() {
            std::fs::remove_dir_all(&unfinished).map_err(|error| Diagnostic::no_storage(&unfinished, error))?;
        }
        start(&self.cache_dir).await
    }

    async fn discard(&self, name: &HostName) {
        entry(&self.cache_dir, name).remove();
    }

    async fn evict(&self, last_use: &LastUse) -> usize {
        // Hosts are the only folders among the cache's entries.
        let entries = contents(&self.cache_dir).into_iter().flatten().flat_map(|section| section.entries);
        let keyed = entries.filter(|path| path.is_dir()).filter_map(|path| {
            let key = path.file_name()?.to_str()?.to_owned();
            Some((key.clone(), (key, path)))
        });
        let remove = async |(key, folder): (String, PathBuf)| {
            Entry::new(&self.cache_dir, Section::Hosts, &key).remove();
            std::fs::remove_dir_all(folder).is_ok()
        };
        last_use.evict(keyed, remove).await
    }

    fn describe(&self, _: &str, _: &str) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

fn entry(cache_dir: &Path, name: &HostName) -> Entry {
    Entry::new(cache_dir, Section::Hosts, &name.key)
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
    let runtime = Agent(connection.clone()).call(Hello {}).await.map_err(|problem| no_node(problem.message))?;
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
        entry(&self.cache_dir, name).write(&description)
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
