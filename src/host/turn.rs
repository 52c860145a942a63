//! Sessions in a running host: turns, tool calls and commands.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::live::PROBE_SLACK;
use super::model::Script;
use super::{Call, Layout, LiveHost, Model, ScriptedModel};
use crate::finding::Problem;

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
    /// The tool that it called, if the host offered one of those wanted.
    pub tool: Option<String>,
}

impl Conversation {
    pub fn new(model: Option<Model>, preset: Option<String>) -> Self {
        let hex = |digits| (0..digits).map(|_| fastrand::digit(16)).collect::<String>();
        Self { session: format!("session-{}-{}-4{}-8{}-{}", hex(8), hex(4), hex(3), hex(3), hex(12)), model, preset }
    }

    fn request(&self, limit: Duration, details: Value) -> Value {
        let timeout_ms = limit.as_millis() as u64;
        let mut request =
            json!({ "session": self.session, "model": self.model, "preset": self.preset, "timeoutMs": timeout_ms });
        if let (Some(fields), Value::Object(details)) = (request.as_object_mut(), details) {
            fields.extend(details);
        }
        request
    }
}

impl LiveHost {
    /// A turn in which the model calls a built-in tool that changes nothing.
    pub async fn harmless_turn(
        &self,
        model: &ScriptedModel,
        layout: &Layout,
        conversation: &Conversation,
    ) -> Result<Turn, Problem> {
        let choices = vec![
            ("read".to_owned(), json!({ "file_path": layout.turn_reading() })),
            ("glob".to_owned(), json!({ "pattern": "*.md" })),
            ("str_replace_editor".to_owned(), json!({ "command": "view", "path": layout.turn_reading() })),
        ];
        self.turn(model, conversation, choices, true, self.patience()).await
    }

    /// A turn in which the model calls the first of `choices` that the host offers it.
    pub async fn turn(
        &self,
        model: &ScriptedModel,
        conversation: &Conversation,
        choices: Vec<(String, Value)>,
        approve: bool,
        limit: Duration,
    ) -> Result<Turn, Problem> {
        let call_id = new_call_id();
        let prompt = format!("Please make the scripted call {call_id}.");
        let details = json!({ "prompt": prompt, "callId": call_id, "approve": approve });
        *model.script() = Script { prompt, call_id, choices, ..Script::default() };
        let call = self.call("takeTurn", conversation.request(limit, details), "take a turn", limit).await;
        let Script { requests, called, .. } = std::mem::take(&mut *model.script());
        Ok(Turn { call: call?, requests, tool: called })
    }

    pub async fn call_tool(
        &self,
        conversation: &Conversation,
        tool: &str,
        arguments: &Value,
        limit: Duration,
    ) -> Result<Call, Problem> {
        let details = json!({ "tool": tool, "arguments": arguments, "callId": new_call_id() });
        self.call("callTool", conversation.request(limit, details), &format!("call {tool}"), limit).await
    }

    pub async fn run_command(&self, conversation: &Conversation, line: &str, limit: Duration) -> Result<Call, Problem> {
        self.call("runCommand", conversation.request(limit, json!({ "line": line })), &format!("run {line}"), limit)
            .await
    }

    /// The inner error is why the session does not open.
    pub async fn reopen(&self, conversation: &Conversation) -> Result<Result<(), String>, Problem> {
        self.try_ask("reopen", conversation.request(self.patience(), json!({})), "reopen a session", self.patience())
            .await
    }

    /// Writes every open session to disk and ends its agent. The inner error is why one could not be saved.
    pub async fn close_sessions(&self) -> Result<Result<(), String>, Problem> {
        self.try_ask("closeSessions", json!({}), "close its sessions", self.patience()).await
    }

    async fn call(&self, operation: &str, request: Value, purpose: &str, limit: Duration) -> Result<Call, Problem> {
        let failed = |text| Call {
            result: Some(super::CallResult { is_error: true, text, value: Value::Null }),
            ..Call::default()
        };
        Ok(self.try_ask(operation, request, purpose, limit + PROBE_SLACK).await?.unwrap_or_else(failed))
    }
}

fn new_call_id() -> String {
    format!("call_{:016x}", fastrand::u64(..))
}

impl Turn {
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
