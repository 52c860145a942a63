//! What is tried with a culprit once it is found: whether the sandbox explains its fault, and what mends it.

use std::rc::Rc;

use super::Inquiry;
use super::search::{Found, Settled, named_entries};
use super::setup::{Remedy, Setup, Slot};
use crate::gateway::registry_problem;
use crate::lifecycle::checks::rehearsal::{Case, Lacks, excuse, newer_release};
use crate::lifecycle::driver::Driver;
use crate::lifecycle::driver::install::bring_in;
use crate::lifecycle::inputs::{Input, Packed};
use crate::lifecycle::narrowing::Step;
use crate::plugin::Source;
use crate::support::diagnostic::{Code, Diagnostic};

impl Inquiry<'_> {
    /// Why the failure may be the sandbox's and not the user's.
    pub(super) async fn excuse(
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
        let is_mended = self.mends(driver, found, &with_keys, "the same with made-up keys").await?;
        Ok(is_mended.then(|| "it lacks one of your keys".to_owned()))
    }

    /// Whether the fault is gone from a variant of the smallest setup. A line of a patch may then show one of its own.
    async fn mends(
        &mut self,
        driver: &mut Driver<'_>,
        found: &Found,
        setup: &Setup,
        what: &str,
    ) -> Result<bool, Diagnostic> {
        let failure = self.fails(driver, setup, found.failure.step.max(Step::Boot), what).await?;
        Ok(failure.is_none_or(|failure| {
            let entries = named_entries(setup, &failure);
            !entries.is_empty() && !entries.iter().chain(&failure.named).any(|part| found.culprits.contains(part))
        }))
    }

    /// A newer release comes first, then the release that is installed, and then doing without.
    pub(super) async fn seek_remedy(
        &mut self,
        driver: &mut Driver<'_>,
        found @ Found { culprits, smallest, .. }: &Found,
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
                if self.mends(driver, found, &setup, &format!("the same with {release}")).await? {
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
}
