//! The recordings of a tape by the requests that they answer. The tape is read only as far as a request needs, so a long
//! cassette starts sooner.

use std::collections::HashMap;

use super::matching::is_repeatable;
use super::tape::Tape;
use crate::mcp::FINAL_TASK_STATES;
use crate::mcp::cassette::placeholder::{MARK, Placeholder, uncover};
use crate::mcp::cassette::{Frame, Message};

/// Ends the key of a request that was turned away. That answer is given only if the request has no other.
const WITHOUT_LOGIN: &str = "\nwithout login";

#[derive(Default)]
pub struct Index {
    by_key: HashMap<Box<str>, usize>,
    /// Exchanges with equal requests, in their recorded order.
    pools: Vec<Vec<usize>>,
    /// The number of exchanges that have been read.
    read: usize,
    /// The pools whose request holds a placeholder.
    covered: Option<Vec<Covered>>,
}

struct Covered {
    pool: usize,
    essence: String,
    /// How many bytes at its start and at its end hold no part of a redacted value.
    plain: (usize, usize),
}

/// What one session has used up.
#[derive(Default)]
pub struct Spent {
    exchanges: Vec<bool>,
    /// For each pool, how many of its first exchanges are known to be spent.
    heads: Vec<usize>,
}

pub enum Found {
    Answer {
        pool: usize,
        exchange: usize,
    },
    /// The request was recorded, but not this often.
    Exhausted {
        pool: usize,
    },
    Nothing,
}

impl Spent {
    pub fn has(&self, exchange: usize) -> bool {
        self.exchanges.get(exchange) == Some(&true)
    }

    /// Returns what it was before.
    pub fn set(&mut self, exchange: usize, is_spent: bool) -> bool {
        self.exchanges.resize(self.exchanges.len().max(exchange + 1), false);
        if !is_spent {
            self.heads.clear();
        }
        std::mem::replace(&mut self.exchanges[exchange], is_spent)
    }
}

impl Index {
    /// `uncovered` hears of each secret in the request that a recording has a placeholder for.
    pub fn find(
        &mut self,
        tape: &Tape,
        request: &Frame,
        spent: &mut Spent,
        uncovered: impl FnMut((Placeholder, String)),
    ) -> Found {
        let key = tape.matcher.key(request);
        let known = self.by_key.get(&*key).and_then(|pool| self.first_unspent(*pool, spent));
        if let Some(found) = known.or_else(|| self.read_on(tape, Some(&key), spent)) {
            return found;
        }
        // Most requests hold no secret, so only now is this one redacted.
        let keys = [key, tape.matcher.redacted_key(request)];
        let mut pools: Vec<_> = keys.iter().filter_map(|key| self.by_key.get(key.as_str()).copied()).collect();
        if pools.iter().all(|pool| self.first_unspent(*pool, spent).is_none()) {
            pools.extend(self.covering(tape, request, uncovered));
        }
        if pools.is_empty() {
            pools.extend(keys.into_iter().filter_map(|key| self.by_key.get(&*(key + WITHOUT_LOGIN))));
        }
        let again = |pool: usize| match self.pools[pool].last() {
            Some(last) if may_repeat(request.method(), tape.response(*last)) => Found::Answer { pool, exchange: *last },
            _ => Found::Exhausted { pool },
        };
        let unspent = pools.iter().find_map(|pool| self.first_unspent(*pool, spent));
        unspent.or_else(|| pools.last().copied().map(again)).unwrap_or(Found::Nothing)
    }

    /// All of it, however much of the tape had been read.
    pub fn pool(&mut self, tape: &Tape, pool: usize) -> &[usize] {
        self.read_on(tape, None, &Spent::default());
        &self.pools[pool]
    }

    fn first_unspent(&self, pool: usize, spent: &mut Spent) -> Option<Found> {
        spent.heads.resize(spent.heads.len().max(pool + 1), 0);
        let head =
            spent.heads[pool] + self.pools[pool][spent.heads[pool]..].iter().take_while(|it| spent.has(**it)).count();
        spent.heads[pool] = head;
        self.pools[pool].get(head).map(|exchange| Found::Answer { pool, exchange: *exchange })
    }

    /// `None` only once the whole tape has been read.
    fn read_on(&mut self, tape: &Tape, wanted: Option<&str>, spent: &Spent) -> Option<Found> {
        (self.read..tape.cassette.exchanges.len()).find_map(|exchange| {
            self.read += 1;
            let request = tape.can_answer(exchange).then(|| &tape.request(exchange).frame)?;
            let mut key = if request.text().contains(MARK) {
                tape.matcher.redacted_key(request)
            } else {
                tape.matcher.key(request)
            };
            if tape.response(exchange).is_some_and(Message::wants_login) {
                key += WITHOUT_LOGIN;
            }
            let pool = *self.by_key.entry(key.as_str().into()).or_insert(self.pools.len());
            match self.pools.get_mut(pool) {
                Some(exchanges) => exchanges.push(exchange),
                None => self.pools.push(vec![exchange]),
            }
            (wanted == Some(&key) && !spent.has(exchange)).then_some(Found::Answer { pool, exchange })
        })
    }

    /// The pools whose request is this one, but for secrets that no rule would find in it alone.
    fn covering(
        &mut self,
        tape: &Tape,
        request: &Frame,
        mut uncovered: impl FnMut((Placeholder, String)),
    ) -> Vec<usize> {
        let recorded = |pool: usize| &tape.request(self.pools[pool][0]).frame;
        let covered = self.covered.get_or_insert_with(|| {
            let has_login = |pool: &usize| !tape.response(self.pools[*pool][0]).is_some_and(Message::wants_login);
            let marked = (0..self.pools.len()).filter(has_login).filter(|pool| recorded(*pool).text().contains(MARK));
            marked
                .filter_map(|pool| {
                    Covered::new(pool, tape.matcher.essence(recorded(pool).method(), recorded(pool).params()))
                })
                .collect()
        });
        let live = tape.matcher.essence(request.method(), request.params());
        let matching = covered.iter().filter(|it| it.could_be(&live) && recorded(it.pool).method() == request.method());
        let uncover = |it: &Covered| {
            let secrets = uncover(&it.essence, &live, &|text, hash| tape.stand_ins().includes(text, hash))?;
            let is_real =
                |(placeholder, text): &(Placeholder, String)| !tape.stand_ins().includes(text, placeholder.hash);
            secrets.into_iter().filter(is_real).for_each(&mut uncovered);
            Some(it.pool)
        };
        matching.filter_map(uncover).collect()
    }
}

impl Covered {
    fn new(pool: usize, essence: String) -> Option<Self> {
        let places: Vec<_> = Placeholder::find_all(&essence).map(|(place, _)| place).collect();
        // A number has no quotes around it.
        let plain = (places.first()?.start.saturating_sub(1), essence.len().saturating_sub(places.last()?.end + 1));
        Some(Self { pool, essence, plain })
    }

    /// A quick test, since each request that has no equal is held against them all.
    fn could_be(&self, live: &str) -> bool {
        let (own, live) = (self.essence.as_bytes(), live.as_bytes());
        live.ends_with(&own[own.len() - self.plain.1..]) && live.starts_with(&own[..self.plain.0])
    }
}

/// A list is the same each time, and a task that has ended stays as it is.
fn may_repeat(method: &str, last: Option<&Message>) -> bool {
    let has_ended =
        |it: &Message| FINAL_TASK_STATES.iter().any(|state| it.frame.value_at(&["result", "status"]) == *state);
    last.is_some_and(|last| {
        is_repeatable(method) || method == "tasks/result" || (method == "tasks/get" && has_ended(last))
    })
}
