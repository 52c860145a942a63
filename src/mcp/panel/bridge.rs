//! The bridge's panel: what the row serves, and a test of it from outside, as a client would reach it.

use std::time::{Duration, Instant};

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, ORIGIN};
use serde_json::{Value, json};
use url::Url;

use crate::dsh::Tool;
use crate::mcp::bridge::server::DEFAULT_PREFIX;
use crate::mcp::bridge::web::{check_token, token};
use crate::mcp::bridge::{Access, RowSettings};
use crate::mcp::cassette::Era;
use crate::mcp::client::{Client, Options};
use crate::mcp::http::is_loopback_host;
use crate::mcp::target::describe;
use crate::mcp::{DEFAULT_TIMEOUT_SECONDS, INVALID_PARAMS, Target, http_client};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::block_on;
use crate::support::text::excerpt;

const PATIENCE: Duration = Duration::from_secs(DEFAULT_TIMEOUT_SECONDS);

pub fn status(settings: Value, address: &str, bound_host: &str, mut tools: Vec<Tool>) -> Result<Value, Diagnostic> {
    let (settings, token) = (RowSettings::read(settings)?, token());
    check_token(is_loopback_host(bound_host), token.as_deref())?;
    let policy = settings.policy();
    tools.sort_by(|first, second| first.name.cmp(&second.name));
    let describe = |tool: &Tool| {
        let description = excerpt(tool.description.as_str().unwrap_or_default(), 240);
        let served_as = policy.exposes(&tool.name).then(|| format!("{DEFAULT_PREFIX}{}", tool.name));
        json!({ "name": tool.name, "servedAs": served_as, "description": description, "access": policy.access(&tool.name) })
    };
    let is_missing =
        |name: &&String| policy.access(name) == Access::Allowed && tools.iter().all(|tool| tool.name != **name);
    let identity = settings.identity();
    Ok(json!({
        "address": address,
        "server": format!("{} {}", identity.name, identity.version),
        "protocols": rmcp::model::ProtocolVersion::KNOWN_VERSIONS,
        "needsToken": token.is_some(),
        "tools": tools.iter().map(describe).collect::<Vec<_>>(),
        "missing": settings.allowlist.iter().flatten().filter(is_missing).collect::<Vec<_>>(),
    }))
}

/// It runs no tool.
pub fn self_test(settings: Value, address: &str) -> Result<Value, Diagnostic> {
    RowSettings::read(settings)?;
    let url = Target::parse_url(address).map_err(|fix| Diagnostic::input(format!("{address} is no address"), fix))?;
    let login = token().and_then(|token| format!("Bearer {token}").parse().ok()).map(|value| (AUTHORIZATION, value));
    let target = Target::Url(url.clone(), HeaderMap::from_iter(login));
    block_on(async {
        let steps = [
            step("handshake", session(&target, Era::Legacy, list_tools)).await,
            step("stateless", session(&target, Era::Modern, list_tools)).await,
            step("denied", session(&target, Era::Modern, call_denied)).await,
            step("stranger", knock_as_stranger(&url)).await,
        ];
        Ok(json!({ "isPassed": steps.iter().all(|step| step["error"].is_null()), "steps": steps }))
    })
}

async fn step(id: &str, work: impl Future<Output = Result<Value, Diagnostic>>) -> Value {
    let started = Instant::now();
    let mut step = work.await.unwrap_or_else(|error| json!({ "error": error.to_string() }));
    (step["id"], step["durationMs"]) = (id.into(), json!(started.elapsed().as_millis() as u64));
    step
}

async fn session(
    target: &Target,
    era: Era,
    work: impl AsyncFnOnce(&mut Client) -> Result<Value, Diagnostic>,
) -> Result<Value, Diagnostic> {
    let mut client = Client::connect(target, &Options { era: Some(era), greeting: None, patience: PATIENCE }).await?;
    let outcome = work(&mut client).await;
    client.close().await;
    outcome
}

async fn list_tools(client: &mut Client) -> Result<Value, Diagnostic> {
    let catalog = client.catalog(false).await?;
    Ok(json!({ "protocol": catalog.protocol_version, "toolCount": catalog.list("tools").map(<[_]>::len) }))
}

async fn call_denied(client: &mut Client) -> Result<Value, Diagnostic> {
    let params = json!({ "name": format!("{DEFAULT_PREFIX}bash"), "arguments": {} }).to_string();
    let is_refused = client.request("tools/call", Some(&params)).await?.error_code() == Some(INVALID_PARAMS);
    is_refused.then(|| json!({})).ok_or_else(|| unguarded("a call of bash was not refused"))
}

async fn knock_as_stranger(url: &Url) -> Result<Value, Diagnostic> {
    let knock = http_client(url)?.post(url.clone()).header(ORIGIN, "https://page.invalid").timeout(PATIENCE);
    match knock.send().await.map_err(|error| unguarded(&describe(error)))?.status() {
        hyper::StatusCode::FORBIDDEN => Ok(json!({})),
        status => Err(unguarded(&format!("a request from another site got HTTP {status}"))),
    }
}

fn unguarded(cause: &str) -> Diagnostic {
    Diagnostic::input(cause, "check that this address is the bridge's, and no other plugin's")
}
