//! Turns that show what the plugin does to the requests that the model gets.

use std::time::Duration;

use serde::Serialize;

use crate::dsh::protocol::OtherPresets;
use crate::dsh::{Conversation, Cue, LiveHost, Model, ModelRequest, Turn};
use crate::lifecycle::testbed::Testbed;
use crate::support::diagnostic::Diagnostic;

/// Long enough for a clock that counts seconds to move.
const TURN_GAP: Duration = Duration::from_millis(1100);
const BRACES: &str = "My template has {{title}} and {{ user.name }} in it.";

#[derive(Serialize)]
pub struct Prompted {
    /// Of one session, each over a second after the one before. There is a third only if the first two differ.
    pub turns: Vec<Turn>,
    /// Of another session, after the first of those.
    pub other: Turn,
    #[serde(skip)]
    session: Conversation,
    #[serde(skip)]
    opened_at: tokio::time::Instant,
}

/// A turn in which the user writes double braces, and the one after it.
#[derive(Serialize)]
pub struct Braced(pub Vec<Turn>);

/// A turn in each preset but the default one.
#[derive(Serialize)]
pub struct InPresets(pub Vec<(String, Turn)>);

/// Takes turns in which the model calls a built-in tool that changes nothing.
#[derive(Clone, Copy)]
pub struct Speaker<'a> {
    pub bed: &'a Testbed,
    pub live: &'a LiveHost,
    /// The bare host's default.
    pub model: &'a Option<Model>,
}

impl Speaker<'_> {
    pub fn new_session(self) -> Conversation {
        Conversation::new(self.model.clone(), None)
    }

    pub async fn say(self, session: &Conversation, words: &str) -> Result<Turn, Diagnostic> {
        self.live.turn(&self.bed.model, session, Cue::harmless(&self.bed.layout, words), self.live.patience()).await
    }

    /// The first half of the turns. The wait before the second can be put to other use.
    pub async fn open(self) -> Result<Prompted, Diagnostic> {
        let session = self.new_session();
        let (first, opened_at) = (self.say(&session, "").await?, self.live.clock.now());
        Ok(Prompted { turns: vec![first], other: self.say(&self.new_session(), "").await?, session, opened_at })
    }

    /// A prompt that changes once, as when a plugin has loaded its notes, does not defeat a cache.
    pub async fn go_on(self, mut facts: Prompted) -> Result<Prompted, Diagnostic> {
        let mut last_at = facts.opened_at;
        while !facts.turns.iter().any(Turn::has_broken_off) {
            let start = |turn: &Turn| turn.sent.first().map(ModelRequest::fixed_parts);
            match facts.turns.as_slice() {
                [_] => {}
                [first, second] if start(first) != start(second) => {}
                _ => break,
            }
            self.live.stay_up_until(last_at + TURN_GAP).await?;
            facts.turns.push(self.say(&facts.session, "").await?);
            last_at = self.live.clock.now();
        }
        Ok(facts)
    }

    pub async fn write_braces(self) -> Result<Braced, Diagnostic> {
        let session = self.new_session();
        let mut turns = vec![self.say(&session, BRACES).await?];
        if !turns.iter().any(Turn::has_broken_off) {
            turns.push(self.say(&session, "").await?);
        }
        Ok(Braced(turns))
    }

    pub async fn try_presets(self) -> Result<InPresets, Diagnostic> {
        let mut turns = Vec::new();
        for preset in self.live.ask(OtherPresets {}, "list its presets").await? {
            let turn = self.say(&Conversation::new(self.model.clone(), Some(preset.clone())), "").await?;
            turns.push((preset, turn));
        }
        Ok(InPresets(turns))
    }
}
