//! The bridge for the bundle's row, which passes HTTP requests to it.
//!
//! The host's tools are reached over standard input and output. When that input closes, the host has gone.

use std::sync::Arc;

use crate::dsh::Toolbox;
use crate::mcp::bridge::server::{DEFAULT_PREFIX, Server};
use crate::mcp::bridge::{Bridge, RowSettings};
use crate::mcp::http::Listener;
use crate::mcp::serving::{serve_http, warn_of_denied};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::block_on_one_thread;

#[derive(clap::Args)]
pub struct Options {
    /// The address that the host's web server is bound to
    #[arg(long, value_name = "HOST")]
    behind: String,
    /// The row's config
    #[arg(long, value_name = "JSON", default_value = "null", value_parser = |text: &str| text.parse::<serde_json::Value>())]
    settings: serde_json::Value,
}

impl Options {
    pub fn run(self) -> Result<(), Diagnostic> {
        let settings = RowSettings::read(self.settings)?;
        warn_of_denied(settings.allowlist.as_deref());
        block_on_one_thread(async |stop| {
            let (mut server, listener) = (Server::new(DEFAULT_PREFIX), Listener::bind("0").await?.behind(&self.behind));
            server.identity = settings.identity();
            serve_http(server.clone(), listener)?;
            let toolbox = Toolbox::over(tokio::io::stdin(), tokio::io::stdout());
            stop.run_until_cancelled(server.attach(Bridge { toolbox, policy: Arc::new(settings.policy()) })).await;
            Ok(())
        })
    }
}
