//! Finds the recording that is most like a request, in a time that does not grow with the cassette.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::tape::Tape;
use crate::mcp::cassette::{Frame, Redaction, differences};

/// How many recordings a request is compared with. They are those that share its rarest values.
const CANDIDATES: usize = 24;

/// A method, and the tool or prompt that its requests name. With no name, all of that method's.
pub type Subject = (String, Option<String>);

pub struct Nearest {
    groups: BTreeMap<Subject, Group>,
}

#[derive(Default)]
struct Group {
    /// In their recorded order.
    exchanges: Vec<usize>,
    /// Each one's request, once the group has been searched.
    requests: Vec<Value>,
    /// Places in `exchanges`, by the hash of a value and its path.
    by_leaf: HashMap<u64, Vec<usize>>,
}

pub fn subject_of(request: &Frame) -> Subject {
    (request.method().to_owned(), request.value_at(&["params", "name"]).as_str().map(str::to_owned))
}

impl Nearest {
    pub fn new(tape: &Tape) -> Self {
        let mut groups = BTreeMap::<_, Group>::new();
        for exchange in 0..tape.cassette.exchanges.len() {
            let (method, name) = subject_of(&tape.request(exchange).frame);
            for name in name.map(Some).into_iter().chain([None]) {
                groups.entry((method.clone(), name)).or_default().exchanges.push(exchange);
            }
        }
        Self { groups }
    }

    pub fn exchanges(&self, subject: &Subject) -> &[usize] {
        self.groups.get(subject).map_or(&[], |group| &group.exchanges)
    }

    pub fn methods(&self) -> impl Iterator<Item = &str> {
        let next = |method: &&str| self.groups.range((format!("{method}\0"), None)..).next().map(|(it, _)| &*it.0);
        std::iter::successors(self.groups.keys().next().map(|(method, _)| method.as_str()), next)
    }

    pub fn names<'a>(&'a self, method: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.groups.range((method.to_owned(), None)..).take_while(move |((it, _), _)| it == method);
        own.filter_map(|((_, name), _)| name.as_deref())
    }

    /// `live` is the request as it is shown.
    pub fn find(&mut self, tape: &Tape, subject: &Subject, live: &Value) -> Option<usize> {
        let Group { exchanges, requests, by_leaf } = self.groups.get_mut(subject)?;
        for (place, exchange) in exchanges.iter().enumerate().skip(requests.len()) {
            let request = tape.matcher.shown(&tape.request(*exchange).frame, &mut Redaction::forgetful());
            leaves(&request, DefaultHasher::new(), &mut |leaf| by_leaf.entry(leaf).or_default().push(place));
            requests.push(request);
        }
        let mut sharing = Vec::new();
        leaves(live, DefaultHasher::new(), &mut |leaf| sharing.extend(by_leaf.get(&leaf)));
        sharing.sort_by_key(|places| places.len());
        let mut candidates = Vec::new();
        for place in sharing.into_iter().flatten().copied().chain(0..requests.len()).take(CANDIDATES * CANDIDATES) {
            candidates.extend((candidates.len() < CANDIDATES && !candidates.contains(&place)).then_some(place));
        }
        let nearest = candidates.into_iter().min_by_key(|place| (differences(&requests[*place], live).len(), *place));
        nearest.map(|place| exchanges[place])
    }
}

fn leaves(value: &Value, mut path: DefaultHasher, found: &mut dyn FnMut(u64)) {
    let mut descend = |step: &str, inner: &Value| {
        let mut path = path.clone();
        step.hash(&mut path);
        leaves(inner, path, found);
    };
    match value {
        Value::Object(members) => members.iter().for_each(|(key, inner)| descend(key, inner)),
        Value::Array(items) => items.iter().for_each(|inner| descend("", inner)),
        leaf => {
            leaf.hash(&mut path);
            found(path.finish());
        }
    }
}
