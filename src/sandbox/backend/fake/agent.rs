//! Plays the agent, and the probe of each host that it starts.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::recording::key_of;
use super::{Answer, Script, Then, Visit};
use crate::sandbox::Clock;
use crate::sandbox::connection::{Connection, Notice, Reply};

const CHANNEL_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct FakeAgent {
    script: Arc<Script>,
    notices: mpsc::Sender<Notice>,
    state: Arc<Mutex<State>>,
    is_gone: Arc<AtomicBool>,
    clock: Clock,
}

#[derive(Default)]
struct State {
    label: String,
    turns: HashMap<String, usize>,
    channels: Vec<Option<DuplexStream>>,
    /// Kills a host, which is known by the channel of its standard output.
    kills: HashMap<String, CancellationToken>,
}

impl Connection for FakeAgent {
    fn send(&self, operation: &'static str, request: Value) -> oneshot::Receiver<Reply> {
        let (sender, reply) = oneshot::channel();
        let key = key_of(&mut self.state.lock().unwrap().label, operation, &request);
        let (agent, answer) = (self.clone(), self.answer(&key, &request));
        self.is_gone.fetch_or(answer.then == Then::Vanish, Ordering::SeqCst);
        if !self.is_gone() {
            tokio::spawn(async move { sender.send(agent.perform(operation, &request, answer).await) });
        }
        reply
    }

    fn open_channel(&self) -> (u32, DuplexStream) {
        let ((ours, theirs), channels) = (duplex(CHANNEL_BYTES), &mut self.state.lock().unwrap().channels);
        channels.push(Some(ours));
        (channels.len() as u32 - 1, theirs)
    }

    fn is_gone(&self) -> bool {
        self.is_gone.load(Ordering::SeqCst)
    }

    fn clock(&self) -> Clock {
        self.clock.clone()
    }

    fn hang_up(&self) {}
}

impl FakeAgent {
    pub fn open(script: Arc<Script>) -> (Arc<dyn Connection>, mpsc::Receiver<Notice>) {
        let (notices, receiver) = mpsc::channel(16);
        (
            Arc::new(Self { script, notices, state: Arc::default(), is_gone: Arc::default(), clock: Clock::default() }),
            receiver,
        )
    }

    fn answer(&self, key: &str, request: &Value) -> Answer {
        let turn = *self.state.lock().unwrap().turns.entry(key.to_owned()).and_modify(|turn| *turn += 1).or_default();
        let mut answer = self.script.recording.answer(key, turn);
        let applies = |wanted: &str| wanted.strip_prefix('*').map_or(wanted == key, |end| key.ends_with(end));
        self.script.edits.iter().filter(|(wanted, _)| applies(wanted)).for_each(|(_, edit)| edit(&mut answer, request));
        answer
    }

    fn channel(&self, id: &Value) -> Option<DuplexStream> {
        self.state.lock().unwrap().channels[id.as_u64()? as usize].take()
    }

    fn kill(&self, process: &Value) -> CancellationToken {
        self.state.lock().unwrap().kills.entry(process.to_string()).or_default().clone()
    }

    async fn perform(&self, operation: &str, request: &Value, mut answer: Answer) -> Reply {
        self.visit(answer.visit.take()).await;
        if answer.then == Then::Stall {
            self.stall().await;
        }
        if let Some(link) = self.channel(&request["link"]) {
            answer.reply =
                self.play_host(request["label"].as_str().unwrap(), self.kill(&request["stdout"]), link).await;
        }
        if operation == "run" && answer.then == Then::Hang {
            self.kill(&request["stdout"]).cancelled().await;
        }
        if operation == "signal" {
            self.kill(&request["process"]).cancel();
        }
        let content = if operation == "download" { &self.script.tarball } else { answer.stdout.as_bytes() };
        for (name, bytes) in [("channel", content), ("stdout", content), ("stderr", answer.stderr.as_bytes())] {
            if let Some(mut channel) = self.channel(&request[name]) {
                let _ = channel.write_all(bytes).await;
            }
        }
        answer.error.map_or(Ok(answer.reply), Err)
    }

    /// Answers the probe's requests. Returns how the host ended.
    async fn play_host(&self, label: &str, kill: CancellationToken, link: DuplexStream) -> Value {
        let (requests, mut replies) = tokio::io::split(link);
        let (mut requests, mut tools) = (BufReader::new(requests).lines(), json!([{ "name": "read" }]));
        while let Some(Ok(Some(line))) = kill.run_until_cancelled(requests.next_line()).await {
            let request: Value = serde_json::from_str(&line).unwrap();
            let operation = request["op"].as_str().unwrap();
            let Answer { reply, error, then, visit, system, .. } =
                self.answer(&format!("{label}/{operation}"), &request);
            match then {
                Then::Reply => self.visit(visit).await,
                Then::DieSoon => {
                    let kill = kill.clone();
                    tokio::spawn(tokio::time::sleep(Duration::from_secs(1)).map(move |()| kill.cancel()));
                }
                Then::Stall => self.stall().await,
                Then::Hang => continue,
                Then::Crash | Then::Vanish => return json!({ "code": 1, "timedOut": false }),
            }
            match operation {
                "inventory" => tools = reply["tools"].clone(),
                // A real host asks the scripted model, which is how a run learns what was called.
                "takeTurn" => {
                    let body = json!({ "system": system, "messages": [request["prompt"]], "tools": tools });
                    self.visit(Some(Visit::Post { service: "model", path: "/chat/completions", body })).await;
                }
                _ => {}
            }
            let line = json!({ "id": request["id"], "value": reply, "error": error });
            let _ = replies.write_all(format!("{line}\n").as_bytes()).await;
            if operation == "shutDown" {
                return json!({ "code": 0, "timedOut": false });
            }
        }
        json!({ "signal": "SIGKILL", "timedOut": false })
    }

    async fn stall(&self) {
        self.clock.hear();
        tokio::time::sleep(Duration::from_secs(40)).await;
        self.clock.hear();
        self.clock.release();
    }

    async fn visit(&self, visit: Option<Visit>) {
        let (service, host, sent) = match visit {
            None => return,
            Some(Visit::Lookup(name)) => {
                return drop(self.notices.send(Notice::Lookup { name: name.to_owned() }).await);
            }
            Some(Visit::Relay(host)) => ("relay", host, String::new()),
            Some(Visit::Get(host)) => ("relay", host, "GET / HTTP/1.1\r\nconnection: close\r\n\r\n".to_owned()),
            Some(Visit::Post { service, path, body }) => {
                let body = body.to_string();
                let headers = "host: 127.0.0.1\r\nconnection: close\r\ncontent-type: application/json";
                (
                    service,
                    "",
                    format!("POST {path} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len()),
                )
            }
        };
        let (mut ours, stream) = duplex(CHANNEL_BYTES);
        let _ = self
            .notices
            .send(Notice::Connection { service: service.to_owned(), host: host.to_owned(), port: 443, stream })
            .await;
        let _ = ours.write_all(sent.as_bytes()).await;
        let _ = ours.read_to_end(&mut Vec::new()).await;
    }
}
