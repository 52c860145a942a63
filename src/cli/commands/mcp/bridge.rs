//! `dsh-test mcp bridge`.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use console::Term;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::serving::{serve_http, serve_stdio, warn_of_denied};
use crate::cli::args::Arguments;
use crate::cli::commands::printing::note;
use crate::cli::{Refusal, environment, request, run, runtime, signals};
use crate::evidence::RunDir;
use crate::lifecycle::{self, Guest, Loan, Request};
use crate::mcp::bridge::server::{DEFAULT_PREFIX, Server};
use crate::mcp::bridge::{Bridge, Policy};
use crate::mcp::http::Listener;
use crate::render::{Progress, summary};
use crate::report::Verdict;
use crate::scenario::Dsh;

/// For a request that was waiting to get its error before this process ends.
const LAST_ANSWERS: Duration = Duration::from_millis(250);

const EXAMPLES: &str = "\
Examples:
  claude mcp add notes -- dsh-test mcp bridge ./notes --dsh 0.1.0-rc.8
  dsh-test mcp bridge . --dsh 0.1.0-rc.8 --listen 127.0.0.1:6402

Any address but loopback needs a bearer token in DSH_TEST_BRIDGE_TOKEN. Exit codes are those of a test run.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The plugin, as for a test run [default: the scenario's, or .]
    source: Option<String>,
    /// The host [default: the scenario's first]
    #[arg(long, value_name = "VERSION", value_parser = Dsh::parse)]
    dsh: Option<Dsh>,
    /// Serve Streamable HTTP at /mcp here, and not standard input and output
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The host's tools to serve besides the plugin's [default: read,glob,grep,web_search]
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    allow: Option<Vec<String>>,
    /// Say yes when a tool asks for approval, which is otherwise denied
    #[arg(long)]
    approve: bool,
    /// What each tool's name starts with
    #[arg(long, value_name = "TEXT", default_value = DEFAULT_PREFIX)]
    prefix: String,
    /// The scenario, for its configuration, companions, cassettes and network [default: as for a test run]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// An empty or absent directory for the reports and logs [default: .dsh-testkit/runs/<run id>]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Further flags of a test run, such as --no-config, --with or --offline
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<OsString>,
}

impl Options {
    pub fn run(self) -> Result<Verdict, Refusal> {
        let (stop, (arrivals, loans)) = (CancellationToken::new(), mpsc::unbounded_channel());
        let request = self.request()?.for_guest(Guest { arrivals, has_left: stop.clone() });
        warn_of_denied(self.allow.as_deref());
        let (runtime, server) = (runtime()?, Server::new(&self.prefix));
        let outcome = runtime.block_on(async {
            signals::watch(stop.clone()).map_err(Refusal::machine)?;
            self.open(&server, &stop).await?;
            // A stateless client first starts a server only to probe it, and that one needs no sandbox.
            if self.listen.is_none() && stop.run_until_cancelled(server.in_demand.cancelled()).await.is_none() {
                return Ok(Verdict::Passed);
            }
            let (directory, interrupted) = (RunDir::create(request.output.clone()), CancellationToken::new());
            let directory = directory.map_err(Refusal::machine)?;
            let progress = RefCell::new(Progress::new(false, false, Term::stderr()));
            let emit = |event| progress.borrow_mut().show(&event);
            let finished = tokio::select! {
                finished = lifecycle::run(&request, &emit, &interrupted) => finished,
                never = self.host(&server, loans, &stop, &interrupted) => never,
            };
            let mut finished = finished.ok_or_else(|| Refusal::machine("no attempt was run"))?;
            let (directory, _) = run::save(&mut finished, directory, &request);
            let text = summary(&finished.outcome, &directory.path, false);
            note(text.trim_end());
            server.give_up(format!("the host is not running:\n{}", text.trim()));
            stop.run_until_cancelled(tokio::time::sleep(LAST_ANSWERS)).await;
            Ok(finished.outcome.report.verdict)
        });
        // A read of standard input cannot be cancelled.
        runtime.shutdown_background();
        outcome
    }

    fn request(&self) -> Result<Request, Refusal> {
        let words = [OsString::from("dsh-test")].into_iter().chain(self.flags.iter().cloned());
        let host = self.dsh.iter().map(|host| format!("--dsh={host}").into());
        let given = Arguments::try_parse_from(words.chain(host))
            .map_err(|error| Refusal::invalid(error.to_string().trim_start_matches("error: ")))?;
        if given.unsafe_local || given.shell_on_failure || given.watch || given.json || given.case.is_some() {
            return Err(Refusal::input(
                "the bridge takes none of --unsafe-local, --shell-on-failure, --watch, --json and --case",
                "leave that flag out",
            ));
        }
        let (source, config, output) = (self.source.clone(), self.config.clone(), self.output.clone());
        let (source, config, output) = (source.or(given.source), config.or(given.config), output.or(given.output));
        request::build(&Arguments { source, config, output, ..given }, environment())
    }

    /// Starts to serve. On standard streams, the client's going stops the bridge.
    async fn open(&self, server: &Server, stop: &CancellationToken) -> Result<(), Refusal> {
        let (server, stop) = (server.clone(), stop.clone());
        let Some(address) = &self.listen else {
            tokio::spawn(async move {
                serve_stdio(server, stop.clone()).await.unwrap_or_else(|refusal| note(refusal.text));
                stop.cancel();
            });
            return Ok(());
        };
        Ok(serve_http(server, Listener::bind(address).await?)?)
    }

    /// Attaches the host once it is up. To stop before that interrupts the run.
    async fn host<Never>(
        &self,
        server: &Server,
        mut loans: mpsc::UnboundedReceiver<Loan>,
        stop: &CancellationToken,
        interrupted: &CancellationToken,
    ) -> Never {
        match stop.run_until_cancelled(loans.recv()).await.flatten() {
            Some(Loan { mut toolbox, bare_host }) => {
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
