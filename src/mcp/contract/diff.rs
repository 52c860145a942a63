//! Sorts the differences between two contracts into tiers. A change that no rule can vouch for counts as breaking.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::Tier::{self, Breaking, Dangerous, Info, Minor};
use super::schema::{canonical, normal};
use super::schema_changes::{Sorted, of_input, of_output, shown};
use super::{Change, Tool, lint};

/// Each hint, and the value that makes a call less safe. That is also what a missing hint means.
const HINTS: [(&str, bool); 4] =
    [("readOnlyHint", false), ("destructiveHint", true), ("idempotentHint", false), ("openWorldHint", true)];

/// The worst come first.
pub fn diff(old: &[Tool], new: &[Tool]) -> Vec<Change> {
    let by_name = |tools| HashMap::<&str, &Tool>::from_iter(<[Tool]>::iter(tools).map(|it| (it.name.as_str(), it)));
    let (old, new) = (by_name(old), by_name(new));
    let mut changes = Vec::new();
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let sorted = match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) => {
                [input, output, task_support, words, annotations].map(|part| part(old, new)).concat()
            }
            (Some(_), None) => one(Breaking, "tool-removed", "the tool is gone"),
            (None, _) => one(Minor, "tool-added", "the tool is new"),
        };
        changes.extend(sorted.into_iter().map(|(tier, rule, message)| Change {
            tier,
            rule,
            subject: name.to_string(),
            message,
        }));
    }
    changes.sort_by_key(|change| change.tier);
    changes
}

fn input(old: &Tool, new: &Tool) -> Vec<Sorted> {
    let written = [&old.input_schema, &new.input_schema];
    let [old, new] = written.map(normal);
    if old != new && !(old.is_object() && new.is_object()) {
        return one(
            Breaking,
            "input-schema-replaced",
            format!("the input schema went from {} to {}", shown(&old), shown(&new)),
        );
    }
    match of_input(&old, &new) {
        none if none.is_empty() && is_reworded(written) => {
            one(Info, "input-annotation-changed", "the input schema is worded differently, and takes the same")
        }
        sorted => sorted,
    }
}

fn output(old: &Tool, new: &Tool) -> Vec<Sorted> {
    let written = [&old.output_schema, &new.output_schema];
    match written.map(normal) {
        [Value::Null, Value::Null] => Vec::new(),
        [Value::Null, _] => one(Minor, "output-schema-added", "the tool now has an output schema"),
        [_, Value::Null] => one(Breaking, "output-schema-removed", "the tool no longer promises a structured result"),
        [old, new] => match of_output(&old, &new) {
            none if none.is_empty() && is_reworded(written) => {
                one(Info, "output-schema-changed", "the output schema changed, and promises no less")
            }
            sorted => sorted,
        },
    }
}

fn task_support(old: &Tool, new: &Tool) -> Vec<Sorted> {
    match [old, new].map(|tool| tool.execution["taskSupport"].as_str().unwrap_or("forbidden")) {
        [old, new] if old == new => Vec::new(),
        [_, "optional"] => {
            one(Minor, "tool-task-support-widened", "the tool now runs both as a task and as a plain call")
        }
        [_, "required"] => one(Breaking, "tool-task-required", "the tool now runs only as a task, and DSH makes none"),
        _ => one(Breaking, "tool-task-support-removed", "the tool no longer runs as a task"),
    }
}

/// A text is poisoned if it is new to the tool, and trips a rule that the text in its place did not.
fn words(old: &Tool, new: &Tool) -> Vec<Sorted> {
    let [before, after] = [old, new].map(|tool| json!(tool));
    let before: HashMap<_, _> = lint::schema_texts("", &before).into_iter().collect();
    let known: BTreeSet<_> = before.values().collect();
    let poisoned = |(place, text): (String, &str)| {
        let tripped = &lint::poisons(text) - &lint::poisons(before.get(&place).unwrap_or(&""));
        let rules = Vec::from_iter(tripped).join(", ");
        (!rules.is_empty()).then(|| (Dangerous, "tool-description-poisoned", format!("the new {place} trips {rules}")))
    };
    let mut sorted: Vec<_> =
        lint::schema_texts("", &after).into_iter().filter(|(_, it)| !known.contains(it)).filter_map(poisoned).collect();
    for (member, is_changed) in [("description", old.description != new.description), ("title", old.title != new.title)]
    {
        let message = format!("the {member} changed");
        sorted.extend((is_changed && sorted.iter().all(|(tier, ..)| *tier == Info)).then_some((
            Info,
            "tool-description-changed",
            message,
        )));
    }
    sorted
}

/// Clients decide by these whether to ask before a call, and whether to repeat it.
fn annotations(old: &Tool, new: &Tool) -> Vec<Sorted> {
    let is_risky = |tool: &Tool, (hint, risky): (&str, bool)| {
        let is_moot = tool.annotations["readOnlyHint"] == true && hint != "openWorldHint";
        !is_moot && tool.annotations[hint].as_bool().unwrap_or(risky) == risky
    };
    let message = format!("the annotations went from {} to {}", shown(&old.annotations), shown(&new.annotations));
    match HINTS.into_iter().any(|hint| is_risky(new, hint) && !is_risky(old, hint)) {
        true => one(Dangerous, "tool-annotations-less-safe", message),
        false if canonical(&old.annotations) != canonical(&new.annotations) => {
            one(Info, "tool-annotations-changed", message)
        }
        false => Vec::new(),
    }
}

fn is_reworded([old, new]: [&Value; 2]) -> bool {
    let prose = |schema| {
        let texts = lint::schema_texts("", schema).into_iter();
        texts.filter(|(place, _)| !place.contains(".enum.")).collect::<BTreeSet<_>>()
    };
    canonical(&normal(old)) != canonical(&normal(new)) || prose(old) != prose(new)
}

fn one(tier: Tier, rule: &'static str, message: impl Into<String>) -> Vec<Sorted> {
    vec![(tier, rule, message.into())]
}
