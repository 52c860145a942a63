//! The cells that are still to be tested, and when to give up on a host.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::tester::{Job, Tester};
use crate::report::StageId;
use crate::scenario::Dsh;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::survey::list::Entry;
use crate::survey::{Definition, Folder, Record};

/// A host that cannot be had would otherwise be tried once for every plugin.
const HOST_FAILURES_IN_A_ROW: u32 = 3;

#[derive(Default)]
pub struct Queue<'a> {
    waiting: VecDeque<Job<'a>>,
    /// Those that the machine disturbed, until they are put back. `None` after that.
    disturbed: Option<VecDeque<Job<'a>>>,
    host_failures: HashMap<String, u32>,
    /// Each host that was given up, with the result that decided it.
    pub given_up: BTreeMap<String, Record>,
}

impl<'a> Queue<'a> {
    /// Leaves out what the folder has an answer for. Second tries come last, so that they never hold up new work.
    pub fn plan(
        definition: &'a Definition,
        entries: &'a [Entry],
        hosts: &'a [Dsh],
        folder: &mut Folder,
        tester: &Tester<'_>,
    ) -> Result<Self, Diagnostic> {
        let entries: HashMap<_, _> = entries.iter().map(|entry| (entry.name.as_str(), entry)).collect();
        let (mut fresh, mut again) = (VecDeque::new(), VecDeque::new());
        for (cell, host) in definition.cells().zip(hosts.iter().cycle()) {
            let Some(entry) = entries.get(cell.source) else { continue };
            let job = Job { entry, host, cell };
            match folder.survey.get(cell)? {
                None => fresh.push_back(job),
                // A refusal costs nothing, and its cause may have gone.
                Some(record) if !record.is_answer() || record.run.is_none() => again.push_back(job),
                Some(_) if tester.interrupted.is_cancelled() => {}
                Some(record) if tester.local_digest(entry).is_some_and(|now| Some(now) != record.source_digest) => {
                    folder.forget(cell);
                    fresh.push_back(job);
                }
                Some(_) => {}
            }
        }
        fresh.append(&mut again);
        Ok(Self { waiting: fresh, disturbed: Some(VecDeque::new()), ..Self::default() })
    }

    pub fn remaining(&self) -> usize {
        self.waiting.len()
    }

    pub fn take(&mut self) -> Option<Job<'a>> {
        std::iter::from_fn(|| self.waiting.pop_front()).find(|job| !self.given_up.contains_key(job.cell.host))
    }

    /// Returns whether the job is to be tried once more, as the machine disturbed it.
    pub fn sets_aside(&mut self, job: Job<'a>, record: &Record) -> bool {
        self.disturbed.as_mut().filter(|_| record.was_disturbed()).map(|jobs| jobs.push_back(job)).is_some()
    }

    pub fn put_back_disturbed(&mut self) {
        self.waiting.extend(self.disturbed.take().into_iter().flatten());
    }

    pub fn note(&mut self, record: &Record) {
        let failures = self.host_failures.entry(record.host.clone()).or_default();
        // Only some plugins need Chromium.
        if record.lacks_host() && !record.has_error(Code::HostBrowser) {
            *failures += 1;
        } else if record.passed_stages.contains(&StageId::InstallDsh) {
            *failures = 0;
        }
        if *failures >= HOST_FAILURES_IN_A_ROW {
            self.given_up.entry(record.host.clone()).or_insert_with(|| record.clone());
        }
    }
}
