//! One way of satisfying a schema, with every `$ref` followed and one alternative of each `anyOf` chosen.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{canonical, validator};

/// The kinds of value that keywords tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Fraction,
    String,
    Array,
    Object,
}

/// A value has to satisfy every part.
#[derive(Clone, Default)]
pub struct Branch<'a> {
    /// Objects, whose `$ref`, `allOf`, `anyOf` and `oneOf` have been dealt with.
    pub parts: Vec<&'a Value>,
    /// Each `oneOf` whose alternatives may overlap, and each `$ref` that leads out of the document, with its keyword.
    pub riddles: Vec<(&'static str, &'a Value)>,
}

/// A limit on a number, and whether that number itself is outside it.
pub type Bound = (f64, bool);

const COMBINERS: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "$defs", "definitions", "default"];
const FOR_CONTAINERS: [&str; 6] =
    ["properties", "additionalProperties", "patternProperties", "items", "prefixItems", "contains"];

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Null, Self::Boolean, Self::Integer, Self::Fraction, Self::String, Self::Array, Self::Object];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Fraction,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    /// As `type` names it.
    pub fn name(self) -> &'static str {
        ["null", "boolean", "integer", "number", "string", "array", "object"][self as usize]
    }
}

impl<'a> Branch<'a> {
    /// Its value in each part that has it.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    pub fn has_type(&self, kind: Kind) -> bool {
        let names = |name: &Value| *name == kind.name() || (*name == "number" && kind == Kind::Integer);
        self.parts.iter().all(|part| match &part["type"] {
            _ if kind == Kind::Null && part["nullable"] == true => true,
            Value::Array(types) => types.iter().any(names),
            other => other.is_null() || names(other),
        })
    }

    /// The values that an `enum` or a `const` leaves, if it has one.
    pub fn choices(&self) -> Option<Vec<&'a Value>> {
        let enums = self.all("enum").filter_map(Value::as_array).map(|choices| choices.iter().collect::<Vec<_>>());
        enums.chain(self.all("const").map(|only| vec![only])).reduce(|mut kept, others| {
            let others: BTreeSet<_> = others.into_iter().map(canonical).collect();
            kept.retain(|choice| others.contains(&canonical(choice)));
            kept
        })
    }

    /// Whether its parts accept each of these values, which are of one kind. `None` if a validator cannot say.
    pub fn accepts(&self, values: &[&Value], kind: Kind) -> Option<Vec<bool>> {
        let is_container = matches!(kind, Kind::Array | Kind::Object);
        let plain = |part: &&Value| -> Map<_, _> {
            let is_kept =
                |it: &str| it != "type" && !COMBINERS.contains(&it) && (is_container || !FOR_CONTAINERS.contains(&it));
            let keywords = part.as_object().into_iter().flatten().filter(|(keyword, _)| is_kept(keyword));
            keywords.map(|(keyword, value)| (keyword.clone(), value.clone())).collect()
        };
        let schema =
            serde_json::json!({ "allOf": self.parts.iter().map(plain).chain([Map::new()]).collect::<Vec<_>>() });
        let validator = validator(&schema, true).ok().filter(|_| !schema.to_string().contains(r#""$ref":"#))?;
        Some(values.iter().map(|value| self.has_type(kind) && validator.is_valid(value)).collect())
    }

    /// The tightest, times `sign` so that greater is always tighter: 1 for a lower limit, and -1 for an upper one.
    pub fn bound(&self, (inclusive, exclusive, sign): (&str, &str, f64), is_whole: bool) -> Option<Bound> {
        let of_part = |part: &&'a Value| {
            // Draft 4 has a flag in the place of a second number.
            let limits = [(&part[inclusive], part[exclusive] == true), (&part[exclusive], true)];
            limits.into_iter().filter_map(move |(limit, is_outside)| Some((limit.as_f64()? * sign, is_outside)))
        };
        let whole = |(limit, is_outside): Bound| match (is_whole, is_outside) {
            (true, true) => (limit.floor() + 1.0, false),
            (true, false) => (limit.ceil(), false),
            _ => (limit, is_outside),
        };
        self.parts
            .iter()
            .flat_map(of_part)
            .map(whole)
            .reduce(|first, second| if second > first { second } else { first })
    }

    pub fn required(&self) -> BTreeSet<&'a str> {
        self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect()
    }

    pub fn declared(&self) -> BTreeSet<&'a str> {
        self.all("properties").filter_map(Value::as_object).flat_map(Map::keys).map(String::as_str).collect()
    }

    /// The schemas that a member has to satisfy. With `is_lenient`, none that a `patternProperties` might spare it.
    pub fn member(&self, name: &str, is_lenient: bool) -> Vec<&'a Value> {
        let additional = |part: &'a Value| {
            part.get("additionalProperties").filter(|_| !is_lenient || part.get("patternProperties").is_none())
        };
        self.parts.iter().filter_map(|part| part["properties"].get(name).or_else(|| additional(part))).collect()
    }

    /// The schemas that the item at this index has to satisfy.
    pub fn item(&self, index: usize) -> Vec<&'a Value> {
        let of_part = |part: &&'a Value| match (part["prefixItems"].as_array(), part["items"].as_array()) {
            (Some(first), _) => first.get(index).or(part.get("items")),
            (None, Some(first)) => first.get(index).or(part.get("additionalItems")),
            (None, None) => part.get("items"),
        };
        self.parts.iter().filter_map(of_part).collect()
    }

    /// How many of the first items have schemas of their own.
    pub fn tuple_length(&self) -> usize {
        self.all("prefixItems").chain(self.all("items")).filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0)
    }
}
