//! One client's pass through a tape, in which each answer is given once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};

use super::index::Spent;
use super::ledger::{Outcome, SharedLedger};
use super::nearest::Subject;
use super::tape::Tape;
use crate::mcp::cassette::placeholder::MARK;
use crate::mcp::cassette::{Frame, Kind, Stream, Transport, id_key};

/// A frame for the client.
pub struct Cue {
    pub text: String,
    pub kind: CueKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CueKind {
    Progress,
    Response,
    Other,
}

/// A stream to the client, which ends once every copy of this is dropped.
pub type Sink = UnboundedSender<Cue>;

pub struct Session {
    pub(super) tape: Arc<Tape>,
    /// Tells it from other sessions, whose clients may use the same ids.
    pub(super) number: u64,
    pub(super) spent: Spent,
    /// For each subject, how many of its first recordings have no answer left to lend.
    pub(super) lent: HashMap<Subject, usize>,
    pub(super) has_stated_version: bool,
    /// For frames that belong to no request.
    pub(super) standalone: Sink,
    pub(super) ledger: SharedLedger,
    keeps_time: bool,
    /// By the id of the question whose reply they wait for.
    paused: HashMap<String, Play>,
    /// Requests that have no answer yet, by the client's id.
    held: Vec<(String, Held)>,
    /// For each subscription that is open, the client's id for it, as JSON, and its stream.
    listening: HashMap<usize, (String, Sink)>,
}

enum Held {
    /// The recorded client cancelled it. With the answer that the server gave all the same, if it did.
    UntilCancelled(Sink, Option<String>),
    UntilDue(AbortHandle),
}

/// One recording, as it is being played to one request.
pub struct Play {
    pub exchange: usize,
    /// The recordings of equal requests. `None` for a borrowed answer.
    pub pool: Option<usize>,
    pub request: Frame,
    pub sink: Sink,
    /// How many of the frames before its answer have been sent.
    pub sent: usize,
    /// The client's replies so far.
    pub replies: Vec<Frame>,
    pub outcome: Outcome,
}

/// A cue, its stream, and the milliseconds until it is due.
type Due = (Cue, Sink, u64);

impl Cue {
    pub fn response(text: String) -> Self {
        Self { text, kind: CueKind::Response }
    }

    pub fn of(frame: &Frame, text: String) -> Self {
        let kind = match frame.kind() {
            Kind::Response => CueKind::Response,
            Kind::Notification if frame.progress_token().is_some() => CueKind::Progress,
            _ => CueKind::Other,
        };
        Self { text, kind }
    }
}

impl Session {
    /// Sends what the server sent before its first answer.
    pub(super) fn open(tape: Arc<Tape>, ledger: SharedLedger, standalone: Sink, keeps_time: bool) -> Self {
        let (spent, lent, paused, held, listening, has_stated_version) = Default::default();
        let number = fastrand::u64(..);
        let mut session = Self {
            tape: tape.clone(),
            number,
            spent,
            lent,
            has_stated_version,
            standalone,
            ledger,
            keeps_time,
            paused,
            held,
            listening,
        };
        let opening: Vec<_> =
            tape.script.at_start.iter().filter_map(|index| session.cue(*index, None, u64::MAX)).collect();
        session.send(opening);
        session
    }

    /// Sends frames as far as the answer, or as far as a question that the client has to reply to. `since_t` is the
    /// recording's time at this moment.
    pub(super) fn advance(&mut self, mut play: Play, since_t: u64) {
        let (tape, exchange) = (Arc::clone(&self.tape), play.exchange);
        // An answer that is given again comes alone, or a list and its change would chase each other.
        let is_first = !self.spent.set(exchange, true) || play.sent > 0;
        let placed = |frames: &'_ HashMap<usize, Vec<usize>>| {
            frames.get(&exchange).filter(|_| is_first).cloned().unwrap_or_default()
        };
        let is_subscription = tape.script.subscriptions.contains(&exchange);
        if is_subscription {
            self.listening.insert(exchange, (play.request.id().to_owned(), play.sink.clone()));
        }
        let mut cues = Vec::new();
        for index in placed(&tape.script.before).into_iter().skip(play.sent) {
            play.sent += 1;
            cues.extend(self.cue(index, Some(&play), since_t));
            if tape.script.replies.contains_key(&index) {
                return self.pause(play, &tape.cassette.messages[index].frame, cues);
            }
        }
        let response = tape.response(exchange).filter(|_| !is_subscription);
        let text = response.map(|it| self.served(it.frame.with_id(play.request.id())));
        let (after, Play { request, sink, mut outcome, .. }) = (placed(&tape.script.after), play);
        outcome.duration_ms = response.map(|it| it.t.saturating_sub(tape.request(exchange).t));
        outcome.line = Some(tape.request(exchange).line);
        self.ledger.lock().enter(&request, text.as_deref(), outcome);
        match response.zip(text) {
            _ if is_subscription => {}
            answer if tape.script.cancelled.contains(&exchange) => {
                self.held.push((id_key(request.id()), Held::UntilCancelled(sink, answer.map(|(_, text)| text))));
            }
            Some((response, text)) => cues.push((Cue::response(text), sink, response.t.saturating_sub(since_t))),
            None => {}
        }
        cues.extend(after.into_iter().filter_map(|index| self.cue(index, None, since_t)));
        if let Some(task) = self.send(cues) {
            self.held.retain(|(_, held)| !held.has_ended());
            self.held.push((id_key(request.id()), Held::UntilDue(task)));
        }
    }

    /// The play that waits for this reply.
    pub(super) fn resume(&mut self, reply: &Frame) -> Option<Play> {
        self.paused.remove(&id_key(reply.id()))
    }

    /// Those that still wait for a reply.
    pub(super) fn into_paused(self) -> impl Iterator<Item = Play> {
        self.paused.into_values()
    }

    /// Takes the client's id, as JSON.
    pub(super) fn cancel(&mut self, id: &str) {
        let id = id_key(id);
        self.listening.retain(|_, (own, _)| id_key(own) != id);
        self.paused.retain(|_, play| id_key(play.request.id()) != id);
        for (_, held) in self.held.extract_if(.., |(own, _)| *own == id) {
            match held {
                Held::UntilCancelled(sink, late) => late.into_iter().for_each(|it| drop(sink.send(Cue::response(it)))),
                Held::UntilDue(task) => task.abort(),
            }
        }
    }

    /// The last cue is the question.
    fn pause(&mut self, play: Play, question: &Frame, mut cues: Vec<Due>) {
        let mut id = id_key(question.id());
        // Each recorded session has numbered its questions anew.
        if let Some((cue, ..)) = cues.last_mut().filter(|_| self.paused.contains_key(&id)) {
            id = format!("{id}-{}", play.exchange);
            cue.text = self.served(question.with_id(&Value::from(id.as_str()).to_string()));
        }
        self.paused.insert(id, play);
        self.send(cues);
    }

    /// `None` if the client has not asked for it. With no `play`, it belongs to no request.
    fn cue(&mut self, index: usize, play: Option<&Play>, since_t: u64) -> Option<Due> {
        let tape = Arc::clone(&self.tape);
        let message = &tape.cassette.messages[index];
        let (frame, owner) = (&message.frame, tape.script.owners.get(&index));
        // Over standard streams there was only one. A question is needed, and a client may open no other stream.
        let was_apart = tape.cassette.header.transport == Transport::Http && message.stream == Some(Stream::Standalone);
        let is_own = |_: &&Play| !was_apart || tape.script.replies.contains_key(&index);
        let (text, sink) = match (owner, frame.progress_token(), frame.subscription()) {
            (None, _, None) => {
                (frame.text().to_owned(), play.filter(is_own).map_or(&self.standalone, |it| &it.sink).clone())
            }
            (Some(_), Some(token), None) => {
                (frame.replacing(token, play?.request.progress_token()?), play?.sink.clone())
            }
            _ if frame.kind() == Kind::Response => {
                self.listening.remove(owner?).map(|(id, sink)| (frame.answering(&id), sink))?
            }
            (_, _, recorded_id) => {
                let (id, sink) = self.listening.get(owner?)?;
                (recorded_id.map_or(frame.text().to_owned(), |it| frame.replacing(it, id)), sink.clone())
            }
        };
        Some((Cue::of(frame, self.served(text)), sink, message.t.saturating_sub(since_t)))
    }

    fn served(&self, text: String) -> String {
        if text.contains(MARK) { self.tape.stand_ins().put_into(&text) } else { text }
    }

    /// Each request's frames keep their time in a task of their own, so requests that were concurrent stay so.
    fn send(&self, cues: Vec<Due>) -> Option<AbortHandle> {
        if !self.keeps_time || cues.iter().all(|(.., delay_ms)| *delay_ms == 0) {
            cues.into_iter().for_each(|(cue, sink, _)| drop(sink.send(cue)));
            return None;
        }
        let now = Instant::now();
        let sending = tokio::spawn(async move {
            for (cue, sink, delay_ms) in cues {
                sleep_until(now.checked_add(Duration::from_millis(delay_ms)).unwrap_or(now)).await;
                let _ = sink.send(cue);
            }
        });
        Some(sending.abort_handle())
    }
}

impl Held {
    fn has_ended(&self) -> bool {
        match self {
            Self::UntilCancelled(sink, _) => sink.is_closed(),
            Self::UntilDue(task) => task.is_finished(),
        }
    }
}
