//! Holds the comparison of schemas against a real validator, on seeded random schemas and the values around them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Loss, narrowings, normal, validator};

const NAMES: [&str; 2] = ["a", "b"];

/// Objects declare every name in use, since a member that no schema declares is assumed absent.
/// With `is_rich`, it also has what the comparison may call a narrowing for want of a proof.
fn schema(random: &mut Rng, depth: usize, is_rich: bool) -> Value {
    let inner = |random: &mut Rng| schema(random, depth.saturating_sub(1), is_rich);
    let some = |random: &mut Rng, keywords: Value| -> Value {
        let keywords = keywords.as_object().unwrap().clone().into_iter();
        keywords.filter(|(keyword, _)| ["type", "properties"].contains(&&**keyword) || random.bool()).collect()
    };
    let kinds = if depth == 0 {
        6
    } else if is_rich {
        15
    } else {
        9
    };
    let keywords = match random.usize(..kinds) {
        0 => json!({ "type": random.choice(["null", "boolean"]) }),
        1 => json!({ "type": "string", "minLength": random.u8(..2), "maxLength": random.u8(2..4) }),
        2 => json!({ "type": "integer", "minimum": random.i8(-1..1), "exclusiveMaximum": random.i8(2..4) }),
        3 => json!({ "type": "number", "exclusiveMinimum": random.i8(-1..1), "maximum": random.i8(2..4) }),
        4 => {
            return json!({ "enum": random.choose_multiple([json!("x"), json!("xy"), json!(1), json!(0.5), Value::Null], 2) });
        }
        5 => return json!({ "$ref": format!("#/$defs/{}", NAMES[random.usize(..2)]) }),
        6 => json!({ "type": "array", "items": inner(random), "maxItems": random.u8(1..3) }),
        7 => {
            json!({ "type": "object", "properties": { "a": inner(random), "b": inner(random) }, "required": [random.choice(NAMES)] })
        }
        8 => return json!({ "anyOf": [inner(random), { "type": "null" }] }),
        9..=11 => return json!({ ["anyOf", "oneOf", "allOf"][random.usize(..3)]: [inner(random), inner(random)] }),
        12 => {
            json!({ "not": inner(random), "if": inner(random), "then": inner(random), "pattern": "y", "multipleOf": 2 })
        }
        13 => {
            json!({ "type": "array", "prefixItems": [inner(random)], "items": inner(random), "uniqueItems": true, "minItems": 1 })
        }
        _ => {
            json!({ "type": "object", "properties": { "a": { "$ref": "#" }, "b": {} }, "additionalProperties": inner(random) })
        }
    };
    some(random, keywords)
}

fn document(random: &mut Rng, is_rich: bool) -> Value {
    let mut definition = || std::iter::repeat_with(|| schema(random, 0, false)).find(|it| it.get("$ref").is_none());
    let definitions = json!({ "a": definition(), "b": definition() });
    json!({ "$defs": definitions, "allOf": [schema(random, if is_rich { 2 } else { 1 }, is_rich)] })
}

/// The same with one schema in it replaced, or one keyword dropped.
fn edit(random: &mut Rng, value: &mut Value, is_rich: bool, depth: usize) {
    let key = random.choice(value.as_object().unwrap().keys().cloned().collect::<Vec<_>>()).unwrap_or_default();
    let inner = match (key.as_str(), value.get_mut(&key)) {
        ("anyOf" | "oneOf" | "allOf" | "prefixItems", Some(Value::Array(list))) => random.choice(list),
        ("properties", Some(named)) => named.get_mut(NAMES[random.usize(..2)]),
        ("items" | "not" | "if" | "then" | "additionalProperties", inner) => inner,
        ("type", _) => None,
        _ => return drop(value.as_object_mut().unwrap().remove(&key)),
    };
    match inner {
        Some(inner) if random.u8(..4) > 0 => edit(random, inner, is_rich, depth.saturating_sub(1)),
        _ => *value = schema(random, depth, is_rich),
    }
}

fn values() -> Vec<Value> {
    let numbers = (-4..=8).map(|half| json!(f64::from(half) / 2.0));
    let plain: Vec<_> = json!([null, true, false, "", "x", "y", "xy", "yy", "xyz", "xyzw"])
        .as_array()
        .unwrap()
        .iter()
        .cloned()
        .chain(numbers)
        .collect();
    let nested = [json!([]), json!({}), json!([1]), json!({ "a": 1 }), json!({ "b": "x" })];
    let inner: Vec<_> = plain.into_iter().chain(nested).collect();
    let singles = inner.iter().flat_map(|it| {
        [
            json!([it]),
            json!([it, it]),
            json!([it, it, it]),
            json!({ "a": it }),
            json!({ "b": it }),
            json!({ "other": it }),
        ]
    });
    let pairs = inner.iter().flat_map(|a| inner.iter().flat_map(move |b| [json!([a, b]), json!({ "a": a, "b": b })]));
    inner.iter().cloned().chain(singles).chain(pairs).collect()
}

/// For each pair of schemas, whether a narrowing is reported, a value that shows one, and the pair.
fn trials(is_rich: bool) -> Vec<(bool, Option<Value>, String)> {
    let (mut random, values) = (Rng::with_seed(1), values());
    let mut trial = || {
        let old = document(&mut random, is_rich);
        let mut new = old.clone();
        match random.u8(..5) {
            0 => new["$defs"] = document(&mut random, is_rich)["$defs"].take(),
            _ => edit(&mut random, &mut new["allOf"][0], is_rich, 1),
        }
        let [old, new] = if random.bool() { [old, new] } else { [new, old] };
        let found = narrowings(&normal(&old), &normal(&new));
        let [before, after] = [&old, &new].map(|schema| validator(schema, true).unwrap());
        let witness = values.iter().find(|value| before.is_valid(value) && !after.is_valid(value));
        (
            found.iter().any(|it| !matches!(it.loss, Loss::Default(_))),
            witness.cloned(),
            format!("{old}\n{new}\n{found:?}"),
        )
    };
    (0..600).map(|_| trial()).collect()
}

#[test]
fn whenever_a_validator_refuses_what_it_accepted_a_narrowing_is_reported() {
    let trials = trials(true);
    for (is_reported, witness, pair) in &trials {
        assert!(*is_reported || witness.is_none(), "{witness:?} is lost:\n{pair}");
    }
    let reported = trials.iter().filter(|(is_reported, ..)| *is_reported).count();
    assert!((100..500).contains(&reported), "{reported}");
}

#[test]
fn in_the_schemas_that_sdks_write_a_narrowing_is_reported_only_then() {
    for (is_reported, witness, pair) in trials(false) {
        assert_eq!(is_reported, witness.is_some(), "{witness:?}\n{pair}");
    }
}
