//! What the plugin adds to the bare host, and whether it is well formed.

use serde_json::Value;

use crate::dsh::{Capability, DumpRow, Offer, PROBE_ROW, Tool, Tree};
use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::{Lingered, Registrations, Updated};
use crate::report::Inventory;
use crate::scenario::Check;
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind};
use crate::support::text::{counted, excerpt, list, nearest, sorted};

pub const OFFERED: [&str; 6] = ["service", "tool", "command", "skill", "route", "client"];
const LONGEST_TOOL_NAME: usize = 64;

pub fn additions(offer: &Offer, rows: &[DumpRow], bare: &Offer) -> Inventory {
    let added = combine(&offer.names(), &bare.names(), |ours, bare| {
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
pub fn vanished(Updated { before, after }: &Updated, _: &Criteria<'_>) -> Vec<Diagnostic> {
    taken_away(&before.added, &after.added)
}

/// What the new host offers by itself no longer counts as the plugin's, and is still there.
pub fn vanished_in_upgrade(Updated { before, after }: &Updated, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    taken_away(&before.added, &union(&after.added, &criteria.control.offer.names()))
}

fn taken_away(old: &Inventory, new: &Inventory) -> Vec<Diagnostic> {
    let gone = named(old, new, false, &OFFERED);
    Vec::from_iter(
        (!gone.is_empty()).then(|| Code::UpdateVanished.because(format!("the update takes away {}", list(gone)))),
    )
}

pub fn expected_names(
    Registrations { tree, offer, added, .. }: &Registrations,
    criteria: &Criteria<'_>,
) -> Vec<Judgement> {
    let (names, logged) = (offer.names(), logged_errors(tree, criteria.control));
    let judge = |(kind, needs, index, name): (TopicKind, Capability, usize, &str)| {
        let id = format!("{kind}.{name}");
        Judgement::unless_proved(criteria.control, &id, &format!("looking for the {kind} {name}"), &[needs])
            .unwrap_or_else(|| {
                let missing = (!names.has(kind, name))
                    .then(|| missing(kind, name, added.of(kind), &logged).at_key(format!("expect.{kind}s[{index}]")));
                Judgement::new(&id, format!("the {kind} {name} is registered"), missing)
            })
    };
    expectations(criteria).map(judge).collect()
}

/// Each name that the scenario expects: its kind, the capability that lists it, and its place in its list.
pub fn expectations<'a>(
    &criteria: &Criteria<'a>,
) -> impl Iterator<Item = (TopicKind, Capability, usize, &'a str)> + use<'a> {
    let expect = &criteria.scenario.expect;
    let lists = [
        (TopicKind::Service, Capability::ServiceList, &expect.services),
        (TopicKind::Tool, Capability::ToolList, &expect.tools),
        (TopicKind::Command, Capability::CommandList, &expect.commands),
        (TopicKind::Skill, Capability::SkillList, &expect.skills),
    ];
    lists.into_iter().flat_map(move |(kind, needs, names)| {
        // A command may be written as it is typed.
        let bare =
            move |name: &'a String| name.strip_prefix('/').filter(|_| kind == TopicKind::Command).unwrap_or(name);
        criteria.expected(names).map(move |(index, name)| (kind, needs, index, bare(name)))
    })
}

pub fn malformed(seen: &Registrations, Criteria { control, .. }: &Criteria<'_>) -> Vec<Diagnostic> {
    let unproved = control.unproved.problems("the inventory check", &[Capability::ToolList, Capability::Fibers]);
    [unsound_registrations(&seen.tree, &seen.offer, control), unproved].concat()
}

pub fn late_failures(Lingered { before, after }: &Lingered, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let mut late = super::boot::inactive_rows(&after.tree, criteria.control, &[]).problems;
    if criteria.scenario.runs(Check::Inventory) {
        let [known, now] = [before, after].map(|seen| unsound_registrations(&seen.tree, &seen.offer, criteria.control));
        late.extend(now.into_iter().filter(|problem| !known.contains(problem)));
    }
    late.into_iter().map(|problem| problem.when("after the host had settled")).collect()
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
pub fn missing(kind: TopicKind, name: &str, added: &[String], logged: &[String]) -> Diagnostic {
    let hint = match nearest(name, added) {
        Some(other) => format!("did you mean {other}?"),
        None if added.is_empty() => format!("the plugin adds no {kind}"),
        None => format!("the plugin adds {}", list(added)),
    };
    let first = logged.first().map_or("", String::as_str);
    let logged: String = logged.iter().take(3).map(|error| format!("\nit logged: {}", excerpt(error, 500))).collect();
    Code::ExpectMissing
        .because(format!("there is no {kind} {name}; {hint}{logged}"))
        .with_stack(first)
        .about(kind, name)
        .with_values(format!("the {kind} {name}"), if added.is_empty() { "none".to_owned() } else { list(added) })
}

/// Errors logged by rows that the bare host does not have.
fn logged_errors(tree: &Tree, control: &Control) -> Vec<String> {
    let is_plugins = |row: &Option<String>| row.as_ref().is_some_and(|id| !control.dump.has(id));
    tree.logged_errors.iter().filter(|error| is_plugins(&error.row)).map(|error| error.text.clone()).collect()
}

pub fn unsound_registrations(tree: &Tree, offer: &Offer, control: &Control) -> Vec<Diagnostic> {
    let tools = offer.tools_added_to(&control.offer).filter_map(|tool| {
        tool_defect(tool).map(|defect| {
            Code::InventoryInvalidTool
                .because(format!("the tool {} {defect}", tool.name))
                .about(TopicKind::Tool, &tool.name)
        })
    });
    let children = control.new_failed_children(tree).map(|child| {
        let row = child.row.as_deref().unwrap_or("of the host");
        Code::InventoryChildFailed
            .because(format!("a fiber inside the row {row} failed"))
            .quoting(&child.error)
            .about_each(TopicKind::Row, &child.row)
    });
    let agents = offer
        .failures
        .iter()
        .filter(|failure| !control.offer.failures.iter().any(|known| known.preset == failure.preset));
    let agents = agents.map(|failure| {
        let preset = failure.preset.as_ref().map(|preset| format!(" of the preset {preset}")).unwrap_or_default();
        Code::InventoryAgentFailed.because(format!("an agent{preset} does not work")).quoting(&failure.error)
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

/// The probe has put a replacement character in its place.
pub fn half_characters(seen: &Registrations, Criteria { control, .. }: &Criteria<'_>) -> Vec<Diagnostic> {
    let is_damaged = |text: &Value| text.to_string().contains(char::REPLACEMENT_CHARACTER);
    let own = seen.offer.tools_added_to(&control.offer);
    let problem = |tool: &Tool| {
        Code::InventoryInvalidTool
            .because(format!(
                "the text of the tool {} has a broken character, such as half an emoji, which a strict API refuses",
                tool.name
            ))
            .with_fix("cut text by whole characters: [...text].slice(0, count).join('')")
            .with_severity(Severity::Warning)
            .about(TopicKind::Tool, &tool.name)
    };
    own.filter(|tool| is_damaged(&tool.description) || is_damaged(&tool.parameters)).map(problem).collect()
}

pub fn adds_nothing(
    Registrations { added, tree, rows, .. }: &Registrations,
    criteria: &Criteria<'_>,
) -> Vec<Diagnostic> {
    let sees_all = criteria.control.lists_everything() && criteria.control.can(Capability::Fibers);
    let has_names = added.kinds().into_iter().any(|(kind, names)| kind != "row" && !names.is_empty());
    let has_hooks = tree.rows.iter().any(|row| row.hooks && rows.iter().any(|own| own.is(row)));
    let message = "the plugin adds nothing that can be seen (no service, tool, command, skill, route, client or hook), so a pass proves little";
    Vec::from_iter((sees_all && !has_names && !has_hooks).then(|| Code::InventoryEmpty.because(message)))
}

/// After removal. Skills are left out, being files that the scenario may keep.
pub fn differences_from_control(seen: &Registrations, Criteria { control, .. }: &Criteria<'_>) -> Vec<Diagnostic> {
    let lists = [Capability::ToolList, Capability::CommandList, Capability::RouteList, Capability::ClientList];
    let unproved = control.unproved.problems("comparing the host with the bare one", &lists);
    [differences(&seen.tree, &seen.offer, control), unproved].concat()
}

fn differences(tree: &Tree, offer: &Offer, control: &Control) -> Vec<Diagnostic> {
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
