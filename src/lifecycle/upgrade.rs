//! The host that a run upgrades to, and the control of that upgrade, made once for all attempts.

use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::Mutex;

use super::attempt::Attempt;
use crate::finding::Problem;
use crate::host::{Control, Host, UpgradeControl};

pub struct Upgrade {
    pub host: Host,
    /// Its failure is for the `update` stage to report.
    pub control: Result<UpgradeControl, Problem>,
}

/// By profile.
#[derive(Default)]
pub struct Upgrades(Mutex<HashMap<String, Result<Rc<Upgrade>, Problem>>>);

impl Attempt<'_> {
    /// `old_control` is that of the old host, on the profile in use.
    pub(super) async fn upgrade(&self, old: &Host, old_control: &Control) -> Result<Rc<Upgrade>, Problem> {
        let (mut known, profile) = (self.run.upgrades.0.lock().await, &old_control.profile);
        if let Some(outcome) = known.get(profile) {
            return outcome.clone().map_err(|problem| self.with_own_evidence(problem));
        }
        let announce = |text: &str| self.log.announce(text);
        let (hosts, preparation) = (self.run.hosts().await?, self.preparation(&announce));
        let outcome = match hosts.working_host(&self.scenario.dsh, old.has_browser, profile, &preparation).await {
            Ok((host, fresh)) => {
                let control = hosts.upgrade_control((old, old_control), (&host, &fresh), &preparation).await;
                Ok(Rc::new(Upgrade { host, control }))
            }
            Err(problem) => Err(problem),
        };
        known.insert(profile.clone(), outcome.clone());
        outcome
    }

    /// The logs of shared work are in the folder of the attempt that did it.
    pub(super) fn with_own_evidence(&self, mut problem: Problem) -> Problem {
        let own = self.evidence.files();
        problem.evidence.retain(|path| own.contains(path));
        problem
    }
}
