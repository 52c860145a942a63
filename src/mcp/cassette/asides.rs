//! What happens in a session besides request and answer: the server's questions, and the client's cancellations.

use std::collections::{HashMap, HashSet};

use super::{Cassette, Direction, Kind, id_key};

/// A request of the server's own, such as for sampling, and the client's reply. Both are indices of messages.
#[derive(Clone, Copy)]
pub struct Question {
    pub request: usize,
    pub reply: Option<usize>,
}

impl Cassette {
    /// The exchanges that the client cancelled before they had an answer.
    pub fn cancelled(&self) -> HashSet<usize> {
        let mut by_id = HashMap::<_, Vec<_>>::new();
        for (index, exchange) in self.exchanges.iter().enumerate() {
            by_id.entry(id_key(self.messages[exchange.request].frame.id())).or_default().push(index);
        }
        let cancellations = self.messages.iter().enumerate().filter(|(_, it)| it.direction == Direction::ToServer);
        let cancelled = cancellations.filter_map(|(index, message)| {
            let named = by_id.get(&id_key(message.frame.cancelled()?))?;
            let exchange = *named.iter().rfind(|it| self.exchanges[**it].request < index)?;
            let is_later = |response: usize| (self.messages[response].t, response) > (message.t, index);
            self.exchanges[exchange].response.is_none_or(is_later).then_some(exchange)
        });
        cancelled.collect()
    }

    /// In the order of the wire.
    pub fn questions(&self) -> Vec<Question> {
        let in_time = self.in_time();
        let sent = |direction, kind| {
            let messages = in_time.iter().map(|index| (*index, &self.messages[*index]));
            messages.filter(move |(_, it)| it.direction == direction && it.frame.kind() == kind)
        };
        let mut replies = HashMap::<_, Vec<_>>::new();
        for (index, reply) in sent(Direction::ToServer, Kind::Response) {
            replies.entry(id_key(reply.frame.id())).or_default().push(index);
        }
        let mut questions: Vec<_> = sent(Direction::ToClient, Kind::Request).collect();
        // Each session numbers its questions anew, so a reply belongs to the last one with its id that came before it.
        questions.reverse();
        let pair = |(request, question): (usize, &super::Message)| {
            let replies = replies.get_mut(&id_key(question.frame.id()));
            let reply = replies.and_then(|it| it.pop_if(|reply| self.messages[*reply].t >= question.t));
            Question { request, reply }
        };
        let mut paired: Vec<_> = questions.into_iter().map(pair).collect();
        paired.reverse();
        paired
    }
}
