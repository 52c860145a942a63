//! The stages of a rehearsal, in order.

use super::Sequence;
use crate::lifecycle::driver::Driver;
use crate::lifecycle::driver::rehearsal::{self, Inquiry};
use crate::lifecycle::plan::Rehearsal;
use crate::lifecycle::recorder::Stop;
use crate::report::StageId::{Boot, InstallDsh, Package, Recover, Resolve, Update};

impl<'a> Sequence<'a> {
    pub(super) async fn rehearse(&self, plan: &'a Rehearsal, slot: &mut Option<Driver<'a>>) -> Result<(), Stop> {
        let (attempt, log) = (self.attempt, self.log);
        let sources = self.first_stage(Resolve, rehearsal::resolve(attempt, log, plan)).await?;
        let open = async { Ok(slot.insert(Box::pin(rehearsal::open(attempt, log, plan)).await?)) };
        let driver = self.first_stage(InstallDsh, open).await?;
        let mut inquiry = self.stage(Package, driver, async |it| Inquiry::prepare(it, plan, &sources).await).await?;

        let before = self.stage(Boot, driver, async |it| inquiry.try_as_it_is(it).await).await?;
        let after = match plan.has_change {
            true => Some(self.stage(Update, driver, async |it| inquiry.try_changed(it, &before).await).await?),
            false => None,
        };
        self.stage(Recover, driver, async |it| inquiry.conclude(it, &before, after.as_ref()).await).await
    }
}
