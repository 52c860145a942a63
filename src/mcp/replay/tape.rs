//! A cassette made ready to play: how its requests match, and its notifications by the answer that they go with.

use std::collections::{HashMap, HashSet};

use super::matching::Matcher;
use crate::mcp::LISTEN;
use crate::mcp::cassette::{Cassette, Direction, Era, Kind, Message, Stream, id_key};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;

const ACKNOWLEDGEMENT: &str = "notifications/subscriptions/acknowledged";

/// Never changes, so any number of players can share it.
pub struct Tape {
    pub cassette: Cassette,
    pub era: Era,
    pub(super) matcher: Matcher,
    pub(super) cues: Cues,
}

/// Indices of notifications, by the index of an exchange.
#[derive(Default)]
pub(super) struct Cues {
    pub at_start: Vec<usize>,
    pub before: HashMap<usize, Vec<usize>>,
    pub after: HashMap<usize, Vec<usize>>,
    /// Exchanges that are answered by an acknowledgement, and then stay open.
    pub subscriptions: HashSet<usize>,
    /// The exchange that a progress notification or a subscription's is about.
    pub owners: HashMap<usize, usize>,
}

impl Tape {
    pub fn new(cassette: Cassette, volatile: &[Volatile]) -> Result<Self, Diagnostic> {
        let (matcher, cues) = (Matcher::new(&cassette, volatile)?, Cues::place(&cassette));
        Ok(Self { era: cassette.era(), cassette, matcher, cues })
    }

    pub(super) fn can_answer(&self, exchange: usize) -> bool {
        self.response(exchange).is_some() || self.cues.subscriptions.contains(&exchange)
    }

    /// Whether a client needs a stream besides those of its requests.
    pub(super) fn has_unprompted_frames(&self) -> bool {
        let Cues { at_start, before, after, .. } = &self.cues;
        let was_apart = |index: &usize| self.cassette.messages[*index].stream == Some(Stream::Standalone);
        !at_start.is_empty() || !after.is_empty() || before.values().flatten().any(was_apart)
    }

    pub(super) fn request(&self, exchange: usize) -> &Message {
        &self.cassette.messages[self.cassette.exchanges[exchange].request]
    }

    pub(super) fn response(&self, exchange: usize) -> Option<&Message> {
        self.cassette.exchanges[exchange].response.map(|index| &self.cassette.messages[index])
    }
}

impl Cues {
    /// A notification that is about a request goes before its answer. Any other that came while a request was open goes
    /// before the next answer, and otherwise after the previous one. The server's own requests are left out.
    fn place(Cassette { messages, exchanges, .. }: &Cassette) -> Self {
        let is_cue = |it: &Message| it.direction == Direction::ToClient && it.frame.kind() == Kind::Notification;
        let mut cues = Self::default();
        if !messages.iter().any(is_cue) {
            return cues;
        }
        let mut exchange_of = vec![None; messages.len()];
        for (index, exchange) in exchanges.iter().enumerate() {
            [exchange.request].into_iter().chain(exchange.response).for_each(|it| exchange_of[it] = Some(index));
        }
        let mut in_time: Vec<_> = messages.iter().enumerate().collect();
        in_time.sort_by_key(|(_, message)| message.t);

        let (mut by_token, mut by_listen_id) = (HashMap::new(), HashMap::new());
        let (mut open, mut waiting, mut last_answered) = (HashSet::new(), Vec::new(), None);
        for (index, message) in in_time {
            let frame = &message.frame;
            let answered = match exchange_of[index] {
                Some(exchange) if frame.kind() == Kind::Request => {
                    by_token.extend(frame.progress_token().map(|token| (token, exchange)));
                    if frame.method() == LISTEN {
                        by_listen_id.insert(id_key(frame.id()), exchange);
                    } else if exchanges[exchange].response.is_some() {
                        open.insert(exchange);
                    }
                    None
                }
                Some(exchange) => open.take(&exchange),
                None if is_cue(message) => {
                    let carrier = message.stream.and_then(|it| if let Stream::Of(it) = it { Some(it) } else { None });
                    let listen = frame.subscription().and_then(|id| by_listen_id.get(&id_key(id)).copied());
                    let listen =
                        listen.or(carrier.filter(|it| messages[exchanges[*it].request].frame.method() == LISTEN));
                    let progressing = frame.progress_token().and_then(|token| by_token.get(token).copied());
                    cues.owners.extend(listen.or(progressing).map(|owner| (index, owner)));
                    let acknowledged = listen.filter(|_| frame.method() == ACKNOWLEDGEMENT);
                    let own = acknowledged.or(progressing.or(carrier).filter(|_| listen.is_none()));
                    match (own, last_answered) {
                        (Some(exchange), _) => cues.before.entry(exchange).or_default().push(index),
                        (None, _) if !open.is_empty() => waiting.push(index),
                        (None, Some(exchange)) => cues.after.entry(exchange).or_default().push(index),
                        (None, None) => cues.at_start.push(index),
                    }
                    cues.subscriptions.extend(acknowledged);
                    acknowledged
                }
                None => None,
            };
            if let Some(exchange) = answered {
                if !waiting.is_empty() {
                    let before = cues.before.entry(exchange).or_default();
                    before.append(&mut waiting);
                    before.sort_by_key(|index| (messages[*index].t, *index));
                }
                last_answered = answered;
            }
        }
        cues
    }
}
