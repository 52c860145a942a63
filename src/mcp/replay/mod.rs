//! Serves a cassette as the server that it recorded. The command line and the lifecycle share all of it.

mod diagnosis;
pub mod http;
mod matching;
mod passthrough;
mod player;
mod pools;
mod reporter;
pub mod stdio;
mod tape;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

pub use reporter::Reporter;
use serde_json::{Value, json};

pub use self::passthrough::Passthrough;
use self::player::{Player, Reply};
pub use self::tape::Tape;
use super::{INTERNAL_ERROR, LISTEN, METHOD_NOT_FOUND};
use crate::mcp::cassette::log::{Event, Miss, State};
use crate::mcp::cassette::{Era, Frame, Kind, error_text};

pub enum OnMiss {
    Fail,
    /// Give another request's answer if there is one, and fail nothing.
    Borrow,
    Forward(Box<Passthrough>),
}

/// Hears what becomes of each request.
pub trait ReplayObserver: Send + 'static {
    /// Describing a hit takes longer than answering it.
    fn wants_hits(&self) -> bool;
    /// Called before the client has its answer.
    fn see(&mut self, event: Event);
    fn warn(&mut self, text: &str);
}

pub struct Replayer {
    player: Player,
    on_miss: OnMiss,
    witness: Box<dyn ReplayObserver>,
    /// Requests that fail the replay.
    failures: usize,
}

impl Replayer {
    pub fn new(tape: Arc<Tape>, on_miss: OnMiss, witness: impl ReplayObserver) -> Self {
        Self { player: Player::new(tape), on_miss, witness: Box::new(witness), failures: 0 }
    }

    /// Starts again with every answer unspent, as a server that is started anew does.
    pub fn rewind(&mut self) {
        self.player = Player::new(Arc::clone(&self.player.tape));
    }

    /// Ends the real server, if one was started. Returns whether a request has failed.
    pub async fn close(&mut self) -> bool {
        if let OnMiss::Forward(passthrough) = &mut self.on_miss {
            passthrough.close().await;
        }
        self.failures > 0
    }

    /// `None` for anything but a request.
    async fn receive(&mut self, frame: &Frame) -> Option<Reply> {
        if frame.kind() != Kind::Request {
            let cancelled = frame.at(&["params", "requestId"]).filter(|_| frame.method() == "notifications/cancelled");
            cancelled.into_iter().for_each(|id| self.player.close_subscription(id));
            return None;
        }
        if let OnMiss::Forward(passthrough) = &mut self.on_miss {
            passthrough.overhear(frame);
        }
        if let Some(exchange) = self.player.find(frame) {
            let reply = self.player.play(exchange, frame);
            if self.witness.wants_hits() {
                self.witness.see(event(State::Hit, frame, &reply, None));
            }
            return Some(reply);
        }
        Some(match frame.method() {
            "ping" => Reply::of(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{}}}}"#, frame.id())),
            // A client asks this to learn the era, and the refusal is its answer.
            "server/discover" if self.player.tape.era == Era::Legacy => {
                Reply::of(error_text(frame.id(), METHOD_NOT_FOUND, "this recording begins with initialize", None))
            }
            _ => Box::pin(self.miss(frame)).await,
        })
    }

    async fn miss(&mut self, request: &Frame) -> Reply {
        let (mut miss, started) = (diagnosis::diagnose(&self.player, request), Instant::now());
        let (state, reply) = match &mut self.on_miss {
            OnMiss::Borrow if let Some(exchange) = self.player.find_stand_in(request) => {
                (State::Borrowed, self.player.play(exchange, request))
            }
            // A subscription has no end to wait for.
            OnMiss::Forward(passthrough) if request.method() != LISTEN => match passthrough.forward(request).await {
                Ok(mut reply) => {
                    reply.live_ms = Some(started.elapsed().as_millis() as u64);
                    (State::Passthrough, reply)
                }
                Err(error) => {
                    miss.message = format!("{}, and the passthrough failed: {error}", miss.message);
                    (State::Error, Reply::of(error_text(request.id(), INTERNAL_ERROR, &miss.message, None)))
                }
            },
            _ => {
                let data = json!({ "reason": miss.reason, "differences": miss.differences });
                (State::Miss, Reply::of(error_text(request.id(), METHOD_NOT_FOUND, &miss.message, Some(data))))
            }
        };
        self.failures += usize::from(state == State::Error || matches!(self.on_miss, OnMiss::Fail));
        self.witness.see(event(state, request, &reply, Some(miss)));
        reply
    }

    /// For what could not be read as a request, and so has no answer in any recording.
    fn reject(&mut self, cause: &str) {
        let miss =
            Miss { reason: "unreadable".into(), message: cause.into(), nearest_line: None, differences: Vec::new() };
        self.failures += usize::from(!matches!(self.on_miss, OnMiss::Borrow));
        let (method, params, answer) = (String::new(), Value::Null, Value::Null);
        self.witness.see(Event { state: State::Miss, method, params, answer, duration_ms: None, miss: Some(miss) });
    }
}

fn event(state: State, request: &Frame, reply: &Reply, miss: Option<Miss>) -> Event {
    let recorded_ms =
        reply.response.as_ref().map(|it| it.delay_ms).filter(|_| matches!(state, State::Hit | State::Borrowed));
    let event = Event::new(state, request, reply.response.as_ref().map(|response| response.text.as_str()));
    Event { duration_ms: reply.live_ms.or(recorded_ms), miss, ..event }
}
