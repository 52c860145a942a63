//! The keywords that limit a value's size or form, and whether one branch sets them tighter than another.

use serde_json::Value;

use super::branch::{Branch, Kind};

/// The keywords in which `new` may refuse a value of this kind that `old` accepts.
pub fn stricter(old: &Branch<'_>, new: &Branch<'_>, kind: Kind) -> Vec<&'static str> {
    let (limits, exact): (_, &[_]) = match kind {
        Kind::Integer | Kind::Fraction => ([("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")], &[]),
        Kind::String => ([("minLength", ""), ("maxLength", "")], &["pattern", "format"]),
        Kind::Array => ([("minItems", ""), ("maxItems", "")], &["uniqueItems"]),
        Kind::Object => ([("minProperties", ""), ("maxProperties", "")], &[]),
        Kind::Null | Kind::Boolean => return Vec::new(),
    };
    let tighter = limits.into_iter().zip([1.0, -1.0]).filter_map(|((inclusive, exclusive), sign)| {
        let [before, after] =
            [old, new].map(|branch| branch.bound((inclusive, exclusive, sign), kind != Kind::Fraction));
        (after > before).then(|| if new.all(exclusive).any(Value::is_number) { exclusive } else { inclusive })
    });
    let added =
        exact.iter().copied().filter(|keyword| !new.all(keyword).all(|it| old.all(keyword).any(|own| own == it)));
    let steps = || old.all("multipleOf").filter_map(Value::as_f64).chain((kind == Kind::Integer).then_some(1.0));
    let is_coarser = matches!(kind, Kind::Integer | Kind::Fraction)
        && new.all("multipleOf").filter_map(Value::as_f64).any(|step| !steps().any(|own| is_whole(own / step)));
    tighter.chain(added).chain(is_coarser.then_some("multipleOf")).collect()
}

/// Within what a division of decimal fractions gets wrong.
fn is_whole(number: f64) -> bool {
    number >= 0.5 && (number - number.round()).abs() < 1e-9
}
