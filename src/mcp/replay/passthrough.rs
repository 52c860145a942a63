//! The real server, started at the first miss, whose answers are added to the cassette.

use std::path::PathBuf;
use std::time::Duration;

use super::player::{Cue, Reply};
use crate::mcp::Target;
use crate::mcp::cassette::{Cassette, Direction, Era, Frame, Header, Mode, Writer};
use crate::mcp::client::{Client, Options};
use crate::support::diagnostic::Diagnostic;

/// The caller has a deadline of its own. This one only frees a replay from a server that hangs.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Passthrough {
    target: Target,
    path: PathBuf,
    header: Header,
    options: Options,
    live: Option<(Client, Writer)>,
}

impl Passthrough {
    pub fn new(target: Target, path: PathBuf, cassette: &Cassette) -> Self {
        let era = cassette.calls().any(|(_, response)| response.is_some()).then(|| cassette.era());
        let options = Options { era, greeting: None, patience: PATIENCE };
        Self { target, path, header: cassette.header.clone(), options, live: None }
    }

    /// The real server is to be greeted as the client would have greeted it.
    pub(super) fn overhear(&mut self, request: &Frame) {
        if request.method() == "initialize" {
            self.options.greeting = request.params().map(str::to_owned);
            self.options.era = self.options.era.or(Some(Era::Legacy));
        }
    }

    pub(super) async fn forward(&mut self, request: &Frame) -> Result<Reply, Diagnostic> {
        let (mut client, mut writer) = match self.live.take() {
            Some(live) => live,
            None => {
                let mut writer = Writer::open(&self.path, Mode::Append, self.header.clone())?;
                writer.is_live = true;
                writer.begin()?;
                (Client::connect(&self.target, &self.options).await?, writer)
            }
        };
        let asked_t = writer.now();
        // After a failure the server is dropped, and the next miss starts it again.
        let answer = match client.welcome().filter(|_| request.method() == "initialize") {
            Some(welcome) => welcome,
            None => client.request(request.method(), request.params()).await?,
        };
        let id = writer.alias(request.id()).unwrap_or_else(|| request.id().to_owned());
        writer.frame(asked_t, Direction::ToServer, &request.with_id(&id), None)?;
        for frame in &answer.notifications {
            writer.frame(writer.now(), Direction::ToClient, frame.text(), None)?;
        }
        writer.frame(writer.now(), Direction::ToClient, &answer.response.with_id(&id), None)?;
        self.live = Some((client, writer));

        let cue = |it: &Frame| Cue { is_progress: it.progress_token().is_some(), ..Cue::at_once(it.text().to_owned()) };
        let before = answer.notifications.iter().map(cue).collect();
        Ok(Reply { before, ..Reply::of(answer.response.with_id(request.id())) })
    }

    pub(super) async fn close(&mut self) {
        if let Some((client, _)) = self.live.take() {
            client.close().await;
        }
    }
}
