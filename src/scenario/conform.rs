//! Turns the tree into JSON that fits the schema, forgiving each spelling that has only one possible meaning.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Number, Value};

use super::SCHEMA_VERSION;
use super::error::quote;
use super::schema::{Kind, Shape};
use super::suggest;
use crate::support::diagnostic::Diagnostic;
use crate::support::yaml::{Content, Entry, Node, Position};

/// Where things were written, by paths such as `exercise[0].tool`.
#[derive(Default)]
pub(super) struct Places {
    keys: HashMap<String, Position>,
    values: HashMap<String, Position>,
}

/// A wrong value is pointed at down to this length of its path. Deeper data would take much memory for little.
const LONGEST_DATA_PATH: usize = 200;

impl Places {
    pub fn key(&self, path: &str) -> Position {
        self.keys.get(path).copied().unwrap_or_else(|| self.value(path))
    }

    pub fn value(&self, path: &str) -> Position {
        self.values.get(path).copied().unwrap_or(Position::START)
    }

    pub fn nearest(&self, path: &str) -> Option<Position> {
        self.values.get(path).copied().or_else(|| self.nearest(path.get(..path.rfind(['.', '['])?)?))
    }

    /// Points a problem at this value, or else at the nearest that holds it.
    pub fn at(&self, path: &str) -> impl FnOnce(Diagnostic) -> Diagnostic + use<> {
        let position = self.nearest(path).unwrap_or(Position::START);
        move |problem| problem.at_position(position)
    }

    /// Whether this key, or any below it, is on the same line as the position.
    pub fn is_on_line(&self, key: &str, Position { line, file, .. }: Position) -> bool {
        self.values.iter().any(|(path, it)| (it.line, it.file) == (line, file) && path.split('.').next() == Some(key))
    }

    pub fn was_written(&self, path: &str) -> bool {
        self.values.contains_key(path)
    }
}

pub(super) fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

pub(super) fn to_schema(root: &Node) -> Result<(Value, Places), Diagnostic> {
    check_schema_version(root)?;
    let mut places = Places::default();
    let json = conform(root, Shape::root(), "", &mut places)?;
    Ok((json, places))
}

/// Comes first, because a newer format would otherwise be reported as unknown keys.
fn check_schema_version(root: &Node) -> Result<(), Diagnostic> {
    let Content::Mapping(entries) = &root.content else { return Ok(()) };
    let Some(Entry { value, .. }) =
        entries.iter().find(|entry| &*entry.key == "schemaVersion" && !entry.value.is_null())
    else {
        return Ok(());
    };
    let problem = match value.text().and_then(whole_number) {
        Some(version) if version == f64::from(SCHEMA_VERSION) => return Ok(()),
        Some(version) if version > f64::from(SCHEMA_VERSION) => Diagnostic::input(
            format!("schemaVersion {} is newer than this dsh-test, which reads {SCHEMA_VERSION}", describe(value)),
            "upgrade dsh-test",
        ),
        _ => Diagnostic::input(
            format!("`schemaVersion` must be {SCHEMA_VERSION}, not {}", describe(value)),
            format!("write `schemaVersion: {SCHEMA_VERSION}`"),
        ),
    };
    Err(problem.at_position(value.position))
}

fn conform(node: &Node, shape: Shape, path: &str, places: &mut Places) -> Result<Value, Diagnostic> {
    places.values.insert(path.to_owned(), node.position);
    let here = |problem: Diagnostic| problem.at_position(node.position);
    match (shape.kind(), &node.content) {
        (Kind::Data, _) => data(node, path, places),
        (Kind::Record, Content::Scalar { .. }) if let Some((key, field)) = shape.short_field() => {
            if node.is_null() || node.text() == Some("") && !matches!(field.kind(), Kind::Text { may_be_empty: true }) {
                return Err(here(Diagnostic::input(format!("{} is empty", quote(path)), "give it a value")));
            }
            Ok(serde_json::json!({ key: conform(node, field, &join(path, key), places)? }))
        }
        (Kind::Record, Content::Mapping(entries)) => record(entries, shape, path, places),
        (Kind::Map(values), Content::Mapping(entries)) => map(entries, values, path, places),
        (Kind::Map(_), _) if node.is_null() => Ok(Map::new().into()),
        (Kind::List(items), _) => list(node.items(), items, path, places),
        (Kind::Text { .. }, Content::List(nodes)) if let Some(items) = shape.items() => {
            list(nodes, items, path, places)
        }
        (Kind::Text { .. }, _) if node.is_null() => Ok("".into()),
        (Kind::Text { may_be_empty: false }, Content::Scalar { text, .. }) if text.is_empty() => {
            Err(here(Diagnostic::input(format!("{} is empty", quote(path)), "give it a value")))
        }
        (Kind::Text { .. }, Content::Scalar { text, .. }) => Ok(Value::from(&**text)),
        (Kind::Choice(choices), Content::Scalar { text, .. }) => choice(text, &choices, path).map_err(here),
        (Kind::Integer { min, max }, Content::Scalar { text, .. }) => integer(text, min, max, path).map_err(here),
        (Kind::FlagOrText, Content::Scalar { text, .. }) => {
            Ok(node.plain_text().and_then(boolean).map_or_else(|| Value::from(&**text), Value::Bool))
        }
        (Kind::Flag, _) if let Some(flag) = node.text().and_then(boolean) => Ok(flag.into()),
        _ => Err(here(wrong_type(node, shape, path))),
    }
}

fn record(entries: &[Entry], shape: Shape, path: &str, places: &mut Places) -> Result<Value, Diagnostic> {
    let mut members = Map::new();
    for Entry { key, key_position, value, .. } in entries {
        if path.is_empty() && ["$schema", "extends"].contains(&&**key) {
            continue;
        }
        let Some(field) = shape.field(key) else {
            let within = if path.is_empty() { String::new() } else { format!(" in {}", quote(path)) };
            let fix = suggest::for_unknown_key(key, shape, path);
            return Err(
                Diagnostic::input(format!("unknown key {}{within}", quote(key)), fix).at_position(*key_position)
            );
        };
        let field_path = join(path, key);
        places.keys.insert(field_path.clone(), *key_position);
        let is_unset = if matches!(field.kind(), Kind::Data) { value.is_blank() } else { value.is_null() };
        if !is_unset {
            members.insert(key.to_string(), conform(value, field, &field_path, places)?);
        }
    }
    let is_missing = |key: &str| !members.contains_key(key) && shape.required().any(|required| required == key);
    let Some((key, field)) = shape.fields().find(|(key, _)| is_missing(key)) else { return Ok(members.into()) };
    let (name, written) = (quote(&join(path, key)), format!("`{key}: {}`", suggest::example(key, field)));
    Err(match places.keys.get(&join(path, key)) {
        Some(&position) => {
            Diagnostic::input(format!("{name} has no value"), format!("write {written}")).at_position(position)
        }
        None => {
            Diagnostic::input(format!("missing key {name}"), format!("add {written}")).at_position(places.key(path))
        }
    })
}

fn map(entries: &[Entry], values: Shape, path: &str, places: &mut Places) -> Result<Value, Diagnostic> {
    let holds_data = matches!(values.kind(), Kind::Data);
    let mut members = Map::new();
    for Entry { key, key_position, value, .. } in entries {
        let value = if holds_data {
            places.values.insert(join(path, key), value.position);
            data(value, &join(path, key), places)?
        } else {
            let member_path = join(path, key);
            places.keys.insert(member_path.clone(), *key_position);
            conform(value, values, &member_path, places)?
        };
        members.insert(key.to_string(), value);
    }
    Ok(members.into())
}

/// Drops empty items and repeated strings. A repeated mapping stays: to call a tool twice is a test of its own.
fn list(nodes: &[Node], shape: Shape, path: &str, places: &mut Places) -> Result<Value, Diagnostic> {
    let mut items = Vec::new();
    let mut seen = HashSet::new();
    for node in nodes {
        if !node.is_null() && node.text().is_none_or(|text| seen.insert(text)) {
            items.push(conform(node, shape, &format!("{path}[{}]", items.len()), places)?);
        }
    }
    Ok(items.into())
}

fn choice(text: &str, choices: &[&'static str], path: &str) -> Result<Value, Diagnostic> {
    // A tool that follows YAML 1.1 reads `off` as a boolean, and writes it back as `false`.
    let text = if text == "false" && choices.contains(&"off") { "off" } else { text };
    if choices.contains(&text) {
        return Ok(text.into());
    }
    let cause = format!("unknown value {} for {}", quote(text), quote(path));
    Err(Diagnostic::input(cause, suggest::for_unknown_value(text, choices)))
}

fn integer(text: &str, min: u64, max: u64, path: &str) -> Result<Value, Diagnostic> {
    let fault = match whole_number(text) {
        Some(number) if (min as f64..=max as f64).contains(&number) => return Ok((number as u64).into()),
        Some(_) => "out of range",
        None => "not a whole number",
    };
    let unit = if path.ends_with("Ms") { " of milliseconds" } else { "" };
    let cause = format!("{} is {fault} for {}", quote(text), quote(path));
    Err(Diagnostic::input(cause, format!("use a number{unit} from {min} to {max}")))
}

/// The plugin's own values, in which every null counts.
fn data(node: &Node, path: &str, places: &mut Places) -> Result<Value, Diagnostic> {
    let is_placed = path.contains(".expect.") && path.len() < LONGEST_DATA_PATH;
    let mut inner = |key: &dyn std::fmt::Display, node: &Node| {
        let path = if is_placed { format!("{path}.{key}") } else { String::new() };
        places.values.extend(is_placed.then(|| (path.clone(), node.position)));
        data(node, &path, places)
    };
    match &node.content {
        Content::List(items) => items.iter().enumerate().map(|(index, item)| inner(&index, item)).collect(),
        Content::Mapping(entries) => {
            entries.iter().map(|entry| Ok((entry.key.to_string(), inner(&entry.key, &entry.value)?))).collect()
        }
        Content::Scalar { text, plain: false } => Ok(Value::from(&**text)),
        Content::Scalar { .. } if node.is_null() => Ok(Value::Null),
        Content::Scalar { text, .. } => match yaml_number(text) {
            None => Ok(boolean(text).map_or_else(|| Value::from(&**text), Value::Bool)),
            Some(number) => json_number(&number).map(Value::Number).ok_or_else(|| {
                let cause = format!("{} is not a number that JSON can hold", quote(text));
                Diagnostic::input(cause, "use a finite number, or quote it to mean text").at_position(node.position)
            }),
        },
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" => Some(true),
        "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

fn yaml_number(text: &str) -> Option<serde_yaml::Number> {
    // An integer too long for 64 bits is still a number to the host, which has only floats.
    let is_long_integer = || text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) && text.len() > 18;
    text.parse().ok().or_else(|| text.parse::<f64>().ok().filter(|_| is_long_integer()).map(Into::into))
}

fn json_number(number: &serde_yaml::Number) -> Option<Number> {
    let integer = number.as_u64().map(Number::from).or_else(|| number.as_i64().map(Number::from));
    integer.or_else(|| Number::from_f64(number.as_f64()?))
}

/// As in JSON Schema, `1e3` and `1000.0` are whole numbers.
fn whole_number(text: &str) -> Option<f64> {
    yaml_number(text.trim())?.as_f64().filter(|number| number.fract() == 0.0)
}

fn wrong_type(node: &Node, shape: Shape, path: &str) -> Diagnostic {
    let wanted = match shape.kind() {
        Kind::Record if shape.short_field().is_some() => "text or a mapping",
        Kind::Record | Kind::Map(_) => "a mapping",
        Kind::Integer { .. } => "a number",
        Kind::Flag => "`true` or `false`",
        Kind::FlagOrText => "`true`, `false` or text",
        _ => "text",
    };
    let name = if path.is_empty() { "a scenario".to_owned() } else { quote(path) };
    let fix = match shape.kind() {
        Kind::Text { .. } => "give one value, in quotes if it holds `: ` or starts with `[` or `{`".to_owned(),
        _ => format!("write it as `{}`", suggest::example("value", shape)),
    };
    Diagnostic::input(format!("{name} must be {wanted}, not {}", describe(node)), fix)
}

fn describe(node: &Node) -> String {
    match &node.content {
        Content::Scalar { text, plain: true } => quote(text),
        Content::Scalar { text, plain: false } => format!("the text {}", quote(text)),
        Content::List(_) => "a list".to_owned(),
        Content::Mapping(_) => "a mapping".to_owned(),
    }
}
