//! Makes trials until one passes. Each failure is narrowed to its culprits, and each culprit gets a remedy.

use std::rc::Rc;

use super::Inquiry;
use super::setup::{Remedy, Setup, Slot};
use super::trial::Tried;
use crate::gateway::registry_problem;
use crate::lifecycle::checks::rehearsal::{Case, Lacks, excuse, newer_release};
use crate::lifecycle::driver::Driver;
use crate::lifecycle::driver::install::bring_in;
use crate::lifecycle::inputs::{Input, Packed};
use crate::lifecycle::narrowing::{Failure, LARGEST_SET, Narrowed, Step, narrow};
use crate::plugin::Source;
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};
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

struct Found {
    culprits: Vec<String>,
    /// It fails, and would not with any part less.
    smallest: Setup,
    failure: Failure,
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

    /// Why the failure may be the sandbox's and not the user's.
    async fn excuse(
        &mut self,
        driver: &mut Driver<'_>,
        found: &Found,
        settled: &Settled,
    ) -> Result<Option<String>, Diagnostic> {
        let (Found { culprits, smallest, failure }, profile) = (found, &self.plan.profile);
        let installed = smallest.plugins.iter().flat_map(|slot| &slot.installed).flat_map(|it| &it.left_out);
        let data = self.stock.data.iter().flat_map(|data| &data.left_out);
        let own = culprits.iter().filter_map(|name| profile.plugin(name));
        let paths = smallest.patches.iter().flat_map(|entry| &entry.paths).chain(installed).chain(data);
        let of_failed_row = [named_entries(smallest, failure), culprits.clone()].concat();
        let entries = || of_failed_row.iter().filter_map(|label| smallest.patch(label));
        let mut plugins = settled.left_out();
        plugins.retain(|name| settled.cases.iter().any(|case| case.excuses(name)));
        let lacks = Lacks {
            variables: profile.credentials.variables.union(&profile.credentials.keys).cloned().collect(),
            settings: entries().flat_map(|entry| &entry.variables).cloned().collect(),
            paths: paths.cloned().collect(),
            packages: own.flat_map(|plugin| plugin.development_packages()).collect(),
            plugins,
            has_server: entries().any(|entry| entry.starts_a_server()),
        };
        if let Some(reason) = excuse(failure, culprits, &lacks) {
            return Ok(Some(reason));
        }
        if profile.credentials.keys.is_empty() || failure.step < Step::Boot {
            return Ok(None);
        }
        let with_keys = Setup { has_made_up_keys: true, ..smallest.clone() };
        let still = self.fails(driver, &with_keys, failure.step, "the same with made-up keys").await?;
        Ok(still.is_none().then(|| "it lacks one of your keys".to_owned()))
    }

    /// A newer release comes first, then the release that is installed, and then doing without.
    async fn seek_remedy(
        &mut self,
        driver: &mut Driver<'_>,
        Found { culprits, smallest, failure }: &Found,
        tried: &mut Vec<String>,
        case: &mut Case,
    ) -> Result<Option<(String, Remedy)>, Diagnostic> {
        // Of several, the one that has changed gives way, or else the one that loads last.
        let mut slots: Vec<_> = culprits.iter().rev().filter_map(|name| smallest.slot(name)).collect();
        slots.sort_by_key(|slot| self.stock.changed.slot(&slot.name).is_none_or(|it| it.added.is_none()));
        for slot in &slots {
            let is_updated =
                self.stock.changed.slot(&slot.name).is_some_and(|it| it.added.is_some() && it.installed.is_some());
            let mut remedies = Vec::from_iter((is_updated && slot.added.is_some()).then_some(Remedy::Keep));
            if !tried.contains(&slot.name) {
                tried.push(slot.name.clone());
                remedies.splice(..0, self.fetch_newer(driver, slot).await?.map(Remedy::Update));
            }
            for remedy in remedies {
                let setup = smallest.clone().with(&slot.name, &remedy);
                let release =
                    format!("{}@{}", slot.name, setup.slot(&slot.name).and_then(Slot::version).unwrap_or_default());
                if self
                    .fails(driver, &setup, failure.step.max(Step::Boot), &format!("the same with {release}"))
                    .await?
                    .is_none()
                {
                    return Ok(Some((slot.name.clone(), remedy)));
                }
                case.notes.push(format!("it also fails with {release}"));
            }
        }
        Ok(match slots.first() {
            Some(slot) if slot.installed.is_none() => Some((slot.name.clone(), Remedy::DoNotAdd)),
            Some(slot) => Some((slot.name.clone(), Remedy::Remove)),
            None => culprits.last().map(|label| (label.clone(), Remedy::Delete)),
        })
    }

    /// A package of the same name in the registry may be a stranger's, unless this one came from there.
    async fn fetch_newer(&self, driver: &mut Driver<'_>, slot: &Slot) -> Result<Option<Rc<Packed>>, Diagnostic> {
        let Some(current) = slot.version().filter(|_| slot.is_published) else { return Ok(None) };
        let metadata = driver.gateway.npm_metadata(&slot.name, "latest").await;
        let metadata = metadata.map_err(|fault| registry_problem(&fault, Code::RegistryUnavailable))?;
        let Some(selector) = newer_release(&metadata, current, &driver.host.installed.version) else { return Ok(None) };
        let input = Input::new(String::new(), Source::Npm { name: slot.name.clone(), selector }, &[], &[])?;
        let fetched = input.fetch(driver.gateway).await?;
        Ok(Some(Rc::new(bring_in(driver, fetched, "newer", None).await?)))
    }

    pub(super) async fn fails(
        &mut self,
        driver: &mut Driver<'_>,
        setup: &Setup,
        last: Step,
        what: &str,
    ) -> Result<Option<Failure>, Diagnostic> {
        Ok(Box::pin(self.trial(driver, setup, last, what)).await?.examined.failure)
    }
}

/// The labels of the entries whose rows the failure is about. A host that gives up may call a row by its module.
fn named_entries(setup: &Setup, failure: &Failure) -> Vec<String> {
    let is_named = |name: &String| failure.fault.names(TopicKind::Row).any(|row| row == name);
    setup
        .patches
        .iter()
        .filter(|entry| entry.row.iter().chain(&entry.module).any(is_named))
        .map(|it| it.label())
        .collect()
}
