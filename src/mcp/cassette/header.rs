//! The first line of a cassette.

use chrono::{SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

use super::{Frame, Redaction};
use crate::scenario::Volatile;
use crate::support::diagnostic::Diagnostic;

pub(super) const VERSION: u32 = 2;
const RECORDER: &str = "dsh-test@";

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
    /// Of the user's own rules, if any were applied too.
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
    pub fn of_command(command: &[String], redaction: &mut Option<Redaction>) -> Self {
        let command = redaction.as_mut().map_or_else(|| command.to_vec(), |it| it.command(command));
        Self { command: Some(command), ..Self::new(Transport::Stdio, redaction.as_ref()) }
    }

    pub fn of_url(url: &str, redaction: &mut Option<Redaction>) -> Self {
        let url = redaction.as_mut().map_or_else(|| url.to_owned(), |it| it.argument(url));
        Self { url: Some(url), ..Self::new(Transport::Http, redaction.as_ref()) }
    }

    pub fn volatile_fields(&self) -> impl Iterator<Item = Result<Volatile, Diagnostic>> {
        self.volatile.iter().map(|text| {
            Volatile::parse(text)
                .map_err(|fix| Diagnostic::input(format!("the cassette's volatile field {text:?} is refused"), fix))
        })
    }

    /// Whether frames that are redacted with this configuration could show what the cassette's own rules hide.
    pub fn needs_other_config(&self, hash: Option<&str>) -> bool {
        // Another recorder hashes the same rules differently.
        let is_comparable = self.recorder.starts_with(RECORDER) || hash.is_none();
        self.redaction.config_hash.as_deref().is_some_and(|own| is_comparable && Some(own) != hash)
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
            (self.needs_other_config(wanted.redaction.config_hash.as_deref()), "--redact-config"),
            (server(self) != server(wanted), "server"),
            (wanted.volatile.iter().any(|pointer| !self.volatile.contains(pointer)), "--volatile list"),
        ];
        differences.into_iter().find_map(|(differs, setting)| differs.then_some(setting))
    }

    fn new(transport: Transport, redaction: Option<&Redaction>) -> Self {
        Self {
            cassette_version: VERSION,
            recorder: format!("{RECORDER}{}", env!("CARGO_PKG_VERSION")),
            started_at: Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true),
            transport,
            url: None,
            command: None,
            era: None,
            sessioned: false,
            redaction: Redacted {
                applied: redaction.is_some(),
                config_hash: redaction.and_then(Redaction::config_hash).map(str::to_owned),
            },
            volatile: Vec::new(),
        }
    }
}

impl Era {
    pub const MODERN_VERSION: &str = "2026-07-28";
    pub const LEGACY_VERSIONS: [&str; 5] = ["2024-10-07", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

    /// A failed probe shows nothing, and nor does a request that either era could have sent.
    pub fn shown_by(request: &Frame, response: &Frame) -> Option<Self> {
        match request.method() {
            _ if response.is_error() => None,
            "initialize" => Some(Self::Legacy),
            method => (method == "server/discover" || request.stated_version().is_some()).then_some(Self::Modern),
        }
    }
}
