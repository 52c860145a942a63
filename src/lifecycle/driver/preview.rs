//! Uses a new build in the home of an earlier install, which saves installing it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::behaviour::{self, Suite, TestOrigin};
use super::{Driver, exercise, install, register};
use crate::dsh::{DumpRow, Host, LiveHost, Preparation};
use crate::lifecycle::checks::Attribution;
use crate::lifecycle::control::{Control, Controls};
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::plan::selection;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages::{Registrations, copy};
use crate::plugin::Package;
use crate::report::evidence::Evidence;
use crate::sandbox::Sandbox;
use crate::scenario::{BootOutcome, Scenario, Test};
use crate::support::cache::Folder;
use crate::support::diagnostic::Diagnostic;

/// The plugin as a run has installed it, before its first boot.
#[derive(Clone)]
pub struct Installed {
    pub package: Arc<Package>,
    pub rows: Vec<DumpRow>,
    /// Where its build's dependencies are kept.
    pub dependencies: Option<Folder>,
    pub setting: Scenario,
    pub host: Rc<Host>,
    origin: TestOrigin,
    control: Rc<Control>,
    attribution: Attribution,
}

/// Sandboxes that a preview takes in the place of new ones, and puts back empty.
#[derive(Default)]
pub struct KeptSandboxes {
    pub for_build: Cell<Option<Sandbox>>,
    pub for_test: Cell<Option<Sandbox>>,
}

impl Installed {
    /// Leaves it for `--watch`, if that is what this run is for.
    pub(super) fn note(driver: &Driver<'_>, rows: &[DumpRow]) -> Option<()> {
        let reached = driver.reached.filter(|_| driver.is_subject && driver.new_host.is_none())?;
        reached.borrow_mut().installed = Some(Self {
            package: driver.installed.clone()?,
            rows: rows.to_vec(),
            dependencies: driver.kept_dependencies.clone(),
            setting: Self::setting_of(driver.scenario),
            origin: driver.test_origin.clone()?,
            host: Rc::clone(&driver.host),
            control: Rc::clone(&driver.control),
            attribution: driver.log.attribution().clone(),
        });
        Some(())
    }

    /// The scenario, less what has no bearing on the home and the sandbox.
    fn setting_of(scenario: &Scenario) -> Scenario {
        let Scenario { subject, profile, with, config, env, mcp, mocks, network, .. } = scenario.clone();
        let plain = Scenario::new(String::new(), String::new(), scenario.dsh.clone());
        Scenario { subject, profile, with, config, env, mcp, mocks, network, ..plain }
    }

    pub fn fits(&self, scenario: &Scenario) -> bool {
        // Without tests a preview makes the exercises, and those of an update need the old version's data.
        let has_work = scenario.chosen_tests().next().is_some() || !selection::has_update(scenario);
        let boots = scenario.expect.boot != BootOutcome::Failure;
        let has_browser = self.host.browser.is_some() || !scenario.chosen_tests().any(Test::uses_page);
        has_work && boots && has_browser && self.setting == Self::setting_of(scenario)
    }

    /// The scenario on the host and the profile of this install.
    pub fn pin(&self, scenario: &Scenario) -> Scenario {
        Scenario { profile: Some(self.control.profile.clone()), ..scenario.on(&self.host.installed.spec()) }
    }

    /// The same host in another backend.
    pub async fn find_host(&self, controls: &Controls, evidence: &Evidence) -> Result<Rc<Host>, Diagnostic> {
        let (dsh, preparation) = (self.host.installed.spec(), Preparation { evidence, announce: &|_| {} });
        controls.working_host(&dsh, self.host.browser.is_some(), &self.control.profile, preparation).await
    }

    /// Whether installing this build would do no more than put its files in place.
    pub fn can_take(&self, Packed { package, installable, .. }: &Packed) -> bool {
        package.installs_like(&self.package) && installable.siblings.is_empty()
    }
}

pub async fn replace_files(driver: &mut Driver<'_>, installed: &Installed, plugin: &Packed) -> Result<(), Stop> {
    let Installed { origin, control, attribution, .. } = installed;
    driver.control = Rc::clone(control);
    driver.log.attribution().clone_from(attribution);
    install::trace(driver, plugin);
    driver.bed.watches_files = false;
    driver.bed.replays.bind(&origin.config);
    origin.home.restore(&driver.bed).await?;
    copy::replace_package(&driver.bed, plugin).await?;
    if driver.has_tests() {
        let home = origin.home.clone().with_profiles_of(&driver.bed).await?;
        driver.test_origin = Some(TestOrigin { home, config: origin.config.clone() });
    }
    Ok(())
}

/// Returns whether any test has run.
pub async fn test(
    driver: &mut Driver<'_>,
    installed: &Installed,
    seen: Registrations,
    mut tests: Vec<usize>,
    kept: &Cell<Option<Sandbox>>,
) -> Result<bool, Stop> {
    let scenario = driver.scenario;
    tests.retain(|index| scenario.tests.get(*index).is_some_and(|it| behaviour::exclusion(scenario, it).is_none()));
    let suite = Suite::of(driver, &Registrations { rows: installed.rows.clone(), ..seen }).ok_or(Stop::Recorded)?;
    suite.run_until_failure(&tests, kept, |tested| behaviour::record_all(driver, vec![tested]).clear()).await?;
    Ok(!tests.is_empty())
}

pub async fn exercise(driver: &mut Driver<'_>, rows: &[DumpRow], live: &LiveHost) -> Result<(), Stop> {
    let seen = register::look_for_expected_names(driver, rows, live).await?;
    exercise::make_calls(driver, live, &seen).await.map(drop)
}
