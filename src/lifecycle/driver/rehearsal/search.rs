//! Makes trials until one passes. Each failure is narrowed to its culprits, and each culprit gets a remedy.

use super::Inquiry;
use super::setup::{Remedy, Setup};
use super::trial::Tried;
use crate::lifecycle::checks::rehearsal::Case;
use crate::lifecycle::driver::Driver;
use crate::lifecycle::narrowing::{Failure, LARGEST_SET, Narrowed, Step, narrow};
use crate::support::diagnostic::{Diagnostic, TopicKind};
use crate::support::text::list;

/// What came of one side of the change.
pub struct Settled {
    pub asked: Setup,
    pub cases: Vec<Case>,
    /// At most one for each plugin or entry.
    pub remedies: Vec<(String, Remedy)>,
    /// The trial that passed with all of them. `None` if the search gave up.
    pub passing: Option<Tried>,
    /// The plugins whose other releases have been tried.
    tried: Vec<String>,
}

pub(super) struct Found {
    pub culprits: Vec<String>,
    /// It fails, and would not with any part less.
    pub smallest: Setup,
    pub failure: Failure,
}

impl Settled {
    /// With every remedy, but for that of `except`.
    pub fn setup(&self, except: Option<&str>) -> Setup {
        let remedies = self.remedies.iter().filter(|(part, _)| Some(part.as_str()) != except);
        remedies.fold(self.asked.clone(), |setup, (part, remedy)| setup.with(part, remedy))
    }

    /// The first that this plugin or entry has a part in.
    pub fn case_of(&self, part: &str) -> Option<&Case> {
        self.cases.iter().find(|case| case.culprits.iter().any(|culprit| culprit == part))
    }

    pub fn remedy(&self, part: &str) -> Option<&Remedy> {
        self.remedies.iter().find(|(known, _)| known == part).map(|(_, remedy)| remedy)
    }

    /// The plugins that the search has gone on without.
    pub fn left_out(&self) -> Vec<String> {
        let mut names = self.asked.names();
        names.retain(|name| matches!(self.remedy(name), Some(Remedy::LeaveOut)));
        names
    }
}

impl Inquiry<'_> {
    /// Without `seeks_remedies`, each culprit is only left out.
    pub(super) async fn settle(
        &mut self,
        driver: &mut Driver<'_>,
        asked: Setup,
        seeks_remedies: bool,
    ) -> Result<Settled, Diagnostic> {
        let mut settled = Settled { asked, cases: Vec::new(), remedies: Vec::new(), passing: None, tried: Vec::new() };
        let mut unexplained = None;
        loop {
            let setup = settled.setup(None);
            let what = if settled.remedies.is_empty() { "the whole profile" } else { "the whole profile again" };
            let tried = self.trial(driver, &setup, Step::Restart, what).await?;
            let Some(failure) = tried.examined.failure.clone() else {
                settled.cases.extend(unexplained.map(Case::flaky));
                return Ok(Settled { passing: Some(tried), ..settled });
            };
            if failure.step == Step::Change && !failure.named.iter().any(|name| setup.names().contains(name)) {
                // It is a removal that fails, and there is nothing left to try in its place.
                settled.cases.push(Case::new(failure.named, failure.fault, None));
                return Ok(settled);
            }
            let Some(found) = Box::pin(self.find(driver, &setup, &failure)).await? else {
                if unexplained.replace(failure.fault.clone()).is_some() {
                    settled.cases.push(Case::unexplained(failure.fault));
                    return Ok(settled);
                }
                continue;
            };
            unexplained = None;
            let excuse = self.excuse(driver, &found, &settled).await?;
            let mut case = Case::new(found.culprits.clone(), found.failure.fault.clone(), excuse);
            let remedy = match found.culprits.last() {
                Some(part) if case.excuse.is_some() || !seeks_remedies => Some((part.clone(), Remedy::LeaveOut)),
                Some(_) => Box::pin(self.seek_remedy(driver, &found, &mut settled.tried, &mut case)).await?,
                None => None,
            };
            // A newer release may fail at a later step, but the user's own fault is the first.
            match settled.cases.iter_mut().find(|known| known.culprits == case.culprits) {
                Some(known) => known.notes.push("what was tried in its place fails too".to_owned()),
                None => settled.cases.push(case),
            }
            let Some((part, remedy)) = remedy else { return Ok(settled) };
            if matches!(remedy, Remedy::Remove | Remedy::DoNotAdd) {
                let rows = setup.patches.iter().filter(|entry| entry.loads(&part));
                settled.remedies.extend(rows.map(|entry| (entry.label(), Remedy::Delete)));
            }
            settled.remedies.retain(|(known, _)| *known != part);
            settled.remedies.push((part, remedy));
        }
    }

    /// The plugins are narrowed first, with all the patches, since a plugin may not start without its settings.
    async fn find(
        &mut self,
        driver: &mut Driver<'_>,
        setup: &Setup,
        whole: &Failure,
    ) -> Result<Option<Found>, Diagnostic> {
        let has_more = !setup.patches.is_empty() || self.stock.data.is_some() || whole.step == Step::Rebuild;
        let mut with_plugins = async |names: &[String]| {
            let what = match names.len() {
                0 => "no plugin".to_owned(),
                1..=LARGEST_SET => format!("only {}", list(names)),
                count => format!("only {count} of the plugins"),
            };
            self.fails(driver, &setup.only(names), whole.step, &what).await
        };
        let points_at_patch = whole.named.is_empty() && !named_entries(setup, whole).is_empty();
        let narrowed = match if points_at_patch { with_plugins(&[]).await? } else { None } {
            Some(failure) => Some(Narrowed { culprits: Vec::new(), set: Vec::new(), failure }),
            None => narrow(&setup.names(), whole, has_more, with_plugins).await?,
        };
        let Some(Narrowed { culprits, set, failure }) = narrowed else { return Ok(None) };
        let smallest = setup.only(&set);
        if smallest.patches.is_empty()
            || failure.step < Step::Assemble
            || self.fails(driver, &smallest.only_patches(&[]), whole.step, "the same with no patch").await?.is_some()
        {
            return Ok(Some(Found { culprits, smallest, failure }));
        }
        let labels: Vec<_> = smallest.patches.iter().map(|entry| entry.label()).collect();
        let failure = Failure { named: named_entries(&smallest, &failure), ..failure };
        let with_entries = async |labels: &[String]| {
            self.fails(driver, &smallest.only_patches(labels), whole.step, &format!("only the {}", list(labels))).await
        };
        let narrowed = narrow(&labels, &failure, false, with_entries).await?;
        Ok(narrowed.map(|it| Found {
            smallest: smallest.only_patches(&it.set),
            culprits: it.culprits,
            failure: it.failure,
        }))
    }
}

/// The labels of the entries whose rows the failure is about. A host that gives up may call a row by its module.
pub(super) fn named_entries(setup: &Setup, failure: &Failure) -> Vec<String> {
    let is_named = |name: &String| failure.fault.names(TopicKind::Row).any(|row| row == name);
    setup
        .patches
        .iter()
        .filter(|entry| entry.row.iter().chain(&entry.module).any(is_named))
        .map(|it| it.label())
        .collect()
}
