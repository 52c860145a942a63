//! Sorts the differences between two input schemas, or two output schemas, into tiers.

use serde_json::Value;

use super::Tier::{self, Breaking, Dangerous, Minor};
use super::schema::{Loss, Narrowing, narrowings};
use crate::support::text::excerpt;

/// A tier, a rule and a message.
pub type Sorted = (Tier, &'static str, String);

/// What the new schema refuses of the old one's values, and what it accepts beyond them.
struct Both {
    lost: Vec<Narrowing>,
    gained: Vec<Narrowing>,
}

/// A call breaks if the new schema refuses it. Takes schemas in their normal form.
pub fn of_input(old: &Value, new: &Value) -> Vec<Sorted> {
    let (both, mut sorted) = (Both::of(old, new), Vec::new());
    for Narrowing { path, loss } in &both.lost {
        let (place, parameter) = (place(path, "input"), format!("the parameter `{path}`"));
        if *loss == Loss::Required && has(&both.gained, path, &Loss::Undeclared) {
            sorted.push((Breaking, "input-property-added-required", format!("{parameter} is new, and required")));
        }
        sorted.push(match loss {
            Loss::Type(name) if path.is_empty() => {
                (Breaking, "input-schema-type-changed", format!("{place} can no longer be of type {name}"))
            }
            Loss::Type(name) => {
                (Breaking, "input-property-type-changed", format!("{place} can no longer be of type {name}"))
            }
            Loss::Choice(value) => {
                (Breaking, "input-enum-value-removed", format!("{place} no longer takes {}", shown(value)))
            }
            Loss::Required => (Breaking, "input-property-became-required", format!("{parameter} is now required")),
            Loss::Undeclared => (Breaking, "input-property-removed", format!("{parameter} is gone")),
            Loss::Default([old, new]) => {
                (Dangerous, "input-property-default-changed", went("default", &place, old, new))
            }
            Loss::Keyword(name @ "$ref", [old, new]) => {
                (Breaking, "input-schema-ref-unclassified", went(name, &place, old, new))
            }
            Loss::Keyword(name, [old, new]) => {
                (Breaking, "input-schema-changed-unclassified", went(name, &place, old, new))
            }
            Loss::Unknown => (Breaking, "input-schema-changed-unclassified", too_complex(&place)),
        });
    }
    sorted.extend(both.gained.iter().filter_map(|Narrowing { path, loss }| {
        let (place, parameter) = (place(path, "input"), format!("the parameter `{path}`"));
        Some(match loss {
            Loss::Type(name) => (Minor, "input-constraint-relaxed", format!("{place} may now be of type {name}")),
            Loss::Choice(value) => {
                (Dangerous, "input-enum-value-added", format!("{place} now also takes {}", shown(value)))
            }
            Loss::Required if !has(&both.lost, path, &Loss::Undeclared) => {
                (Minor, "input-property-became-optional", format!("{parameter} is now optional"))
            }
            Loss::Undeclared if !has(&both.lost, path, &Loss::Required) => {
                (Dangerous, "input-property-added-optional", format!("{parameter} is new"))
            }
            Loss::Keyword(name, [new, old]) if !has_keyword(&both.lost, path, name) => {
                (Minor, "input-constraint-relaxed", went(name, &place, old, new))
            }
            _ => return None,
        })
    }));
    merged(sorted)
}

/// A reader of results breaks if they may lack a field, or have a type, that the old schema ruled out.
pub fn of_output(old: &Value, new: &Value) -> Vec<Sorted> {
    let both = Both::of(old, new);
    let gained = both.gained.iter().filter_map(|Narrowing { path, loss }| {
        let (place, field) = (place(path, "output"), format!("the field `{path}`"));
        Some(match loss {
            Loss::Required if has(&both.lost, path, &Loss::Undeclared) => {
                (Breaking, "output-property-removed", format!("{field} is gone"))
            }
            Loss::Required => (Breaking, "output-property-became-optional", format!("{field} may now be missing")),
            Loss::Type(name) => {
                (Breaking, "output-property-type-changed", format!("{place} may now be of type {name}"))
            }
            Loss::Keyword(name @ ("$ref" | "oneOf"), [new, old]) => {
                (Breaking, "output-schema-changed-unclassified", went(name, &place, old, new))
            }
            Loss::Unknown => (Breaking, "output-schema-changed-unclassified", too_complex(&place)),
            Loss::Choice(value) => {
                (Dangerous, "output-enum-value-added", format!("{place} may now be {}", shown(value)))
            }
            Loss::Keyword(name, [new, old]) => (Dangerous, "output-constraint-relaxed", went(name, &place, old, new)),
            Loss::Undeclared => (Minor, "output-property-added", format!("{field} is new")),
            Loss::Default(_) => return None,
        })
    });
    let is_optional = |it: &&Narrowing| it.loss == Loss::Undeclared && !has(&both.gained, &it.path, &Loss::Required);
    let gone = |it: &Narrowing| {
        (Dangerous, "output-optional-property-removed", format!("the optional field `{}` is gone", it.path))
    };
    merged(gained.chain(both.lost.iter().filter(is_optional).map(gone)).collect())
}

pub fn shown(value: &Value) -> String {
    excerpt(&value.to_string(), 80)
}

impl Both {
    fn of(old: &Value, new: &Value) -> Self {
        Self { lost: narrowings(old, new), gained: narrowings(new, old) }
    }
}

fn has(narrowings: &[Narrowing], path: &str, loss: &Loss) -> bool {
    narrowings.iter().any(|it| it.path == path && it.loss == *loss)
}

fn has_keyword(narrowings: &[Narrowing], path: &str, keyword: &str) -> bool {
    narrowings.iter().any(|it| it.path == path && matches!(it.loss, Loss::Keyword(name, _) if name == keyword))
}

/// Makes one change of the types that one place has lost or gained.
fn merged(mut sorted: Vec<Sorted>) -> Vec<Sorted> {
    sorted.dedup_by(|(_, _, later), (_, _, earlier)| {
        let same_place =
            later.rsplit_once(" of type ").filter(|(start, _)| earlier.starts_with(&format!("{start} of type ")));
        same_place.map(|(_, name)| *earlier += &format!(" or {name}")).is_some()
    });
    sorted
}

fn place(path: &str, root: &str) -> String {
    if path.is_empty() { format!("the {root}") } else { format!("`{path}`") }
}

fn went(keyword: &str, place: &str, old: &Option<Value>, new: &Option<Value>) -> String {
    let [old, new] = [old, new].map(|value| value.as_ref().map_or("none".to_owned(), shown));
    format!("{keyword} of {place} went from {old} to {new}")
}

fn too_complex(place: &str) -> String {
    format!("{place} changed, and has too many references or alternatives to be compared")
}
