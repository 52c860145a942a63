//! What became of each request in a replay: a header line, then one line for each request. All of it is redacted.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Difference, Frame, Message, Redaction};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::decode;

const VERSION: u32 = 1;
const LONGEST_HEADER: u64 = 1 << 16;

pub struct Log {
    /// The last that was replayed.
    pub cassette: PathBuf,
    pub events: Vec<Event>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "request", rename_all = "camelCase")]
pub struct Event {
    pub state: State,
    pub method: String,
    #[serde(default)]
    pub params: Value,
    /// What the client got, without its envelope: `result` or `error`.
    #[serde(default)]
    pub answer: Value,
    /// As recorded, or for a passthrough as measured.
    pub duration_ms: Option<u64>,
    /// Why there was no recording of it.
    pub miss: Option<Miss>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// As it is in a cassette, and not replayed.
    Recorded,
    Hit,
    Miss,
    /// It missed, and got another request's answer.
    Borrowed,
    Passthrough,
    /// A passthrough failed.
    Error,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Miss {
    /// Such as `arguments-differ`.
    pub reason: String,
    /// The whole diagnosis, on one line.
    pub message: String,
    /// The cassette's line that holds the nearest request.
    pub nearest_line: Option<usize>,
    pub differences: Vec<Difference>,
}

/// Each process that adds to a log writes this first. It starts a line of its own, as the last may be torn.
pub fn header(cassette: &Path) -> String {
    format!("\n{}\n", json!({ "type": "replay", "replayLogVersion": VERSION, "cassette": cassette.to_string_lossy() }))
}

pub fn is_log(path: &Path) -> bool {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let mut lines = BufReader::new(file.take(LONGEST_HEADER)).lines().map_while(Result::ok);
    lines.find_map(|line| parse(&line)).is_some_and(|json| json["type"] == "replay")
}

/// `None` for a blank line, and `Null` for one that is not JSON.
fn parse(line: &str) -> Option<Value> {
    let line = line.trim();
    (!line.is_empty()).then(|| serde_json::from_str(line).unwrap_or_default())
}

impl Log {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let mut log = Self { cassette: PathBuf::new(), events: Vec::new(), warnings: Vec::new() };
        let bytes = crate::support::files::read(path)?;
        for (number, line) in (1..).zip(decode(&bytes).lines()) {
            match parse(line) {
                None => {}
                Some(json) if json["type"] != "replay" => match Event::deserialize(json) {
                    Ok(event) => log.events.push(event),
                    Err(_) => log.warnings.push(format!("line {number} is damaged, and is ignored")),
                },
                Some(json) if json["replayLogVersion"] == VERSION => {
                    log.cassette = json["cassette"].as_str().unwrap_or_default().into();
                }
                Some(json) => {
                    let cause = format!("{}:{number}: the log has format {}", path.display(), json["replayLogVersion"]);
                    return Err(Diagnostic::input(cause, "use the dsh-test that wrote it"));
                }
            }
        }
        Ok(log)
    }
}

impl Event {
    pub fn new(state: State, request: &Frame, response: Option<&str>) -> Self {
        let redacted =
            |frame: &str| serde_json::from_str::<Value>(&Redaction::default().json(frame)).unwrap_or_default();
        let mut answer = response.map(redacted).unwrap_or_default();
        answer
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|key, _| key == "result" || key == "error"));
        let params = redacted(request.text()).get_mut("params").map(Value::take).unwrap_or_default();
        Self { state, method: request.method().to_owned(), params, answer, duration_ms: None, miss: None }
    }

    pub fn recorded(request: &Message, response: Option<&Message>) -> Self {
        let state = if request.is_live { State::Passthrough } else { State::Recorded };
        let event = Self::new(state, &request.frame, response.map(|it| it.frame.text()));
        Self { duration_ms: response.map(|it| it.t.saturating_sub(request.t)), ..event }
    }

    pub fn line(&self) -> String {
        format!("{}\n", json!(self))
    }
}
