//! Decides what each frame of a client gets: a recorded answer, another's, the real server's, or an error.

use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::json;

use super::index::{Found, Index};
use super::ledger::{Outcome, ReplayObserver, SharedLedger};
use super::nearest::{Nearest, subject_of};
use super::session::{Cue, Play, Session, Sink};
use super::{Passthrough, Tape, diagnosis, replies, revision};
use crate::mcp::cassette::log::{Event, Miss, State};
use crate::mcp::cassette::{Era, Frame, Kind, Redaction, error_text};
use crate::mcp::{DISCOVER, INVALID_REQUEST, LISTEN, METHOD_NOT_FOUND, PARSE_ERROR, empty_result};

pub enum OnMiss {
    Fail,
    /// Give another request's answer if there is one, and fail nothing.
    Borrow,
    Forward(Box<Passthrough>),
}

/// What all sessions share.
pub struct Replayer {
    pub(super) tape: Arc<Tape>,
    index: Index,
    /// Made at the first miss.
    nearest: Option<Nearest>,
    on_miss: OnMiss,
    ledger: SharedLedger,
    /// Whether frames come as late as they did.
    pub keeps_time: bool,
}

/// How an answer goes out over HTTP.
#[derive(Default)]
pub(super) struct Head {
    pub status: Option<u16>,
    /// It was recorded as an event stream.
    pub is_streamed: bool,
}

impl Replayer {
    /// `redaction` is for all that the observer hears.
    pub fn new(tape: Arc<Tape>, on_miss: OnMiss, observer: impl ReplayObserver, redaction: Redaction) -> Self {
        let ledger = SharedLedger::new(observer, redaction, Arc::clone(&tape));
        Self { tape, index: Index::default(), nearest: None, on_miss, ledger, keeps_time: false }
    }

    /// Ends the real server, if one was started. Gives whether a request has failed.
    pub fn close(&mut self) -> impl Future<Output = bool> + use<> {
        let (on_miss, ledger) = (std::mem::replace(&mut self.on_miss, OnMiss::Fail), self.ledger.clone());
        async move {
            if let OnMiss::Forward(passthrough) = on_miss {
                passthrough.close().await;
            }
            ledger.lock().has_failed
        }
    }

    /// With every answer unspent, as a server that is started anew has.
    pub(super) fn open(&self, standalone: Sink) -> Session {
        Session::open(Arc::clone(&self.tape), self.ledger.clone(), standalone, self.keeps_time)
    }

    /// For a client that will say no more. What it has asked is still answered.
    pub(super) fn end(&mut self, session: Session) {
        if let OnMiss::Forward(passthrough) = &self.on_miss {
            passthrough.end_session(session.number);
        }
        for Play { request, exchange, sink, .. } in session.into_paused() {
            let line = self.tape.request(exchange).line;
            self.refuse(&request, &sink, diagnosis::miss(&request, "no-reply", diagnosis::NO_REPLY, Some(line)));
        }
    }

    /// A request's frames go to `sink`, now or later. `None` for anything but a request.
    pub(super) fn receive(&mut self, session: &mut Session, frame: Frame, sink: &Sink) -> Option<Head> {
        match frame.kind() {
            Kind::Request => return Some(self.answer(session, frame, sink)),
            Kind::Response if let Some(play) = session.resume(&frame) => self.continue_after(session, play, frame),
            _ => {
                frame.cancelled().into_iter().for_each(|id| session.cancel(id));
                if let OnMiss::Forward(passthrough) = &self.on_miss {
                    passthrough.tell(session.number, frame);
                }
            }
        }
        None
    }

    fn answer(&mut self, session: &mut Session, request: Frame, sink: &Sink) -> Head {
        let tape = Arc::clone(&self.tape);
        if let Some(refusal) = revision::unsupported(&tape, &request) {
            return self.refuse_revision(session, &request, sink, refusal);
        }
        session.has_stated_version |= tape.era == Era::Modern;
        if let OnMiss::Forward(passthrough) = &mut self.on_miss {
            passthrough.overhear(&request);
        }
        let ledger = &self.ledger;
        let found = self.index.find(&tape, &request, &mut session.spent, |(placeholder, secret)| {
            ledger.lock().redaction().learn(&placeholder.rule, &secret);
        });
        let miss = match (found, request.method()) {
            (Found::Answer { pool, exchange }, method) => {
                let welcome = tape.response(exchange).filter(|_| method == "initialize");
                let too_new = welcome.and_then(|welcome| revision::too_new(&request, &welcome.frame));
                too_new.iter().for_each(|cause| ledger.lock().observer.see_other_revision(cause));
                let outcome = Outcome { state: State::Hit, miss: None, duration_ms: None, line: None };
                return play(session, exchange, Some(pool), request, sink, outcome);
            }
            (_, "ping") => return respond(sink, empty_result(request.id()), None),
            // A client asks this to learn the era, and the refusal is its answer.
            (_, DISCOVER) if tape.era == Era::Legacy => {
                let refusal = error_text(request.id(), METHOD_NOT_FOUND, "this recording begins with initialize", None);
                return respond(sink, refusal, None);
            }
            (Found::Exhausted { pool }, _) => diagnosis::exhausted(&tape, &request, self.index.pool(&tape, pool)),
            (Found::Nothing, _) => {
                let nearest = self.nearest.get_or_insert_with(|| Nearest::new(&tape));
                diagnosis::unrecorded(&tape, nearest, &request, ledger.lock().redaction())
            }
        };
        match self.lender(session, &request) {
            Some(exchange) => play(session, exchange, None, request, sink, Outcome::of_miss(State::Borrowed, miss)),
            None => self.miss(session, request, sink, miss),
        }
    }

    /// Goes on with a play that has waited for this reply.
    fn continue_after(&mut self, session: &mut Session, mut play: Play, reply: Frame) {
        let tape = Arc::clone(&self.tape);
        play.replies.push(reply.clone());
        if let Some((exchange, asked)) = replies::agreeing(&tape, &mut self.index, &session.spent, &play) {
            session.spent.set(play.exchange, exchange == play.exchange);
            return session.advance(Play { exchange, sent: asked.sent, ..play }, asked.reply.t);
        }
        let Some(asked) = replies::asked(&tape, play.exchange).find(|it| it.sent == play.sent) else { return };
        let [recorded, live] = [&asked.reply.frame, &reply].map(|it| replies::essence(&tape, &asked, it));
        let (question, line) = (asked.question.frame.method(), asked.reply.line);
        let miss =
            diagnosis::other_reply(&play.request, question, line, [&recorded, &live], self.ledger.lock().redaction());
        if matches!(self.on_miss, OnMiss::Borrow) {
            return session.advance(Play { outcome: Outcome::of_miss(State::Borrowed, miss), ..play }, asked.reply.t);
        }
        session.spent.set(play.exchange, false);
        self.miss(session, play.request, &play.sink, miss);
    }

    /// An unspent answer to the same method, and if possible to the same tool. A retry or a poll borrows none.
    fn lender(&mut self, session: &mut Session, request: &Frame) -> Option<usize> {
        let is_retry =
            |it: &Frame| ["inputResponses", "requestState"].iter().any(|key| it.at(&["params", key]).is_some());
        if !matches!(self.on_miss, OnMiss::Borrow) || is_retry(request) || request.method() == "tasks/get" {
            return None;
        }
        let (tape, (method, name)) = (&self.tape, subject_of(request));
        let nearest = self.nearest.get_or_insert_with(|| Nearest::new(tape));
        let can_lend =
            |it: usize| !session.spent.has(it) && tape.response(it).is_some() && !is_retry(&tape.request(it).frame);
        [(method.clone(), name), (method, None)].into_iter().find_map(|subject| {
            let exchanges = nearest.exchanges(&subject);
            let head = session.lent.entry(Some(subject).filter(|_| !exchanges.is_empty())?).or_default();
            *head += exchanges[*head..].iter().take_while(|it| !can_lend(**it)).count();
            exchanges.get(*head).copied()
        })
    }

    fn miss(&mut self, session: &Session, request: Frame, sink: &Sink, miss: Miss) -> Head {
        match &mut self.on_miss {
            // A subscription has no end to wait for.
            OnMiss::Forward(passthrough) if request.method() != LISTEN => {
                passthrough.forward(session, request, sink.clone(), miss);
                Head::default()
            }
            _ => self.refuse(&request, sink, miss),
        }
    }

    fn refuse(&self, request: &Frame, sink: &Sink, miss: Miss) -> Head {
        let data = json!({ "reason": miss.reason, "differences": miss.differences });
        let response = error_text(request.id(), METHOD_NOT_FOUND, &miss.message, Some(data));
        let status = (self.tape.era == Era::Modern && miss.reason == diagnosis::UNKNOWN_METHOD).then_some(404);
        let mut ledger = self.ledger.lock();
        ledger.has_failed |= matches!(self.on_miss, OnMiss::Fail);
        ledger.enter(request, Some(&response), Outcome::of_miss(State::Miss, miss));
        respond(sink, response, status)
    }

    /// A stateless client may try again with another revision. One that begins a handshake cannot.
    fn refuse_revision(&self, session: &Session, request: &Frame, sink: &Sink, refusal: revision::Refusal) -> Head {
        let mut ledger = self.ledger.lock();
        if session.has_stated_version {
            ledger.observer.warn(&refusal.cause);
        } else {
            ledger.observer.see_other_revision(&refusal.cause);
        }
        if request.method() == "initialize" {
            let miss = diagnosis::miss(request, diagnosis::UNKNOWN_METHOD, "the cassette has no handshake", None);
            ledger.has_failed |= !matches!(self.on_miss, OnMiss::Borrow);
            ledger.enter(request, Some(&refusal.response), Outcome::of_miss(State::Miss, miss));
        }
        respond(sink, refusal.response, Some(400))
    }

    /// Returns the error response to a text that is no frame.
    pub(super) fn refuse_text(&self, text: &str) -> String {
        let (code, cause) = match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => (INVALID_REQUEST, "the input is not one JSON-RPC 2.0 frame"),
            Err(_) => (PARSE_ERROR, "the input is not JSON"),
        };
        self.warn(cause);
        error_text("null", code, cause, None)
    }

    /// For what is too long to be read as a request, and so has no answer in any recording.
    pub(super) fn refuse_overlong(&self, cause: &str) {
        let mut ledger = self.ledger.lock();
        ledger.has_failed |= !matches!(self.on_miss, OnMiss::Borrow);
        ledger.observer.see(Event::unreadable(cause));
    }

    pub(super) fn warn(&self, text: &str) {
        self.ledger.lock().observer.warn(text);
    }
}

fn play(
    session: &mut Session,
    exchange: usize,
    pool: Option<usize>,
    request: Frame,
    sink: &Sink,
    outcome: Outcome,
) -> Head {
    let (response, since_t) = (session.tape.response(exchange), session.tape.request(exchange).t);
    let head =
        Head { status: response.and_then(|it| it.status), is_streamed: response.is_none_or(|it| it.stream.is_some()) };
    session
        .advance(Play { exchange, pool, request, sink: sink.clone(), sent: 0, replies: Vec::new(), outcome }, since_t);
    head
}

fn respond(sink: &Sink, response: String, status: Option<u16>) -> Head {
    let _ = sink.send(Cue::response(response));
    Head { status, is_streamed: false }
}
