//! A turn whose every reply a test has written.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::live::PROBE_SLACK;
use super::model::{Reply, Script, offered_tools};
use super::protocol::{Converse, PlannedCall};
use super::turn::new_call_id;
use super::{Call, Conversation, LiveHost, ModelRequest, ScriptedModel};
use crate::scenario::{Approval, ModelReply};
use crate::support::diagnostic::Diagnostic;

/// More than a scenario can have replies.
const REQUESTS_KEPT: usize = 40;

/// The scripted model's side of the turn.
#[derive(Clone, Default)]
pub(super) struct Dialogue {
    replies: VecDeque<Reply>,
    sent: Vec<ModelRequest>,
    offered_instead: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
pub struct Conversed {
    /// Whether it ended in time, and well.
    pub turn: Call,
    /// One for each reply that is a call.
    pub calls: Vec<Call>,
    /// The requests that carried the agent's tools.
    #[serde(skip)]
    pub sent: Vec<ModelRequest>,
    /// How many replies the model gave.
    #[serde(skip)]
    pub replied: usize,
    /// The tools that the model had, if the one that it was to call next is not among them.
    #[serde(skip)]
    pub offered_instead: Option<Vec<String>>,
}

impl Dialogue {
    /// A request with no tools is for a title, or is the plugin's own, and is no part of the turn.
    pub fn answer(&mut self, request: &Value) -> Option<Reply> {
        let offered = Some(offered_tools(request)).filter(|tools| !tools.is_empty())?;
        self.sent.extend((self.sent.len() < REQUESTS_KEPT).then(|| ModelRequest::of(request)));
        if matches!(self.replies.front()?, Reply::Call { name, .. } if !offered.contains(name)) {
            self.offered_instead = Some(offered);
            return None;
        }
        self.replies.pop_front()
    }
}

impl LiveHost {
    pub async fn converse(
        &self,
        model: &ScriptedModel,
        conversation: &Conversation,
        (words, script): (&str, &[ModelReply]),
        limit: Duration,
    ) -> Result<Conversed, Diagnostic> {
        let (mut calls, mut replies) = (Vec::new(), VecDeque::new());
        for ModelReply { call, arguments, approval, text, .. } in script {
            let id = new_call_id();
            calls.extend(
                call.iter().map(|_| PlannedCall { id: id.clone(), approve: *approval == Some(Approval::Allow) }),
            );
            replies.push_back(match call.clone() {
                Some(name) => Reply::Call { id, name, arguments: json!(arguments).to_string() },
                None => Reply::Text(text.clone().unwrap_or_default()),
            });
        }
        let session = conversation.watching(script.iter().filter_map(|reply| reply.call.as_deref()), limit);
        *model.script() = Script { dialogue: Some(Dialogue { replies, ..Dialogue::default() }), ..Script::default() };
        let request = Converse { session, prompt: words.to_owned(), calls };
        let answer = self.try_ask(request, "take a turn", limit + PROBE_SLACK).await;
        let Dialogue { replies, sent, offered_instead } = model.script().dialogue.take().unwrap_or_default();

        let conversed = answer?.unwrap_or_else(|text| Conversed { turn: Call::failed(text), ..Conversed::default() });
        if conversed.turn.turn_error.is_some() {
            self.rule_out_crash().await?;
        }
        Ok(Conversed { sent, replied: script.len() - replies.len(), offered_instead, ..conversed })
    }
}
