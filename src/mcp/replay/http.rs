//! Replays over Streamable HTTP, on any path. Each session has a tape of its own.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::header::{ALLOW, HeaderValue};
use hyper::{HeaderMap, Method, Request, StatusCode};
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::replayer::Head;
use super::session::{Cue, CueKind, Session};
use super::{Replayer, revision};
use crate::mcp::cassette::{Era, Frame, Transport};
use crate::mcp::http::{self, Handler, Response, WELL_KNOWN};
use crate::mcp::{DISCOVER, SESSION_HEADER};
use crate::support::text::decode;

/// Many clients never end their session, so the oldest goes.
const MAX_SESSIONS: usize = 1000;

#[derive(Clone)]
pub struct Server(Arc<Mutex<State>>);

struct State {
    replayer: Replayer,
    /// The newest is last.
    clients: VecDeque<Client>,
    /// A recording of a server that has no sessions gets none, unless a client needs one to open the standalone stream.
    issues_ids: bool,
    has_unprompted_frames: bool,
}

struct Client {
    id: Option<HeaderValue>,
    session: Session,
    /// The frames of the standalone stream, which wait here while none is open.
    unprompted: Arc<tokio::sync::Mutex<UnboundedReceiver<Cue>>>,
    /// To drop it ends the standalone stream that is open.
    listening: Option<DropGuard>,
}

enum Routed {
    Done(Response),
    /// With the id of the session that it begins.
    Answering(Head, UnboundedReceiver<Cue>, Option<HeaderValue>),
}

impl Server {
    pub fn new(replayer: Replayer) -> Self {
        let (tape, clients) = (&replayer.tape, VecDeque::new());
        let (header, has_unprompted_frames) = (&tape.cassette.header, tape.has_unprompted_frames());
        let had_sessions = header.sessioned || header.transport == Transport::Stdio;
        let issues_ids = tape.era == Era::Legacy && (had_sessions || has_unprompted_frames);
        Self(Arc::new(Mutex::new(State { replayer, clients, issues_ids, has_unprompted_frames })))
    }

    /// Gives the clients that have no session every answer again, as a server that is started anew does.
    pub fn rewind(&self) {
        self.0.lock().clients.retain(|client| client.id.is_some());
    }

    /// Returns whether a request has failed.
    pub async fn close(&self) -> bool {
        let closing = {
            let State { replayer, clients, .. } = &mut *self.0.lock();
            clients.drain(..).for_each(|client| replayer.end(client.session));
            replayer.close()
        };
        closing.await
    }
}

impl Handler for Server {
    async fn handle(self, request: Request<Bytes>) -> Response {
        let routed = self.0.lock().route(&request);
        let (head, mut cues, session) = match routed {
            Routed::Done(response) => return response,
            Routed::Answering(head, cues, session) => (head, cues, session),
        };
        let first = if head.is_streamed { None } else { cues.recv().await };
        let mut response = match first {
            Some(Cue { text, kind: CueKind::Response }) => {
                http::json(head.status.and_then(|it| StatusCode::from_u16(it).ok()).unwrap_or(StatusCode::OK), text)
            }
            first => http::events(
                stream::iter(first).chain(stream::poll_fn(move |it| cues.poll_recv(it))).map(|cue| cue.text),
            ),
        };
        session.into_iter().for_each(|id| drop(response.headers_mut().insert(SESSION_HEADER, id)));
        response
    }

    async fn refused(self, status: StatusCode, cause: String) {
        let replayer = &self.0.lock().replayer;
        if status == StatusCode::PAYLOAD_TOO_LARGE { replayer.refuse_overlong(&cause) } else { replayer.warn(&cause) }
    }
}

impl State {
    fn route(&mut self, request: &Request<Bytes>) -> Routed {
        let routed = match *request.method() {
            Method::POST => self.post(request),
            // A client that looks for how to sign in learns that it need not.
            _ if request.uri().path().contains(WELL_KNOWN) => Ok(Routed::Done(http::empty(StatusCode::NOT_FOUND))),
            Method::GET if self.issues_ids && self.has_unprompted_frames => {
                self.client_of(request.headers()).map(|client| Routed::Done(self.clients[client].listen()))
            }
            Method::DELETE if self.issues_ids => self.client_of(request.headers()).map(|client| {
                self.clients.remove(client).into_iter().for_each(|client| self.replayer.end(client.session));
                Routed::Done(http::empty(StatusCode::OK))
            }),
            _ => {
                let mut response = http::empty(StatusCode::METHOD_NOT_ALLOWED);
                response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
                Ok(Routed::Done(response))
            }
        };
        routed.unwrap_or_else(|(status, cause)| {
            self.replayer.warn(cause);
            Routed::Done(http::refusal(status, cause))
        })
    }

    fn post(&mut self, request: &Request<Bytes>) -> Result<Routed, (StatusCode, &'static str)> {
        let body = decode(request.body());
        let Some(frame) = Frame::parse(&body) else {
            return Ok(Routed::Done(http::json(StatusCode::BAD_REQUEST, self.replayer.refuse_text(&body))));
        };
        if let Some(refusal) = revision::bad_headers(&self.replayer.tape, &frame, request.headers()) {
            self.replayer.warn(&refusal.cause);
            return Ok(Routed::Done(http::json(StatusCode::BAD_REQUEST, refusal.response)));
        }
        let begins = self.issues_ids && frame.method() == "initialize";
        let id = begins.then(|| HeaderValue::from_str(&format!("{:032x}", fastrand::u128(..))).ok()).flatten();
        // A probe comes before any session.
        let headers = if frame.method() == DISCOVER { None } else { Some(request.headers()) };
        let client = match (begins, headers) {
            (true, _) => self.add_client(id.clone()),
            (false, Some(headers)) => self.client_of(headers)?,
            (false, None) => self.newest(),
        };
        let (sink, cues) = unbounded_channel();
        let head = self.replayer.receive(&mut self.clients[client].session, frame, &sink);
        Ok(head
            .map_or_else(|| Routed::Done(http::empty(StatusCode::ACCEPTED)), |head| Routed::Answering(head, cues, id)))
    }

    /// Its place among the clients. Only a server that had sessions insists on the id.
    fn client_of(&mut self, headers: &HeaderMap) -> Result<usize, (StatusCode, &'static str)> {
        let needs_id = self.replayer.tape.cassette.header.sessioned && self.clients.iter().any(|it| it.id.is_some());
        match headers.get(SESSION_HEADER).filter(|_| self.issues_ids) {
            Some(id) => (self.clients.iter().rposition(|client| client.id.as_ref() == Some(id)))
                .ok_or((StatusCode::NOT_FOUND, "the session has ended, or never began")),
            None if needs_id => Err((StatusCode::BAD_REQUEST, "the header mcp-session-id is missing")),
            None => Ok(self.newest()),
        }
    }

    fn newest(&mut self) -> usize {
        self.clients.len().checked_sub(1).unwrap_or_else(|| self.add_client(None))
    }

    fn add_client(&mut self, id: Option<HeaderValue>) -> usize {
        let (standalone, unprompted) = unbounded_channel();
        let (session, unprompted) = (self.replayer.open(standalone), Arc::new(unprompted.into()));
        self.clients.drain(..self.clients.len().saturating_sub(MAX_SESSIONS - 1));
        self.clients.push_back(Client { id, session, unprompted, listening: None });
        self.clients.len() - 1
    }
}

impl Client {
    /// The standalone stream stays open until another takes its place, or the session ends.
    fn listen(&mut self) -> Response {
        let replaced = CancellationToken::new();
        self.listening = Some(replaced.clone().drop_guard());
        let frames = stream::unfold(Arc::clone(&self.unprompted), async |cues| {
            let cue = cues.lock().await.recv().await?;
            Some((cue.text, cues))
        });
        http::events(frames.take_until(replaced.cancelled_owned()))
    }
}
