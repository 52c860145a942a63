//! Turns what a rehearsal has found into findings, a table and the commands of the remedy.

use std::rc::Rc;
use std::sync::Arc;

use super::Inquiry;
use super::search::Settled;
use super::setup::{Remedy, Slot};
use super::trial::exemption;
use crate::lifecycle::checks::location::trace;
use crate::lifecycle::checks::rehearsal::{Case, unopened_sessions};
use crate::lifecycle::driver::Driver;
use crate::lifecycle::inputs::{Fetched, Input};
use crate::lifecycle::narrowing::Step;
use crate::lifecycle::recorder::Stop;
use crate::plugin::SourceMaps;
use crate::report::{Exemption, Part, PartKind, Rehearsed, Standing, State};
use crate::support::diagnostic::{Code, Diagnostic, Location, Severity};
use crate::support::text::{counted, inline, list, shell_command};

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

        let order = last.asked.plugins.iter().map(|slot| slot.name.clone());
        let order = order.chain(last.asked.patches.iter().map(|entry| entry.label()));
        let mut remedy: Vec<_> = order.flat_map(|part| self.commands(last, &part)).collect();
        let home = &self.plan.profile.home;
        if home.is_elsewhere && remedy.iter().any(|line| !line.starts_with('#')) {
            remedy.insert(0, format!("export DSH_HOME={}", shell_command(&[home.folder.display().to_string()])));
        }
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

    fn part(&self, name: &str, kind: PartKind, before: &Settled, last: &Settled) -> Part {
        let case = last.case_of(name).or(before.case_of(name));
        let remedies = last.case_of(name).into_iter().flat_map(|case| &case.culprits);
        let remedies: Vec<_> = remedies.filter_map(|part| self.describe(last, part, part == name)).collect();
        Part {
            name: name.to_owned(),
            kind,
            before: self.standing(before, name),
            after: self.standing(last, name),
            cause: case.map(|case| case.cause_for(name)),
            remedy: (!remedies.is_empty()).then(|| remedies.join(", and ")),
            exemption: None,
        }
    }

    fn standing(&self, settled: &Settled, name: &str) -> Standing {
        let (slot, profile) = (settled.asked.slot(name), &self.plan.profile);
        let version = slot.and_then(Slot::version).map(str::to_owned);
        let is_loaded = || {
            slot.is_none_or(|slot| slot.added.is_some())
                || profile.bundles.iter().any(|bundle| bundle == name)
                || settled.asked.patches.iter().any(|entry| entry.loads(name))
        };
        let state = match (settled.case_of(name), &settled.passing) {
            _ if version.is_none() && settled.asked.patch(name).is_none() => State::Absent,
            (Some(case), _) if case.excuse.is_none() => State::Broken,
            (Some(_), _) | (None, None) => State::NotJudged,
            (None, Some(tried)) if !is_loaded() || tried.examined.idle.iter().any(|idle| idle == name) => State::Off,
            (None, Some(_)) => State::Works,
        };
        Standing { state, version }
    }

    fn sessions(&self, before: &Settled, after: Option<&Settled>) -> Option<Part> {
        let data = self.stock.data.as_ref()?;
        let standing = |settled: &Settled| {
            let state = match self.session_fault(settled, None) {
                _ if data.sessions.is_empty() => State::Absent,
                None if settled.passing.is_some() => State::Works,
                Some(fault) if fault.code != Code::ProfileNotJudged => State::Broken,
                _ => State::NotJudged,
            };
            Standing { state, version: None }
        };
        let last = after.unwrap_or(before);
        let fault = self.session_fault(last, None).or_else(|| self.session_fault(before, None));
        let (name, cause) = (counted(data.sessions.len(), "stored session"), fault.map(|it| it.headline().to_owned()));
        let (before, after) = (standing(before), standing(last));
        Some(Part { name, kind: PartKind::Sessions, before, after, cause, remedy: None, exemption: None })
    }

    fn session_fault(&self, settled: &Settled, before: Option<&Settled>) -> Option<Diagnostic> {
        let unopened = |settled: &'_ Settled| settled.passing.as_ref().map(|tried| tried.examined.unopened.clone());
        let is_hosts = before.is_some() && self.stock.host_loses_sessions;
        unopened_sessions(&unopened(settled)?, before.and_then(unopened).as_deref(), &settled.left_out(), is_hosts)
    }

    /// What was done about a part, in a few words. `is_own_row` spares its name.
    fn describe(&self, settled: &Settled, part: &str, is_own_row: bool) -> Option<String> {
        let it = if is_own_row { "it" } else { part };
        Some(match settled.remedy(part)? {
            Remedy::Update(newer) => format!("update {it} to {}", newer.id().version),
            Remedy::Keep => format!("keep {it} at {}", settled.asked.slot(part)?.installed.as_ref()?.version),
            Remedy::DoNotAdd => format!("do not add {it}"),
            Remedy::Remove => format!("remove {it}"),
            Remedy::Delete if is_own_row => "delete it".to_owned(),
            Remedy::Delete => format!("delete the {part}"),
            Remedy::LeaveOut => return None,
        })
    }

    /// Lines for a shell. What no command can do is a comment.
    fn commands(&self, settled: &Settled, part: &str) -> Vec<String> {
        let line = match (settled.remedy(part), settled.asked.patch(part)) {
            (Some(Remedy::Update(newer)), _) => self.dsh_plugin(["add", &newer.id().to_string(), "--save-exact"]),
            (Some(Remedy::Remove), _) => self.dsh_plugin(["remove", part]),
            (Some(Remedy::Delete), Some(entry)) => {
                let place = format!("line {} of {}", entry.line, entry.file.display());
                format!("# delete the entry that starts on {}; an empty list must stay as []", inline(&place))
            }
            _ => return Vec::from_iter(self.describe(settled, part, false).map(|words| format!("# {words}"))),
        };
        let approvals = settled.passing.iter().flat_map(|tried| &tried.approvals).filter(|(name, _)| name == part);
        [line].into_iter().chain(approvals.map(|(_, packages)| format!("# {}", self.approval(packages)))).collect()
    }

    fn advice(&self, settled: &Settled, case: &Case) -> Option<String> {
        let lines = case.culprits.iter().flat_map(|part| self.commands(settled, part));
        let lines: Vec<_> =
            lines.map(|line| line.strip_prefix("# ").map_or(format!("run `{line}`"), str::to_owned)).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn approval(&self, packages: &[String]) -> String {
        let command = self.dsh_plugin(["approve-builds"].into_iter().chain(packages.iter().map(String::as_str)));
        format!("when pnpm refuses its build scripts, run `{command}` and add it again")
    }

    fn dsh_plugin(&self, arguments: impl IntoIterator<Item = impl Into<String>>) -> String {
        let start = ["dsh", "plugin", "--profile", &self.plan.profile.name].map(str::to_owned);
        shell_command(&start.into_iter().chain(arguments.into_iter().map(Into::into)).collect::<Vec<_>>())
    }

    fn change(&self, driver: &Driver<'_>) -> Vec<String> {
        let upgrade =
            driver.scenario.old_host().map(|old| format!("go from DSH {old} to {}", driver.host.installed.spec()));
        let of_plugins = self.stock.changed.plugins.iter().filter_map(|slot| match (&slot.installed, &slot.added) {
            _ if slot.is_removed => Some(format!("remove {}", slot.name)),
            (None, Some(added)) => Some(format!("add {}", added.id())),
            (Some(_), Some(added)) => Some(format!("update {} to {}", slot.name, added.id().version)),
            (_, None) => None,
        });
        upgrade.into_iter().chain(of_plugins).collect()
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
