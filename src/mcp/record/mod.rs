//! A proxy that passes every byte on, and writes a redacted copy of each frame first.

pub mod http;
mod oauth;
mod output;
pub mod stdio;
mod tap;

use std::collections::HashMap;

use output::Draft;
pub use output::{Mode, Output};

use super::{DISCOVER, LISTEN, Warn, over_the_limit};
use crate::mcp::cassette::{Direction, Era, Frame, Kind, Writer, id_key};
use crate::support::diagnostic::Diagnostic;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:6402";
/// In the place of a frame that was too long to keep.
pub const GAP_MARK: &str = "[a frame from the ";

pub struct Recording {
    writer: Writer,
    probe: Option<[Frame; 2]>,
    draft: Option<Draft>,
    warn: Warn,
    /// Something is missing from the cassette. The session goes on regardless.
    pub has_gap: bool,
    has_stopped: bool,
    /// The client has asked for more than a probe.
    has_session: bool,
    /// One such request has a result.
    has_result: bool,
}

/// The requests of one client that have no answer yet, by id.
#[derive(Default)]
struct Open(HashMap<String, Opened>);

#[derive(Clone)]
struct Opened {
    /// As JSON, the id that it is recorded under.
    id: String,
    /// Kept while the era is unknown.
    request: Option<Frame>,
    is_probe: bool,
    /// Unlike a subscription, or a request that has been cancelled.
    awaits_answer: bool,
}

impl Recording {
    pub fn new(Output { writer, probe, draft }: Output, warn: Warn) -> Self {
        Self { writer, probe, draft, warn, has_gap: false, has_stopped: false, has_session: false, has_result: false }
    }

    /// Nothing is recorded afterwards. `fault` is what went wrong with the server, if anything did.
    pub fn finish(&mut self, fault: Option<&str>) {
        self.write(Writer::finish);
        self.has_stopped = true;
        let Some(draft) = self.draft.take() else { return };
        let fault = (fault.or(self.has_gap.then_some("a frame was not recorded")))
            .or((!self.has_result).then_some("the server gave no result"));
        let Some(fault) = fault else {
            return self
                .writer
                .text()
                .and_then(|text| draft.replace_cassette(&text))
                .unwrap_or_else(|it| self.stop(&it));
        };
        let kept = format!("{fault}, so {} is left as it was", draft.cassette.display());
        if self.has_result {
            (self.warn)(&format!("{kept}. This session is in {}", draft.path.display()));
        } else if self.has_session || self.writer.header.era.is_none() {
            let _ = std::fs::remove_file(&draft.path);
            (self.warn)(&kept);
        }
    }

    /// Gives a request an id that is unique in the file, and returns the text to record.
    fn outgoing(&mut self, frame: &Frame, open: &mut Open) -> String {
        if frame.kind() != Kind::Request {
            let cancelled = frame.cancelled().and_then(|id| open.0.get_mut(&id_key(id)));
            cancelled.into_iter().for_each(|opened| opened.awaits_answer = false);
            return open.rename(frame, frame.cancelled());
        }
        let (method, is_probe) = (frame.method(), frame.method() == DISCOVER);
        if let Some([request, response]) = self.probe.take().filter(|_| !is_probe && method != "initialize") {
            let open = &mut Open::default();
            self.record(Direction::ToServer, &request, open);
            self.record(Direction::ToClient, &response, open);
        }
        if method == "initialize" && self.writer.header.era == Some(Era::Modern) {
            self.stop(&Diagnostic::input(
                "the client began a handshake, and this cassette is of the stateless 2026-07-28",
                "record each era in a cassette of its own",
            ));
        }
        self.has_session |= !is_probe;
        let id = self.writer.alias(frame.id()).unwrap_or_else(|| frame.id().to_owned());
        let (text, request) = (frame.with_id(&id), self.writer.awaits_era().then(|| frame.clone()));
        open.0.insert(id_key(frame.id()), Opened { id, request, is_probe, awaits_answer: method != LISTEN });
        text
    }

    /// Returns the text to record. `sessioned` is whether the server gave a session id with it.
    fn incoming(&mut self, frame: &Frame, open: &mut Open, sessioned: bool) -> String {
        if frame.kind() != Kind::Response {
            return open.rename(frame, frame.subscription());
        }
        let Some(opened) = open.0.remove(&id_key(frame.id())) else { return frame.text().to_owned() };
        if let Some(era) = opened.request.and_then(|it| Era::shown_by(&it, frame)).filter(|_| self.writer.awaits_era())
        {
            self.write(|writer| writer.settle(era, sessioned));
        }
        self.has_result |= !opened.is_probe && !frame.is_error();
        frame.answering(&opened.id)
    }

    fn record(&mut self, direction: Direction, frame: &Frame, open: &mut Open) {
        let text = match direction {
            Direction::ToServer => self.outgoing(frame, open),
            Direction::ToClient => self.incoming(frame, open, false),
        };
        self.frame(direction, &text, None);
    }

    fn frame(&mut self, direction: Direction, text: &str, status: Option<u16>) {
        self.write(|writer| writer.frame(writer.now(), direction, text, status));
    }

    fn overlong(&mut self, direction: Direction) {
        let cause = over_the_limit(if direction == Direction::ToServer { "client" } else { "server" });
        (self.warn)(&format!("a frame from the {cause}. It was passed on whole, and is not in the cassette"));
        self.has_gap = true;
        self.write(|writer| writer.noise(direction, &format!("{GAP_MARK}{cause}]")));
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

    fn awaits_answer(&self) -> bool {
        self.0.values().any(|opened| opened.awaits_answer)
    }
}
