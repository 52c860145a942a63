//! Replays over Streamable HTTP, on any path.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use hyper::header::{ALLOW, HeaderValue};
use hyper::{Method, Request, StatusCode};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::{Instant, sleep_until};

use super::Replayer;
use super::player::{Cue, Reply, Route};
use crate::mcp::cassette::{Era, Frame, error_text};
use crate::mcp::http::{self, Handler, Response};
use crate::mcp::{PARSE_ERROR, SESSION_HEADER};
use crate::support::text::decode;

/// A frame, and when to send it.
type Due = (Instant, String);

#[derive(Clone)]
pub struct Server(Arc<Mutex<State>>);

struct State {
    replayer: Replayer,
    keeps_time: bool,
    standalone: Option<UnboundedSender<Due>>,
    /// For the standalone stream, while none is open.
    held: Vec<Due>,
    /// By the client's id.
    subscriptions: HashMap<String, UnboundedSender<Due>>,
}

impl Server {
    pub fn new(replayer: Replayer, keeps_time: bool) -> Self {
        let held = replayer.player.opening().into_iter().map(|cue| (Instant::now(), cue.text)).collect();
        Self(Arc::new(Mutex::new(State {
            replayer,
            keeps_time,
            held,
            standalone: None,
            subscriptions: HashMap::new(),
        })))
    }

    pub async fn replayer(&self) -> MappedMutexGuard<'_, Replayer> {
        MutexGuard::map(self.0.lock().await, |state| &mut state.replayer)
    }
}

impl Handler for Server {
    async fn handle(self, request: Request<Bytes>) -> Response {
        let mut state = self.0.lock().await;
        let tape = Arc::clone(&state.replayer.player.tape);
        let (is_legacy, sessioned) = (tape.era == Era::Legacy, tape.cassette.header.sessioned);
        match *request.method() {
            Method::POST => {}
            Method::GET if is_legacy && tape.has_unprompted_frames() => return state.open_standalone(),
            Method::DELETE if is_legacy && sessioned => return http::empty(StatusCode::OK),
            _ => {
                let mut response = http::empty(StatusCode::METHOD_NOT_ALLOWED);
                response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
                return response;
            }
        }
        let Some(frame) = Frame::parse(&decode(request.body())) else {
            const CAUSE: &str = "the body is not one JSON-RPC 2.0 frame";
            state.replayer.witness.warn(CAUSE);
            return http::json(StatusCode::BAD_REQUEST, error_text("null", PARSE_ERROR, CAUSE, None));
        };
        let Some(reply) = state.replayer.receive(&frame).await else { return http::empty(StatusCode::ACCEPTED) };
        let (mut response, ready_at) = state.respond(&frame, reply);
        drop(state);
        if sessioned
            && frame.method() == "initialize"
            && let Ok(id) = HeaderValue::from_str(&format!("{:032x}", fastrand::u128(..)))
        {
            response.headers_mut().insert(SESSION_HEADER, id);
        }
        wait_until(ready_at).await;
        response
    }

    async fn refused(self, status: StatusCode, cause: String) {
        let mut replayer = self.replayer().await;
        if status == StatusCode::PAYLOAD_TOO_LARGE { replayer.reject(&cause) } else { replayer.witness.warn(&cause) }
    }
}

impl State {
    /// Also returns when to send it.
    fn respond(&mut self, request: &Frame, mut reply: Reply) -> (Response, Instant) {
        let (now, keeps_time) = (Instant::now(), self.keeps_time);
        let due = |cue: Cue| {
            let delay = Duration::from_millis(if keeps_time { cue.delay_ms } else { 0 });
            (now.checked_add(delay).unwrap_or(now), cue.text)
        };
        let (own, frames) = channel();
        if reply.response.is_none() {
            self.subscriptions.insert(request.id().to_owned(), own.clone());
        }
        let status = reply.status.and_then(|it| StatusCode::from_u16(it).ok()).unwrap_or(StatusCode::OK);
        let needs_stream = reply.is_streamed || reply.before.iter().any(|cue| cue.route == Route::Own);
        let whole = reply.response.take_if(|_| !needs_stream).map(due);
        for cue in reply.into_cues() {
            match cue.route.clone() {
                Route::Own => drop(own.send(due(cue))),
                Route::Subscription(id) => drop(self.subscriptions.get(&id).map(|stream| stream.send(due(cue)))),
                Route::Standalone => match self.standalone.as_ref().filter(|stream| !stream.is_closed()) {
                    Some(stream) => drop(stream.send(due(cue))),
                    None => self.held.push(due(cue)),
                },
            }
        }
        whole.map_or_else(|| (http::events(frames), now), |(ready_at, text)| (http::json(status, text), ready_at))
    }

    /// It stays open, until another takes its place.
    fn open_standalone(&mut self) -> Response {
        let (stream, frames) = channel();
        self.held.drain(..).for_each(|due| drop(stream.send(due)));
        self.standalone = Some(stream);
        http::events(frames)
    }
}

fn channel() -> (UnboundedSender<Due>, impl Stream<Item = String>) {
    let (sender, receiver) = unbounded_channel::<Due>();
    let frames = stream::unfold(receiver, async |mut receiver| {
        let (moment, text) = receiver.recv().await?;
        wait_until(moment).await;
        Some((text, receiver))
    });
    (sender, frames)
}

/// A timer takes a millisecond even for a moment that has passed.
async fn wait_until(moment: Instant) {
    if moment > Instant::now() {
        sleep_until(moment).await;
    }
}
