//! A proxy that passes every byte on, and writes a redacted copy of each frame first.

pub mod http;
pub mod stdio;

use std::collections::HashMap;

use super::{LISTEN, Warn, over_the_limit};
use crate::mcp::cassette::{Direction, Era, Frame, Kind, Writer, id_key};
use crate::support::diagnostic::Diagnostic;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:6402";

pub struct Recording {
    writer: Writer,
    warn: Warn,
    /// Something is missing from the cassette. The session goes on regardless.
    pub has_gap: bool,
    has_stopped: bool,
}

/// The requests of one client that have no answer yet, by id.
#[derive(Default)]
struct Open(HashMap<String, Opened>);

struct Opened {
    /// As JSON, the id that it is recorded under.
    id: String,
    /// Kept while the era is unknown.
    request: Option<Frame>,
}

impl Recording {
    pub fn new(writer: Writer, warn: Warn) -> Self {
        Self { writer, warn, has_gap: false, has_stopped: false }
    }

    /// Gives a request an id that is unique in the file, and returns the text to record.
    fn outgoing(&mut self, frame: &Frame, open: &mut Open) -> String {
        if frame.kind() != Kind::Request {
            let cancelled = frame.at(&["params", "requestId"]).filter(|_| frame.method() == "notifications/cancelled");
            return open.rename(frame, cancelled);
        }
        if frame.method() == "initialize" && self.writer.header.era == Some(Era::Modern) {
            self.stop(&Diagnostic::input(
                "the client began a handshake, and this cassette is of the stateless 2026-07-28",
                "record each era in a cassette of its own",
            ));
        }
        let id = self.writer.alias(frame.id()).unwrap_or_else(|| frame.id().to_owned());
        let (text, request) = (frame.with_id(&id), self.writer.awaits_era().then(|| frame.clone()));
        open.0.insert(id_key(frame.id()), Opened { id, request });
        text
    }

    /// Returns the text to record. `sessioned` is whether the server gave a session id with it.
    fn incoming(&mut self, frame: &Frame, open: &mut Open, sessioned: bool) -> String {
        if frame.kind() != Kind::Response {
            return open.rename(frame, frame.subscription());
        }
        let Some(Opened { id, request }) = open.0.remove(&id_key(frame.id())) else { return frame.text().to_owned() };
        if let Some(era) = request.and_then(|it| Era::shown_by(&it, frame)).filter(|_| self.writer.awaits_era()) {
            self.write(|writer| writer.settle(era, sessioned));
        }
        frame.with_id(&id)
    }

    fn frame(&mut self, direction: Direction, text: &str, status: Option<u16>) {
        self.write(|writer| writer.frame(writer.now(), direction, text, status));
    }

    fn overlong(&mut self, direction: Direction) {
        let sender = if direction == Direction::ToServer { "client" } else { "server" };
        let cause = over_the_limit(&format!("a frame from the {sender}"));
        (self.warn)(&format!("{cause}. It was passed on whole, and is not in the cassette"));
        self.has_gap = true;
        self.write(|writer| writer.noise(direction, &format!("[{cause}]")));
    }

    fn write(&mut self, work: impl FnOnce(&mut Writer) -> Result<(), Diagnostic>) {
        if !self.has_stopped
            && let Err(error) = work(&mut self.writer)
        {
            self.stop(&error);
        }
    }

    /// A failed write may leave half a line, which must stay the last.
    fn stop(&mut self, error: &Diagnostic) {
        (self.warn)(&format!("the rest of this session is not recorded: {error}"));
        (self.has_gap, self.has_stopped) = (true, true);
    }
}

impl Open {
    /// The frame's text, in which `reference`, the id of an open request, is the one that it is recorded under.
    fn rename(&self, frame: &Frame, reference: Option<&str>) -> String {
        let renamed = reference.and_then(|id| Some(frame.replacing(id, &self.0.get(&id_key(id))?.id)));
        renamed.unwrap_or_else(|| frame.text().to_owned())
    }
}

fn stays_open(request: &Frame) -> bool {
    request.method() == LISTEN
}
