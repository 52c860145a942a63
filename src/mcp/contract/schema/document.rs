//! A whole schema, in which references are followed and unions taken apart.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::branch::{Branch, Kind};
use super::canonical;

const MAX_BRANCHES: usize = 256;
/// Of references and combinations, in one place of a value.
const MAX_DEPTH: usize = 32;
const MAX_STEPS: usize = 20_000;

#[derive(Clone, Copy)]
pub struct Document<'a>(pub &'a Value);

struct Expansion<'a> {
    document: Document<'a>,
    steps: usize,
    /// Otherwise `oneOf` is read as `anyOf`, which accepts no less.
    is_exact: bool,
}

impl<'a> Document<'a> {
    /// The ways of satisfying all of these schemas. `None` if there are too many.
    pub fn branches(self, schemas: &[&'a Value], is_exact: bool) -> Option<Vec<Branch<'a>>> {
        let mut expansion = Expansion { document: self, steps: 0, is_exact };
        schemas.iter().try_fold(vec![Branch::default()], |branches, schema| expansion.and(branches, schema, 0))
    }

    /// Whether two schemas say the same, with their references followed. `theirs` is of the other document.
    pub fn is_same(self, ours: &'a Value, other: Self, theirs: &'a Value) -> bool {
        let (mut pairs, mut followed) = (vec![(ours, theirs)], HashSet::new());
        while let Some(pair) = pairs.pop() {
            match pair {
                (Value::Object(ours), Value::Object(theirs)) if ours.len() == theirs.len() => {
                    for (keyword, value) in ours {
                        let Some(their_value) = theirs.get(keyword) else { return false };
                        match (keyword == "$ref").then(|| (self.resolve(value), other.resolve(their_value))) {
                            Some((Some(ours), Some(theirs))) => {
                                pairs.extend(
                                    followed.insert((address(ours), address(theirs))).then_some((ours, theirs)),
                                );
                            }
                            Some((None, None)) | None => pairs.push((value, their_value)),
                            Some(_) => return false,
                        }
                    }
                }
                (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
                    pairs.extend(ours.iter().zip(theirs))
                }
                (Value::Number(_), Value::Number(_)) if canonical(pair.0) == canonical(pair.1) => {}
                (ours, theirs) if ours == theirs => {}
                _ => return false,
            }
        }
        true
    }

    /// The same for a schema and for each bare reference to it.
    pub fn identity(self, schema: &'a Value) -> usize {
        let is_bare = schema.as_object().is_some_and(|keywords| keywords.len() == 1);
        address(schema.get("$ref").filter(|_| is_bare).and_then(|it| self.resolve(it)).unwrap_or(schema))
    }

    fn resolve(self, reference: &Value) -> Option<&'a Value> {
        let (base, fragment) = reference.as_str()?.split_once('#')?;
        let fragment =
            percent_decode_str(fragment).decode_utf8().ok().filter(|_| base.is_empty() || self.0["$id"] == base)?;
        self.0.pointer(&fragment).or_else(|| anchored(self.0, &fragment))
    }

    /// Whether no value can satisfy both, as far as their types, their choices or one telling member show.
    fn are_apart(self, first: &Branch<'a>, second: &Branch<'a>, looks_inside: bool) -> bool {
        let have_no_common_choice = first.choices().zip(second.choices()).is_some_and(|(ours, theirs)| {
            let theirs: HashSet<_> = theirs.into_iter().map(canonical).collect();
            !ours.into_iter().any(|choice| theirs.contains(&canonical(choice)))
        });
        let tells_apart = |name: &&str| {
            let [ours, theirs] = [first, second].map(|branch| self.branches(&branch.member(name, true), false));
            let is_apart =
                |ours: &Branch<'a>, theirs: &[Branch<'a>]| theirs.iter().all(|it| self.are_apart(ours, it, false));
            ours.zip(theirs).is_some_and(|(ours, theirs)| ours.iter().all(|it| is_apart(it, &theirs)))
        };
        let may_be = |branch: &Branch<'a>, kind| {
            branch.has_type(kind)
                && branch.choices().is_none_or(|choices| choices.into_iter().any(|it| Kind::of(it) == kind))
        };
        let mut common = Kind::ALL.into_iter().filter(|kind| may_be(first, *kind) && may_be(second, *kind));
        have_no_common_choice
            || common.all(|kind| {
                looks_inside && kind == Kind::Object && first.required().union(&second.required()).any(tells_apart)
            })
    }
}

impl<'a> Expansion<'a> {
    /// Narrows each branch by one more schema.
    fn and(&mut self, mut branches: Vec<Branch<'a>>, schema: &'a Value, depth: usize) -> Option<Vec<Branch<'a>>> {
        self.steps += 1;
        match schema {
            _ if depth > MAX_DEPTH || self.steps > MAX_STEPS => return None,
            Value::Object(_) => branches.iter_mut().for_each(|branch| branch.parts.push(schema)),
            Value::Bool(false) => return Some(Vec::new()),
            _ => return Some(branches),
        }
        if let Some(reference) = schema.get("$ref") {
            match self.document.resolve(reference) {
                Some(target) => branches = self.and(branches, target, depth + 1)?,
                None => branches.iter_mut().for_each(|branch| branch.riddles.push(("$ref", reference))),
            }
        }
        for inner in schema["allOf"].as_array().into_iter().flatten() {
            branches = self.and(branches, inner, depth + 1)?;
        }
        for keyword in ["anyOf", "oneOf"] {
            let Some(alternatives) = schema[keyword].as_array() else { continue };
            let mut ways = Vec::new();
            for (index, alternative) in alternatives.iter().enumerate() {
                ways.extend(
                    self.and(branches.clone(), alternative, depth + 1)?.into_iter().map(|branch| (index, branch)),
                );
                (ways.len() <= MAX_BRANCHES).then_some(())?;
            }
            let overlaps = |(index, branch): &(usize, Branch<'a>)| {
                ways.iter()
                    .any(|(other_index, other)| other_index > index && !self.document.are_apart(branch, other, true))
            };
            let riddle = (keyword == "oneOf" && (!self.is_exact || ways.iter().any(overlaps)))
                .then(|| ("oneOf", &schema[keyword]));
            branches = ways.into_iter().map(|(_, branch)| branch).collect();
            branches.iter_mut().for_each(|branch| branch.riddles.extend(riddle));
        }
        Some(branches)
    }
}

fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

fn anchored<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    let mut inner = members.chain(schema.as_array().into_iter().flatten());
    if schema["$anchor"] == name { Some(schema) } else { inner.find_map(|inner| anchored(inner, name)) }
}
