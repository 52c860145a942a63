//! The recordings of a tape by the requests that they answer. It is read only as far as a request needs, so a long
//! cassette starts sooner.

use std::collections::HashMap;

use super::tape::Tape;

#[derive(Default)]
pub struct Pools {
    by_key: HashMap<Box<str>, Pool>,
    /// The number of exchanges that have been read.
    read: usize,
}

#[derive(Default)]
struct Pool {
    /// In their recorded order.
    exchanges: Vec<usize>,
    /// How many of them are known to be spent.
    head: usize,
}

impl Pools {
    /// `None` only once the whole tape has been read.
    pub fn first_unspent(&mut self, tape: &Tape, key: &str, spent: &[bool]) -> Option<usize> {
        let known = self.by_key.get_mut(key).and_then(|pool| {
            pool.head += pool.exchanges.iter().skip(pool.head).take_while(|exchange| spent[**exchange]).count();
            pool.exchanges.get(pool.head).copied()
        });
        known.or_else(|| {
            (self.read..spent.len()).find(|exchange| {
                self.read += 1;
                if !tape.can_answer(*exchange) {
                    return false;
                }
                let own = tape.matcher.key(&tape.request(*exchange).frame);
                let is_wanted = own == key && !spent[*exchange];
                self.by_key.entry(own.as_str().into()).or_default().exchanges.push(*exchange);
                is_wanted
            })
        })
    }

    /// Those that have been read so far.
    pub fn with_key(&self, key: &str) -> &[usize] {
        self.by_key.get(key).map_or(&[], |pool| &pool.exchanges)
    }
}
