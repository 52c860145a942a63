//! Carries frames between the clients and the real server, in both directions and for any number of requests at once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, WeakUnboundedSender};
use tokio_util::sync::CancellationToken;

use super::RealServer;
use crate::mcp::cassette::log::{Miss, State};
use crate::mcp::cassette::{Direction, Frame, Kind, Locked, Writer, error_text, id_key};
use crate::mcp::client::{Client, Incoming, Options};
use crate::mcp::replay::diagnosis::NO_REPLY;
use crate::mcp::replay::ledger::{Outcome, SharedLedger};
use crate::mcp::replay::session::{Cue, Session, Sink};
use crate::mcp::{INTERNAL_ERROR, cancellation, empty_result};
use crate::support::diagnostic::Diagnostic;

/// The caller has a deadline of its own. This one only frees a replay from a server that hangs.
const PATIENCE: Duration = Duration::from_secs(600);

pub enum Order {
    Forward(Box<Forwarded>),
    Tell(u64, Frame),
    EndSession(u64),
}

pub struct Forwarded {
    pub session: u64,
    pub request: Frame,
    pub sink: Sink,
    pub miss: Miss,
    pub since: Instant,
    /// What has passed since. It is written only once the request has an outcome, so a failure adds nothing.
    pub frames: Vec<(Instant, Direction, String)>,
}

pub struct Relay {
    server: RealServer,
    ledger: SharedLedger,
    /// For what the server says while no request is open. It must not keep a client's stream from ending.
    standalone: WeakUnboundedSender<Cue>,
    client: Option<Client>,
    writer: Option<Writer>,
    /// By our own id, so the oldest comes first.
    open: BTreeMap<u64, Forwarded>,
    /// By their ids, the server's questions that have no reply yet, each with the request that it came during.
    questions: HashMap<String, Option<u64>>,
    /// Sessions whose clients can no longer reply.
    ended: HashSet<u64>,
}

impl Relay {
    pub fn new(server: RealServer, session: &Session) -> Self {
        server.target.teach(session.ledger.lock().redaction());
        let (client, writer, open, questions, ended) = Default::default();
        let (ledger, standalone) = (session.ledger.clone(), session.standalone.downgrade());
        Self { server, ledger, standalone, client, writer, open, questions, ended }
    }

    pub async fn run(mut self, mut orders: UnboundedReceiver<Order>, stop: CancellationToken) {
        stop.run_until_cancelled(async { while self.step(&mut orders).await.is_some() {} }).await;
        if let Some(Err(error)) = self.writer.as_mut().map(Writer::finish) {
            self.ledger.lock().observer.warn(&error.message);
        }
        if let Some(client) = self.client {
            client.close().await;
        }
    }

    /// `None` once there will be no more orders.
    async fn step(&mut self, orders: &mut UnboundedReceiver<Order>) -> Option<()> {
        let oldest =
            self.open.first_key_value().map(|(id, it)| (*id, it.request.method().to_owned(), it.since + PATIENCE));
        let hear = async {
            match (&mut self.client, oldest) {
                (Some(client), Some((id, method, deadline))) => {
                    let heard = tokio::time::timeout_at(deadline.into(), client.next(&method)).await;
                    heard.unwrap_or_else(|_| Incoming::Failure(Some(id.to_string()), client.silence(&method)))
                }
                (Some(client), None) => client.next("").await,
                (None, _) => std::future::pending().await,
            }
        };
        tokio::select! {
            incoming = hear => self.take(incoming).await,
            order = orders.recv() => match order? {
                Order::Forward(forwarded) => self.forward(*forwarded).await,
                Order::Tell(session, frame) => self.tell(session, &frame).await,
                Order::EndSession(session) => _ = self.ended.insert(session),
            },
        }
        let asking = self.questions.values().flatten();
        let stuck: Vec<_> =
            asking.copied().filter(|id| self.open.get(id).is_some_and(|it| self.ended.contains(&it.session))).collect();
        for forwarded in stuck.iter().filter_map(|id| self.open.remove(id)).collect::<Vec<_>>() {
            self.fail(forwarded, NO_REPLY);
        }
        Some(())
    }

    async fn forward(&mut self, forwarded: Forwarded) {
        let request = &forwarded.request;
        let begun = async {
            let client = self.connect().await?;
            match client.welcome().filter(|_| request.method() == "initialize") {
                Some(welcome) => Ok(Err(welcome.clone())),
                None => client.begin(request.method(), request.params()).await.map(Ok),
            }
        };
        match begun.await {
            Ok(Ok(id)) => self.open.extend(id.parse().ok().map(|id| (id, forwarded))),
            Ok(Err(welcome)) => self.conclude(forwarded, Some(&welcome)),
            Err::<_, Diagnostic>(error) => self.fail(forwarded, &error.to_string()),
        }
    }

    async fn connect(&mut self) -> Result<&mut Client, Diagnostic> {
        let RealServer { target, path, header, redaction, era, greeting } = &self.server;
        if self.writer.is_none() {
            let file = Locked::open(path)?;
            let earlier = file.cassette()?;
            let mut writer = Writer::new(file, earlier, header.clone(), redaction.clone());
            writer.is_live = true;
            self.writer = Some(writer.begin().map(|()| writer)?);
        }
        let options = Options { era: *era, greeting: greeting.clone(), patience: PATIENCE };
        let client = match self.client.take() {
            Some(client) => client,
            None => Client::connect(target, &options).await?,
        };
        Ok(self.client.insert(client))
    }

    async fn tell(&mut self, session: u64, frame: &Frame) {
        let Some(client) = &mut self.client else { return };
        if let Some(cancelled) = frame.cancelled().map(id_key) {
            let is_it = |it: &Forwarded| it.session == session && id_key(it.request.id()) == cancelled;
            let Some((id, forwarded)) = self.open.extract_if(.., |_, it| is_it(it)).next() else { return };
            client.cancel(&id.to_string()).await;
            self.conclude(forwarded, None);
        } else if frame.kind() == Kind::Notification {
            // The server has had its own greeting.
            if frame.method() != "notifications/initialized" {
                let _ = client.send(frame.text()).await;
            }
        } else if let Some(during) = self.questions.remove(&id_key(frame.id())) {
            let _ = client.send(frame.text()).await;
            self.note(during, Direction::ToServer, frame);
        }
    }

    async fn take(&mut self, incoming: Incoming) {
        let mut close = |id: &str| self.open.remove(&id.parse().ok()?);
        match incoming {
            Incoming::Frame(frame) if frame.kind() == Kind::Response => {
                close(&id_key(frame.id())).into_iter().for_each(|it| self.conclude(it, Some(&frame)));
            }
            Incoming::Frame(frame) if frame.method() == "ping" => {
                if let Some(client) = &mut self.client {
                    let _ = client.send(&empty_result(frame.id())).await;
                }
            }
            Incoming::Frame(frame) => self.pass_on(&frame),
            Incoming::Failure(Some(id), error) => {
                close(&id).into_iter().for_each(|it| self.fail(it, &error.to_string()))
            }
            // The next miss starts the server again.
            Incoming::Failure(None, error) => {
                (self.client, self.questions) = Default::default();
                std::mem::take(&mut self.open).into_values().for_each(|it| self.fail(it, &error.to_string()));
            }
        }
    }

    /// For a notification or a question, which goes with the request that it names, or else with the newest.
    fn pass_on(&mut self, frame: &Frame) {
        let token = frame.progress_token().filter(|_| frame.kind() == Kind::Notification);
        let during = self.open.iter().rfind(|(_, it)| token.is_none() || it.request.progress_token() == token);
        let sink = during.map(|(_, it)| it.sink.clone()).or_else(|| self.standalone.upgrade());
        let during = during.map(|(id, _)| *id);
        if frame.kind() == Kind::Request {
            self.questions.insert(id_key(frame.id()), during);
        }
        self.note(during, Direction::ToClient, frame);
        sink.into_iter().for_each(|sink| drop(sink.send(Cue::of(frame, frame.text().to_owned()))));
    }

    fn note(&mut self, during: Option<u64>, direction: Direction, frame: &Frame) {
        match (during.and_then(|id| self.open.get_mut(&id)), &mut self.writer) {
            (Some(forwarded), _) => forwarded.frames.push((Instant::now(), direction, frame.text().to_owned())),
            // If the file cannot be written, the next answer says so.
            (None, Some(writer)) => drop(writer.frame(writer.now(), direction, frame.text(), None)),
            (None, None) => {}
        }
    }

    /// With no response, the client has cancelled it.
    fn conclude(&mut self, forwarded: Forwarded, response: Option<&Frame>) {
        if let Some(Err(error)) = self.writer.as_mut().map(|writer| write(writer, &forwarded, response)) {
            return self.fail(forwarded, &error.to_string());
        }
        let Forwarded { request, sink, miss, since, .. } = forwarded;
        let (text, duration_ms) =
            (response.map(|it| it.with_id(request.id())), Some(since.elapsed().as_millis() as u64));
        self.ledger.lock().enter(
            &request,
            text.as_deref(),
            Outcome { duration_ms, ..Outcome::of_miss(State::Passthrough, miss) },
        );
        text.into_iter().for_each(|text| drop(sink.send(Cue::response(text))));
    }

    fn fail(&self, Forwarded { request, sink, mut miss, .. }: Forwarded, cause: &str) {
        miss.message = format!("{}, and the passthrough failed: {cause}", miss.message);
        let (response, mut ledger) =
            (error_text(request.id(), INTERNAL_ERROR, &miss.message, None), self.ledger.lock());
        ledger.has_failed = true;
        ledger.enter(&request, Some(&response), Outcome::of_miss(State::Error, miss));
        let _ = sink.send(Cue::response(response));
    }
}

fn write(writer: &mut Writer, forwarded: &Forwarded, response: Option<&Frame>) -> Result<(), Diagnostic> {
    let Forwarded { request, since, frames, .. } = forwarded;
    let (id, now) = (writer.alias(request.id()).unwrap_or_else(|| request.id().to_owned()), Instant::now());
    let first = (*since, Direction::ToServer, request.with_id(&id));
    let last = match response {
        Some(response) => (now, Direction::ToClient, response.with_id(&id)),
        None => (now, Direction::ToServer, cancellation(&id)),
    };
    let now_t = writer.now();
    [&first].into_iter().chain(frames).chain([&last]).try_for_each(|(moment, direction, text)| {
        writer.frame(now_t.saturating_sub((now - *moment).as_millis() as u64), *direction, text, None)
    })
}
