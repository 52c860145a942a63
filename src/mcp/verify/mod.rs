//! Sends a cassette's requests to the real server again, and says which answers have drifted.

mod compare;

use std::collections::HashMap;
use std::time::Duration;

pub use compare::Tolerance;
use compare::{HANDLES, compare};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::client::Client;
use super::{DISCOVER, FINAL_TASK_STATES, LISTEN};
use crate::mcp::cassette::placeholder::{MARK, Placeholder};
use crate::mcp::cassette::{Cassette, Difference, Frame, Message, Redaction, differences, walk};
use crate::support::diagnostic::Diagnostic;
use crate::support::redact::names::Naming;

/// Between two polls of a task, in milliseconds, whatever the server suggests.
const POLL_MS: std::ops::RangeInclusive<u64> = 50..=1000;

#[derive(Serialize)]
pub struct Verified {
    pub status: Status,
    /// The request's line in the cassette.
    pub line: usize,
    pub method: String,
    /// The tool, prompt or resource that it names.
    pub name: Option<String>,
    pub differences: Vec<Difference>,
    /// Why there was no answer.
    pub cause: Option<String>,
    /// False for a match, and for a change that the user allows.
    pub fails: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING-KEBAB-CASE")]
pub enum Status {
    Match,
    Changed,
    /// One answer is a result, and the other an error.
    ErrorShapeChanged,
    Missing,
}

/// The recorded greeting, since what a server offers may depend on the client's capabilities.
pub fn greeting(cassette: &Cassette) -> Option<String> {
    let (request, _) = cassette.calls().find(|(request, _)| request.frame.method() == "initialize")?;
    request.frame.params().map(str::to_owned)
}

pub async fn verify(
    cassette: &Cassette,
    client: &mut Client,
    tolerance: &Tolerance,
    mut redaction: Redaction,
) -> Vec<Verified> {
    let frame = |index: usize| &cassette.messages[index].frame;
    let replies = cassette
        .questions()
        .into_iter()
        .filter_map(|it| Some((frame(it.request).method().to_owned(), frame(it.reply?).clone())));
    client.replies = replies.filter(|(method, _)| method != "ping").collect();
    let (mut results, mut renewals, mut task_since_t) = (Vec::new(), Renewals::default(), 0);
    let cancelled = cassette.cancelled();
    for (_, (request, response)) in cassette.calls().enumerate().filter(|(index, _)| !cancelled.contains(index)) {
        let Some(response) = response.filter(|response| is_compared(&request.frame, response)) else { continue };
        let (method, recorded, params) = (request.frame.method(), &response.frame, renewals.params(&request.frame));
        let answer = if method == "tasks/get" && !recorded.is_error() {
            let recorded_time = Duration::from_millis(response.t.saturating_sub(task_since_t));
            poll(client, params.as_deref(), &recorded.value_at(&["result", "status"]), recorded_time).await
        } else {
            task_since_t = request.t;
            client.request(method, params.as_deref()).await
        };

        let params = redaction.value(&request.frame.value_at(&["params"]));
        let name = params.get("name").or(params.get("uri")).and_then(Value::as_str).map(str::to_owned);
        let (status, differences, cause) = match answer {
            Err(error) => (Status::Missing, Vec::new(), Some(error.message)),
            Ok(live) => {
                renewals.learn(recorded, &live);
                let (status, differences) = compare(recorded, &live, tolerance, &mut redaction);
                (status, differences, None)
            }
        };
        let fails = status != Status::Match && !(status == Status::Changed && tolerance.allows(&differences));
        results.push(Verified {
            line: request.line,
            method: method.to_owned(),
            status,
            name,
            differences,
            cause,
            fails,
        });
    }
    results
}

/// How many polls find a task at work depends on the machine, so those are left out.
fn is_compared(request: &Frame, response: &Message) -> bool {
    match request.method() {
        _ if response.wants_login() => false,
        "initialize" | LISTEN => false,
        DISCOVER => !response.frame.is_error(),
        "tasks/get" => response.frame.value_at(&["result", "status"]) != "working",
        _ => true,
    }
}

/// Polls until the task has this status or has ended, for twice its recorded time and the timeout on top.
async fn poll(
    client: &mut Client,
    params: Option<&str>,
    wanted: &Value,
    recorded: Duration,
) -> Result<Frame, Diagnostic> {
    let (started, limit) = (Instant::now(), recorded.saturating_mul(2).saturating_add(client.patience));
    loop {
        let response = client.request("tasks/get", params).await?;
        let task = response.value_at(&["result"]);
        let is_settled = task["status"] == *wanted || FINAL_TASK_STATES.iter().any(|state| task["status"] == *state);
        if is_settled || response.is_error() || started.elapsed() > limit {
            return Ok(response);
        }
        let suggested = task["pollInterval"].as_u64().or(task["pollIntervalMs"].as_u64()).unwrap_or(0);
        sleep(Duration::from_millis(suggested.clamp(*POLL_MS.start(), *POLL_MS.end()))).await;
    }
}

/// What the server has given out this time, in the place of each recorded handle or secret. All of it is JSON.
#[derive(Default)]
struct Renewals {
    handles: HashMap<String, String>,
    secrets: HashMap<u32, String>,
}

impl Renewals {
    fn learn(&mut self, recorded: &Frame, live: &Frame) {
        let [old, new] = [recorded, live].map(|frame| frame.value_at(&["result"]));
        let issued = |(at, _): &(&str, _)| Some((old.pointer(at)?.to_string(), new.pointer(at)?.to_string()));
        self.handles.extend(HANDLES.iter().filter_map(issued));
        let secret = |it: Difference| Some((Placeholder::parse(it.recorded?.as_str()?)?.hash, it.live?.to_string()));
        self.secrets.extend(differences(&old, &new).into_iter().filter_map(secret));
    }

    fn params(&self, request: &Frame) -> Option<String> {
        let renewed = walk::rewrite(request.params()?, &|_| Naming::Plain, |token, place| {
            let is_handle = place.parent().is_empty() && HANDLES.iter().any(|(_, key)| *key == place.key());
            let secret =
                || self.secrets.get(&Placeholder::parse(token.contains(MARK).then(|| token.trim_matches('"'))?)?.hash);
            self.handles.get(token).filter(|_| is_handle).or_else(secret).filter(|_| !place.is_key).cloned()
        });
        Some(renewed.into_owned())
    }
}
