//! What became of each request in a replay: a header line, then one line for each request. All of it is redacted.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Cassette, Difference, Frame, Message, Redaction, value};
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
    /// When it was answered, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<i64>,
    /// The cassette's line that holds the request which it matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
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

impl Miss {
    pub fn new(reason: &str, message: String, nearest_line: Option<usize>) -> Self {
        Self { reason: reason.to_owned(), message, nearest_line, differences: Vec::new() }
    }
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
    /// Of this moment.
    pub fn new(state: State, request: &Frame, response: Option<&str>, redaction: &mut Redaction) -> Self {
        let asked = redaction.json(request.text());
        let mut answer = response.map(|it| value::read(&redaction.json(it)).value).unwrap_or_default();
        answer
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|key, _| key == "result" || key == "error"));
        // The answer may have shown a part of the request to be secret.
        let params = value::read(&redaction.known_json(&asked)).value.get_mut("params").map(Value::take);
        let (method, at) = (request.method().to_owned(), Some(Utc::now().timestamp_millis()));
        Self {
            state,
            method,
            params: params.unwrap_or_default(),
            answer,
            duration_ms: None,
            miss: None,
            at,
            line: None,
        }
    }

    pub fn unreadable(cause: &str) -> Self {
        let (method, params, answer, duration_ms, at, line) = Default::default();
        let miss = Some(Miss::new("unreadable", cause.to_owned(), None));
        Self { state: State::Miss, method, params, answer, duration_ms, miss, at, line }
    }

    /// Each request of a cassette.
    pub fn recorded(cassette: &Cassette, redaction: &mut Redaction) -> Vec<Self> {
        let started = DateTime::parse_from_rfc3339(&cassette.header.started_at).ok().map(|it| it.timestamp_millis());
        let event = |(request, response): (&Message, Option<&Message>)| Self {
            duration_ms: response.map(|it| it.t.saturating_sub(request.t)),
            at: started.zip(response).map(|(started, it)| started.saturating_add_unsigned(it.t)),
            line: Some(request.line),
            ..Self::new(
                if request.is_live { State::Passthrough } else { State::Recorded },
                &request.frame,
                response.map(|it| it.frame.text()),
                redaction,
            )
        };
        cassette.calls().map(event).collect()
    }

    /// The tool, prompt or resource that it names, or else the empty text.
    pub fn name(&self) -> &str {
        ["name", "uri"].iter().find_map(|key| self.params[key].as_str()).unwrap_or_default()
    }

    pub fn has_error(&self) -> bool {
        self.answer.get("error").is_some() || self.answer["result"]["isError"] == true
    }

    /// Redacts events for showing, whatever their file claims. A secret that one gives away goes from all.
    pub fn redact_all(events: &mut [Self], redaction: &mut Redaction) {
        events.iter_mut().for_each(|event| event.redact(redaction));
        if redaction.known_count() > 0 {
            events.iter_mut().for_each(|event| event.redact(redaction));
        }
    }

    fn redact(&mut self, redaction: &mut Redaction) {
        self.params = redaction.value(&json!({ "params": self.params }))["params"].take();
        self.answer = redaction.value(&self.answer);
        let Some(miss) = &mut self.miss else { return };
        for Difference { path, recorded, live } in &mut miss.differences {
            // The key that marks a secret is in the path, so each value is redacted under it.
            for side in [recorded, live].into_iter().flatten() {
                let mut keys = path.rsplit('/').filter(|key| key.parse::<usize>().is_err()).take(value::MAX_DEPTH / 10);
                let wrapped = redaction.value(&keys.clone().fold(side.take(), |inner, key| json!({ key: inner })));
                *side = keys.try_fold(&wrapped, |outer, _| outer.as_object()?.values().next()).cloned().into();
            }
            *path = redaction.argument(path);
        }
        miss.message = redaction.argument(&miss.message);
    }

    pub fn to_line(&self) -> String {
        format!("{}\n", json!(self))
    }
}
