//! One part of a list.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MOST_SHARDS: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// Counted from 1.
    index: u32,
    count: u32,
}

impl Shard {
    pub fn parse(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) && count <= MOST_SHARDS => Ok(Self { index, count }),
            _ => Err(format!("write I/N, such as 2/3, where I is from 1 to N and N is at most {MOST_SHARDS}")),
        }
    }

    pub fn count(self) -> u32 {
        self.count
    }

    /// Every shard of the same split, in order.
    pub fn all(self) -> impl Iterator<Item = Self> {
        (1..=self.count).map(move |index| Self { index, ..self })
    }

    /// The shard of the same split that has this source. It must be the same on every machine and in every release.
    pub fn of(self, source: &str) -> Self {
        let hash = Sha256::digest(source).iter().take(4).fold(0, |hash, byte| hash << 8 | u32::from(*byte));
        Self { index: hash % self.count + 1, ..self }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
