//! A real server, and a session with it.

use std::time::Duration;

use super::Target;
use super::cassette::Era;
use super::client::{Client, Options};
use super::contract::Catalog;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::block_on_one_thread;

pub const DEFAULT_TIMEOUT_SECONDS: u64 = 15;

pub struct Peer {
    pub target: Target,
    /// The one that the user chose.
    pub era: Option<Era>,
    /// For each answer.
    pub patience: Duration,
}

pub fn parse_command(line: &str) -> Result<Target, String> {
    // A backslash is no escape in a Windows path.
    let line = if cfg!(windows) { line.replace('\\', "/") } else { line.to_owned() };
    let words = shlex::split(&line).and_then(|words| Target::of_words(&words));
    words.ok_or_else(|| "write a program and its arguments, with every quote closed".to_owned())
}

impl Peer {
    pub fn new(target: Target) -> Self {
        Self { target, era: None, patience: Duration::from_secs(DEFAULT_TIMEOUT_SECONDS) }
    }

    /// The server is ended afterwards, whatever came of it. `usual_era` applies unless the user chose one.
    pub fn session<T>(
        &self,
        usual_era: Option<Era>,
        greeting: Option<String>,
        work: impl AsyncFnOnce(&mut Client) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let options = Options { era: self.era.or(usual_era), greeting, patience: self.patience };
        let cut_short = || Diagnostic::input("it was interrupted", "run it again");
        block_on_one_thread(async |interrupted| {
            let connecting = interrupted.run_until_cancelled(Client::connect(&self.target, &options));
            let mut client = connecting.await.ok_or_else(cut_short)??;
            let outcome = interrupted.run_until_cancelled(work(&mut client)).await;
            client.close().await;
            outcome.ok_or_else(cut_short)?
        })
    }

    /// The tools, and with `is_whole` the prompts and resources too.
    pub fn catalog(&self, is_whole: bool) -> Result<Catalog, Diagnostic> {
        self.session(None, None, async |client| client.catalog(is_whole).await)
    }
}
