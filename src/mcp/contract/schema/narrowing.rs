//! Finds the ways in which one schema accepts less than another. Where it cannot tell, it reports a narrowing.
//!
//! It assumes that an object has no member which its schema neither declares nor has a schema for. Otherwise every new
//! optional parameter would refuse some call.

use std::collections::HashSet;

use serde_json::Value;

use super::branch::{Branch, Kind};
use super::document::Document;
use super::{canonical, limits};

const MAX_DEPTH: usize = 64;
const MAX_COMPARISONS: usize = 100_000;

/// Keywords that are not reasoned about, and so must stay as they are. Those of one row work together.
const OPAQUE: [(&[&str], Option<Kind>); 9] = [
    (&["not"], None),
    (&["if", "then", "else"], None),
    (&["$dynamicRef", "$recursiveRef"], None),
    (&["contains", "minContains", "maxContains"], Some(Kind::Array)),
    (&["unevaluatedItems"], Some(Kind::Array)),
    (&["patternProperties"], Some(Kind::Object)),
    (&["propertyNames"], Some(Kind::Object)),
    (&["dependentRequired", "dependentSchemas", "dependencies"], Some(Kind::Object)),
    (&["unevaluatedProperties"], Some(Kind::Object)),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Narrowing {
    /// Like `filter.tags[]`, and empty at the root.
    pub path: String,
    pub loss: Loss,
}

/// What the second schema does with what the first accepted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Loss {
    /// It refuses every value of this type.
    Type(&'static str),
    /// It refuses this member of an `enum`.
    Choice(Value),
    /// It requires this member.
    Required,
    /// It does not declare this member.
    Undeclared,
    /// It is stricter in this keyword, or differs in one that is not reasoned about. With both values.
    Keyword(&'static str, [Option<Value>; 2]),
    /// It accepts the same, but takes another value for a missing one.
    Default([Option<Value>; 2]),
    /// The two have too many references or alternatives to be compared.
    Unknown,
}

struct Comparison<'a> {
    wide: Document<'a>,
    narrow: Document<'a>,
    /// The pairs that have been reported on, or are being. This ends the walk of a recursive schema.
    seen: HashSet<[Vec<usize>; 2]>,
    /// The same, in their order.
    order: Vec<[Vec<usize>; 2]>,
    count: usize,
    depth: usize,
}

/// Takes schemas in their normal form. With none but `Default`, `narrow` accepts all that `wide` does.
pub fn narrowings(wide: &Value, narrow: &Value) -> Vec<Narrowing> {
    let (seen, order, count, depth) = Default::default();
    let mut comparison = Comparison { wide: Document(wide), narrow: Document(narrow), seen, order, count, depth };
    let (mut found, mut distinct) = (comparison.schemas("", &[wide], &[narrow]), HashSet::new());
    found.retain(|it| distinct.insert(it.clone()));
    found
}

impl<'a> Comparison<'a> {
    /// Each side is satisfied by a value that satisfies all of its schemas.
    fn schemas(&mut self, path: &str, wide: &[&'a Value], narrow: &[&'a Value]) -> Vec<Narrowing> {
        let pair = [(self.wide, wide), (self.narrow, narrow)]
            .map(|(document, schemas)| schemas.iter().map(|it| document.identity(it)).collect::<Vec<_>>());
        let is_same =
            wide.len() == narrow.len() && wide.iter().zip(narrow).all(|(ours, theirs)| self.is_same(ours, theirs));
        if is_same || !self.seen.insert(pair.clone()) {
            return Vec::new();
        }
        self.order.push(pair);
        self.count += 1;
        let is_affordable = self.count < MAX_COMPARISONS && self.depth < MAX_DEPTH;
        let expanded = is_affordable.then(|| self.wide.branches(wide, false).zip(self.narrow.branches(narrow, true)));
        let Some((olds, news)) = expanded.flatten() else { return vec![at(path, Loss::Unknown)] };

        let defaults = [&olds, &news].map(|branches| branches.iter().find_map(|it| it.all("default").next()).cloned());
        let has_other_default = defaults[0].as_ref().map(canonical) != defaults[1].as_ref().map(canonical);
        let mut found = Vec::from_iter(has_other_default.then(|| at(path, Loss::Default(defaults))));
        self.depth += 1;
        for old in &olds {
            for kind in Kind::ALL.into_iter().filter(|kind| old.has_type(*kind)) {
                found.extend(self.kind(path, old, &news, kind));
            }
        }
        self.depth -= 1;
        found
    }

    /// Whether the values of one kind that `old` accepts have a place in `news`.
    fn kind(&mut self, path: &str, old: &Branch<'a>, news: &[Branch<'a>], kind: Kind) -> Vec<Narrowing> {
        const FEW: [Value; 3] = [Value::Null, Value::Bool(false), Value::Bool(true)];
        let (few, choices) = (FEW, old.choices());
        let is_finite = choices.is_some() || matches!(kind, Kind::Null | Kind::Boolean);
        let mut values = choices.clone().unwrap_or_else(|| few.iter().collect());
        values.retain(|value| Kind::of(value) == kind);
        if let Some(accepted) = (!values.is_empty()).then(|| old.accepts(&values, kind)).flatten() {
            values = values.into_iter().zip(accepted).filter_map(|(value, is_in)| is_in.then_some(value)).collect();
        }
        let news: Vec<_> = news.iter().filter(|new| new.has_type(kind)).collect();
        match (is_finite, news.first()) {
            (true, _) if values.is_empty() => return Vec::new(),
            (_, None) => return vec![at(path, Loss::Type(kind.name()))],
            (false, _) => return self.best(path, old, &news, kind),
            (true, Some(_)) => {}
        }
        let (mut lost, mut doubts) = (vec![true; values.len()], Vec::new());
        for new in &news {
            match new.accepts(&values, kind).filter(|_| self.riddles(old, new).next().is_none()) {
                Some(accepted) => lost.iter_mut().zip(accepted).for_each(|(is_lost, is_in)| *is_lost &= !is_in),
                None => doubts.push(*new),
            }
        }
        // Where a validator cannot say, the keywords have to.
        if lost.contains(&true) && !doubts.is_empty() {
            return self.best(path, old, &doubts, kind);
        }
        let loss = |value: &Value| match (&choices, news.first()) {
            (None, Some(new)) if new.choices().is_some() => keyword("enum", old, new),
            _ => Loss::Choice(value.clone()),
        };
        values.into_iter().zip(lost).filter(|(_, is_lost)| *is_lost).map(|(value, _)| at(path, loss(value))).collect()
    }

    /// What is lost in the alternative that loses least.
    fn best(&mut self, path: &str, old: &Branch<'a>, news: &[&Branch<'a>], kind: Kind) -> Vec<Narrowing> {
        let weight = |found: &[Narrowing]| found.iter().filter(|it| !matches!(it.loss, Loss::Default(_))).count();
        let (mut best, seen_before) = (None::<Vec<Narrowing>>, self.order.len());
        for new in news {
            let found = self.branches(path, old, new, kind);
            if weight(&found) == 0 {
                return found;
            }
            // What was found on the way may go unreported, so it has to be found again.
            if news.len() > 1 {
                self.order.drain(seen_before..).for_each(|pair| _ = self.seen.remove(&pair));
            }
            best = best.filter(|best| weight(best) <= weight(&found)).or(Some(found));
        }
        best.unwrap_or_default()
    }

    fn branches(&mut self, path: &str, old: &Branch<'a>, new: &Branch<'a>, kind: Kind) -> Vec<Narrowing> {
        let mut stricter: Vec<_> = self.riddles(old, new).collect();
        let is_kept =
            |choices: &Vec<&'a Value>| old.choices().is_some_and(|own| own.iter().all(|it| choices.contains(it)));
        stricter.extend(
            new.choices()
                .filter(|it| !is_kept(it))
                .map(|_| if new.all("enum").next().is_some() { "enum" } else { "const" }),
        );
        stricter.extend(self.opaque(old, new, kind));
        stricter.extend(limits::stricter(old, new, kind));
        let mut found: Vec<_> = stricter.into_iter().map(|name| at(path, keyword(name, old, new))).collect();
        match kind {
            Kind::Array => found.extend(self.items(path, old, new)),
            Kind::Object => found.extend(self.members(path, old, new)),
            _ => {}
        }
        found
    }

    fn items(&mut self, path: &str, old: &Branch<'a>, new: &Branch<'a>) -> Vec<Narrowing> {
        let (tuple_length, mut found) = (old.tuple_length().max(new.tuple_length()), Vec::new());
        let longest = old.all("maxItems").filter_map(Value::as_u64).min().map_or(usize::MAX, |it| it as usize);
        for index in (0..=tuple_length).take(longest) {
            let path = if index < tuple_length { format!("{path}[{index}]") } else { format!("{path}[]") };
            found.extend(self.schemas(&path, &old.item(index), &new.item(index)));
        }
        found
    }

    fn members(&mut self, path: &str, old: &Branch<'a>, new: &Branch<'a>) -> Vec<Narrowing> {
        let inside = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let ([was_declared, is_declared], was_required) = ([old, new].map(Branch::declared), old.required());
        let mut found: Vec<_> =
            new.required().difference(&was_required).map(|it| at(&inside(it), Loss::Required)).collect();
        let [old_others, new_others] = [old, new].map(|it| it.all("additionalProperties").collect::<Vec<_>>());
        let is_closed = |others: &[&Value]| others.iter().any(|schema| **schema == false);
        // A map, or an object of any shape below the root, takes a member that it does not declare.
        let takes_any =
            !is_closed(&new_others) && (!new_others.is_empty() || (is_declared.is_empty() && !path.is_empty()));
        for name in &(&was_declared | &is_declared) | &was_required {
            let (wide, narrow) = (old.member(name, true), new.member(name, false));
            let was_used =
                !wide.is_empty() || was_required.contains(name) || old.all("patternProperties").next().is_some();
            if was_declared.contains(name) && !is_declared.contains(name) && !takes_any && !is_closed(&wide) {
                found.push(at(&inside(name), Loss::Undeclared));
            } else if was_used {
                found.extend(self.schemas(&inside(name), &wide, &narrow));
            }
        }
        let keeps_patterns =
            old.all("patternProperties").all(|ours| new.all("patternProperties").any(|it| self.is_same(ours, it)));
        if (is_closed(&new_others) && !is_closed(&old_others)) || (!keeps_patterns && !new_others.is_empty()) {
            found.push(at(path, keyword("additionalProperties", old, new)));
        } else if !is_closed(&new_others) {
            found.extend(self.schemas(&inside("*"), &old_others, &new_others));
        }
        found
    }

    /// Those of `new` that `old` has no equal of. The order of alternatives does not count.
    fn riddles(&self, old: &Branch<'a>, new: &Branch<'a>) -> impl Iterator<Item = &'static str> {
        let is_equal = |ours: &'a Value, theirs: &'a Value| match ours.as_array().zip(theirs.as_array()) {
            Some((ours, theirs)) => {
                let mut left: Vec<_> = theirs.iter().collect();
                let mut take = |own| left.iter().position(|it| self.is_same(own, it)).map(|index| left.remove(index));
                ours.len() == theirs.len() && ours.iter().all(|own| take(own).is_some())
            }
            None => ours == theirs,
        };
        let unmatched =
            new.riddles.iter().filter(move |(_, theirs)| !old.riddles.iter().any(|(_, ours)| is_equal(ours, theirs)));
        unmatched.map(|(keyword, _)| *keyword)
    }

    /// The opaque keywords of `new` that `old` has no equal of.
    fn opaque(&self, old: &Branch<'a>, new: &Branch<'a>, kind: Kind) -> Vec<&'static str> {
        let rows = OPAQUE.iter().filter(|(_, only)| only.is_none_or(|only| only == kind));
        let unmatched = |(keywords, part): (&[&'static str], &'a Value)| {
            let first = keywords.iter().find(|keyword| part.get(keyword).is_some())?;
            let is_equal =
                |ours: &&'a Value| keywords.iter().all(|keyword| self.is_same(&ours[keyword], &part[keyword]));
            (!old.parts.iter().any(is_equal)).then_some(*first)
        };
        rows.flat_map(|(keywords, _)| new.parts.iter().map(move |part| (*keywords, *part)))
            .filter_map(unmatched)
            .collect()
    }

    fn is_same(&self, ours: &'a Value, theirs: &'a Value) -> bool {
        self.wide.is_same(ours, self.narrow, theirs)
    }
}

fn at(path: &str, loss: Loss) -> Narrowing {
    Narrowing { path: path.to_owned(), loss }
}

fn keyword(name: &'static str, old: &Branch<'_>, new: &Branch<'_>) -> Loss {
    Loss::Keyword(name, [old, new].map(|branch| branch.all(name).last().cloned()))
}
