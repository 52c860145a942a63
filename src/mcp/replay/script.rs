//! Gives each frame that the server sent unasked its place among the answers.

use std::collections::{HashMap, HashSet};

use crate::mcp::LISTEN;
use crate::mcp::cassette::{Cassette, Direction, Kind, Message, Stream, id_key};

const ACKNOWLEDGEMENT: &str = "notifications/subscriptions/acknowledged";
/// The requests whose answer may depend on what the client tells the server meanwhile.
const ASKING_METHODS: [&str; 4] = ["tools/call", "prompts/get", "resources/read", "tasks/result"];

/// Indices of messages, by the index of an exchange.
#[derive(Default)]
pub struct Script {
    pub at_start: Vec<usize>,
    pub before: HashMap<usize, Vec<usize>>,
    pub after: HashMap<usize, Vec<usize>>,
    /// Exchanges that are answered by an acknowledgement, and then stay open.
    pub subscriptions: HashSet<usize>,
    /// Exchanges that the client cancelled before they had an answer.
    pub cancelled: HashSet<usize>,
    /// For a progress notification or a subscription's frame, the exchange that it is about.
    pub owners: HashMap<usize, usize>,
    /// For a question that an answer had to wait for, the client's reply.
    pub replies: HashMap<usize, usize>,
}

/// Goes through a cassette in the order of the wire.
struct Placing<'a> {
    cassette: &'a Cassette,
    script: Script,
    /// Each question's reply.
    replies: HashMap<usize, usize>,
    by_id: HashMap<String, usize>,
    by_token: HashMap<&'a str, usize>,
    /// Exchanges that will be answered, and have not been yet.
    open: HashSet<usize>,
    /// For the next answer.
    waiting: Vec<usize>,
    last_answered: Option<usize>,
}

impl Script {
    /// A frame that is about a request goes before its answer. Any other that came while a request was open goes before
    /// the next answer, and otherwise after the previous one.
    pub fn of(cassette: &Cassette) -> Self {
        let Cassette { messages, exchanges, .. } = cassette;
        if !messages.iter().any(|it| is_unasked(it) || it.frame.cancelled().is_some()) {
            return Self::default();
        }
        let mut exchange_of = vec![None; messages.len()];
        for (index, exchange) in exchanges.iter().enumerate() {
            [exchange.request].into_iter().chain(exchange.response).for_each(|it| exchange_of[it] = Some(index));
        }
        let replies = cassette.questions().into_iter().filter_map(|it| Some((it.request, it.reply?))).collect();
        let script = Self { cancelled: cassette.cancelled(), ..Self::default() };
        let (by_id, by_token, open, waiting, last_answered) = Default::default();
        let mut placing = Placing { cassette, script, replies, by_id, by_token, open, waiting, last_answered };
        for index in cassette.in_time() {
            let message = &messages[index];
            match exchange_of[index] {
                Some(exchange) if message.direction == Direction::ToServer => placing.request(exchange),
                Some(exchange) => placing.response(exchange, index),
                None if is_unasked(message) => placing.unasked(index),
                None => {}
            }
        }
        placing.script
    }
}

impl<'a> Placing<'a> {
    fn request_of(&self, exchange: usize) -> &'a Message {
        &self.cassette.messages[self.cassette.exchanges[exchange].request]
    }

    /// Orders messages as the wire did.
    fn moment(&self, index: usize) -> (u64, usize) {
        (self.cassette.messages[index].t, index)
    }

    fn request(&mut self, exchange: usize) {
        let frame = &self.request_of(exchange).frame;
        self.by_token.extend(frame.progress_token().map(|token| (token, exchange)));
        self.by_id.insert(id_key(frame.id()), exchange);
        let is_answered =
            self.cassette.exchanges[exchange].response.is_some() && !self.script.cancelled.contains(&exchange);
        if frame.method() != LISTEN && is_answered {
            self.open.insert(exchange);
        }
    }

    fn response(&mut self, exchange: usize, index: usize) {
        if self.open.remove(&exchange) {
            self.answered(exchange);
        } else if self.script.subscriptions.contains(&exchange) && !self.script.cancelled.contains(&exchange) {
            // The server has closed it of its own accord.
            self.script.owners.insert(index, exchange);
            self.place(index, None);
        }
    }

    fn unasked(&mut self, index: usize) {
        let Message { frame, stream, .. } = &self.cassette.messages[index];
        let carrier = stream.and_then(|it| if let Stream::Of(it) = it { Some(it) } else { None });
        if frame.kind() == Kind::Request {
            let reply = self.replies.get(&index).copied().filter(|_| frame.method() != "ping");
            let asker = reply.and_then(|reply| self.asker(index, reply, carrier));
            self.script.replies.extend(asker.and(reply).map(|reply| (index, reply)));
            return self.place(index, asker.or(carrier));
        }
        let is_listen = |exchange: &usize| self.request_of(*exchange).frame.method() == LISTEN;
        let listen =
            frame.subscription().and_then(|id| self.by_id.get(&id_key(id)).copied()).or(carrier).filter(is_listen);
        let progressing = frame.progress_token().and_then(|token| self.by_token.get(token).copied());
        self.script.owners.extend(listen.or(progressing).map(|owner| (index, owner)));
        let acknowledged = listen.filter(|_| frame.method() == ACKNOWLEDGEMENT);
        self.place(index, acknowledged.or(progressing.or(carrier).filter(|_| listen.is_none())));
        if let Some(exchange) = acknowledged {
            self.script.subscriptions.insert(exchange);
            self.answered(exchange);
        }
    }

    /// The exchange that waited for this reply. Standard streams do not say, so it is the next one to be answered of
    /// those that were not waiting for another reply.
    fn asker(&self, question: usize, reply: usize, carrier: Option<usize>) -> Option<usize> {
        let is_waiting = |exchange: usize| {
            let mut replies =
                self.script.before.get(&exchange).into_iter().flatten().filter_map(|it| self.script.replies.get(it));
            replies.any(|earlier| self.moment(*earlier) > self.moment(question))
        };
        let candidates = self.open.iter().filter(|it| carrier.is_none_or(|carrier| carrier == **it)).filter_map(|it| {
            let answered = self.moment(self.cassette.exchanges[*it].response?);
            let can_ask = ASKING_METHODS.contains(&self.request_of(*it).frame.method());
            (can_ask && answered > self.moment(reply)).then(|| (is_waiting(*it), answered, *it))
        });
        candidates.min().map(|(.., exchange)| exchange)
    }

    fn place(&mut self, index: usize, own: Option<usize>) {
        match (own, self.last_answered) {
            (Some(exchange), _) => self.script.before.entry(exchange).or_default().push(index),
            (None, _) if !self.open.is_empty() => self.waiting.push(index),
            (None, Some(exchange)) => self.script.after.entry(exchange).or_default().push(index),
            (None, None) => self.script.at_start.push(index),
        }
    }

    fn answered(&mut self, exchange: usize) {
        if !self.waiting.is_empty() {
            let before = self.script.before.entry(exchange).or_default();
            before.append(&mut self.waiting);
            before.sort_by_key(|index| (self.cassette.messages[*index].t, *index));
        }
        self.last_answered = Some(exchange);
    }
}

fn is_unasked(message: &Message) -> bool {
    message.direction == Direction::ToClient && message.frame.kind() != Kind::Response
}
