//! Carries requests to an agent and its replies back, as JSON.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, DuplexStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::Clock;
use super::wire::Wire;

/// A sandbox that is paused for less than this is waited for.
pub const SILENCE_LIMIT_SECONDS: u32 = 45;
const QUEUED_NOTICES: usize = 512;

/// The value, or why the agent could not do it.
pub type Reply = Result<Value, String>;

pub trait Connection: Send + Sync {
    /// The receiver fails if the agent goes first.
    fn send(&self, operation: &'static str, request: Value) -> oneshot::Receiver<Reply>;
    fn open_channel(&self) -> (u32, DuplexStream);
    fn is_gone(&self) -> bool;
    /// Whether the agent was given up for its silence, as opposed to having ended.
    fn fell_silent(&self) -> bool {
        false
    }
    fn clock(&self) -> Clock;
    /// Closes the agent's input, upon which it kills what it started and ends.
    fn hang_up(&self);
}

/// Something that a program in the sandbox asks of the outside.
pub enum Notice {
    Connection { service: String, host: String, port: u16, stream: DuplexStream },
    Lookup { name: String },
}

type Waiting = HashMap<u64, oneshot::Sender<Reply>>;

/// The connection to a real agent, over its standard streams.
pub struct StreamConnection {
    wire: Arc<Wire>,
    /// `None` once the agent has gone.
    waiting: Mutex<Option<Waiting>>,
    next_id: AtomicU64,
    clock: Clock,
    fell_silent: AtomicBool,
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

impl StreamConnection {
    pub fn open(
        input: impl AsyncRead + Unpin + Send + 'static,
        output: impl AsyncWrite + Unpin + Send + 'static,
    ) -> (Arc<Self>, mpsc::Receiver<Notice>) {
        let waiting = Mutex::new(Some(HashMap::new()));
        let connection = Arc::new(Self {
            wire: Wire::new(output),
            waiting,
            next_id: AtomicU64::default(),
            clock: Clock::default(),
            fell_silent: AtomicBool::default(),
        });
        connection.clock.hear();
        let (notices, receiver) = mpsc::channel(QUEUED_NOTICES);
        tokio::spawn(Arc::clone(&connection).listen(BufReader::with_capacity(64 * 1024, input), notices));
        (connection, receiver)
    }

    async fn listen(self: Arc<Self>, input: impl AsyncRead + Unpin, notices: mpsc::Sender<Notice>) {
        tokio::select! {
            () = self.receive(input, notices) => {}
            () = self.await_silence() => self.fell_silent.store(true, Ordering::SeqCst),
        }
        self.clock.release();
        self.hang_up();
    }

    /// It counts its own wakings, so the time in which this process is suspended is not held against the agent.
    async fn await_silence(&self) {
        const SECOND: Duration = Duration::from_secs(1);
        let mut seconds = 0;
        while seconds < SILENCE_LIMIT_SECONDS {
            sleep(SECOND).await;
            seconds = if self.clock.silence() < SECOND { 0 } else { seconds + 1 };
        }
    }

    async fn receive(&self, mut input: impl AsyncRead + Unpin, notices: mpsc::Sender<Notice>) {
        while let Ok(frame) = self.wire.receive(&mut input).await {
            self.clock.hear();
            let Some(frame) = frame else { continue };
            let notice = match serde_json::from_slice(&frame) {
                Ok(Message::Reply { id, value }) => self.resolve(id, Ok(value)),
                Ok(Message::Failure { id, message }) => self.resolve(id, Err(message)),
                Ok(Message::Connection { channel, service, host, port }) => {
                    Some(Notice::Connection { service, host, port, stream: self.wire.accept(channel) })
                }
                Ok(Message::Lookup { name }) => Some(Notice::Lookup { name }),
                Ok(Message::Heartbeat) => None,
                Err(_) => break,
            };
            if let Some(notice) = notice {
                let _ = notices.send(notice).await;
            }
        }
    }

    fn resolve(&self, id: u64, reply: Reply) -> Option<Notice> {
        let _ = self.waiting.lock().as_mut()?.remove(&id)?.send(reply);
        None
    }
}

impl Connection for StreamConnection {
    fn send(&self, operation: &'static str, mut request: Value) -> oneshot::Receiver<Reply> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = oneshot::channel();
        if let (Some(waiting), Some(fields)) = (self.waiting.lock().as_mut(), request.as_object_mut()) {
            waiting.insert(id, sender);
            fields.extend([("id".to_owned(), id.into()), ("op".to_owned(), operation.into())]);
            self.wire.send(request.to_string().as_bytes());
        }
        reply
    }

    fn open_channel(&self) -> (u32, DuplexStream) {
        self.wire.open()
    }

    fn is_gone(&self) -> bool {
        self.waiting.lock().is_none()
    }

    fn fell_silent(&self) -> bool {
        self.fell_silent.load(Ordering::SeqCst)
    }

    fn clock(&self) -> Clock {
        self.clock.clone()
    }

    fn hang_up(&self) {
        self.waiting.lock().take();
        self.wire.close();
    }
}
