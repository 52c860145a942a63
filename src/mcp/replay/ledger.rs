//! Keeps account of what becomes of each request, and passes it on redacted.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::Tape;
use crate::mcp::cassette::log::{Event, Miss, State};
use crate::mcp::cassette::{Frame, Redaction};

/// Hears what becomes of each request.
pub trait ReplayObserver: Send + 'static {
    /// Describing a hit takes longer than answering it.
    fn wants_hits(&self) -> bool;
    /// Called before the client has its answer.
    fn see(&mut self, event: Event);
    /// The client has offered a revision of MCP that is not the cassette's.
    fn see_other_revision(&mut self, cause: &str);
    fn warn(&mut self, text: &str);
}

/// A passthrough adds to it from a task of its own.
#[derive(Clone)]
pub struct SharedLedger(Arc<Mutex<Ledger>>);

pub struct Ledger {
    pub observer: Box<dyn ReplayObserver>,
    /// Whether a request has failed the replay.
    pub has_failed: bool,
    redaction: Redaction,
    /// Until the redaction has learnt its placeholders, which a replay with no miss and no log never needs.
    unread: Option<Arc<Tape>>,
}

/// How one request went.
pub struct Outcome {
    pub state: State,
    pub miss: Option<Miss>,
    pub duration_ms: Option<u64>,
    /// Of the recorded request that it matched.
    pub line: Option<usize>,
}

impl SharedLedger {
    pub fn new(observer: impl ReplayObserver, redaction: Redaction, tape: Arc<Tape>) -> Self {
        Self(Arc::new(Mutex::new(Ledger {
            observer: Box::new(observer),
            has_failed: false,
            redaction,
            unread: Some(tape),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock()
    }
}

impl Ledger {
    pub fn redaction(&mut self) -> &mut Redaction {
        if let Some(tape) = self.unread.take() {
            self.redaction = tape.cassette.taught(std::mem::take(&mut self.redaction));
        }
        &mut self.redaction
    }

    pub fn enter(
        &mut self,
        request: &Frame,
        response: Option<&str>,
        Outcome { state, miss, duration_ms, line }: Outcome,
    ) {
        if state != State::Hit || self.observer.wants_hits() {
            let event = Event::new(state, request, response, self.redaction());
            self.observer.see(Event { duration_ms, miss, line, ..event });
        }
    }
}

impl Outcome {
    pub fn of_miss(state: State, miss: Miss) -> Self {
        Self { state, miss: Some(miss), duration_ms: None, line: None }
    }
}
