//! A session's history: how the web UI would read it, and whether it can be compacted.

use serde::Serialize;

use super::prompt::Speaker;
use crate::dsh::{Call, Conversation, History, Scope, Service, Turn};
use crate::support::diagnostic::Diagnostic;

/// The host refuses a summary that is no shorter than what it replaces.
const FILLER: (&str, usize) = ("This sentence makes the history worth compacting. ", 60);

#[derive(Serialize)]
pub struct Compacted {
    /// Two before the compaction, and one after it. They end at the first that breaks off.
    pub turns: Vec<Turn>,
    pub history: History,
    /// It has no result if none took place.
    pub compaction: Call,
    /// Whether the compaction tried to reach a host outside the sandbox.
    pub tried_network: bool,
    /// One of them compacts.
    #[serde(skip)]
    pub services: Vec<Service>,
}

pub async fn compact(speaker: Speaker<'_>, session: &Conversation) -> Result<Compacted, Diagnostic> {
    let (mut turns, live) = (Vec::new(), speaker.live);
    for words in [FILLER.0.repeat(FILLER.1), String::new()] {
        if !turns.iter().any(Turn::has_broken_off) {
            turns.push(speaker.say(session, &words).await?);
        }
    }
    let history = live.history(session).await?;
    let contacts = || speaker.bed.sandbox.traffic.take_contacts_of_stage();
    contacts();
    let compaction =
        if turns.iter().any(Turn::has_broken_off) { Call::default() } else { live.compact(session).await? };
    let tried_network = !contacts().is_empty();
    if compaction.has_succeeded() {
        turns.push(speaker.say(session, "").await?);
    }
    Ok(Compacted { turns, history, compaction, tried_network, services: live.offer(Scope::Global).await?.services })
}
