//! Made-up values for the secrets whose placeholders would break a tool's `outputSchema`, which clients enforce.

use std::collections::{HashMap, HashSet};

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind::{AnyOf, OneOfNotValid};
use serde_json::Value;

use super::made_up::{self, Hints};
use super::tape::Tape;
use crate::mcp::cassette::placeholder::{MARK, NUMBER_RULE, Placeholder};
use crate::mcp::cassette::{Frame, decode_string, value, walk};
use crate::mcp::contract::validator;
use crate::support::redact::names::Naming;
use crate::support::text::as_text;

#[derive(Default)]
pub struct StandIns {
    /// By the secret's hash, so that it is the same wherever the secret stood.
    by_hash: HashMap<u32, Value>,
    /// Those that are a number where they are a whole value.
    numbers: HashSet<Placeholder>,
}

impl StandIns {
    pub fn of(tape: &Tape) -> Self {
        let (mut stand_ins, mut schemas, mut tasks) = (Self::default(), HashMap::new(), HashMap::new());
        for (request, response) in
            tape.cassette.calls().filter_map(|(it, response)| Some((&it.frame, &response?.frame)))
        {
            let Some(name) = tool_of(request, response, &mut tasks).filter(|_| response.text().contains(MARK)) else {
                continue;
            };
            let compiled = schemas.entry(name).or_insert_with_key(|name| {
                let schema = tape.tool(name)?.get("outputSchema")?;
                Some((validator(schema, true).ok()?, Hints::of(schema)))
            });
            // A task's result is inside its state.
            let content = response.at(&["result", "structuredContent"]).or(response.at(&[
                "result",
                "result",
                "structuredContent",
            ]));
            if let Some(((validator, hints), content)) = compiled.as_ref().zip(content) {
                stand_ins.fit(content, validator, hints);
            }
        }
        stand_ins
    }

    /// Whether a client has this text from us, in the place of the secret with this hash.
    pub fn includes(&self, text: &str, hash: u32) -> bool {
        self.by_hash.get(&hash).is_some_and(|it| as_text(it) == text) || text.parse() == Ok(made_up::number(hash))
    }

    /// A frame as the client gets it.
    pub fn put_into(&self, json: &str) -> String {
        walk::rewrite(json, &|_| Naming::Plain, |token, _| {
            let text = token.contains(MARK).then(|| decode_string(token))?;
            if let Some(number) = Placeholder::parse(&text).and_then(|it| self.number(&it)) {
                return Some(number);
            }
            let mut changed = text.to_string();
            for placeholder in Placeholder::find_all(&text).map(|(_, it)| it).collect::<HashSet<_>>() {
                // In a result's copy as text, a number has no quotes either.
                if let Some(number) = self.number(&placeholder) {
                    changed = changed.replace(&format!("\"{placeholder}\""), &number);
                }
                if let Some(value) = self.by_hash.get(&placeholder.hash) {
                    changed = changed.replace(&placeholder.to_string(), &as_text(value));
                }
            }
            (changed != text).then(|| Value::from(changed).to_string())
        })
        .into_owned()
    }

    fn number(&self, placeholder: &Placeholder) -> Option<String> {
        let chosen = self.by_hash.get(&placeholder.hash).filter(|it| it.is_number()).map(Value::to_string);
        let is_number = placeholder.rule == NUMBER_RULE || self.numbers.contains(placeholder);
        is_number.then(|| chosen.unwrap_or_else(|| made_up::number(placeholder.hash).to_string()))
    }

    /// Tries one kind of value after another on the placeholders that the schema still refuses.
    fn fit(&mut self, content: &str, validator: &jsonschema::Validator, hints: &Hints) {
        let recorded = value::read(content).value;
        let refused = |stand_ins: &Self| {
            let (served, mut places) = (value::read(&stand_ins.put_into(content)).value, Vec::new());
            validator.iter_errors(&served).for_each(|error| note_places(&error, &mut places));
            let texts = places.iter().filter_map(|place| recorded.pointer(place)?.as_str());
            texts.flat_map(Placeholder::find_all).map(|(_, placeholder)| placeholder).collect::<HashSet<_>>()
        };
        let mut open = refused(self);
        open.retain(|placeholder| !self.by_hash.contains_key(&placeholder.hash));
        for kind in 0..hints.kinds() {
            if open.is_empty() {
                return;
            }
            for placeholder in &open {
                let value = hints.value(kind, placeholder.hash);
                self.numbers.extend(value.is_number().then(|| placeholder.clone()));
                self.by_hash.insert(placeholder.hash, value);
            }
            open = &open & &refused(self);
            open.iter().for_each(|it| drop((self.by_hash.remove(&it.hash), self.numbers.remove(it))));
        }
    }
}

/// The tool whose result this may be. `tasks` has the tool of each task so far.
fn tool_of(request: &Frame, response: &Frame, tasks: &mut HashMap<String, String>) -> Option<String> {
    if request.method() != "tools/call" {
        return tasks.get(request.method().starts_with("tasks/").then(|| request.at(&["params", "taskId"]))??).cloned();
    }
    let name = decode_string(request.at(&["params", "name"])?).into_owned();
    if response.text().contains("taskId") {
        let task = response.at(&["result", "task", "taskId"]).or(response.at(&["result", "taskId"]));
        tasks.extend(task.map(|task| (task.to_owned(), name.clone())));
    }
    Some(name)
}

/// Adds the JSON Pointer of each value that the error is about.
fn note_places(error: &ValidationError<'_>, places: &mut Vec<String>) {
    places.push(error.instance_path().to_string());
    if let AnyOf { context } | OneOfNotValid { context } = error.kind() {
        context.iter().flatten().for_each(|inner| note_places(inner, places));
    }
}
