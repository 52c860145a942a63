//! Turns what a rehearsal has found into findings, and into its part of the report.

use std::rc::Rc;
use std::sync::Arc;

use super::Inquiry;
use super::search::Settled;
use super::setup::Slot;
use super::trial::exemption;
use crate::lifecycle::checks::location::trace;
use crate::lifecycle::checks::rehearsal::Case;
use crate::lifecycle::driver::Driver;
use crate::lifecycle::inputs::{Fetched, Input};
use crate::lifecycle::narrowing::Step;
use crate::lifecycle::recorder::Stop;
use crate::plugin::SourceMaps;
use crate::report::{Exemption, Part, PartKind, Rehearsed, State};
use crate::support::diagnostic::{Code, Diagnostic, Location, Severity};
use crate::support::text::{counted, list};

impl Inquiry<'_> {
    /// For the side that decides the verdict. `before` is the other, if there is a change.
    pub(super) async fn record(&self, driver: &Driver<'_>, settled: Settled, before: Option<&Settled>) -> Settled {
        let log = driver.log;
        for case in &settled.cases {
            let mut finding = finding(driver, &settled, case).await;
            if case.excuse.is_none() {
                let was_broken = before.map(|before| before.cases.iter().any(|earlier| earlier.is_like(case)));
                finding = finding.after(match was_broken {
                    Some(true) => "already broken: ",
                    Some(false) => "broken by the change: ",
                    None => "",
                });
                finding.fix = self.advice(&settled, case).unwrap_or(finding.fix);
            }
            log.check(&format!("profile.{}", case.id()), "", [finding]);
        }
        if let Some(passing) = &settled.passing {
            for name in settled.asked.names().iter().filter(|name| settled.case_of(name).is_none()) {
                log.check(&format!("profile.{name}"), format!("nothing fails because of {name}"), []);
            }
            log.report(passing.approvals.iter().map(|(name, packages)| {
                let problem = format!("adding {name} needs your approval of the build scripts of {}", list(packages));
                Code::InstallNeedsApproval
                    .because(problem)
                    .with_fix(self.approval(packages))
                    .with_severity(Severity::Warning)
            }));
        }
        if let Some(data) = self.stock.data.as_ref().filter(|_| settled.passing.is_some()) {
            let passed = format!("{} open", counted(data.sessions.len(), "stored session"));
            log.check("profile.sessions", passed, self.session_fault(&settled, before));
        }
        log.summarise(if before.is_some() { "with the change, the profile works" } else { "the profile works" });
        settled
    }

    /// Tries the exemptions, and puts the table in the report.
    pub async fn conclude(
        &mut self,
        driver: &mut Driver<'_>,
        before: &Settled,
        after: Option<&Settled>,
    ) -> Result<(), Stop> {
        let last = after.unwrap_or(before);
        let mut parts = Vec::new();
        for slot in &last.asked.plugins {
            let exemption = self.try_exempted(driver, last, slot).await?;
            parts.push(Part { exemption, ..self.part(&slot.name, PartKind::Plugin, before, last) });
        }
        let labels = last.asked.patches.iter().map(|entry| entry.label());
        let culprits = labels.filter(|label| before.case_of(label).or(last.case_of(label)).is_some());
        parts.extend(culprits.map(|label| self.part(&label, PartKind::Patch, before, last)));
        parts.extend(self.sessions(before, after));

        let remedy = self.script(last);
        let remedy_passed = !remedy.is_empty() && last.passing.is_some();
        driver.log.summarise(match (remedy_passed, &last.passing) {
            (true, _) => "the profile passes with the remedy",
            (false, Some(_)) if !parts.iter().any(|it| it.after.state == State::Broken) => "there is nothing to remedy",
            (false, _) => "no remedy was found",
        });
        let (change, boots) = (self.change(driver), self.boots);
        driver.log.identity().environment.rehearsal = Some(Rehearsed { change, parts, remedy, remedy_passed, boots });
        Ok(())
    }

    /// `None` unless the host refuses the plugin for its declared range alone.
    async fn try_exempted(
        &mut self,
        driver: &mut Driver<'_>,
        settled: &Settled,
        slot: &Slot,
    ) -> Result<Option<Exemption>, Diagnostic> {
        let is_refused = settled.case_of(&slot.name).is_some_and(|case| case.fault.code == Code::InstallIncompatible);
        if !is_refused || settled.passing.is_none() {
            return Ok(None);
        }
        let mut setup = settled.setup(Some(&slot.name));
        setup.plugins.iter_mut().for_each(|own| own.is_exempted = own.name == slot.name);
        let failure = self
            .fails(driver, &setup, Step::Restart, &format!("the whole profile, with {} exempted", slot.name))
            .await?;
        let command = self.dsh_plugin(exemption(slot, &driver.host.installed.version));
        Ok(Some(Exemption { command, failure: failure.map(|failure| failure.fault.headline().to_owned()) }))
    }
}

/// With the line at fault. Its place counts from the profile's folder.
pub(super) async fn finding(driver: &Driver<'_>, settled: &Settled, case: &Case) -> Diagnostic {
    let mut finding = case.finding();
    let ([culprit], None) = (case.culprits.as_slice(), &case.excuse) else { return finding };
    finding.details.location = settled.asked.patch(culprit).map(|entry| entry.location());
    let Some(maps) = source_maps(driver, settled.asked.slot(culprit)).await else { return finding };
    trace(&mut finding, Some(&maps));
    let details = &mut *finding.details;
    details.location = details.location.take().map(|place| {
        let text = maps.text(&place.file).unwrap_or_default();
        place.with_frame(&text, |line| driver.log.evidence.clean(line))
    });
    for Location { file, .. } in details.location.iter_mut().chain(&mut details.source_stack) {
        *file = format!("node_modules/{culprit}/{file}");
    }
    finding
}

/// Without them a finding only lacks its line.
async fn source_maps(driver: &Driver<'_>, slot: Option<&Slot>) -> Option<Rc<SourceMaps>> {
    if let Some(added) = &slot?.added {
        return Some(Rc::clone(&added.maps));
    }
    let input = Input::new(String::new(), slot?.installed.as_ref()?.source.clone(), &[], &[]).ok()?;
    match input.fetch(driver.gateway).await.ok()? {
        Fetched::Npm { package, .. } | Fetched::Tarball { package, .. } => {
            Some(Rc::new(SourceMaps::new(Arc::clone(package), None)))
        }
        Fetched::Project(_) | Fetched::Git { .. } => None,
    }
}
