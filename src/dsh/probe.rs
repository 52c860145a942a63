//! Requests to the probe, as JSON lines.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::oneshot::error::RecvError;
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::protocol::ProbeRequest;
use crate::support::diagnostic::{Code, Diagnostic};

const MAX_LINE_BYTES: usize = 8 * 1024 * 1024;

type Waiting = Mutex<Option<HashMap<String, oneshot::Sender<Result<Value, Thrown>>>>>;

/// Plugin code can write to the link too. A line counts only if it has the random id of a request.
#[derive(Clone)]
pub struct Probe {
    requests: mpsc::UnboundedSender<String>,
    waiting: Arc<Waiting>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    id: String,
    /// Read apart, so that one that nests too deeply is still known to be the answer.
    value: Option<Box<RawValue>>,
    error: Option<String>,
    #[serde(default)]
    is_probe_fault: bool,
    capability: Option<String>,
}

/// An error that the probe met.
pub struct Thrown {
    pub message: String,
    /// The probe's own code failed, and not the host's or a plugin's.
    pub is_probe_fault: bool,
    /// The capability of which the host has no known form.
    pub capability: Option<String>,
}

impl Thrown {
    fn malformed(error: &serde_json::Error) -> Self {
        Self { message: format!("its answer cannot be read: {error}"), is_probe_fault: true, capability: None }
    }

    /// For a fault of the probe. `purpose` completes "the probe could not …".
    pub fn into_problem(self, purpose: &str) -> Diagnostic {
        Code::ProbeFailed.because(format!("the probe could not {purpose}")).quoting(self.message)
    }
}

impl Probe {
    pub fn new(
        reader: impl AsyncRead + Unpin + Send + 'static,
        mut writer: impl AsyncWrite + Unpin + Send + 'static,
    ) -> Self {
        let (requests, mut lines) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                let _ = writer.write_all(line.as_bytes()).await.and(writer.flush().await);
            }
        });
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        tokio::spawn(read_replies(reader, Arc::clone(&waiting)));
        Self { requests, waiting }
    }

    /// Sends the request at once. The outer error is that the link has closed.
    pub fn send<R: ProbeRequest>(
        &self,
        request: R,
    ) -> impl Future<Output = Result<Result<R::Reply, Thrown>, RecvError>> + Send + use<R> {
        tracing::trace!(operation = R::OPERATION, "asking the probe");
        let reply = self.send_json(R::OPERATION, serde_json::json!(request));
        let parse = |value| serde_json::from_value(value).map_err(|error| Thrown::malformed(&error));
        async move { Ok(reply.await?.and_then(parse)) }
    }

    fn send_json(&self, operation: &str, mut request: Value) -> oneshot::Receiver<Result<Value, Thrown>> {
        let id = format!("{:032x}", fastrand::u128(..));
        let (sender, reply) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        if let (Some(waiting), Some(fields)) = (waiting.as_mut(), request.as_object_mut()) {
            waiting.insert(id.clone(), sender);
            fields.extend([("id".to_owned(), id.into()), ("op".to_owned(), operation.into())]);
            let _ = self.requests.send(format!("{request}\n"));
        }
        reply
    }
}

async fn read_replies(reader: impl AsyncRead + Unpin, waiting: Arc<Waiting>) {
    let codec = AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), MAX_LINE_BYTES);
    let mut lines = FramedRead::new(reader, codec);
    let mut was_overlong = false;
    loop {
        match lines.next().await {
            Some(Ok(line)) => {
                let Ok(Reply { id, value, error, is_probe_fault, capability }) = serde_json::from_slice(&line) else {
                    continue;
                };
                let error = error.map(|message| Thrown { message, is_probe_fault, capability });
                let value = value.map_or(Ok(Value::Null), |raw| serde_json::from_str(raw.get()));
                let value = value.map_err(|error| Thrown::malformed(&error));
                let mut waiting = waiting.lock();
                if let Some(sender) = waiting.as_mut().and_then(|waiting| waiting.remove(&id)) {
                    let _ = sender.send(error.map_or(value, Err));
                }
            }
            Some(Err(_)) => was_overlong = true,
            // The stream pauses once after an error.
            None if was_overlong => was_overlong = false,
            None => break,
        }
    }
    waiting.lock().take();
}
