//! Typed requests to the agent.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::connection::Connection;
use super::protocol::{AgentRequest, Archive, Download, List, Read, Upload, UploadMode, Write};
use crate::support::diagnostic::{Code, Diagnostic};

const BUFFER_BYTES: usize = 256 * 1024;

#[derive(Clone)]
pub struct Agent(pub(super) Arc<dyn Connection>);

impl Agent {
    /// Sends the request at once, so that requests and channel data arrive in the order of the calls.
    pub fn call<R: AgentRequest>(
        &self,
        request: R,
    ) -> impl Future<Output = Result<R::Reply, Diagnostic>> + Send + use<R> {
        // Only the name is logged, since a request can hold the scenario's secrets.
        tracing::trace!(operation = R::OPERATION, "asking the agent");
        let reply = self.0.send(R::OPERATION, json!(request));
        async move {
            let reply = reply.await.map_err(|_| Code::EngineFailed.because("the sandbox's agent has gone"))?;
            reply.and_then(|value| serde_json::from_value(value).map_err(|error| error.to_string())).map_err(|cause| {
                Code::EngineFailed.because(format!("the sandbox's agent could not {}", R::OPERATION)).quoting(cause)
            })
        }
    }

    pub fn open_channel(&self) -> (u32, DuplexStream) {
        self.0.open_channel()
    }

    pub fn is_gone(&self) -> bool {
        self.0.is_gone()
    }

    pub async fn write(&self, directories: &[&str], files: &[(String, String)]) -> Result<(), Diagnostic> {
        let directories = directories.iter().map(|path| (*path).to_owned()).collect();
        self.call(Write { directories, files: files.iter().cloned().collect(), is_private: false }).await
    }

    /// The text of a small regular file, if there is one.
    pub async fn read(&self, path: &str) -> Result<Option<String>, Diagnostic> {
        self.call(Read { path: path.to_owned() }).await
    }

    pub async fn list(&self, directory: &str) -> Result<Vec<String>, Diagnostic> {
        self.call(List { path: directory.to_owned() }).await
    }

    pub async fn upload(&self, source: &Path, path: &str, mode: UploadMode) -> Result<(), Diagnostic> {
        let file = tokio::fs::File::open(source).await.map_err(|error| storage(source, &error))?;
        self.upload_file(file, path, mode).await
    }

    pub async fn upload_file(&self, file: tokio::fs::File, path: &str, mode: UploadMode) -> Result<(), Diagnostic> {
        self.upload_from(BufReader::with_capacity(BUFFER_BYTES, file), path, mode).await
    }

    pub async fn upload_from(
        &self,
        mut source: impl AsyncRead + Unpin,
        path: &str,
        mode: UploadMode,
    ) -> Result<(), Diagnostic> {
        let (channel, mut stream) = self.open_channel();
        let done = self.call(Upload { channel, path: path.to_owned(), mode });
        let copied = tokio::io::copy(&mut source, &mut stream).await;
        let _ = stream.shutdown().await;
        // A broken pipe means that the agent stopped reading, and its reply says why.
        done.await.and_then(|()| match copied {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(storage(Path::new(path), &error)),
            _ => Ok(()),
        })
    }

    /// Copies a regular file of at most `limit` bytes to a place of the caller's choosing.
    pub async fn download(&self, path: &str, limit: u64, destination: &Path) -> Result<(), Diagnostic> {
        let (channel, stream) = self.open_channel();
        let done = self.call(Download { channel, path: path.to_owned(), limit });
        store(stream.take(limit), destination).await?;
        done.await
    }

    /// Keeps a folder as a tar archive, which nothing on this side reads.
    pub async fn download_folder(&self, path: &str, destination: &Path) -> Result<(), Diagnostic> {
        self.download_entries(path, None, destination).await
    }

    /// The same, with `only` these paths in it.
    pub async fn download_entries(
        &self,
        path: &str,
        only: Option<Vec<String>>,
        destination: &Path,
    ) -> Result<(), Diagnostic> {
        let (channel, stream) = self.open_channel();
        let done = self.call(Archive { channel, path: path.to_owned(), only });
        store(stream, destination).await?;
        done.await
    }

    /// Copies a folder to the same path in another sandbox. It streams through here as bytes that nothing reads or keeps.
    pub async fn send_folder(&self, path: &str, receiver: &Self) -> Result<(), Diagnostic> {
        let (channel, stream) = self.open_channel();
        let sent = self.call(Archive { channel, path: path.to_owned(), only: None });
        receiver.upload_from(stream, path, UploadMode::Archive).await?;
        sent.await
    }
}

async fn store(stream: impl AsyncRead + Unpin, destination: &Path) -> Result<(), Diagnostic> {
    let failed = |error| storage(destination, &error);
    let mut file = tokio::fs::File::create(destination).await.map_err(failed)?;
    tokio::io::copy_buf(&mut BufReader::with_capacity(BUFFER_BYTES, stream), &mut file).await.map_err(failed)?;
    file.flush().await.map_err(failed)
}

fn storage(path: &Path, error: &std::io::Error) -> Diagnostic {
    Code::RunStorage.because(format!("cannot copy {}: {error}", path.display()))
}
