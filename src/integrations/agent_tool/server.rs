//! Our own tools as an MCP server on standard input and output.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Answer, Definition, Name, Reply, Steps, Tools, Update};
use crate::mcp::serving::serve_stdio;
use crate::report::Event;
use crate::support::diagnostic::{Diagnostic, Drawing};
use crate::support::process::{block_on_interruptible, note};

/// Building a host is silent for minutes, and clients give up on a call that shows no progress.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

pub fn serve(tools: Tools) -> Result<(), Diagnostic> {
    let calls = TaskTracker::new();
    let server = Server { tools, calls: calls.clone(), turn: Arc::default() };
    if io::stdin().is_terminal() {
        note("Waiting for an MCP client on standard input. See --help for how to add one.");
    }
    block_on_interruptible(async |stop| {
        let served = serve_stdio(server, stop.clone()).await;
        stop.cancel();
        calls.close();
        calls.wait().await;
        served
    })
}

struct Server {
    tools: Tools,
    /// Each task ends when its containers are gone, even if its request has been dropped.
    calls: TaskTracker,
    /// Calls run one at a time, so that an eager agent cannot fill the machine with containers.
    turn: Arc<Mutex<()>>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |name: Name| {
            let Definition { title, description, input_schema, output_schema, .. } = name.definition();
            let writes = matches!(name, Name::Test | Name::ParityVerify);
            let hints = ToolAnnotations::new().read_only(!writes).open_world(name == Name::Test);
            let tool = Tool::new(name.as_str(), description, input_schema).with_title(title);
            tool.with_raw_output_schema(Arc::new(output_schema)).with_annotations(hints)
        };
        Ok(ListToolsResult::with_all_items(Name::ALL.map(describe).into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = Name::parse(&request.name).map_err(|cause| ErrorData::invalid_params(cause, None))?;
        let (sender, events) = mpsc::unbounded_channel();
        let call = self.run_in_turn(name, request.arguments.unwrap_or_default().into(), sender, context.ct.clone());
        let (answer, ()) = tokio::join!(call, report_progress(events, &context));
        let result = match answer {
            Ok(Reply { value, text }) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
                result.structured_content = Some(value);
                result
            }
            // As a result and not a protocol error, so that the model sees the fix.
            Err(error) => CallToolResult::error(vec![ContentBlock::text(Answer::fit(&error.draw(Drawing::default())))]),
        };
        Ok(result.into())
    }
}

impl Server {
    async fn run_in_turn(
        &self,
        name: Name,
        arguments: Value,
        events: mpsc::UnboundedSender<Event>,
        cancel: CancellationToken,
    ) -> Result<Reply, Diagnostic> {
        let turn = cancel.run_until_cancelled(self.turn.clone().lock_owned()).await;
        let turn = turn.ok_or_else(|| Diagnostic::machine("the call was cancelled before it began"))?;
        let tools = self.tools.clone();
        let call = self.calls.spawn_blocking(move || {
            let _turn = turn;
            tools.call(name, &arguments, &|event| drop(events.send(event)), &cancel)
        });
        call.await.map_err(Diagnostic::machine)?
    }
}

/// Returns when the run has ended or been cancelled.
async fn report_progress(mut events: mpsc::UnboundedReceiver<Event>, context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let mut steps = Steps::default();
    loop {
        let update = match context.ct.run_until_cancelled(timeout(LONGEST_SILENCE, events.recv())).await {
            Some(Ok(Some(event))) => steps.record(&event),
            Some(Err(_)) => steps.still_working(),
            Some(Ok(None)) | None => return,
        };
        if let Some(Update { progress, total, message }) = update {
            let mut notice = ProgressNotificationParam::new(token.clone(), progress).with_message(message);
            notice.total = total;
            let _ = context.peer.notify_progress(notice).await;
        }
    }
}
