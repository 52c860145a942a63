//! What the plugin adds to the bare host, and whether it is well formed.

use serde_json::Value;

use super::wording::{list, nearest};
use crate::finding::{Code, Problem};
use crate::host::{Control, Dump, DumpRow, Offer, PROBE_ROW, Tool, Tree, sorted};
use crate::redact::excerpt;
use crate::render::counted;
use crate::report::Inventory;

const LONGEST_TOOL_NAME: usize = 64;

pub fn additions(offer: &Offer, rows: &[DumpRow], control: &Control) -> Inventory {
    let added = combine(&offer.names(), &control.offer.names(), |ours, bare| {
        ours.iter().filter(|name| !bare.contains(name)).cloned().collect()
    });
    Inventory { rows: sorted(rows.iter().map(DumpRow::label)), ..added }
}

pub fn union(first: &Inventory, second: &Inventory) -> Inventory {
    combine(first, second, |first, second| sorted(first.iter().chain(second)))
}

pub fn intersection(first: &Inventory, second: &Inventory) -> Inventory {
    combine(first, second, |first, second| sorted(first.iter().filter(|name| second.contains(name))))
}

fn combine(first: &Inventory, second: &Inventory, with: impl Fn(&[String], &[String]) -> Vec<String>) -> Inventory {
    Inventory {
        rows: with(&first.rows, &second.rows),
        services: with(&first.services, &second.services),
        tools: with(&first.tools, &second.tools),
        commands: with(&first.commands, &second.commands),
        skills: with(&first.skills, &second.skills),
        routes: with(&first.routes, &second.routes),
        clients: with(&first.clients, &second.clients),
    }
}

/// Such as "tool a", for each name in `first` whose presence in `second` is as `in_second` says.
pub fn named(first: &Inventory, second: &Inventory, in_second: bool, kinds: &[&str]) -> Vec<String> {
    let pairs = first.kinds().into_iter().zip(second.kinds()).filter(|((kind, _), _)| kinds.contains(kind));
    pairs
        .flat_map(|((kind, names), (_, others))| {
            names
                .iter()
                .filter(move |name| others.contains(name) == in_second)
                .map(move |name| format!("the {kind} {name}"))
        })
        .collect()
}

/// Rows are left out, since users do not see them.
pub fn vanished(old: &Inventory, new: &Inventory) -> Option<Problem> {
    let kinds = old.kinds().into_iter().zip(new.kinds()).filter(|((kind, _), _)| *kind != "row");
    let gone: Vec<_> = kinds
        .flat_map(|((kind, old), (_, new))| {
            old.iter().filter(move |name| !new.contains(name)).map(move |name| format!("the {kind} {name}"))
        })
        .collect();
    (!gone.is_empty()).then(|| Code::UpdateVanished.because(format!("the update takes away {}", list(gone))))
}

pub fn describe_additions(added: &Inventory) -> String {
    let parts: Vec<_> = added
        .kinds()
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(kind, names)| counted(names.len(), kind))
        .collect();
    if parts.is_empty() { "adds nothing".to_owned() } else { format!("adds {}", parts.join(", ")) }
}

/// `added` are the plugin's own names of that kind, and `logged` the errors that it gave the host's silent logger.
pub fn missing(kind: &str, name: &str, added: &[String], logged: &[String]) -> Problem {
    let hint = match nearest(name, added) {
        Some(other) => format!("did you mean {other}?"),
        None if added.is_empty() => format!("the plugin adds no {kind}"),
        None => format!("the plugin adds {}", list(added)),
    };
    let logged: String = logged.iter().take(3).map(|error| format!("\nit logged: {}", excerpt(error, 500))).collect();
    Code::ExpectMissing.because(format!("there is no {kind} {name}; {hint}{logged}"))
}

/// `added` are the plugin's rows.
pub fn unbound_row(id: &str, dump: &Dump, added: &[String]) -> Problem {
    let absent = (!dump.has(id)).then(|| missing("row", id, added, &[]).message);
    Code::McpUnbound.because(absent.unwrap_or_else(|| format!("the row {id} has no serverName in plain text")))
}

/// Errors logged by rows that the bare host does not have.
pub fn logged_errors(tree: &Tree, control: &Control) -> Vec<String> {
    let is_plugins = |row: &Option<String>| row.as_ref().is_some_and(|id| !control.dump.has(id));
    tree.logged_errors.iter().filter(|error| is_plugins(&error.row)).map(|error| error.text.clone()).collect()
}

pub fn unsound_registrations(tree: &Tree, offer: &Offer, control: &Control) -> Vec<Problem> {
    let tools = offer.tools.iter().filter(|tool| control.offer.tool(&tool.name).is_none()).filter_map(|tool| {
        tool_defect(tool).map(|defect| Code::InventoryInvalidTool.because(format!("the tool {} {defect}", tool.name)))
    });
    let children = control.new_failed_children(tree).map(|child| {
        let row = child.row.as_deref().unwrap_or("of the host");
        Code::InventoryChildFailed.because(format!("a fiber inside the row {row} failed: {}", child.error))
    });
    let agents = offer
        .failures
        .iter()
        .filter(|failure| !control.offer.failures.iter().any(|known| known.preset == failure.preset));
    let agents = agents.map(|failure| {
        let preset = failure.preset.as_ref().map(|preset| format!(" of the preset {preset}")).unwrap_or_default();
        Code::InventoryAgentFailed.because(format!("an agent{preset} does not work: {}", failure.error))
    });
    tools.chain(children).chain(agents).collect()
}

/// The host passes a tool to the model's API as it is, which then refuses the whole request.
fn tool_defect(Tool { name, description, parameters, .. }: &Tool) -> Option<String> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if name.is_empty() || name.len() > LONGEST_TOOL_NAME || !name.chars().all(is_allowed) {
        return Some(format!("has a name that is not 1 to {LONGEST_TOOL_NAME} letters, digits, `_` or `-`"));
    }
    if !matches!(description, Value::String(_) | Value::Null) {
        return Some("has a description that is not text".to_owned());
    }
    if parameters["type"] != "object" {
        return Some(format!(
            "has parameters that are not a JSON Schema of type \"object\": {}",
            excerpt(&parameters.to_string(), 200)
        ));
    }
    // Either dialect will do: they differ over tuples and exclusive bounds, and APIs take both.
    let error = jsonschema::draft202012::meta::validate(parameters)
        .err()
        .filter(|_| !jsonschema::draft7::meta::is_valid(parameters))?;
    Some(format!("has an invalid parameter schema at {}: {}", error.instance_path(), excerpt(&error.to_string(), 200)))
}

pub fn adds_nothing(added: &Inventory, tree: &Tree, rows: &[DumpRow]) -> Option<Problem> {
    let has_names = added.kinds().into_iter().any(|(kind, names)| kind != "row" && !names.is_empty());
    let has_hooks = tree.rows.iter().any(|row| row.hooks && rows.iter().any(|own| own.is(row)));
    let message = "the plugin adds nothing that can be seen (no service, tool, command, skill, route, client or hook), so a pass proves little";
    (!has_names && !has_hooks).then(|| Code::InventoryEmpty.because(message))
}

/// After removal. Skills are left out, being files that the scenario may keep.
pub fn differences_from_control(tree: &Tree, offer: &Offer, control: &Control) -> Vec<Problem> {
    const KINDS: [&str; 4] = ["tool", "command", "route", "client"];
    let (names, bare) = (offer.names(), &control.default_offer);
    let rows = tree.rows.iter().filter(|row| !control.tree.rows.iter().any(|known| known.name == row.name));
    // The probe is named by its path, which the local runner changes each time.
    let extra: Vec<_> = rows
        .filter(|row| row.id != PROBE_ROW)
        .map(|row| format!("the row {}", row.id))
        .chain(named(&names, &control.offer.names(), false, &KINDS))
        .collect();
    let gone = named(bare, &names, false, &KINDS);
    if let Some(failure) = offer.failures.first() {
        return vec![
            Code::ResidueRegistration.because(format!("after removal no agent can be created: {}", failure.error)),
        ];
    }
    [("still has", extra), ("lacks", gone)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(verb, names)| {
            Code::ResidueRegistration.because(format!("after removal the host {verb} {}", list(names)))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn defect(name: &str, parameters: Value) -> Option<String> {
        tool_defect(&Tool { name: name.to_owned(), parameters, ..Tool::default() })
    }

    #[test]
    fn tools_that_an_api_would_refuse_are_named() {
        assert!(defect("a.b", json!({ "type": "object" })).unwrap().contains("name"));
        assert!(defect(&"a".repeat(65), json!({ "type": "object" })).is_some());
        assert!(
            defect("a", json!({ "text": { "type": "string", "required": true } }))
                .unwrap()
                .contains("not a JSON Schema")
        );
        let inline_required =
            json!({ "type": "object", "properties": { "a": { "type": "string", "required": true } } });
        assert!(defect("a", inline_required).unwrap().contains("/properties/a/required"));
    }

    #[test]
    fn both_schema_dialects_pass() {
        assert_eq!(defect("mcp__a-b", json!({ "type": "object" })), None);
        assert_eq!(
            defect("a", json!({ "type": "object", "properties": { "pair": { "items": [{ "type": "string" }] } } })),
            None
        );
    }
}
