//! A survey's results, counted by verdict and by finding code.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use super::{Record, Survey};
use crate::report::output::wording::verdict_name;
use crate::support::diagnostic::{Code, Severity, Verdict};

/// Keeps the summary of a large survey short.
const SOURCES_NAMED: usize = 10;

pub struct Tally {
    /// In the survey's order.
    pub hosts: Vec<HostCount>,
    /// Errors first, and the commonest first.
    pub codes: Vec<CodeCount>,
}

#[derive(Default)]
pub struct HostCount {
    pub host: String,
    pub total: usize,
    pub untested: usize,
    /// The cells that resuming would try to answer.
    pub unanswered: usize,
    /// Of those that failed.
    pub only_leave_data: usize,
    /// By exit code.
    verdicts: BTreeMap<u8, usize>,
}

pub struct CodeCount {
    pub code: String,
    pub known: Option<Code>,
    pub severity: Severity,
    /// The sources that have it on any host.
    pub sources: usize,
    /// In the order of the hosts.
    pub by_host: Vec<usize>,
    /// The first few of them.
    pub named: Vec<String>,
    last_source: String,
}

impl HostCount {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.verdicts.get(&verdict.exit_code()).copied().unwrap_or(0)
    }

    pub fn broken(&self) -> usize {
        self.count(Verdict::Failed) - self.only_leave_data
    }

    /// Such as "3 passed" or "5 failed (3 broken, 2 only leaving data)".
    pub fn describe(&self, verdict: Verdict) -> String {
        let total = format!("{} {}", self.count(verdict), verdict_name(verdict));
        match self.only_leave_data {
            count @ 1.. if verdict == Verdict::Failed => {
                format!("{total} ({} broken, {count} only leaving data)", self.broken())
            }
            _ => total,
        }
    }

    fn add(&mut self, record: Option<&Record>) {
        self.only_leave_data += usize::from(record.is_some_and(Record::only_leaves_data));
        self.total += 1;
        self.unanswered += usize::from(!record.is_some_and(Record::is_answer));
        match record {
            Some(record) => *self.verdicts.entry(record.verdict.exit_code()).or_default() += 1,
            None => self.untested += 1,
        }
    }
}

impl CodeCount {
    /// A source's cells come together.
    fn add(&mut self, source: &str, host: usize) {
        self.by_host.get_mut(host).into_iter().for_each(|count| *count += 1);
        if self.last_source != source {
            source.clone_into(&mut self.last_source);
            self.sources += 1;
            self.named.extend((self.sources <= SOURCES_NAMED).then(|| source.to_owned()));
        }
    }
}

impl Tally {
    pub fn of(survey: &Survey) -> io::Result<Self> {
        let names = &survey.definition.hosts;
        let mut hosts: Vec<_> =
            names.iter().map(|host| HostCount { host: host.clone(), ..Default::default() }).collect();
        let mut codes = BTreeMap::new();
        for (row, host) in survey.rows().zip((0..names.len()).cycle()) {
            let (cell, record) = row?;
            hosts.get_mut(host).into_iter().for_each(|count| count.add(record.as_ref()));
            for note in record.into_iter().flat_map(|record| record.findings) {
                let count = codes.entry((note.code.clone(), note.severity)).or_insert_with(|| CodeCount {
                    known: note.known_code(),
                    code: note.code,
                    severity: note.severity,
                    sources: 0,
                    by_host: vec![0; names.len()],
                    named: Vec::new(),
                    last_source: String::new(),
                });
                count.add(cell.source, host);
            }
        }
        let mut codes: Vec<_> = codes.into_values().collect();
        codes.sort_by_key(|count| Reverse((count.severity, count.sources)));
        Ok(Self { hosts, codes })
    }

    pub fn sources(&self) -> usize {
        self.hosts.first().map_or(0, |host| host.total)
    }

    pub fn total(&self) -> usize {
        self.hosts.iter().map(|host| host.total).sum()
    }

    pub fn unanswered(&self) -> usize {
        self.hosts.iter().map(|host| host.unanswered).sum()
    }
}
