//! Sessions in a running host: turns, tool calls and commands.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::live::PROBE_SLACK;
use super::model::Script;
use super::protocol::{
    CallTool, CloseSessions, Compact, InSession, ProbeRequest, ReadHistory, Reopen, Resume, RunCommand, TakeTurn,
};
use super::{Call, History, Layout, LiveHost, Model, ModelRequest, ScriptedModel};
use crate::support::diagnostic::Diagnostic;

/// One session, which can be opened again in a later boot.
#[derive(Clone, Debug, Serialize)]
pub struct Conversation {
    pub session: String,
    /// The bare host's default, which the scripted endpoint serves whatever the plugin makes the default.
    pub model: Option<Model>,
    pub preset: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    #[serde(flatten)]
    pub call: Call,
    /// Requests that reached the scripted endpoint.
    pub requests: u32,
    /// The tool that the scripted model called. `None` if the host offered none of the choices.
    pub tool: Option<String>,
    /// A random word in the user's message.
    pub mark: String,
    /// The first few requests that carried the agent's tools.
    pub sent: Vec<ModelRequest>,
}

/// What the user says in a turn, and what the model then does.
#[derive(Default)]
pub struct Cue {
    /// Follows the sentence that the scripted model knows its turn by.
    pub words: String,
    /// Tools with their arguments. The model calls the first that the host offers it.
    pub choices: Vec<(String, Value)>,
    /// The user's answer to a request for approval.
    pub approve: bool,
}

impl Cue {
    /// The model calls a built-in tool that changes nothing.
    pub fn harmless(layout: &Layout, words: &str) -> Self {
        let choices = vec![
            ("read".to_owned(), json!({ "file_path": layout.turn_reading() })),
            ("glob".to_owned(), json!({ "pattern": "*.md" })),
            ("str_replace_editor".to_owned(), json!({ "command": "view", "path": layout.turn_reading() })),
        ];
        Self { words: words.to_owned(), choices, approve: true }
    }

    pub fn call(tool: &str, arguments: Value, approve: bool) -> Self {
        Self { words: String::new(), choices: vec![(tool.to_owned(), arguments)], approve }
    }
}

impl Conversation {
    pub fn new(model: Option<Model>, preset: Option<String>) -> Self {
        let id = uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid();
        Self { session: format!("session-{id}"), model, preset }
    }

    fn within(&self, limit: Duration) -> InSession {
        self.watching([], limit)
    }

    pub(super) fn watching<'a>(&self, names: impl IntoIterator<Item = &'a str>, limit: Duration) -> InSession {
        let Self { session, model, preset } = self.clone();
        let watched = names.into_iter().map(str::to_owned).collect();
        InSession { session, model, preset, timeout_ms: limit.as_millis() as u64, watched }
    }
}

impl LiveHost {
    /// A turn in which the model calls a built-in tool that changes nothing.
    pub async fn harmless_turn(
        &self,
        model: &ScriptedModel,
        layout: &Layout,
        conversation: &Conversation,
    ) -> Result<Turn, Diagnostic> {
        let turn = self.turn(model, conversation, Cue::harmless(layout, ""), self.patience()).await?;
        if turn.failure().is_some() && turn.call.turn_error.is_none() {
            self.rule_out_crash().await?;
        }
        Ok(turn)
    }

    pub async fn turn(
        &self,
        model: &ScriptedModel,
        conversation: &Conversation,
        Cue { words, choices, approve }: Cue,
        limit: Duration,
    ) -> Result<Turn, Diagnostic> {
        let mark = new_call_id();
        let prompt = format!("Please make the scripted call {mark}.");
        let only_tool = if let [(tool, _)] = choices.as_slice() { Some(tool.as_str()) } else { None };
        let session = conversation.watching(only_tool, limit);
        let said = format!("{prompt} {words}").trim_end().to_owned();
        let request = TakeTurn { session, prompt: said, call_id: mark.clone(), approve };
        *model.script() = Script { prompt, call_id: mark.clone(), choices, ..Script::default() };
        let call = self.call(request, "take a turn", limit).await;
        let Script { requests, called, sent, .. } = std::mem::take(&mut *model.script());
        let call = call?;
        if call.turn_error.is_some() {
            self.rule_out_crash().await?;
        }
        Ok(Turn { call, requests, tool: called, mark, sent })
    }

    pub async fn call_tool(
        &self,
        conversation: &Conversation,
        tool: &str,
        arguments: &Value,
        limit: Duration,
    ) -> Result<Call, Diagnostic> {
        let request = CallTool {
            session: conversation.watching(Some(tool), limit),
            tool: tool.to_owned(),
            arguments: arguments.clone(),
            call_id: new_call_id(),
        };
        self.call(request, &format!("call {tool}"), limit).await
    }

    pub async fn run_command(
        &self,
        conversation: &Conversation,
        line: &str,
        limit: Duration,
    ) -> Result<Call, Diagnostic> {
        self.call(
            RunCommand { session: conversation.watching(line.split_whitespace().next(), limit), line: line.to_owned() },
            &format!("run {line}"),
            limit,
        )
        .await
    }

    /// The call has no result if no compaction took place.
    pub async fn compact(&self, conversation: &Conversation) -> Result<Call, Diagnostic> {
        self.call(Compact { session: conversation.within(self.patience()) }, "compact a session", self.patience()).await
    }

    pub async fn history(&self, conversation: &Conversation) -> Result<History, Diagnostic> {
        self.ask(ReadHistory { session: conversation.within(self.patience()) }, "read a session").await
    }

    /// The inner error is why the session does not open.
    pub async fn reopen(&self, conversation: &Conversation) -> Result<Result<(), String>, Diagnostic> {
        self.try_ask(Reopen { session: conversation.within(self.patience()) }, "reopen a session", self.patience())
            .await
    }

    /// Like `reopen`, but the session stays open.
    pub async fn resume(&self, conversation: &Conversation) -> Result<Result<(), String>, Diagnostic> {
        let request = Resume { session: conversation.within(self.patience()) };
        self.try_ask(request, "reopen a session", self.patience()).await
    }

    /// Writes every open session to disk and ends its agent. The inner error is why one could not be saved.
    pub async fn close_sessions(&self) -> Result<Result<(), String>, Diagnostic> {
        self.try_ask(CloseSessions {}, "close its sessions", self.patience()).await
    }

    async fn call(
        &self,
        request: impl ProbeRequest<Reply = Call>,
        purpose: &str,
        limit: Duration,
    ) -> Result<Call, Diagnostic> {
        Ok(self.try_ask(request, purpose, limit + PROBE_SLACK).await?.unwrap_or_else(Call::failed))
    }
}

pub(super) fn new_call_id() -> String {
    format!("call_{:016x}", fastrand::u64(..))
}

impl Turn {
    /// The characters in its first request.
    pub fn prompt_size(&self) -> Option<usize> {
        self.sent.first().map(|request| request.text().chars().count())
    }

    pub fn has_broken_off(&self) -> bool {
        self.call.has_broken_off()
    }

    /// Why a turn that should have gone smoothly did not.
    pub fn failure(&self) -> Option<String> {
        match (&self.call, &self.tool) {
            (Call { timed_out: true, .. }, _) => Some("it did not end in time".to_owned()),
            (Call { turn_error: Some(error), .. }, _) => Some(error.message.clone()),
            (Call { result: Some(result), .. }, None) if result.is_error => Some(result.text.clone()),
            (Call { result: Some(result), .. }, Some(tool)) if result.is_error => {
                Some(format!("the built-in tool {tool} failed: {}", result.text))
            }
            (_, None) => Some("the model was offered no harmless built-in tool".to_owned()),
            (Call { result: None, .. }, Some(tool)) => Some(format!("the model's call of {tool} was never run")),
            _ => None,
        }
    }
}
