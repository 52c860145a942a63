//! Holds a client's reply to the server's question against the recorded one. An answer that followed from another
//! reply would be a lie.

use super::index::{Index, Spent};
use super::session::Play;
use super::tape::Tape;
use crate::mcp::cassette::placeholder::uncover;
use crate::mcp::cassette::{Frame, Message};

/// A question that an answer waited for.
pub struct Asked<'a> {
    pub question: &'a Message,
    pub reply: &'a Message,
    /// How many frames of its exchange have been sent once it has.
    pub sent: usize,
}

/// In their order.
pub fn asked(tape: &Tape, exchange: usize) -> impl Iterator<Item = Asked<'_>> {
    let (messages, frames) = (&tape.cassette.messages, tape.script.before.get(&exchange).into_iter().flatten());
    frames.zip(1..).filter_map(|(index, sent)| {
        Some(Asked { question: &messages[*index], reply: &messages[*tape.script.replies.get(index)?], sent })
    })
}

/// The part of a reply that has to match, as JSON. Each client words its errors differently.
pub fn essence(tape: &Tape, asked: &Asked<'_>, reply: &Frame) -> String {
    match reply.error_code() {
        Some(code) => format!(r#"{{"error":{code}}}"#),
        None => tape.matcher.essence(asked.question.frame.method(), reply.at(&["result"])),
    }
}

/// The recording of this request in which the client replied as this one has so far, and its last such question.
pub fn agreeing<'a>(tape: &'a Tape, index: &mut Index, spent: &Spent, play: &Play) -> Option<(usize, Asked<'a>)> {
    let agrees = |exchange: usize| {
        let (mut questions, mut last) = (asked(tape, exchange), None);
        for live in &play.replies {
            let asked = questions.next()?;
            let [recorded, live] = [&asked.reply.frame, live].map(|reply| essence(tape, &asked, reply));
            uncover(&recorded, &live, &|text, hash| tape.stand_ins().includes(text, hash))?;
            last = Some((exchange, asked));
        }
        last
    };
    let others = || index.pool(tape, play.pool?).iter().filter(|it| !spent.has(**it)).find_map(|it| agrees(*it));
    agrees(play.exchange).or_else(others)
}
