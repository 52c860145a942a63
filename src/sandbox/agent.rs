//! Requests to the agent, and its replies.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::wire::Wire;
use crate::finding::{Code, Problem};

/// The agent sends a heartbeat every second.
const SILENCE_LIMIT: Duration = Duration::from_secs(20);
const QUEUED_NOTICES: usize = 512;

#[derive(Clone)]
pub struct Agent(Arc<Shared>);

type Waiting = HashMap<u64, oneshot::Sender<Result<Value, String>>>;

struct Shared {
    wire: Arc<Wire>,
    /// `None` once the agent has gone.
    waiting: Mutex<Option<Waiting>>,
    next_id: AtomicU64,
}

/// Something that a program in the sandbox asks of the outside.
pub enum Notice {
    Connection { service: String, host: String, port: u16, stream: DuplexStream },
    Lookup { name: String },
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Upload {
    File,
    /// A tar archive, to unpack at the path.
    Archive,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Message {
    Reply {
        id: u64,
        value: Value,
    },
    Failure {
        id: u64,
        message: String,
    },
    Connection {
        channel: u32,
        service: String,
        #[serde(default)]
        host: String,
        #[serde(default)]
        port: u16,
    },
    Lookup {
        name: String,
    },
    Heartbeat,
}

impl Agent {
    pub(super) fn connect(
        input: impl AsyncRead + Unpin + Send + 'static,
        output: impl AsyncWrite + Unpin + Send + 'static,
    ) -> (Self, mpsc::Receiver<Notice>) {
        let waiting = Mutex::new(Some(HashMap::new()));
        let agent = Self(Arc::new(Shared { wire: Wire::new(output), waiting, next_id: AtomicU64::new(0) }));
        let (notices, receiver) = mpsc::channel(QUEUED_NOTICES);
        tokio::spawn(agent.clone().listen(BufReader::with_capacity(64 * 1024, input), notices));
        (agent, receiver)
    }

    /// Sends the request at once, so that requests and channel data arrive in the order of the calls.
    pub fn call<R: DeserializeOwned>(
        &self,
        operation: &'static str,
        mut request: Value,
    ) -> impl Future<Output = Result<R, Problem>> + Send + use<R> {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = oneshot::channel();
        if let (Some(waiting), Some(fields)) = (self.waiting().as_mut(), request.as_object_mut()) {
            waiting.insert(id, sender);
            fields.extend([("id".to_owned(), id.into()), ("op".to_owned(), operation.into())]);
            self.0.wire.send(request.to_string().as_bytes());
        }
        async move {
            let reply = reply.await.map_err(|_| Code::EngineFailed.because("the sandbox's agent has gone"))?;
            reply.and_then(|value| serde_json::from_value(value).map_err(|error| error.to_string())).map_err(|cause| {
                Code::EngineFailed.because(format!("the sandbox's agent could not {operation}: {cause}"))
            })
        }
    }

    pub fn open_channel(&self) -> (u32, DuplexStream) {
        self.0.wire.open()
    }

    pub fn is_gone(&self) -> bool {
        self.waiting().is_none()
    }

    pub async fn write(&self, directories: &[&str], files: &[(String, String)]) -> Result<(), Problem> {
        let files: BTreeMap<_, _> = files.iter().cloned().collect();
        self.call("write", json!({ "directories": directories, "files": files })).await
    }

    /// The text of a small regular file, if there is one.
    pub async fn read(&self, path: &str) -> Result<Option<String>, Problem> {
        self.call("read", json!({ "path": path })).await
    }

    pub async fn list(&self, directory: &str) -> Result<Vec<String>, Problem> {
        self.call("list", json!({ "path": directory })).await
    }

    pub async fn upload(&self, source: &Path, path: &str, mode: Upload) -> Result<(), Problem> {
        let file = tokio::fs::File::open(source).await.map_err(|error| storage(source, &error))?;
        self.upload_from(BufReader::with_capacity(256 * 1024, file), path, mode).await
    }

    pub async fn upload_from(
        &self,
        mut source: impl AsyncRead + Unpin,
        path: &str,
        mode: Upload,
    ) -> Result<(), Problem> {
        let (channel, mut stream) = self.open_channel();
        let done = self.call("upload", json!({ "channel": channel, "path": path, "mode": mode }));
        let copied = tokio::io::copy(&mut source, &mut stream).await;
        let _ = stream.shutdown().await;
        // A broken pipe means that the agent stopped reading, and its reply says why.
        done.await.and_then(|()| match copied {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(storage(Path::new(path), &error)),
            _ => Ok(()),
        })
    }

    /// Copies a regular file of at most `limit` bytes to a place of the caller's choosing.
    pub async fn download(&self, path: &str, limit: u64, destination: &Path) -> Result<(), Problem> {
        let failed = |error| storage(destination, &error);
        let mut file = tokio::fs::File::create(destination).await.map_err(failed)?;
        let (channel, stream) = self.open_channel();
        let done = self.call("download", json!({ "channel": channel, "path": path, "limit": limit }));
        tokio::io::copy(&mut tokio::io::AsyncReadExt::take(stream, limit), &mut file).await.map_err(failed)?;
        file.flush().await.map_err(failed)?;
        done.await
    }

    /// Copies a folder to the same path in another sandbox. It streams through here as bytes that nothing reads or keeps.
    pub async fn send_folder(&self, path: &str, receiver: &Self) -> Result<(), Problem> {
        let (channel, stream) = self.open_channel();
        let sent = self.call("archive", json!({ "channel": channel, "path": path }));
        receiver.upload_from(stream, path, Upload::Archive).await?;
        sent.await
    }

    /// Closes the agent's input, upon which it kills what it started and ends.
    pub(super) fn hang_up(&self) {
        self.waiting().take();
        self.0.wire.close();
    }

    async fn listen(self, mut input: impl AsyncRead + Unpin, notices: mpsc::Sender<Notice>) {
        while let Ok(Ok(frame)) = timeout(SILENCE_LIMIT, self.0.wire.receive(&mut input)).await {
            let Some(frame) = frame else { continue };
            let notice = match serde_json::from_slice(&frame) {
                Ok(Message::Reply { id, value }) => self.resolve(id, Ok(value)),
                Ok(Message::Failure { id, message }) => self.resolve(id, Err(message)),
                Ok(Message::Connection { channel, service, host, port }) => {
                    Some(Notice::Connection { service, host, port, stream: self.0.wire.accept(channel) })
                }
                Ok(Message::Lookup { name }) => Some(Notice::Lookup { name }),
                Ok(Message::Heartbeat) => None,
                Err(_) => break,
            };
            if let Some(notice) = notice {
                let _ = notices.send(notice).await;
            }
        }
        self.hang_up();
    }

    fn resolve(&self, id: u64, reply: Result<Value, String>) -> Option<Notice> {
        let _ = self.waiting().as_mut()?.remove(&id)?.send(reply);
        None
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Waiting>> {
        self.0.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn storage(path: &Path, error: &std::io::Error) -> Problem {
    Code::RunStorage.because(format!("cannot copy {}: {error}", path.display()))
}
