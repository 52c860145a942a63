//! Stands before a real backend, and writes down what its sandboxes answer.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::Mutex;

use async_trait::async_trait;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::sync::oneshot;
use tokio_util::io::InspectReader;

use super::recording::key_of;
use super::{Answer, Recording};
use crate::sandbox::backend::{Abilities, Backend, HostName, Started, StoredHost};
use crate::sandbox::connection::{Connection, Reply};
use crate::sandbox::{Browser, Supply};
use crate::support::diagnostic::Diagnostic;

type Bytes = Arc<Mutex<Vec<u8>>>;

pub struct Tap {
    real: Rc<dyn Backend>,
    host: RefCell<Option<String>>,
    /// Of each sandbox.
    heard: RefCell<Vec<Arc<Mutex<Heard>>>>,
}

#[derive(Default)]
struct Heard {
    label: String,
    /// Each request with its key, and its reply once that has come.
    calls: Vec<(String, Value, Option<Reply>)>,
    /// What went into each channel, and what came out.
    channels: HashMap<u32, [Bytes; 2]>,
}

struct TappedConnection(Arc<dyn Connection>, Arc<Mutex<Heard>>);

impl Tap {
    pub fn new(real: Rc<dyn Backend>) -> Self {
        Self { real, host: RefCell::default(), heard: RefCell::default() }
    }

    /// For one attempt. `trim` may cut from each answer what no check reads.
    pub fn recording(&self, trim: impl Fn(&str, &mut Answer)) -> Recording {
        let mut recording = Recording { host: self.host.take(), ..Recording::default() };
        self.heard.borrow().iter().for_each(|heard| heard.lock().unwrap().add_to(&mut recording, &trim));
        recording
    }
}

impl Heard {
    fn add_to(&self, recording: &mut Recording, trim: &impl Fn(&str, &mut Answer)) {
        let text = |id: &Value, way: usize| {
            let bytes = id.as_u64().map(|id| self.channels[&(id as u32)][way].lock().unwrap().clone());
            String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
        };
        let mut add = |key: String, mut answer: Answer| {
            trim(&key, &mut answer);
            recording.add(key, answer);
        };
        for (key, request, reply) in &self.calls {
            let (reply, error) =
                reply.clone().map_or((Value::Null, None), |it| (it.clone().unwrap_or_default(), it.err()));
            let (stdout, stderr) =
                (text(&request["stdout"], 1) + &text(&request["channel"], 1), text(&request["stderr"], 1));
            add(key.clone(), Answer { reply, error, stdout, stderr, ..Answer::default() });

            let [asked, told] = [0, 1]
                .map(|way| text(&request["link"], way).lines().flat_map(serde_json::from_str).collect::<Vec<Value>>());
            for request in asked {
                let Some(line) = told.iter().find(|line| line["id"] == request["id"]) else { continue };
                let answer = Answer {
                    reply: line["value"].clone(),
                    error: line["error"].as_str().map(str::to_owned),
                    ..Answer::default()
                };
                add(format!("{key}/{}", request["op"].as_str().unwrap()), answer);
            }
        }
    }
}

impl Connection for TappedConnection {
    fn send(&self, operation: &'static str, request: Value) -> oneshot::Receiver<Reply> {
        let ((sender, receiver), shared) = (oneshot::channel(), Arc::clone(&self.1));
        let (reply, mut heard) = (self.0.send(operation, request.clone()), self.1.lock().unwrap());
        let (place, key) = (heard.calls.len(), key_of(&mut heard.label, operation, &request));
        heard.calls.push((key, request, None));
        tokio::spawn(async move {
            let reply = reply.await.ok()?;
            shared.lock().unwrap().calls[place].2 = Some(reply.clone());
            sender.send(reply).ok()
        });
        receiver
    }

    fn open_channel(&self) -> (u32, DuplexStream) {
        let ((id, real), (ours, theirs)) = (self.0.open_channel(), duplex(1 << 16));
        let ((from_real, to_real), (from_caller, to_caller)) = (split(real), split(ours));
        let [sent, received] = self.1.lock().unwrap().channels.entry(id).or_default().clone();
        tokio::spawn(copy(from_caller, to_real, sent));
        tokio::spawn(copy(from_real, to_caller, received));
        (id, theirs)
    }

    fn is_gone(&self) -> bool {
        self.0.is_gone()
    }

    fn clock(&self) -> crate::sandbox::Clock {
        self.0.clock()
    }

    fn hang_up(&self) {
        self.0.hang_up();
    }
}

async fn copy(from: impl AsyncRead + Unpin, mut to: impl AsyncWriteExt + Unpin, kept: Bytes) {
    let mut from = InspectReader::new(from, |bytes: &[u8]| kept.lock().unwrap().extend(bytes));
    let _ = tokio::io::copy(&mut from, &mut to).await;
    let _ = to.shutdown().await;
}

#[async_trait(?Send)]
impl Backend for Tap {
    async fn start(&self, host: &str) -> Result<Started, Diagnostic> {
        let started = self.real.start(host).await?;
        let heard = Arc::<Mutex<Heard>>::default();
        self.heard.borrow_mut().push(Arc::clone(&heard));
        Ok(Started { connection: Arc::new(TappedConnection(started.connection, heard)), ..started })
    }

    async fn find(&self, name: &HostName) -> Result<Option<StoredHost>, Diagnostic> {
        let found = self.real.find(name).await?;
        self.host.replace(found.as_ref().map(|host| host.description.clone()));
        Ok(found)
    }

    fn abilities(&self) -> Abilities {
        self.real.abilities()
    }

    async fn capacity(&self) -> Option<crate::sandbox::Capacity> {
        self.real.capacity().await
    }

    async fn finish(&self) {
        self.real.finish().await;
    }

    async fn base(&self, supply: Supply<'_>) -> Result<String, Diagnostic> {
        self.real.base(supply).await
    }

    fn browser(&self) -> Browser {
        self.real.browser()
    }

    fn installation(&self, name: &HostName) -> String {
        self.real.installation(name)
    }

    async fn start_build(&self, name: &HostName, parent: &str) -> Result<Started, Diagnostic> {
        self.real.start_build(name, parent).await
    }

    async fn discard(&self, name: &HostName) {
        self.real.discard(name).await;
    }

    fn describe(&self, base: &str, host: &str) -> Vec<(&'static str, String)> {
        self.real.describe(base, host)
    }
}
