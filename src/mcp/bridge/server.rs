//! The protocol's side of the bridge, for both generations.

use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Bridge, Refused};

pub const DEFAULT_PREFIX: &str = "dsh_";
const PAGE_SIZE: usize = 100;
const CURSOR_MARK: &str = "after:";

/// The handshake is answered at once, since clients give up sooner than a host boots. Other requests wait for the host.
#[derive(Clone)]
pub struct Server {
    prefix: Arc<str>,
    pub identity: Implementation,
    /// The error is why there will be no host.
    host: watch::Sender<Option<Result<Bridge, String>>>,
    changes: watch::Sender<()>,
    /// Cancelled once a client does more than ask which revisions are spoken.
    pub in_demand: CancellationToken,
}

impl Server {
    pub fn new(prefix: &str) -> Self {
        let (host, changes) = (watch::Sender::new(None), watch::Sender::new(()));
        Self { prefix: prefix.into(), identity: identity(), host, changes, in_demand: CancellationToken::new() }
    }

    /// Serves this host, and tells clients whenever the tools that they see change. Returns when the host has gone.
    pub async fn attach(&self, bridge: Bridge) {
        let mut known = None;
        // Asked before each listing, so that no change can fall between the two.
        while let Ok(revision) = bridge.toolbox.next_revision(known.as_ref().map(|(revision, _)| *revision)).await {
            let tools = json!(bridge.tools().await);
            match known.replace((revision, tools.clone())) {
                None => drop(self.host.send_replace(Some(Ok(bridge.clone())))),
                Some((_, before)) if before != tools => self.changes.send_replace(()),
                Some(_) => {}
            }
        }
    }

    pub fn give_up(&self, cause: String) {
        self.host.send_replace(Some(Err(cause)));
    }

    async fn bridge(&self) -> Result<Bridge, ErrorData> {
        self.in_demand.cancel();
        let host = self.host.subscribe().wait_for(Option::is_some).await.ok().and_then(|host| host.clone());
        host.unwrap_or(Err(String::new())).map_err(host_failure)
    }

    async fn call(&self, request: CallToolRequestParams) -> Result<CallToolResponse, ErrorData> {
        let unknown = |cause: String| ErrorData::invalid_params(cause, None);
        let name = request.name.strip_prefix(&*self.prefix);
        let name = name
            .ok_or_else(|| unknown(format!("there is no tool {}: names start with {}", request.name, self.prefix)))?;
        match self.bridge().await?.call(name, request.arguments.unwrap_or_default()).await {
            Ok(result) => Ok(result.into()),
            Err(Refused::Unknown(cause)) => Err(unknown(cause)),
            Err(Refused::Host(cause)) => Err(host_failure(cause)),
        }
    }

    /// One malformed tool would make a client reject the whole list.
    fn describe(&self, tool: &crate::dsh::Tool) -> Tool {
        let mut schema = tool.parameters.as_object().cloned().unwrap_or_default();
        schema.insert("type".to_owned(), "object".into());
        Tool::new(
            format!("{}{}", self.prefix, tool.name),
            tool.description.as_str().unwrap_or_default().to_owned(),
            schema,
        )
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(self.identity.clone())
    }

    /// A cursor names the last tool that was sent, so a change between pages repeats and skips none of the others.
    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let after = request.and_then(|request| request.cursor).map(|cursor| {
            let text = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let name = text.and_then(|text| text.strip_prefix(CURSOR_MARK).map(str::to_owned));
            name.ok_or_else(|| ErrorData::invalid_params("this server gave no such cursor", None))
        });
        let (after, mut tools) = (after.transpose()?, self.bridge().await?.tools().await.map_err(host_failure)?);
        tools.retain(|tool| after.as_ref().is_none_or(|after| tool.name > *after));
        let last = tools.get(PAGE_SIZE - 1).filter(|_| tools.len() > PAGE_SIZE);
        Ok(ListToolsResult {
            next_cursor: last.map(|tool| BASE64_URL_SAFE_NO_PAD.encode(format!("{CURSOR_MARK}{}", tool.name))),
            ttl_ms: Some(0),
            cache_scope: Some(CacheScope::Private),
            ..ListToolsResult::with_all_items(tools.iter().take(PAGE_SIZE).map(|tool| self.describe(tool)).collect())
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let outcome = context.ct.run_until_cancelled(self.call(request)).await;
        outcome.unwrap_or_else(|| Err(ErrorData::internal_error("the call was cancelled", None)))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.in_demand.cancel();
        let mut changes = self.changes.subscribe();
        tokio::spawn(async move {
            while changes.changed().await.is_ok() && context.peer.notify_tool_list_changed().await.is_ok() {}
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.changes.subscribe();
        while context.request_context().ct.run_until_cancelled(changes.changed()).await.is_some_and(|it| it.is_ok()) {
            // It fails for a client that did not ask for these.
            let _ = context.sink().notify_tool_list_changed().await;
        }
        Ok(())
    }
}

pub fn identity() -> Implementation {
    Implementation::new("dsh-test-bridge", env!("CARGO_PKG_VERSION"))
}

fn host_failure(cause: String) -> ErrorData {
    ErrorData::internal_error(cause, None)
}
