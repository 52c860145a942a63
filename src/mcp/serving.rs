//! What the commands that are themselves MCP servers share.

use rmcp::service::ServerInitializeError;
use rmcp::{ServerHandler, ServiceExt};
use tokio_util::sync::CancellationToken;

use crate::mcp::bridge::is_denied;
use crate::mcp::bridge::server::Server;
use crate::mcp::bridge::web::{Endpoint, token};
use crate::mcp::http::Listener;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::{note, warn};

pub async fn serve_stdio(server: impl ServerHandler, stop: CancellationToken) -> Result<(), Diagnostic> {
    match server.serve_with_ct(rmcp::transport::stdio(), stop).await {
        Ok(session) => session.waiting().await.map(drop).map_err(Diagnostic::machine),
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
        Err(error) => {
            Err(Diagnostic::input(format!("no MCP session began: {error}"), "let an MCP client start this command"))
        }
    }
}

/// Serves the bridge in the background, and announces the address.
pub fn serve_http(server: Server, listener: Listener) -> Result<(), Diagnostic> {
    let endpoint = Endpoint::new(server, listener.is_loopback, token().as_deref())?;
    note(format!("listening on {}", listener.url()));
    tokio::spawn(listener.serve(endpoint));
    Ok(())
}

pub fn warn_of_denied(allowlist: Option<&[String]>) {
    let denied = allowlist.into_iter().flatten().filter(|name| is_denied(name));
    denied.for_each(|name| warn(format!("{name} is never served, though the allowlist names it")));
}
