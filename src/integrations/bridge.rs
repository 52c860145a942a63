//! Boots a plugin in the sandbox, and offers the host's tools to an MCP client.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use console::Term;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::lifecycle::{BridgeSession, HostTools, Options, Plan, Purpose, complete};
use crate::mcp::bridge::server::Server;
use crate::mcp::bridge::{Bridge, Policy};
use crate::mcp::http::Listener;
use crate::mcp::serving::{serve_http, serve_stdio, warn_of_denied};
use crate::report::output::{Progress, summary};
use crate::support::diagnostic::{Diagnostic, Verdict};
use crate::support::process::{block_on_interruptible, environment, note};

/// For a request that was waiting to get its error before this process ends.
const LAST_ANSWERS: Duration = Duration::from_millis(250);

/// How the tools are served. Each field is the flag of that name.
pub struct Service {
    pub listen: Option<String>,
    pub allow: Option<Vec<String>>,
    pub approve: bool,
    pub prefix: String,
}

impl Service {
    pub fn run(&self, options: Options) -> Result<Verdict, Diagnostic> {
        block_on_interruptible(async |stop| {
            let (sender, tools) = mpsc::unbounded_channel();
            let purpose = Purpose::Bridge(BridgeSession { tools: sender, ended: stop.clone() });
            let plan = Plan::new(Options { purpose, ..options }, environment())?;
            warn_of_denied(self.allow.as_deref());
            let server = Server::new(&self.prefix);
            self.open(&server, stop).await?;
            // A stateless client first starts a server only to probe it, and that one needs no sandbox.
            if self.listen.is_none() && stop.run_until_cancelled(server.in_demand.cancelled()).await.is_none() {
                return Ok(Verdict::Passed);
            }

            let progress = RefCell::new(Progress::new(false, false, Term::stderr()));
            let (emit, interrupted) = (|event| progress.borrow_mut().show(&event), CancellationToken::new());
            let completed = tokio::select! {
                completed = complete(&plan, &emit, &interrupted) => completed?,
                never = self.attach(&server, tools, stop, &interrupted) => never,
            };
            let text = summary(&completed.outcome, &completed.directory, false);
            note(text.trim_end());
            server.give_up(format!("the host is not running:\n{}", text.trim()));
            stop.run_until_cancelled(tokio::time::sleep(LAST_ANSWERS)).await;
            Ok(completed.outcome.report.verdict)
        })
    }

    /// Starts to serve. On standard streams, the client's going stops the bridge.
    async fn open(&self, server: &Server, stop: &CancellationToken) -> Result<(), Diagnostic> {
        let (server, stop) = (server.clone(), stop.clone());
        let Some(address) = &self.listen else {
            tokio::spawn(async move {
                serve_stdio(server, stop.clone()).await.unwrap_or_else(|error| note(error.to_string()));
                stop.cancel();
            });
            return Ok(());
        };
        serve_http(server, Listener::bind(address).await?)
    }

    /// Attaches the host once it is up. To stop before that interrupts the run.
    async fn attach<Never>(
        &self,
        server: &Server,
        mut tools: mpsc::UnboundedReceiver<HostTools>,
        stop: &CancellationToken,
        interrupted: &CancellationToken,
    ) -> Never {
        match stop.run_until_cancelled(tools.recv()).await.flatten() {
            Some(HostTools { mut toolbox, bare_host }) => {
                toolbox.approves = self.approve;
                server
                    .attach(Bridge { toolbox, policy: Arc::new(Policy::new(self.allow.clone(), Some(bare_host))) })
                    .await;
            }
            None => interrupted.cancel(),
        }
        std::future::pending().await
    }
}
