//! One sandbox as seen from outside, from its start to its end.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::inside::Step;
use super::node::Node;
use super::protocol::{MARK, Readiness, Spec, Status};
use super::{Built, system};
use crate::sandbox::backend::confinement::places;
use crate::sandbox::backend::{Handle, Started};
use crate::sandbox::connection::StreamConnection;
use crate::sandbox::observe::Shortages;
use crate::sandbox::protocol::Hello;
use crate::sandbox::{Agent, HostName};
use crate::support::cache::Folder;
use crate::support::diagnostic::{Code, Diagnostic};

const ANSWER_WAIT: Duration = Duration::from_secs(60);

pub struct Launch<'a> {
    pub spec: Spec,
    /// The folder that a host is installed into, and the Node that it is for.
    pub build: Option<(Folder, Node)>,
    pub sandboxes: &'a TaskTracker,
}

/// The sandbox ends when this is dropped.
struct Confined {
    keeper: Mutex<Keeper>,
    ended: JoinHandle<()>,
    build: Option<(Folder, Node)>,
    earlier_machine_kills: u64,
}

struct Keeper {
    answers: Lines<BufReader<OwnedReadHalf>>,
    requests: OwnedWriteHalf,
}

impl Launch<'_> {
    pub async fn start(self) -> Result<Started, Diagnostic> {
        let failed = |cause: String| Code::EngineFailed.because(format!("the embedded sandbox cannot start: {cause}"));
        let (mut child, mut keeper) = spawn().map_err(|error| failed(error.to_string()))?;
        let streams = child.stdout.take().zip(child.stdin.take());
        let ended = self.sandboxes.spawn(async move { drop(child.wait().await) });
        let spec = serde_json::to_string(&self.spec).map_err(|error| failed(error.to_string()))?;
        let is_agent_shielded = match keeper.ask(&spec).await.map_err(|error| failed(error.to_string()))? {
            Readiness::Ready { is_agent_shielded } => is_agent_shielded,
            Readiness::Failed { cause, is_forbidden: true } => return Err(system::forbidden(&cause)),
            Readiness::Failed { cause, .. } => return Err(failed(cause).with_fix("use the Docker runner")),
        };

        let (input, output) = streams.ok_or_else(|| failed("it has no standard streams".to_owned()))?;
        let (connection, notices) = StreamConnection::open(input, output);
        let runtime = Agent(connection.clone()).call(Hello::default()).await.map_err(|_| {
            let problem = Code::EngineBaseImage.because("Node does not start in the embedded sandbox");
            problem.with_fix("use a system with glibc 2.28 or later, put Node 24 on PATH, or use the Docker runner")
        })?;
        let earlier_machine_kills = system::memory_kills();
        let handle = Box::new(Confined { keeper: keeper.into(), ended, build: self.build, earlier_machine_kills });
        Ok(Started { connection, notices, places: places(), runtime, is_agent_shielded, handle })
    }
}

/// The agent gets its standard input and output, and the keeper its standard error, which is a socket.
fn spawn() -> io::Result<(Child, Keeper)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let (answers, requests) = UnixStream::from_std(ours)?.into_split();
    let child = Command::new(Step::PROGRAM)
        .args([MARK, Step::Unshare.into()])
        .env_clear()
        .current_dir("/")
        // Out of reach of Ctrl-C, so that the run can still say what it was doing.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(OwnedFd::from(theirs))
        .spawn()?;
    Ok((child, Keeper { answers: BufReader::new(answers).lines(), requests }))
}

impl Keeper {
    async fn ask<T: DeserializeOwned>(&mut self, request: &str) -> io::Result<T> {
        // One that has failed reads nothing, and its answer says why.
        let _ = self.requests.write_all(format!("{request}\n").as_bytes()).await;
        let answer = timeout(ANSWER_WAIT, self.answers.next_line()).await??;
        let answer = answer.ok_or_else(|| io::Error::other("its keeper has ended"))?;
        serde_json::from_str(&answer).map_err(|_| io::Error::other(answer))
    }
}

impl Confined {
    async fn status(&self) -> io::Result<Status> {
        self.keeper.lock().await.ask("").await
    }

    fn machine_kills(&self) -> u64 {
        system::memory_kills().saturating_sub(self.earlier_machine_kills)
    }
}

#[async_trait(?Send)]
impl Handle for Confined {
    async fn outside_failure(&self) -> Option<Diagnostic> {
        match self.status().await {
            _ if self.machine_kills() > 0 => {
                Some(Code::MachineStarved.because("the kernel ran out of memory, and killed the sandbox's agent"))
            }
            Ok(_) => None,
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                Some(Code::MachineStalled.because("the sandbox was paused from outside, and stayed so"))
            }
            Err(_) => Some(Code::EngineFailed.because("the sandbox was stopped from outside during the run")),
        }
    }

    async fn is_agent_stopped(&self) -> bool {
        self.status().await.is_ok_and(|status| status.is_agent_stopped)
    }

    async fn shortages(&self) -> Option<Shortages> {
        // The agent goes with the keeper, and the next request to it finds that out.
        let status = self.status().await.unwrap_or_default();
        Some(Shortages {
            memory_kills: status.memory_kills + self.machine_kills(),
            reached_memory_limit: status.memory_kills > 0,
            refused_forks: status.times_out_of_pids,
        })
    }

    async fn store(&self, _: &HostName, description: &str) -> Result<(), Diagnostic> {
        let (folder, node) = self.build.as_ref().ok_or_else(|| Code::EngineFailed.because("no host was built here"))?;
        folder.seal(Built { node: node.clone(), description: description.to_owned() })
    }

    async fn destroy(self: Box<Self>) -> Result<(), Diagnostic> {
        drop(self.keeper);
        let stuck = |_| Code::EngineFailed.because("the embedded sandbox does not end");
        timeout(ANSWER_WAIT, self.ended).await.map(drop).map_err(stuck)
    }

    async fn dismiss(self: Box<Self>) -> Result<(), Diagnostic> {
        Ok(())
    }
}
