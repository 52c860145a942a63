//! The stages of a rehearsal. A user's profile is tried as it is, and then with a change.
//!
//! `stock` brings its packages in, `trial` builds and uses one `Setup` of them, `search` makes trials until one
//! passes, and `conclusion` says what came of that.

mod advice;
mod conclusion;
mod culprit;
mod search;
mod setup;
mod stock;
mod table;
mod trial;

use std::rc::Rc;

use self::search::Settled;
use self::stock::Stock;
use super::{Driver, machine, prepare, update};
use crate::dsh::{Capability, WEB_PROFILE};
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::checks::{self, Judgement};
use crate::lifecycle::inputs::Fetched;
use crate::lifecycle::plan::Rehearsal;
use crate::lifecycle::recorder::{Recorder, Stop};
use crate::scenario::Check;
use crate::support::diagnostic::{Code, Severity};
use crate::support::text::counted;

/// What the trials of one rehearsal share.
pub struct Inquiry<'a> {
    plan: &'a Rehearsal,
    stock: Stock,
    trials: u32,
    boots: u32,
}

/// Returns the sources that are added, and then those that are updated.
pub async fn resolve<'a>(attempt: Attempt<'a>, log: &Recorder<'_>, plan: &Rehearsal) -> Result<Vec<&'a Fetched>, Stop> {
    let profile = &plan.profile;
    prepare::name_profile(log, &profile.name, None);
    log.identity().environment.rehearsal = Some(Default::default());
    let mut sources = Vec::new();
    for input in &attempt.plan.inputs.companions {
        sources.push(input.fetch(attempt.gateway).await?);
    }
    plan.check_sources(&sources.iter().map(|source| source.manifest().name.as_str()).collect::<Vec<_>>())?;
    let patches = counted(profile.patches.len(), "patch line");
    log.summarise(format!("{} and {patches}", counted(profile.plugins.len(), "plugin")));
    Ok(sources)
}

/// The control is that of the profile's template, and the sandbox's profile has the user's name.
pub async fn open<'a>(attempt: Attempt<'a>, log: &'a Recorder<'a>, plan: &Rehearsal) -> Result<Driver<'a>, Stop> {
    let template = plan.profile.template();
    let with_browser = template == WEB_PROFILE && attempt.host.scenario.runs(Check::Browser);
    let mut driver = prepare::open(attempt, log, template, with_browser).await?;
    driver.bed.profile.clone_from(&plan.profile.name);
    let hosts = [&driver.host].into_iter().chain(&driver.new_host).map(|host| host.installed.version.as_str());
    log.summarise(format!("DSH {}", hosts.collect::<Vec<_>>().join(" and ")));
    Ok(driver)
}

impl<'a> Inquiry<'a> {
    pub async fn prepare(driver: &mut Driver<'_>, plan: &'a Rehearsal, sources: &[&Fetched]) -> Result<Self, Stop> {
        Ok(Self { plan, stock: Stock::gather(driver, plan, sources).await?, trials: 0, boots: 0 })
    }

    /// If a change follows, what is broken here is only a warning, since the change may mend it.
    pub async fn try_as_it_is(&mut self, driver: &mut Driver<'_>) -> Result<Settled, Stop> {
        self.check_host(driver)?;
        let before = self.settle(driver, self.stock.as_it_is.clone(), !self.plan.has_change).await?;
        if !self.plan.has_change {
            return Ok(self.record(driver, before, None).await);
        }
        let mut faults = Vec::new();
        for case in before.cases.iter().filter(|case| case.excuse.is_none()) {
            faults.push(conclusion::finding(driver, &before, case).await.after("before the change, "));
        }
        machine::excuse(driver, &faults).await.map_or(Ok(()), Err)?;
        driver.log.summarise(match faults.len() {
            0 => "as it is, nothing in the profile fails".to_owned(),
            count => format!("as it is, the profile has {}", counted(count, "fault")),
        });
        let fix = "see the table at the end, which says whether the change mends this";
        driver.log.report(faults.into_iter().map(|fault| fault.with_severity(Severity::Warning).with_fix(fix)));
        Ok(before)
    }

    pub async fn try_changed(&mut self, driver: &mut Driver<'_>, before: &Settled) -> Result<Settled, Stop> {
        if let Some(new_host) = driver.new_host.take() {
            let (log, template) = (driver.log, self.plan.profile.template());
            let bare = driver.controls.upgrade(&driver.host, &new_host, template, log.preparation()).await?;
            if let Some(cause) = bare.session_failure.as_ref().filter(|_| self.stock.data.is_none()) {
                let problem = Code::HostUpgradeSessions
                    .because("even with no plugin, the new DSH does not open a session of the old one")
                    .with_fix("pass --with-data to try your own sessions");
                log.report([problem.quoting(cause).with_severity(Severity::Warning)]);
            }
            self.stock.host_loses_sessions = bare.session_failure.is_some();
            driver.control = Rc::clone(&driver.controls.control(&new_host, template, log.preparation()).await?);
            prepare::disclose(log, &driver.control);
            update::move_to(driver, new_host).await?;
            self.check_host(driver)?;
        }
        let after = self.settle(driver, self.stock.changed.clone(), true).await?;
        Ok(self.record(driver, after, Some(before)).await)
    }

    /// Records each step that cannot be taken on this host. A trial leaves those out.
    fn check_host(&self, driver: &Driver<'_>) -> Result<(), Stop> {
        let (log, control, scenario) = (driver.log, &driver.control, driver.scenario);
        let rows = Judgement::unless_proved(control, "host.rows", "judging a boot", &[Capability::Rows]);
        log.record_all(rows.map(Judgement::required))?;
        driver.supports("host.fibers", "looking inside the rows", &[Capability::Fibers]);
        if scenario.runs(Check::Turn) {
            driver.supports("host.turn", "a turn", &[Capability::Turn, Capability::Sessions]);
        }
        if scenario.runs(Check::Browser) && control.profile == WEB_PROFILE {
            let has_ui = log.check(
                "host.ui",
                "the bare web UI loads",
                checks::browser::working_ui(control, Check::Browser).err(),
            );
            if has_ui {
                driver.supports("host.tour", "the tour of the web UI", &[Capability::PageFaults, Capability::Tour]);
            }
        }
        Ok(())
    }
}
