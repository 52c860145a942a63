//! The server's own requests, such as sampling and elicitation, each with what the client replied.

use std::collections::HashMap;

use super::{Cassette, Direction, Kind, id_key};

/// Indices of messages.
#[derive(Clone, Copy)]
pub struct Question {
    pub request: usize,
    pub reply: Option<usize>,
}

impl Cassette {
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
