//! The first line of a cassette.

use chrono::{SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

use super::{Frame, Redaction};

pub(super) const VERSION: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "header", rename_all = "camelCase")]
pub struct Header {
    pub cassette_version: u32,
    #[serde(default)]
    pub recorder: String,
    #[serde(default)]
    pub started_at: String,
    #[serde(default)]
    pub transport: Transport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub era: Option<Era>,
    /// The server issued a session id. The id is never kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sessioned: bool,
    #[serde(default)]
    pub redaction: Redacted,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volatile: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Redacted {
    #[serde(default)]
    pub applied: bool,
    /// Another recorder's own patterns were applied too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_hash: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Stdio,
    Http,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    /// The revisions with a handshake, up to 2025-11-25.
    Legacy,
    /// The stateless 2026-07-28.
    Modern,
}

impl Header {
    pub fn of_command(command: &[String], redacts: bool) -> Self {
        let command = if redacts { Redaction::default().command(command) } else { command.to_vec() };
        Self { command: Some(command), ..Self::new(Transport::Stdio, redacts) }
    }

    pub fn of_url(url: &str, redacts: bool) -> Self {
        let url = if redacts { Redaction::default().argument(url) } else { url.to_owned() };
        Self { url: Some(url), ..Self::new(Transport::Http, redacts) }
    }

    /// A setting that keeps a session with the `wanted` header from being added to this one's cassette.
    pub fn first_difference(&self, wanted: &Self) -> Option<&'static str> {
        // Another recorder may have redacted less.
        let server = |it: &Self| {
            let url = it.url.as_deref().map(|url| Redaction::default().argument(url));
            (it.command.as_deref().map(|words| Redaction::default().command(words)), url)
        };
        let differences = [
            (self.transport != wanted.transport, "transport"),
            (self.redaction.applied != wanted.redaction.applied, "--no-redact setting"),
            (server(self) != server(wanted), "server"),
            (wanted.volatile.iter().any(|pointer| !self.volatile.contains(pointer)), "--volatile list"),
        ];
        differences.into_iter().find_map(|(differs, setting)| differs.then_some(setting))
    }

    fn new(transport: Transport, applied: bool) -> Self {
        Self {
            cassette_version: VERSION,
            recorder: concat!("dsh-test@", env!("CARGO_PKG_VERSION")).to_owned(),
            started_at: Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true),
            transport,
            url: None,
            command: None,
            era: None,
            sessioned: false,
            redaction: Redacted { applied, config_hash: None },
            volatile: Vec::new(),
        }
    }
}

impl Era {
    pub const MODERN_VERSION: &str = "2026-07-28";

    /// A failed probe shows nothing, and nor does a request that either era could have sent.
    pub fn shown_by(request: &Frame, response: &Frame) -> Option<Self> {
        let states_version = || request.at(&["params", "_meta", "io.modelcontextprotocol/protocolVersion"]).is_some();
        match request.method() {
            _ if response.is_error() => None,
            "initialize" => Some(Self::Legacy),
            method => (method == "server/discover" || states_version()).then_some(Self::Modern),
        }
    }
}
