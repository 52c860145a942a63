//! The flags that name a real server, and a session with it.

use std::time::Duration;

use hyper::header::{HeaderName, HeaderValue};
use url::Url;

use super::block_on;
use crate::cassette::Era;
use crate::contract::Catalog;
use crate::finding::Trouble;
use crate::mcp::Target;
use crate::mcp::client::{Client, Options};

const TIMEOUT_SECONDS: u64 = 15;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("server").required(true)), next_help_heading = "Server")]
pub struct Peer {
    /// The server's command line, split as a shell would, though no shell runs it
    #[arg(long, value_name = "LINE", value_parser = parse_command, group = "server")]
    stdio: Option<Target>,
    /// The server's Streamable HTTP endpoint
    #[arg(long, value_parser = Target::parse_url, group = "server")]
    url: Option<Url>,
    /// The server's program and arguments
    #[arg(last = true, group = "server")]
    command: Vec<String>,
    /// A header for each HTTP request; repeatable
    #[arg(long, value_name = "NAME:VALUE", requires = "url")]
    header: Vec<String>,
    /// The protocol's generation
    #[arg(long, default_value = "auto")]
    era: EraChoice,
    /// How long to wait for each answer
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT_SECONDS, value_parser = clap::value_parser!(u64).range(1..=86_400))]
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

pub fn parse_command(line: &str) -> Result<Target, String> {
    // A backslash is no escape in a Windows path.
    let line = if cfg!(windows) { line.replace('\\', "/") } else { line.to_owned() };
    let words = shlex::split(&line).and_then(|words| Target::of_words(&words));
    words.ok_or_else(|| "write a program and its arguments, with every quote closed".to_owned())
}

impl Peer {
    pub fn of(target: Target) -> Self {
        let (command, header) = (Vec::new(), Vec::new());
        Self { stdio: Some(target), url: None, command, header, era: EraChoice::Auto, timeout: TIMEOUT_SECONDS }
    }

    pub fn target(&self) -> Result<Target, Trouble> {
        let Some(url) = &self.url else {
            let target = self.stdio.clone().or_else(|| Target::of_words(&self.command));
            return target.ok_or_else(|| Trouble::new("no server was named", "pass --stdio or --url"));
        };
        // Parsed here and not by clap, whose error would print the credential.
        let header = |text: &String| {
            let (name, value) = text.split_once(':')?;
            Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::from_str(value.trim()).ok()?))
        };
        let headers = self.header.iter().map(header).collect::<Option<_>>();
        let headers = headers.ok_or_else(|| Trouble::new("a --header is malformed", "write it as 'Name: value'"))?;
        Ok(Target::Url(url.clone(), headers))
    }

    /// The server is ended afterwards, whatever came of it. `usual_era` applies unless --era names one.
    pub fn session<T>(
        &self,
        usual_era: Option<Era>,
        greeting: Option<String>,
        work: impl AsyncFnOnce(&mut Client) -> Result<T, Trouble>,
    ) -> Result<T, Trouble> {
        let era = match self.era {
            EraChoice::Auto => usual_era,
            EraChoice::Legacy => Some(Era::Legacy),
            EraChoice::Modern => Some(Era::Modern),
        };
        let (target, options) =
            (self.target()?, Options { era, greeting, patience: Duration::from_secs(self.timeout) });
        let cut_short = || Trouble::new("it was interrupted", "run it again");
        block_on(async |interrupted| {
            let connecting = interrupted.run_until_cancelled(Client::connect(&target, &options));
            let mut client = connecting.await.ok_or_else(cut_short)??;
            let outcome = interrupted.run_until_cancelled(work(&mut client)).await;
            client.close().await;
            outcome.ok_or_else(cut_short)?
        })
    }

    /// The tools, and with `is_whole` the prompts and resources too.
    pub fn catalog(&self, is_whole: bool) -> Result<Catalog, Trouble> {
        self.session(None, None, async |client| client.catalog(is_whole).await)
    }
}
