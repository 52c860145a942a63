//! What changed between two runs, host matrices or surveys.

mod judge;
mod load;
pub mod output;
mod pairing;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use load::Results;

use crate::report::{Assertion, StageId};
use crate::support::diagnostic::Verdict;
use crate::survey::Record;

/// One source on one host, on one side of the comparison.
pub struct Side {
    pub source: String,
    pub host: String,
    /// `None` if a survey has not got to it.
    pub record: Option<Record>,
    pub rigour: Rigour,
    /// They tell two errors of one code apart. A survey keeps only the codes.
    pub failed_assertions: Vec<(StageId, Assertion)>,
}

/// How hard a run looked.
#[derive(Clone, Default)]
pub struct Rigour {
    pub skipped_checks: Vec<String>,
    pub is_strict: bool,
    pub is_repeated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Regressed,
    Fixed,
    Same,
    Inconclusive,
}

pub struct Pair<'a> {
    pub before: Option<&'a Side>,
    pub after: Option<&'a Side>,
    pub change: Change,
    /// The cause of a regression, or why nothing can be concluded.
    pub reason: Option<String>,
    pub differences: Vec<Difference>,
}

/// A name in the inventory, or a finding code, that only one side has.
#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    pub change: Presence,
    /// Such as `tool` or `warning`.
    pub kind: &'static str,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Presence {
    Vanished,
    Appeared,
}

pub fn compare<'a>(before: &'a Results, after: &'a Results) -> Vec<Pair<'a>> {
    pairing::pair(before, after).into_iter().map(|(before, after)| judge::judge(before, after)).collect()
}

/// A comparison that concludes nothing is no pass.
pub fn verdict(pairs: &[Pair<'_>]) -> Verdict {
    if pairs.iter().any(|pair| pair.change == Change::Regressed) {
        Verdict::Failed
    } else if pairs.iter().all(|pair| pair.change == Change::Inconclusive) {
        Verdict::Unsupported
    } else {
        Verdict::Passed
    }
}
