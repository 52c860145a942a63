//! A client of either era that sends and returns raw frames. Several of its requests may be open at once.

mod lists;
mod pipe;
mod web;

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::{Receiver, channel};
use tokio::time::timeout;

use self::pipe::Pipe;
use self::web::Web;
use super::{DISCOVER, METHOD_NOT_FOUND, Target, cancellation, empty_result, over_the_limit};
use crate::mcp::cassette::{Era, Frame, Kind, Redaction, VERSION_KEY, error_text, id_key, resembles_frame};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::excerpt;

const LEGACY_VERSION: &str = "2025-11-25";
const MODERN_VERSION: &str = Era::MODERN_VERSION;
const QUEUED_FRAMES: usize = 64;

pub struct Client {
    link: Link,
    incoming: Receiver<Incoming>,
    target: Target,
    pub patience: Duration,
    last_id: u64,
    /// The answer to `initialize` or `server/discover`.
    welcome: Option<Frame>,
    era: Era,
    /// What to tell a server that asks, each with the method that it replies to. Each is given once.
    pub replies: VecDeque<(String, Frame)>,
}

pub struct Options {
    /// By default the one that the server speaks.
    pub era: Option<Era>,
    /// The `params` of `initialize`, as JSON, in place of our own.
    pub greeting: Option<String>,
    /// For each answer.
    pub patience: Duration,
}

pub enum Incoming {
    Frame(Frame),
    /// No answer will come to the request with this id, or with none to any that is open.
    Failure(Option<String>, Diagnostic),
}

enum Link {
    Pipe(Box<Pipe>),
    Web(Box<Web>),
}

impl Client {
    pub async fn connect(target: &Target, options: &Options) -> Result<Self, Diagnostic> {
        let eras = match (options.era, target) {
            (Some(era), _) => vec![era],
            (None, Target::Command(_)) => vec![Era::Legacy, Era::Modern],
            (None, Target::Url(..)) => vec![Era::Modern, Era::Legacy],
        };
        let (sender, incoming) = channel(QUEUED_FRAMES);
        let link = match target {
            Target::Command(words) => Link::Pipe(Box::new(Pipe::open(words, sender)?)),
            Target::Url(url, headers) => Link::Web(Box::new(Web::open(url, headers, sender)?)),
        };
        let mut client = Self {
            link,
            incoming,
            target: target.clone(),
            patience: options.patience,
            last_id: 0,
            welcome: None,
            era: Era::Legacy,
            replies: VecDeque::new(),
        };
        let mut failures = Vec::new();
        for era in eras {
            match client.greet(era, options.greeting.as_deref()).await {
                Ok(()) => return Ok(client),
                Err(error) => failures.push((era == Era::Modern, error)),
            }
        }
        client.close().await;
        // Most servers have the handshake, so its failure says more.
        let telling = failures.into_iter().min_by_key(|(is_modern, _)| *is_modern);
        Err(telling.map_or_else(|| Diagnostic::input("no era was tried", "pass --era"), |(_, error)| error))
    }

    async fn greet(&mut self, era: Era, greeting: Option<&str>) -> Result<(), Diagnostic> {
        self.era = era;
        if era == Era::Modern {
            self.state_version(Some(MODERN_VERSION));
            let result = self.welcomed(DISCOVER, None).await?;
            let is_offered =
                result["supportedVersions"].as_array().is_some_and(|it| it.contains(&MODERN_VERSION.into()));
            let refused = || self.error(&format!("does not offer {MODERN_VERSION}"), "pass --era legacy");
            return is_offered.then_some(()).ok_or_else(refused);
        }
        self.state_version(None);
        let own = json!({ "protocolVersion": LEGACY_VERSION, "capabilities": {}, "clientInfo": identity() });
        let result = self.welcomed("initialize", Some(greeting.unwrap_or(&own.to_string()))).await?;
        self.state_version(result["protocolVersion"].as_str().or(Some(LEGACY_VERSION)));
        self.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await?;
        // Our own greeting offers nothing that a server could ask for.
        if let (Link::Web(web), Some(_)) = (&mut self.link, greeting) {
            web.listen().await;
        }
        Ok(())
    }

    /// `params` is JSON. An error response is an answer too.
    pub async fn request(&mut self, method: &str, params: Option<&str>) -> Result<Frame, Diagnostic> {
        let (id, patience) = (self.begin(method, params).await?, self.patience);
        let answer = timeout(patience, self.answer_to(&id, method)).await;
        answer.unwrap_or_else(|_| Err(self.silence(method)))
    }

    /// Sends a request, and returns its id.
    pub async fn begin(&mut self, method: &str, params: Option<&str>) -> Result<String, Diagnostic> {
        self.last_id += 1;
        let stated = (self.era == Era::Modern).then(|| with_version(params)).flatten();
        let params = stated.as_deref().or(params).map(|params| format!(r#","params":{params}"#)).unwrap_or_default();
        self.send(&format!(r#"{{"jsonrpc":"2.0","id":{},"method":{}{params}}}"#, self.last_id, json!(method))).await?;
        Ok(self.last_id.to_string())
    }

    pub async fn send(&mut self, text: &str) -> Result<(), Diagnostic> {
        let frame =
            Frame::parse(text).ok_or_else(|| Diagnostic::input("the params are not JSON", "record them again"))?;
        let method = frame.method().to_owned();
        let sending = async {
            match &mut self.link {
                Link::Pipe(pipe) => pipe.write(frame.text()).await,
                Link::Web(web) => web.send(frame, self.era).await?,
            }
            Ok(())
        };
        match timeout(self.patience, sending).await {
            Ok(sent) => sent.map_err(|error: Diagnostic| self.error(&error.message, &error.fix)),
            Err(_) => Err(self.silence(&method)),
        }
    }

    /// What the server sends next. `awaited` is for the message if it has gone. To cancel this loses nothing.
    pub async fn next(&mut self, awaited: &str) -> Incoming {
        match (self.incoming.recv().await, &mut self.link) {
            (Some(Incoming::Failure(id, error)), _) => Incoming::Failure(id, self.error(&error.message, &error.fix)),
            (Some(frame), _) => frame,
            (None, Link::Web(_)) => Incoming::Failure(None, self.silence(awaited)),
            (None, Link::Pipe(pipe)) => {
                let cause = format!("{} before it answered {awaited}", pipe.ending().await);
                Incoming::Failure(None, self.error(&cause, "run that command by itself, and read its errors"))
            }
        }
    }

    pub async fn cancel(&mut self, id: &str) {
        if let Link::Web(web) = &mut self.link {
            web.abandon(id);
            // To close its stream is all that cancels a stateless request.
            if self.era == Era::Modern {
                return;
            }
        }
        let _ = self.send(&cancellation(id)).await;
    }

    /// The answer to `initialize`, which a server gives only once.
    pub fn welcome(&self) -> Option<&Frame> {
        self.welcome.as_ref().filter(|_| self.era == Era::Legacy)
    }

    /// Ends the process or the session.
    pub async fn close(self) {
        drop(self.incoming);
        match self.link {
            Link::Pipe(pipe) => pipe.close().await,
            Link::Web(web) => web.close().await,
        }
    }

    pub fn silence(&self, method: &str) -> Diagnostic {
        let cause = format!("gave no answer to {method} in {} s", self.patience.as_secs());
        self.error(&cause, "check that it is an MCP server, or raise --timeout")
    }

    async fn answer_to(&mut self, id: &str, method: &str) -> Result<Frame, Diagnostic> {
        loop {
            match self.next(method).await {
                Incoming::Failure(failed, error) if failed.as_ref().is_none_or(|it| it == id) => return Err(error),
                Incoming::Frame(it) if it.kind() == Kind::Response && id_key(it.id()) == id => return Ok(it),
                Incoming::Frame(question) if question.kind() == Kind::Request => {
                    let reply = self.reply_to(&question);
                    self.send(&reply).await?;
                }
                _ => {}
            }
        }
    }

    fn reply_to(&mut self, question: &Frame) -> String {
        let known = self.replies.iter().position(|(method, _)| method == question.method());
        match known.and_then(|index| self.replies.remove(index)) {
            Some((_, reply)) => reply.with_id(question.id()),
            None if question.method() == "ping" => empty_result(question.id()),
            None => error_text(question.id(), METHOD_NOT_FOUND, "dsh-test has no reply to this request", None),
        }
    }

    async fn welcomed(&mut self, method: &str, params: Option<&str>) -> Result<Value, Diagnostic> {
        let response = self.request(method, params).await?;
        if response.is_error() {
            return Err(self.refusal(method, &response));
        }
        Ok(self.welcome.insert(response).value_at(&["result"]))
    }

    fn state_version(&self, version: Option<&str>) {
        if let Link::Web(web) = &self.link {
            web.state_version(version);
        }
    }

    fn refusal(&self, method: &str, response: &Frame) -> Diagnostic {
        let error = excerpt(&Redaction::default().json(response.at(&["error"]).unwrap_or("null")), 300);
        self.error(&format!("refused {method}: {error}"), "see the server's own log, and check --era")
    }

    fn error(&self, cause: &str, fix: &str) -> Diagnostic {
        Diagnostic::input(format!("the server `{}` {cause}", self.target), fix)
    }
}

impl Incoming {
    /// `None` for a line of a log.
    fn parse(text: &str) -> Option<Self> {
        let unreadable = || {
            let cause =
                format!("sent a frame that cannot be read: {}", excerpt(&Redaction::default().line(text.trim()), 80));
            Self::Failure(
                None,
                Diagnostic::input(cause, "send one JSON-RPC 2.0 object at a time, with each member once"),
            )
        };
        Frame::parse(text).map(Self::Frame).or_else(|| resembles_frame(text).then(unreadable))
    }
}

fn too_large() -> Diagnostic {
    Diagnostic::input(over_the_limit("sent a frame that"), "ask for less")
}

fn identity() -> Value {
    json!({ "name": "dsh-test", "version": env!("CARGO_PKG_VERSION") })
}

/// The params with what 2026-07-28 requires of every request. `None` if they need nothing, or are no object.
fn with_version(params: Option<&str>) -> Option<String> {
    let mut params: Value = serde_json::from_str(params.unwrap_or("{}")).ok()?;
    let meta = params.as_object_mut()?.entry("_meta").or_insert(json!({})).as_object_mut()?;
    if meta.contains_key(VERSION_KEY) {
        return None;
    }
    meta.insert(VERSION_KEY.into(), MODERN_VERSION.into());
    meta.insert("io.modelcontextprotocol/clientCapabilities".into(), json!({}));
    meta.insert("io.modelcontextprotocol/clientInfo".into(), identity());
    Some(params.to_string())
}
