//! A real MCP server, and how to reach it.

use std::fmt;
use std::process::Stdio;
use std::time::Duration;

use hyper::HeaderMap;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use url::Url;

use super::http::is_local;
use crate::mcp::cassette::Redaction;
use crate::support::diagnostic::Diagnostic;

/// How long a server has to end, after each of the ways of asking it to.
const ENDING: Duration = Duration::from_secs(2);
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

/// Its standard error is this process's.
pub(super) fn spawn(words: &[String]) -> Result<(Child, ChildStdin, ChildStdout), Diagnostic> {
    const FIX: &str = "name the server's program and then its arguments; no shell reads them";
    let (program, arguments) = words.split_first().ok_or_else(|| Diagnostic::input("no server was named", FIX))?;
    let start = |program: &str| {
        Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()
    };
    // On Windows, npx and its like are batch files.
    let started =
        start(program).or_else(|error| if cfg!(windows) { start(&format!("{program}.cmd")) } else { Err(error) });
    let failed = |cause: &dyn fmt::Display| {
        Diagnostic::input(format!("cannot start {}: {cause}", Redaction::default().argument(program)), FIX)
    };
    let mut child = started.map_err(|error| failed(&error))?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(|| failed(&"it has no pipes"))?;
    Ok((child, input, output))
}

/// Sends SIGTERM, and then SIGKILL if that does not do.
pub(super) async fn terminate(child: &mut Child) {
    if let Some(pid) = child.id().map(sysinfo::Pid::from_u32)
        && let Ok(mut system) = sysinfo::System::new()
    {
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), false);
        system.process(pid).map(|process| process.kill_with(sysinfo::Signal::Term));
    }
    if timeout(ENDING, child.wait()).await.is_err() {
        let _ = child.kill().await;
    }
}

/// For a server whose input is closed, which is the protocol's way of asking it to end.
pub(super) async fn let_end(child: &mut Child) {
    if timeout(ENDING, child.wait()).await.is_err() {
        terminate(child).await;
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
