//! A scripted stand-in for the model's API, in both of the wire protocols that hosts speak.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde_json::{Value, json};

use super::Layout;
use super::dialogue::Dialogue;
use crate::report::Message;
use crate::sandbox::Sandbox;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::{decode, well_formed_json};

const MAX_REQUEST_BYTES: usize = 32 * 1024 * 1024;
/// Of one turn.
const REQUESTS_KEPT: usize = 4;
pub(super) const MODEL_KEY_VARIABLE: &str = "DEEPSEEK_API_KEY";
pub const MADE_UP_KEY: &str = "not-a-key";
/// How the scripted model ends each turn.
pub const CLOSING_TEXT: &str = "Done.";

#[derive(Clone, Default)]
pub struct ScriptedModel {
    script: Arc<Mutex<Script>>,
    /// The last request that carried an agent's tools.
    latest: Arc<Mutex<Option<ModelRequest>>>,
}

/// The one call to make in answer to `prompt`.
#[derive(Clone, Default)]
pub(super) struct Script {
    pub prompt: String,
    pub call_id: String,
    /// Tools with their arguments. The first that a request offers is called.
    pub choices: Vec<(String, Value)>,
    pub requests: u32,
    pub called: Option<String>,
    pub sent: Vec<ModelRequest>,
    /// Takes the place of all the above.
    pub dialogue: Option<Dialogue>,
}

/// What an agent sent the model, in the same form for both protocols.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ModelRequest {
    pub system: String,
    pub tools: Vec<Value>,
    pub messages: Vec<Value>,
}

impl ModelRequest {
    pub(super) fn of(request: &Value) -> Self {
        let list = |key| request[key].as_array().cloned().unwrap_or_default();
        let mut messages = list("messages");
        let leading = messages.iter().take_while(|message| message["role"] == "system").count();
        let contents = messages.drain(..leading).map(|mut message| message["content"].take());
        let system = text_of(std::iter::once(request["system"].clone()).chain(contents));
        Self { system, tools: list("tools"), messages }
    }

    /// What should be the same at every turn: the first system prompt, the latest one, and the tools.
    ///
    /// A newer host leaves `system` as it was, and adds each changed system prompt to the history.
    pub fn fixed_parts(&self) -> [String; 3] {
        let latest = self.messages.iter().rfind(|message| message["role"] == "system");
        let latest = latest.map_or_else(|| self.system.clone(), |message| text_of([message["content"].clone()]));
        [self.system.clone(), latest, json!(self.tools).to_string()]
    }

    /// The system prompt and each message, as plain text.
    pub fn conversation(&self) -> Vec<Message> {
        let system = Message { role: "system".to_owned(), text: self.system.clone() };
        let others = self.messages.iter().map(|message| Message {
            role: message["role"].as_str().unwrap_or_default().to_owned(),
            text: words_of(message),
        });
        std::iter::once(system).chain(others).collect()
    }

    /// All of it as plain text, so that a quote or a line break is found as it was written.
    pub fn words(&self) -> String {
        let texts = self.conversation().into_iter().map(|message| message.text).chain(self.tools.iter().map(words_of));
        texts.collect::<Vec<_>>().join("\n")
    }

    /// As JSON.
    pub fn text(&self) -> String {
        json!(self).to_string()
    }
}

/// The texts in a message or a tool, without the protocol's own.
fn words_of(value: &Value) -> String {
    const MARKUP: [&str; 6] = ["role", "type", "id", "tool_call_id", "tool_use_id", "cache_control"];
    let parts: Vec<_> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(words_of).collect(),
        // One protocol has a call's arguments as text, and the other as JSON.
        Value::Object(members) => (members.iter().filter(|(key, _)| !MARKUP.contains(&key.as_str())))
            .map(|(key, member)| if key == "input" { member.to_string() } else { words_of(member) })
            .collect(),
        _ => Vec::new(),
    };
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub(super) fn offered_tools(request: &Value) -> Vec<String> {
    let name = |tool: &Value| Some(tool.pointer("/function/name").or(tool.get("name"))?.as_str()?.to_owned());
    request["tools"].as_array().into_iter().flatten().filter_map(name).collect()
}

/// Each content is a text or a list of blocks.
fn text_of(contents: impl IntoIterator<Item = Value>) -> String {
    let texts = contents.into_iter().flat_map(|content| match content {
        Value::Array(blocks) => blocks.into_iter().map(|block| block["text"].clone()).collect(),
        text => vec![text],
    });
    texts.filter_map(|text| text.as_str().map(str::to_owned)).collect::<Vec<_>>().join("\n")
}

impl ScriptedModel {
    /// Listens inside the sandbox, and points the host there.
    pub async fn start(sandbox: &Sandbox, layout: &mut Layout) -> Result<Self, Diagnostic> {
        let (port, mut connections) = sandbox.listen("model").await?;
        layout.set_env("DEEPSEEK_BASE_URL", &format!("http://127.0.0.1:{port}"));
        layout.set_env(MODEL_KEY_VARIABLE, MADE_UP_KEY);
        let model = Self::default();
        let server = model.clone();
        tokio::spawn(async move {
            while let Some(stream) = connections.recv().await {
                let server = server.clone();
                let service = service_fn(move |request| server.clone().respond(request));
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service),
                );
            }
        });
        Ok(model)
    }

    pub(super) fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock()
    }

    pub fn latest_request(&self) -> Option<ModelRequest> {
        self.latest.lock().clone()
    }

    async fn respond(self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let path = request.uri().path().to_owned();
        let body = Limited::new(request.into_body(), MAX_REQUEST_BYTES).collect().await.map(|body| body.to_bytes());
        let request: Value =
            serde_json::from_str(&well_formed_json(&decode(&body.unwrap_or_default()))).unwrap_or_default();
        let protocol = if path.ends_with("/chat/completions") {
            chat_completion
        } else if path.ends_with("/messages") {
            message
        } else {
            let mut response = Response::new(Full::default());
            *response.status_mut() = StatusCode::NOT_FOUND;
            return Ok(response);
        };
        if !offered_tools(&request).is_empty() {
            *self.latest.lock() = Some(ModelRequest::of(&request));
        }
        let reply = self.script().next_reply(&request).unwrap_or(Reply::Text(CLOSING_TEXT.to_owned()));
        let mut response = Response::new(Full::from(protocol(reply)));
        response.headers_mut().insert("content-type", hyper::header::HeaderValue::from_static("text/event-stream"));
        Ok(response)
    }
}

#[derive(Clone)]
pub(super) enum Reply {
    Call { id: String, name: String, arguments: String },
    Text(String),
}

impl Script {
    /// Requests for a title, a plugin's own requests and the one that brings the result all get plain text.
    fn next_reply(&mut self, request: &Value) -> Option<Reply> {
        if let Some(dialogue) = &mut self.dialogue {
            return dialogue.answer(request);
        }
        let messages = request.get("messages")?.to_string();
        if self.prompt.is_empty() || !messages.contains(&self.prompt) {
            return None;
        }
        self.requests += 1;
        let offered = Some(offered_tools(request)).filter(|tools| !tools.is_empty())?;
        if self.sent.len() < REQUESTS_KEPT {
            self.sent.push(ModelRequest::of(request));
        }
        if self.called.is_some() {
            return None;
        }
        let (name, arguments) = self.choices.iter().find(|(name, _)| offered.contains(name))?;
        self.called = Some(name.clone());
        Some(Reply::Call { id: self.call_id.clone(), name: name.clone(), arguments: arguments.to_string() })
    }
}

fn chat_completion(reply: Reply) -> String {
    let (delta, finish) = match reply {
        Reply::Call { id, name, arguments } => {
            let call = json!({ "index": 0, "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        Reply::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
    };
    let usage = json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 });
    let first = json!({ "id": "scripted", "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] });
    let last =
        json!({ "id": "scripted", "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }], "usage": usage });
    format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n")
}

fn message(reply: Reply) -> String {
    let (block, delta, stop) = match reply {
        Reply::Call { id, name, arguments } => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments }),
            "tool_use",
        ),
        Reply::Text(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let opening = json!({ "id": "scripted", "type": "message", "role": "assistant", "content": [], "usage": usage });
    let events = [
        json!({ "type": "message_start", "message": opening }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    let name = |event: &Value| event.get("type").and_then(Value::as_str).unwrap_or_default().to_owned();
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", name(event))).collect()
}
