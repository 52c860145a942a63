//! One pass through a tape, in which each answer is given once.

use std::collections::HashMap;
use std::sync::Arc;

use super::matching::is_repeatable;
use super::pools::Pools;
use super::tape::Tape;
use crate::mcp::cassette::{Frame, Message, Stream, Transport, id_key};

const FINAL_TASK_STATES: [&str; 3] = ["completed", "failed", "cancelled"];

pub struct Player {
    pub tape: Arc<Tape>,
    spent: Vec<bool>,
    pub(super) pools: Pools,
    /// For each subscription that is open, the client's id for it, as JSON.
    listening: HashMap<usize, String>,
}

/// What to send for one request, in order.
#[derive(Default)]
pub struct Reply {
    pub before: Vec<Cue>,
    /// `None` for a subscription, which stays open.
    pub response: Option<Cue>,
    pub after: Vec<Cue>,
    pub status: Option<u16>,
    /// It was recorded as an event stream.
    pub is_streamed: bool,
    /// How long the real server took, if it was asked.
    pub live_ms: Option<u64>,
}

pub struct Cue {
    pub text: String,
    /// Milliseconds after the request, as recorded.
    pub delay_ms: u64,
    pub route: Route,
    pub is_progress: bool,
}

/// The stream that a frame takes over HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Own,
    Standalone,
    /// With the client's id, as JSON.
    Subscription(String),
}

impl Reply {
    pub fn of(response: String) -> Self {
        Self { response: Some(Cue::at_once(response)), ..Self::default() }
    }

    pub fn into_cues(self) -> impl Iterator<Item = Cue> {
        self.before.into_iter().chain(self.response).chain(self.after)
    }
}

impl Cue {
    pub fn at_once(text: String) -> Self {
        Self { text, delay_ms: 0, route: Route::Own, is_progress: false }
    }
}

impl Player {
    pub fn new(tape: Arc<Tape>) -> Self {
        let spent = vec![false; tape.cassette.exchanges.len()];
        Self { tape, spent, pools: Pools::default(), listening: HashMap::new() }
    }

    /// What the server sent before its first answer.
    pub fn opening(&self) -> Vec<Cue> {
        self.tape.cues.at_start.iter().filter_map(|index| self.cue(*index, None, Route::Standalone)).collect()
    }

    /// The exchange that answers this request.
    pub fn find(&mut self, request: &Frame) -> Option<usize> {
        let (tape, key) = (&*self.tape, self.tape.matcher.key(request));
        if let Some(exchange) = self.pools.first_unspent(tape, &key, &self.spent) {
            return Some(exchange);
        }
        let pool = self.pools.with_key(&key);
        match request.method() {
            method if is_repeatable(method) => {
                let cursor = |frame: &Frame| frame.value_at(&["params", "cursor"]);
                pool.iter().rev().copied().find(|it| cursor(&tape.request(*it).frame) == cursor(request))
            }
            "tasks/get" => pool.last().copied().filter(|last| tape.response(*last).is_some_and(ends_task)),
            _ => None,
        }
    }

    /// An unspent answer to the same method, and if possible to the same tool. A retry or a poll has no stand-in.
    pub fn find_stand_in(&self, request: &Frame) -> Option<usize> {
        let is_retry =
            |it: &Frame| ["inputResponses", "requestState"].iter().any(|key| it.at(&["params", key]).is_some());
        if is_retry(request) || request.method() == "tasks/get" {
            return None;
        }
        let recorded = |exchange: &usize| &self.tape.request(*exchange).frame;
        let mut unspent = (0..self.spent.len()).filter(|it| {
            !self.spent[*it]
                && recorded(it).method() == request.method()
                && self.tape.response(*it).is_some()
                && !is_retry(recorded(it))
        });
        let name = request.at(&["params", "name"]);
        unspent.clone().find(|it| recorded(it).at(&["params", "name"]) == name).or_else(|| unspent.next())
    }

    /// An answer that is given again comes without its notifications, or a list and its change would chase each other.
    pub fn play(&mut self, exchange: usize, request: &Frame) -> Reply {
        let is_first = !std::mem::replace(&mut self.spent[exchange], true);
        let is_subscription = self.tape.cues.subscriptions.contains(&exchange);
        if is_subscription {
            self.listening.insert(exchange, request.id().to_owned());
        }
        let tape = &*self.tape;
        let cues = |placed: &HashMap<usize, Vec<usize>>, route: Route| -> Vec<Cue> {
            let indices = placed.get(&exchange).filter(|_| is_first).into_iter().flatten();
            indices.filter_map(|index| self.cue(*index, Some((exchange, request)), route.clone())).collect()
        };
        let response = tape.response(exchange).filter(|_| !is_subscription);
        Reply {
            before: cues(&tape.cues.before, Route::Own),
            after: cues(&tape.cues.after, Route::Standalone),
            response: response.map(|it| Cue {
                delay_ms: it.t.saturating_sub(tape.request(exchange).t),
                ..Cue::at_once(it.frame.with_id(request.id()))
            }),
            status: response.and_then(|it| it.status),
            is_streamed: response.is_none_or(|it| it.stream.is_some()),
            live_ms: None,
        }
    }

    /// Takes the client's id, as JSON.
    pub fn close_subscription(&mut self, id: &str) {
        self.listening.retain(|_, own| id_key(own) != id_key(id));
    }

    /// `None` if the client has not asked for it.
    fn cue(&self, index: usize, playing: Option<(usize, &Frame)>, route: Route) -> Option<Cue> {
        let (tape, message) = (&*self.tape, &self.tape.cassette.messages[index]);
        let (frame, owner) = (&message.frame, tape.cues.owners.get(&index));
        let delay_ms = playing.map_or(0, |(exchange, _)| message.t.saturating_sub(tape.request(exchange).t));
        // Over standard streams there was only one.
        let was_apart = tape.cassette.header.transport == Transport::Http && message.stream == Some(Stream::Standalone);
        let route = if was_apart { Route::Standalone } else { route };
        let (text, route) = match (owner, frame.progress_token(), frame.subscription()) {
            (None, _, None) => (frame.text().to_owned(), route),
            (Some(_), Some(token), None) => (frame.replacing(token, playing?.1.progress_token()?), Route::Own),
            (_, _, recorded_id) => {
                let id = self.listening.get(owner?)?;
                (
                    recorded_id.map_or(frame.text().to_owned(), |it| frame.replacing(it, id)),
                    Route::Subscription(id.clone()),
                )
            }
        };
        Some(Cue { text, delay_ms, route, is_progress: frame.progress_token().is_some() })
    }
}

fn ends_task(response: &Message) -> bool {
    FINAL_TASK_STATES.iter().any(|state| response.frame.value_at(&["result", "status"]) == *state)
}
