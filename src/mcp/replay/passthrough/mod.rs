//! The real server, started at the first miss, whose answers are added to the cassette.

mod relay;

use std::path::PathBuf;
use std::time::Instant;

use relay::{Forwarded, Order, Relay};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::session::{Session, Sink};
use crate::mcp::Target;
use crate::mcp::cassette::log::Miss;
use crate::mcp::cassette::{Cassette, Era, Frame, Header, Redaction};
use crate::support::diagnostic::Diagnostic;

pub struct Passthrough {
    server: RealServer,
    /// The task that talks to the server, once there has been a miss.
    relay: Option<(UnboundedSender<Order>, JoinHandle<()>)>,
    stop: CancellationToken,
}

/// All that it takes to start it, and to add to its cassette.
#[derive(Clone)]
struct RealServer {
    target: Target,
    path: PathBuf,
    header: Header,
    redaction: Option<Redaction>,
    era: Option<Era>,
    /// The `params` of the client's `initialize`.
    greeting: Option<String>,
}

impl Passthrough {
    pub fn new(
        target: Target,
        path: PathBuf,
        cassette: &Cassette,
        mut redaction: Redaction,
    ) -> Result<Self, Diagnostic> {
        let header = cassette.header.clone();
        if header.needs_other_config(redaction.config_hash()) {
            let cause = format!("{} was recorded with another --redact-config", path.display());
            return Err(Diagnostic::input(cause, "pass the same one, so that what is added is redacted as well"));
        }
        target.teach(&mut redaction);
        let era = cassette.calls().any(|(_, response)| response.is_some()).then(|| cassette.era());
        let redaction = header.redaction.applied.then_some(redaction);
        let server = RealServer { target, path, header, redaction, era, greeting: None };
        Ok(Self { server, relay: None, stop: CancellationToken::new() })
    }

    /// The real server is to be greeted as the client would have greeted it.
    pub(super) fn overhear(&mut self, request: &Frame) {
        if request.method() == "initialize" {
            self.server.greeting = request.params().map(str::to_owned);
            self.server.era = self.server.era.or(Some(Era::Legacy));
        }
    }

    /// Its frames go to `sink` as they come.
    pub(super) fn forward(&mut self, session: &Session, request: Frame, sink: Sink, miss: Miss) {
        self.relay.get_or_insert_with(|| {
            let (orders, received) = unbounded_channel();
            (orders, tokio::spawn(Relay::new(self.server.clone(), session).run(received, self.stop.clone())))
        });
        let forwarded =
            Forwarded { session: session.number, request, sink, miss, since: Instant::now(), frames: Vec::new() };
        self.order(Order::Forward(Box::new(forwarded)));
    }

    /// For a client's notification, or its reply to a question.
    pub(super) fn tell(&self, session: u64, frame: Frame) {
        self.order(Order::Tell(session, frame));
    }

    pub(super) fn end_session(&self, session: u64) {
        self.order(Order::EndSession(session));
    }

    pub(super) async fn close(self) {
        self.stop.cancel();
        if let Some((_, task)) = self.relay {
            let _ = task.await;
        }
    }

    fn order(&self, order: Order) {
        if let Some((orders, _)) = &self.relay {
            let _ = orders.send(order);
        }
    }
}
