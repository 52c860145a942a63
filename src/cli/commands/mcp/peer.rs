//! The flags that name a real server.

use std::time::Duration;

use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::mcp::cassette::Era;
use crate::mcp::{DEFAULT_TIMEOUT_SECONDS, Peer, Target, parse_command};
use crate::support::diagnostic::Diagnostic;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("server").required(true)), next_help_heading = "Server")]
pub struct ServerFlags {
    /// The server's command line, split as a shell would, though no shell runs it
    #[arg(long, value_name = "LINE", value_parser = parse_command, group = "server")]
    stdio: Option<Target>,
    /// The server's Streamable HTTP endpoint
    #[arg(long, value_parser = Target::parse_url, group = "server")]
    url: Option<Url>,
    /// The server's program and arguments, after -- if any starts with a dash
    #[arg(group = "server")]
    command: Vec<String>,
    /// A header for each HTTP request; repeatable
    #[arg(long, value_name = "NAME:VALUE", requires = "url")]
    header: Vec<String>,
    /// The protocol's generation
    #[arg(long, default_value = "auto")]
    era: EraChoice,
    /// How long to wait for each answer
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT_SECONDS, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EraChoice {
    /// Whichever the server speaks
    Auto,
    /// With a handshake, up to 2025-11-25
    Legacy,
    /// The stateless 2026-07-28
    Modern,
}

impl ServerFlags {
    pub fn peer(&self) -> Result<Peer, Diagnostic> {
        let era = match self.era {
            EraChoice::Auto => None,
            EraChoice::Legacy => Some(Era::Legacy),
            EraChoice::Modern => Some(Era::Modern),
        };
        Ok(Peer { target: self.target()?, era, patience: Duration::from_secs(self.timeout) })
    }

    fn target(&self) -> Result<Target, Diagnostic> {
        let Some(url) = &self.url else {
            let target = self.stdio.clone().or_else(|| Target::of_words(&self.command));
            return target.ok_or_else(|| Diagnostic::input("no server was named", "pass --stdio or --url"));
        };
        Ok(Target::Url(url.clone(), parse_headers(&self.header)?))
    }
}

/// Not left to clap, whose error would print the credential.
pub fn parse_headers(texts: &[String]) -> Result<HeaderMap, Diagnostic> {
    let header = |text: &String| {
        let (name, value) = text.split_once(':')?;
        Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::from_str(value.trim()).ok()?))
    };
    let headers = texts.iter().map(header).collect::<Option<_>>();
    headers.ok_or_else(|| Diagnostic::input("a --header is malformed", "write it as 'Name: value'"))
}
