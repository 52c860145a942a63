//! The stages of a preview, in order.

use super::Sequence;
use crate::lifecycle::driver::preview::{self, Installed};
use crate::lifecycle::driver::{Driver, install, prepare};
use crate::lifecycle::inputs::Sources;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages::{Registrations, copy};
use crate::plugin::Package;
use crate::report::StageId::{Boot, Exercise, InstallDsh, InstallPlugin, Package as Packing, Resolve};

/// The places of the tests to run on this tarball, or `None` if nothing is to be done with it.
pub type Choose<'a> = &'a dyn Fn(&Package) -> Option<Vec<usize>>;

impl<'a> Sequence<'a> {
    /// Returns whether the plugin was used. `seen` is what it registered last time.
    pub async fn preview(&self, installed: &Installed, seen: Option<Registrations>, choose: Choose<'_>) -> bool {
        let (attempt, log) = (self.attempt, self.log);
        let abilities = attempt.plan.backend.abilities();
        let resolve = prepare::resolve(log, &attempt.host.scenario, &attempt.plan.inputs, abilities, attempt.gateway);
        let Ok(sources) = self.first_stage(Resolve, resolve).await else { return false };
        let install_dsh = Box::pin(prepare::install_dsh(attempt, log, &sources));
        let Ok(mut driver) = self.first_stage(InstallDsh, install_dsh).await else { return false };

        let has_run = self.use_briefly(&mut driver, &sources, installed, seen, choose).await.unwrap_or(false);
        let is_fit = abilities.confines && !driver.is_abandoned && copy::empty(&driver.bed).await.unwrap_or(false);
        match attempt.kept.filter(|_| is_fit) {
            Some(kept) => kept.for_build.set(Some(driver.bed.sandbox)),
            None => drop(driver.destroy().await),
        }
        has_run
    }

    async fn use_briefly(
        &self,
        driver: &mut Driver<'a>,
        sources: &Sources<'_>,
        installed: &Installed,
        seen: Option<Registrations>,
        choose: Choose<'_>,
    ) -> Result<bool, Stop> {
        let plugin = self.stage(Packing, driver, async |it| install::package_subject(it, sources).await).await?;
        let Some(tests) = choose(&plugin.package).filter(|_| installed.can_take(&plugin)) else { return Ok(false) };
        self.stage(InstallPlugin, driver, async |it| preview::replace_files(it, installed, &plugin).await).await?;
        if let Some(kept) = self.attempt.kept.filter(|_| driver.has_tests()) {
            let seen = seen.unwrap_or_default();
            return self
                .stage(Exercise, driver, async |it| preview::test(it, installed, seen, tests, &kept.for_test).await)
                .await;
        }
        let Some(live) = self.stage(Boot, driver, async |it| install::boot(it, &installed.rows).await).await? else {
            return Ok(false);
        };
        self.stage(Exercise, driver, async |it| preview::exercise(it, &installed.rows, &live).await)
            .await
            .map(|()| true)
    }
}
