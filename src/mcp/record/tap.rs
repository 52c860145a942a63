//! Records one HTTP request, and its response as that passes.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::{HeaderMap, Method, Request, StatusCode};
use parking_lot::{Mutex, MutexGuard};

use super::{Open, Recording};
use crate::mcp::cassette::{Direction, Frame, Kind, MAX_FRAME_BYTES, id_key};
use crate::mcp::{LISTEN, SESSION_HEADER, cancellation, sse};
use crate::support::text::decode;

#[derive(Clone)]
pub struct Shared(Arc<Mutex<State>>);

pub struct State {
    pub recording: Recording,
    pub was_unreachable: bool,
    /// It is the recorder that closes each stream from now on, and no client.
    pub is_ending: bool,
    sessions: HashMap<Option<HeaderValue>, Session>,
}

/// A cancellation, and the rest of a stream that is resumed, come with other HTTP requests than the one that they are about.
#[derive(Default)]
struct Session {
    open: Open,
    /// For each event on the stream of a request that is still open, the client's id for that request.
    events: HashMap<String, String>,
}

pub struct Tap {
    shared: Shared,
    session: Option<HeaderValue>,
    /// Its own request. Clients that have no session may use the same ids at once.
    open: Open,
    /// As JSON, the id that the request is recorded under.
    id: Option<String>,
    /// Such a stream is written as it comes, or a recorder that is killed would lose all of it.
    is_endless: bool,
    /// A stateless client cancels a request by leaving.
    cancels_by_leaving: bool,
    opened_t: u64,
    status: StatusCode,
    sessioned: bool,
    /// `None` unless the response is an event stream.
    parser: Option<sse::Parser>,
    body: Vec<u8>,
    chunks: Vec<(u64, String)>,
    chunk_bytes: usize,
}

impl Shared {
    pub fn new(recording: Recording) -> Self {
        Self(Arc::new(Mutex::new(State {
            recording,
            was_unreachable: false,
            is_ending: false,
            sessions: HashMap::new(),
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

impl Tap {
    pub fn new(shared: &Shared, frame: Option<&Frame>, request: &Request<Bytes>) -> Self {
        let (State { recording, sessions, .. }, headers) = (&mut *shared.state(), request.headers());
        recording.writer.redaction.iter_mut().for_each(|redaction| redaction.learn_headers(headers));
        let (key, mut open) = (headers.get(SESSION_HEADER).cloned(), Open::default());
        let session = sessions.entry(key.clone()).or_default();
        match frame {
            Some(frame) if frame.kind() == Kind::Request => recording.record(Direction::ToServer, frame, &mut open),
            Some(frame) => recording.record(Direction::ToServer, frame, &mut session.open),
            None if request.body().trim_ascii().is_empty() => {}
            None => recording.write(|it| it.noise(Direction::ToServer, &decode(request.body()))),
        }
        session.open.0.extend(open.0.clone());
        let resumed = headers.get(sse::LAST_EVENT_ID).and_then(|it| session.events.get(it.to_str().ok()?));
        open.0.extend(resumed.and_then(|id| Some((id.clone(), session.open.0.get(id)?.clone()))));
        Self {
            shared: shared.clone(),
            session: key,
            id: open.0.values().next().map(|opened| opened.id.clone()),
            is_endless: request.method() == Method::GET || frame.is_some_and(|it| it.method() == LISTEN),
            cancels_by_leaving: frame.is_some_and(|it| it.stated_version().is_some() && it.method() != LISTEN),
            opened_t: recording.writer.now(),
            status: StatusCode::OK,
            sessioned: false,
            parser: None,
            body: Vec::new(),
            chunks: Vec::new(),
            chunk_bytes: 0,
            open,
        }
    }

    /// The server could not be reached.
    pub fn fail(&mut self) {
        self.cancels_by_leaving = false;
        self.shared.state().was_unreachable |= self.id.is_some();
    }

    pub fn see_head(&mut self, status: StatusCode, headers: &HeaderMap) {
        (self.status, self.sessioned) = (status, headers.contains_key(SESSION_HEADER));
        self.parser = sse::is_stream(headers).then(sse::Parser::default);
    }

    /// `None` once the server has ended or broken off its response.
    pub fn see(&mut self, bytes: Option<&[u8]>) {
        let Some(bytes) = bytes else { return self.cancels_by_leaving = false };
        let Some(parser) = &mut self.parser else {
            if self.body.len() <= MAX_FRAME_BYTES {
                self.body.extend_from_slice(bytes);
            }
            return;
        };
        let (events, shared) = (parser.feed(bytes), self.shared.clone());
        let State { recording, sessions, .. } = &mut *shared.state();
        let (session, own) = (sessions.entry(self.session.clone()).or_default(), self.open.0.keys().next());
        session.events.extend(parser.ids.drain(..).filter_map(|event| Some((event, own?.clone()))));
        for event in events {
            match event.map(|data| Frame::parse(&data).ok_or(data)) {
                Ok(Ok(frame)) => {
                    let text = self.incoming(&frame, recording, session);
                    self.chunk_bytes += text.len();
                    self.chunks.push((recording.writer.now(), text));
                    if self.is_endless || frame.kind() != Kind::Notification || self.chunk_bytes > MAX_FRAME_BYTES {
                        self.write_chunks(recording);
                    }
                }
                Ok(Err(data)) => recording.write(|writer| writer.noise(Direction::ToClient, &data)),
                Err(sse::Overlong) => recording.overlong(Direction::ToClient),
            }
        }
    }

    /// Returns the text to record.
    fn incoming(&mut self, frame: &Frame, recording: &mut Recording, session: &mut Session) -> String {
        let open = if self.id.is_some() { &mut self.open } else { &mut session.open };
        let text = recording.incoming(frame, open, self.sessioned);
        if frame.kind() == Kind::Response {
            let id = id_key(frame.id());
            session.open.0.remove(&id);
            session.events.retain(|_, request| *request != id);
        }
        text
    }

    fn write_chunks(&mut self, recording: &mut Recording) {
        let chunks = std::mem::take(&mut self.chunks);
        self.chunk_bytes = 0;
        if !chunks.is_empty() {
            recording.write(|writer| writer.stream(self.opened_t, self.id.as_deref(), &chunks));
        }
    }

    fn write_body(&mut self, recording: &mut Recording, session: &mut Session) {
        if self.body.len() > MAX_FRAME_BYTES {
            return recording.overlong(Direction::ToClient);
        }
        // Only a request has an answer to keep. A 405 to a GET, for one, has a body that belongs to no frame.
        let Some(id) = self.id.clone().filter(|_| !self.body.is_empty()) else { return };
        let body = decode(&self.body).into_owned();
        let Some(frame) = Frame::parse(&body) else {
            return recording.write(|writer| writer.noise(Direction::ToClient, body.trim()));
        };
        // A server that refuses a request before reading it answers with no id, which would pair with nothing.
        let text = match frame.at(&["error"]).filter(|_| frame.id() == "null") {
            Some(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#),
            None => self.incoming(&frame, recording, session),
        };
        recording.frame(Direction::ToClient, &text, Some(self.status.as_u16()).filter(|status| *status != 200));
    }
}

/// This also runs when the client leaves.
impl Drop for Tap {
    fn drop(&mut self) {
        let shared = self.shared.clone();
        let State { recording, sessions, is_ending, .. } = &mut *shared.state();
        self.write_chunks(recording);
        self.write_body(recording, sessions.entry(self.session.clone()).or_default());
        if let Some(id) =
            self.id.as_ref().filter(|_| self.cancels_by_leaving && !*is_ending && self.open.awaits_answer())
        {
            recording.frame(Direction::ToServer, &cancellation(id), None);
        }
    }
}
