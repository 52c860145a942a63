//! A cassette made ready to play. What few replays need is worked out when it is first asked for.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::Value;

use super::matching::Matcher;
use super::script::Script;
use super::stand_ins::StandIns;
use crate::mcp::cassette::{Cassette, Era, Frame, Message, Stream};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;

/// Never changes, so any number of sessions can share it.
pub struct Tape {
    pub cassette: Cassette,
    pub era: Era,
    pub(super) matcher: Matcher,
    pub(super) script: Script,
    tools: OnceLock<HashMap<String, Value>>,
    stand_ins: OnceLock<StandIns>,
    version: OnceLock<String>,
}

impl Tape {
    pub fn new(cassette: Cassette, volatile: &[Volatile]) -> Result<Self, Diagnostic> {
        let (matcher, script) = (Matcher::new(&cassette, volatile)?, Script::of(&cassette));
        let (tools, stand_ins, version) = Default::default();
        Ok(Self { era: cassette.era(), cassette, matcher, script, tools, stand_ins, version })
    }

    pub(super) fn can_answer(&self, exchange: usize) -> bool {
        let Script { subscriptions, cancelled, .. } = &self.script;
        self.response(exchange).is_some() || subscriptions.contains(&exchange) || cancelled.contains(&exchange)
    }

    /// Whether a client needs a stream besides those of its requests.
    pub(super) fn has_unprompted_frames(&self) -> bool {
        let Script { at_start, before, after, .. } = &self.script;
        let was_apart = |index: &usize| self.cassette.messages[*index].stream == Some(Stream::Standalone);
        !at_start.is_empty() || !after.is_empty() || before.values().flatten().any(was_apart)
    }

    pub(super) fn request(&self, exchange: usize) -> &Message {
        &self.cassette.messages[self.cassette.exchanges[exchange].request]
    }

    pub(super) fn response(&self, exchange: usize) -> Option<&Message> {
        self.cassette.exchanges[exchange].response.map(|index| &self.cassette.messages[index])
    }

    /// As it was listed last.
    pub(super) fn tool(&self, name: &str) -> Option<&Value> {
        let list = || {
            let pages = self.cassette.calls().filter(|(request, _)| request.frame.method() == "tools/list");
            let tools = pages.filter_map(|(_, it)| it?.frame.value_at(&["result", "tools"]).as_array().cloned());
            tools.flatten().filter_map(|tool| Some((tool["name"].as_str()?.to_owned(), tool))).collect()
        };
        self.tools.get_or_init(list).get(name)
    }

    pub(super) fn stand_ins(&self) -> &StandIns {
        self.stand_ins.get_or_init(|| StandIns::of(self))
    }

    /// The revision of a stateless cassette.
    pub(super) fn version(&self) -> &str {
        self.version.get_or_init(|| {
            let answered =
                self.cassette.calls().filter(|(_, response)| response.is_some_and(|it| !it.frame.is_error()));
            let stated = answered.map(|(request, _)| &request.frame).find_map(Frame::stated_version);
            stated.unwrap_or_else(|| Era::MODERN_VERSION.to_owned())
        })
    }
}
