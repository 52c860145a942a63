//! A client of either era that sends and returns raw frames.

mod pipe;
mod web;

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use self::pipe::Pipe;
use self::web::Web;
use super::{METHOD_NOT_FOUND, Target};
use crate::mcp::cassette::{Era, Frame, Kind, Redaction, error_text, id_key};
use crate::mcp::contract::Catalog;
use crate::support::diagnostic::Diagnostic;
use crate::support::text::excerpt;

const LEGACY_VERSION: &str = "2025-11-25";
const MODERN_VERSION: &str = Era::MODERN_VERSION;
const MAX_PAGES: usize = 1000;
const MAX_NOTIFICATIONS: usize = 10_000;

pub struct Client {
    link: Link,
    target: Target,
    patience: Duration,
    last_id: u64,
    /// The answer to `initialize` or `server/discover`.
    welcome: Option<Frame>,
    era: Era,
    protocol_version: String,
}

pub struct Options {
    /// By default the one that the server speaks.
    pub era: Option<Era>,
    /// The `params` of `initialize`, as JSON, in place of our own.
    pub greeting: Option<String>,
    /// For each answer.
    pub patience: Duration,
}

pub struct Answer {
    pub response: Frame,
    /// Those that came while the request was open.
    pub notifications: Vec<Frame>,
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
        let link = match target {
            Target::Command(words) => Link::Pipe(Box::new(Pipe::open(words)?)),
            Target::Url(url, headers) => Link::Web(Box::new(Web::open(url, headers)?)),
        };
        let mut client = Self {
            link,
            target: target.clone(),
            patience: options.patience,
            last_id: 0,
            welcome: None,
            era: Era::Legacy,
            protocol_version: String::new(),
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
            MODERN_VERSION.clone_into(&mut self.protocol_version);
            let result = self.result_of("server/discover", None).await?;
            if !result["supportedVersions"].as_array().is_some_and(|it| it.contains(&MODERN_VERSION.into())) {
                return Err(self.error(&format!("does not offer {MODERN_VERSION}"), "pass --era legacy"));
            }
        } else {
            self.protocol_version.clear();
            let own = json!({ "protocolVersion": LEGACY_VERSION, "capabilities": {}, "clientInfo": identity() });
            let result = self.result_of("initialize", Some(greeting.unwrap_or(&own.to_string()))).await?;
            result["protocolVersion"].as_str().unwrap_or(LEGACY_VERSION).clone_into(&mut self.protocol_version);
            self.exchange(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await?;
        }
        Ok(())
    }

    /// `params` is JSON. An error response is an answer too.
    pub async fn request(&mut self, method: &str, params: Option<&str>) -> Result<Answer, Diagnostic> {
        self.last_id += 1;
        let stated = (self.era == Era::Modern).then(|| with_version(params)).flatten();
        let params = stated.as_deref().or(params).map(|params| format!(r#","params":{params}"#)).unwrap_or_default();
        let text = format!(r#"{{"jsonrpc":"2.0","id":{},"method":{}{params}}}"#, self.last_id, json!(method));
        let answer = self.exchange(&text).await?;
        answer.ok_or_else(|| self.error(&format!("did not answer {method}"), "check that it is an MCP server"))
    }

    /// The tools, and with `is_whole` also the other lists that the server advertises.
    pub async fn catalog(&mut self, is_whole: bool) -> Result<Catalog, Diagnostic> {
        let (mut catalog, greeting) = (Catalog::default(), self.welcome.as_ref().map(|it| it.value_at(&["result"])));
        let greeting = greeting.unwrap_or_default();
        catalog.take_greeting(&greeting);
        for (method, field, capability) in Catalog::LISTS {
            let is_advertised = greeting["capabilities"].get(capability).is_some();
            let items = match field {
                // Some servers have tools, and do not say so.
                "tools" => {
                    Ok(self.list(method, field).await.or_else(|it| if is_advertised { Err(it) } else { Ok(vec![]) })?)
                }
                _ if is_whole && is_advertised => self.list(method, field).await.map_err(|error| error.message),
                _ => continue,
            };
            catalog.lists.insert(field, items);
        }
        Ok(catalog)
    }

    /// Every page of it.
    async fn list(&mut self, method: &str, field: &str) -> Result<Vec<Value>, Diagnostic> {
        let (mut items, mut params, mut cursors) = (Vec::new(), None::<String>, HashSet::new());
        loop {
            let page = self.result_of(method, params.as_deref()).await?;
            let missing = || self.error(&format!("answered {method} with no list of {field}"), "mend the server");
            items.extend_from_slice(page[field].as_array().ok_or_else(missing)?);
            let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) else {
                return Ok(items);
            };
            if !cursors.insert(cursor.to_owned()) || cursors.len() >= MAX_PAGES {
                return Err(
                    self.error(&format!("gives pages of {method} without end"), "leave nextCursor out of the last")
                );
            }
            params = Some(json!({ "cursor": cursor }).to_string());
        }
    }

    /// The answer to `initialize`, which a server gives only once.
    pub fn welcome(&self) -> Option<Answer> {
        Some(Answer { response: self.welcome.clone().filter(|_| self.era == Era::Legacy)?, notifications: Vec::new() })
    }

    /// Ends the process or the session.
    pub async fn close(self) {
        match self.link {
            Link::Pipe(pipe) => pipe.close().await,
            Link::Web(web) => web.close(&self.protocol_version).await,
        }
    }

    async fn result_of(&mut self, method: &str, params: Option<&str>) -> Result<Value, Diagnostic> {
        let response = self.request(method, params).await?.response;
        if ["initialize", "server/discover"].contains(&method) && !response.is_error() {
            self.welcome = Some(response.clone());
        }
        let Some(error) = response.at(&["error"]).filter(|_| response.is_error()) else {
            return Ok(response.value_at(&["result"]));
        };
        let cause = format!("refused {method}: {}", excerpt(&Redaction::default().json(error), 300));
        Err(self.error(&cause, "see the server's own log, and check --era"))
    }

    async fn exchange(&mut self, text: &str) -> Result<Option<Answer>, Diagnostic> {
        let frame =
            Frame::parse(text).ok_or_else(|| Diagnostic::input("the params are not JSON", "record them again"))?;
        let mut inbox = Inbox { request: &frame, notifications: Vec::new(), response: None };
        let sending = async {
            match &mut self.link {
                Link::Pipe(pipe) => pipe.send(&mut inbox).await,
                Link::Web(web) => web.send(&mut inbox, &self.protocol_version, self.era).await,
            }
        };
        match timeout(self.patience, sending).await {
            Ok(Ok(())) => Ok(inbox.response.map(|response| Answer { response, notifications: inbox.notifications })),
            Ok(Err(Diagnostic { message, fix, .. })) => Err(self.error(&message, &fix)),
            Err(_) => Err(self.error(
                &format!("gave no answer to {} in {} s", frame.method(), self.patience.as_secs()),
                "check that it is an MCP server, or raise --timeout",
            )),
        }
    }

    fn error(&self, cause: &str, fix: &str) -> Diagnostic {
        Diagnostic::input(format!("the server `{}` {cause}", self.target), fix)
    }
}

/// Collects what a server sends while one frame of ours is open.
struct Inbox<'a> {
    request: &'a Frame,
    notifications: Vec<Frame>,
    response: Option<Frame>,
}

impl Inbox<'_> {
    fn is_waiting(&self) -> bool {
        self.request.kind() == Kind::Request && self.response.is_none()
    }

    /// Returns our reply, if this is a request of the server's.
    fn take(&mut self, text: &str) -> Option<String> {
        let frame = Frame::parse(text)?;
        match frame.kind() {
            Kind::Request if frame.method() == "ping" => {
                return Some(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{}}}}"#, frame.id()));
            }
            Kind::Request => return Some(error_text(frame.id(), METHOD_NOT_FOUND, "dsh-test takes no requests", None)),
            Kind::Notification if self.notifications.len() < MAX_NOTIFICATIONS => self.notifications.push(frame),
            Kind::Response if id_key(frame.id()) == id_key(self.request.id()) => self.response = Some(frame),
            _ => {}
        }
        None
    }
}

fn identity() -> Value {
    json!({ "name": "dsh-test", "version": env!("CARGO_PKG_VERSION") })
}

/// The params with what 2026-07-28 requires of every request. `None` if they need nothing, or are no object.
fn with_version(params: Option<&str>) -> Option<String> {
    const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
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
