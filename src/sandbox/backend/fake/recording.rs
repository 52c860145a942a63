//! What a sandbox answered during one attempt.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::Serialize;
use serde_json::Value;
use serde_json::json;

/// An answer's key is a command's label, such as `boot`, or that and an operation, such as `boot/settle`.
/// An operation of the agent goes under the command that was started last.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recording {
    /// What the backend's store says of the host.
    pub host: Option<String>,
    /// For each key, the places of its answers in `answers`, in the order in which they were given.
    pub order: BTreeMap<String, Vec<usize>>,
    /// Each once, since most are given many times.
    #[serde(skip)]
    pub answers: Vec<Answer>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub reply: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// A command's standard output, or what a scan sends on its channel.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    #[serde(skip)]
    pub then: Then,
    /// What a program in the sandbox does first.
    #[serde(skip)]
    pub visit: Option<Visit>,
    /// The system prompt that the model is sent in a turn.
    #[serde(skip)]
    pub system: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Then {
    #[default]
    Reply,
    Hang,
    /// The sandbox is paused for 40 s, and then answers.
    Stall,
    /// The host exits with code 1.
    Crash,
    /// The host answers for another second, and then dies.
    DieSoon,
    /// The agent goes.
    Vanish,
}

#[derive(Clone, PartialEq)]
pub enum Visit {
    Lookup(&'static str),
    Relay(&'static str),
    /// Asks this host for `/`.
    Get(&'static str),
    Post {
        service: &'static str,
        path: &'static str,
        body: Value,
    },
}

impl Recording {
    pub fn add(&mut self, key: String, answer: Answer) {
        let place = self.answers.iter().position(|known| *known == answer).unwrap_or_else(|| {
            self.answers.push(answer);
            self.answers.len() - 1
        });
        self.order.entry(key).or_default().push(place);
    }

    /// The answer that was given the `turn`th time, counted from 0.
    ///
    /// An edit can lead an attempt where the recorded one never went. It then gets the last answer again, or that of
    /// the first boot. A scan finds nothing new, and the machine is idle.
    pub fn answer(&self, key: &str, turn: usize) -> Answer {
        let at = |places: &[usize]| places.get(turn).or(places.last()).map(|place| self.answers[*place].clone());
        let (label, operation) = key.split_once('/').unwrap_or((key, ""));
        if operation == "scan" && self.order.get(key).is_none_or(|places| turn >= places.len()) {
            return Answer { reply: json!({}), ..Answer::default() };
        }
        if operation == "processorShare" {
            return Answer { reply: json!(1), ..Answer::default() };
        }
        let unprefixed = key.rsplit("control-").next().unwrap_or(key);
        let alike = self.order.keys().find(|known| known.split_once('/').is_some_and(|(_, it)| it == operation));
        let keys = [Some(key), Some(unprefixed), Some(&format!("boot/{operation}")), alike.map(String::as_str)]
            .map(|key| self.order.get(key?));
        let success = || Answer {
            reply: if label == key { json!({ "code": 0, "timedOut": false }) } else { Value::Null },
            ..Answer::default()
        };
        keys.into_iter().flatten().find_map(|places| at(places)).unwrap_or_else(success)
    }
}

/// `label` is that of the command that was started last, and is brought up to date.
pub fn key_of(label: &mut String, operation: &str, request: &Value) -> String {
    match (operation, request["path"].as_str()) {
        ("run", _) => {
            request["label"].as_str().unwrap().clone_into(label);
            label.clone()
        }
        ("read" | "list", Some(path)) => format!("{label}/{operation} {}", path.rsplit('/').next().unwrap()),
        _ => format!("{label}/{operation}"),
    }
}
