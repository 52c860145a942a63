//! `survey.json`: what a survey is to test, and how.

use serde::{Deserialize, Serialize};

use super::Shard;
use crate::report::StageId;
use crate::support::text::sha256;

const SLUG_CHARACTERS: usize = 48;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    /// The format of the whole folder, its journal included.
    pub schema_version: u32,
    /// Exact versions, as `--dsh` takes them.
    pub hosts: Vec<String>,
    pub settings: Settings,
    pub shard: Option<Shard>,
    /// The whole list, other shards' sources included.
    pub sources: Vec<String>,
}

/// The flags that can change a verdict. Results are mixed only if these agree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub profile: Option<String>,
    /// Sorted.
    pub skip: Vec<String>,
    pub case: Option<StageId>,
    pub strict: bool,
    pub base_image: String,
    pub memory_mib: u32,
}

/// One source on one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    pub source: &'a str,
    pub host: &'a str,
}

impl Definition {
    /// Those of its shard, in the list's order.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let sources = self.sources.iter().filter(|source| self.shard.is_none_or(|shard| shard.of(source) == shard));
        sources.flat_map(|source| self.hosts.iter().map(move |host| Cell { source, host }))
    }
}

impl Settings {
    /// Each flag that differs, with its value here and in `other`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let pairs = self.flags().into_iter().zip(other.flags());
        let differing = pairs.filter(|(ours, theirs)| ours != theirs);
        differing.map(|((flag, ours), (_, theirs))| difference(flag, ours, theirs)).collect()
    }

    /// Each flag with its value, if it is set.
    pub fn flags(&self) -> [(&'static str, Option<String>); 6] {
        let Self { profile, skip, case, strict, base_image, memory_mib } = self;
        [
            ("--profile", profile.clone()),
            ("--skip", (!skip.is_empty()).then(|| skip.join(","))),
            ("--case", case.map(|case| case.as_str().to_owned())),
            ("--strict", strict.then(|| "set".to_owned())),
            ("--base-image", Some(base_image.clone())),
            ("--memory", Some(memory_mib.to_string())),
        ]
    }
}

pub(super) fn difference(flag: &str, first: Option<String>, second: Option<String>) -> String {
    let [first, second] = [first, second].map(|value| value.unwrap_or_else(|| "unset".to_owned()));
    format!("{flag} is {first} there, and {second} here")
}

impl Cell<'_> {
    /// Its run directory, inside the survey's folder. The hash tells cells apart, and the rest is for people.
    pub fn run_directory(&self) -> String {
        let words = self.source.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let slug: String = words.flat_map(|word| word.chars().chain(['-'])).take(SLUG_CHARACTERS).collect();
        let hash = sha256(format!("{}\n{}", self.source, self.host));
        format!("runs/{slug}{hash:.16}")
    }
}
