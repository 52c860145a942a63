//! The agent as a plain process on this machine, with no isolation.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Agent, Backend, Places, Sandbox, kit};
use crate::finding::{Code, Problem};

const EXIT_WAIT: Duration = Duration::from_secs(5);

pub struct LocalAgent {
    child: Child,
    folder: TempDir,
}

pub async fn start_local() -> Result<Sandbox, Problem> {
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
        .arg(format!("{}/{}", places.kit, kit::AGENT_ENTRY))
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
    let (agent, notices) = Agent::connect(input, output);
    let runtime = agent.call("hello", json!({})).await.map_err(|problem| no_node(problem.message))?;
    Ok(Sandbox {
        is_agent_shielded: false,
        agent,
        notices: Some(notices),
        places,
        runtime,
        backend: Backend::Local(LocalAgent { child, folder }),
    })
}

fn lay_out(marker: &str) -> io::Result<(TempDir, Places)> {
    // All that is random in the name is hexadecimal, which is masked when paths are compared with the control's.
    let folder = tempfile::Builder::new().prefix(&format!("dsh-test-{marker}")).rand_bytes(0).tempdir()?;
    let root = folder.path().canonicalize()?.to_string_lossy().into_owned();
    let places = Places { work: format!("{root}/work"), temporary: format!("{root}/tmp"), kit: format!("{root}/kit") };
    std::fs::create_dir(&places.work)?;
    std::fs::create_dir(&places.temporary)?;
    tar::Archive::new(kit::archive()?.as_slice()).unpack(&places.kit)?;
    Ok((folder, places))
}

impl LocalAgent {
    pub async fn stop(mut self, agent: &Agent) -> Result<(), Problem> {
        agent.hang_up();
        if tokio::time::timeout(EXIT_WAIT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
        let path = self.folder.path().display().to_string();
        self.folder.close().map_err(|error| Code::RunStorage.because(format!("cannot remove {path}: {error}")))
    }
}
