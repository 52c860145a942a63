//! Guesses at what the author meant, worded as fixes.

use super::schema::{Kind, Shape};

/// The fix for `key`, which the record at `path` does not have.
pub(super) fn for_unknown_key(key: &str, record: Shape, path: &str) -> String {
    let keys: Vec<_> = record.fields().map(|(name, _)| name).collect();
    // A slip of one letter is likelier than a key at the wrong level, and that is likelier than a worse slip.
    match (nearest(key, &keys), home_of(key, path)) {
        (Some((near, 0..=1)), _) | (Some((near, _)), None) => format!("did you mean `{near}`?"),
        (_, Some((name, home))) if home.is_empty() => format!("move `{name}` to the top level"),
        (_, Some((name, home))) => format!("move `{name}` under `{home}`"),
        (None, None) => format!("remove it, or use one of: {}", keys.join(", ")),
    }
}

pub(super) fn for_unknown_value(value: &str, choices: &[&'static str]) -> String {
    match (nearest(value, choices), choices) {
        (Some((near, _)), _) => format!("did you mean `{near}`?"),
        (None, [only]) => format!("use `{only}`"),
        (None, _) => format!("use one of: {}", choices.join(", ")),
    }
}

/// A value of the right shape for `key`, in YAML's one-line style.
pub(super) fn example(key: &str, shape: Shape) -> String {
    match shape.kind() {
        Kind::Record => {
            let has_required = shape.required().next().is_some();
            let shown: Vec<_> = shape
                .fields()
                .filter(|(name, _)| !has_required || shape.required().any(|required| required == *name))
                .take(if has_required { usize::MAX } else { 1 })
                .map(|(name, field)| format!("{name}: {}", example(name, field)))
                .collect();
            format!("{{ {} }}", shown.join(", "))
        }
        Kind::Map(values) => format!("{{ <key>: {} }}", example("value", values)),
        Kind::List(items) => format!("[{}]", example("value", items)),
        Kind::Choice(choices) => choices.first().copied().unwrap_or_default().to_owned(),
        Kind::Integer { .. } if key == "schemaVersion" => super::SCHEMA_VERSION.to_string(),
        Kind::Integer { .. } => "<number>".to_owned(),
        Kind::Flag | Kind::FlagOrText => "true".to_owned(),
        Kind::Text { .. } | Kind::Data => format!("<{key}>"),
    }
}

/// The candidate that `written` could be a misspelling of, with the number of edits between them.
fn nearest(written: &str, candidates: &[&'static str]) -> Option<(&'static str, usize)> {
    let written = fold(written);
    candidates
        .iter()
        .filter_map(|&candidate| {
            let folded = fold(candidate);
            let allowed = folded.len().div_ceil(3);
            let distance =
                (written.len() <= folded.len() + allowed).then(|| strsim::osa_distance(&written, &folded))?;
            let is_abbreviation = written.len() >= 3 && folded.starts_with(&written);
            (distance <= allowed || is_abbreviation).then_some((candidate, distance))
        })
        .min_by_key(|&(_, distance)| distance)
}

/// The spelling of `key` and the record that has it, the closest to `path` if several do.
fn home_of(key: &str, path: &str) -> Option<(&'static str, String)> {
    let key = fold(key);
    let mut homes = Vec::new();
    let mut pending = std::collections::VecDeque::from([(String::new(), Shape::root())]);
    while let Some((home, record)) = pending.pop_front() {
        for (name, field) in record.fields() {
            if fold(name) == key {
                homes.push((name, home.clone()));
            }
            let inner = super::conform::join(&home, name);
            pending.push_back(match field.kind() {
                Kind::List(items) => (inner + "[]", items),
                _ => (inner, field),
            });
        }
    }
    let section = |path: &str| path.split(['.', '[']).next().map(str::to_owned);
    homes.into_iter().min_by_key(|(_, home)| (section(home) != section(path), !home.ends_with("[].expect")))
}

/// Makes camelCase, snake_case and kebab-case compare equal.
fn fold(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}
