//! A real MCP server, and how to reach it.

use std::fmt;

use hyper::HeaderMap;
use url::Url;

use super::http::is_local;
use crate::mcp::cassette::Redaction;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::environment;

const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Debug)]
pub enum Target {
    /// A program and its arguments. No shell reads them.
    Command(Vec<String>),
    /// A Streamable HTTP endpoint, and headers for every request.
    Url(Url, HeaderMap),
}

impl Target {
    pub fn parse_url(text: &str) -> Result<Url, String> {
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.ok_or_else(|| "write an http or https address, such as http://127.0.0.1:3000/mcp".to_owned())
    }

    /// The words after `--`: a command, or one address.
    pub fn of_words(words: &[String]) -> Option<Self> {
        match words {
            [] => None,
            [word] if let Ok(url) = Self::parse_url(word) => Some(Self::Url(url, HeaderMap::new())),
            _ => Some(Self::Command(words.to_vec())),
        }
    }

    /// Shows a redaction the secrets that this server is given, and so may repeat.
    pub fn teach(&self, redaction: &mut Redaction) {
        match self {
            Self::Command(words) => {
                redaction.command(words);
                environment().iter().for_each(|(name, value)| redaction.learn_named(name, value));
            }
            Self::Url(url, headers) => {
                redaction.argument(url.as_str());
                redaction.learn_headers(headers);
            }
        }
    }
}

/// Redacted, since it is shown and stored.
impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Self::Command(words) => Redaction::default().command(words).join(" "),
            Self::Url(url, _) => Redaction::default().argument(url.as_str()),
        })
    }
}

/// Follows no redirect to another origin, since the headers may hold credentials.
pub fn http_client(url: &Url) -> Result<reqwest::Client, Diagnostic> {
    crate::gateway::install_tls();
    let origin = url.origin();
    let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::custom(move |attempt| {
        let may_follow = attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS;
        if may_follow { attempt.follow() } else { attempt.stop() }
    }));
    if is_local(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Plain HTTP has to work on a machine that has no trust store.
        builder = builder.tls_certs_only([]);
    }
    builder
        .build()
        .map_err(|error| Diagnostic::input(describe(error), "check this machine's certificates and proxy settings"))
}

/// The innermost cause. The address is left out, since it may hold a credential.
pub(super) fn describe(error: reqwest::Error) -> String {
    crate::gateway::root_cause(&error.without_url()).to_string()
}
