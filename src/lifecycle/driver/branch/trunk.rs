//! What the branches of one stage share, and which of them run.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::join_all;

use super::{Driver, Kind};
use crate::dsh::{Dump, Habit, Host, WEB_PROFILE};
use crate::gateway::Gateway;
use crate::lifecycle::checks;
use crate::lifecycle::control::{Control, Controls};
use crate::lifecycle::plan::Attachments;
use crate::lifecycle::recorder::Recorder;
use crate::lifecycle::stages::copy::SavedHome;
use crate::lifecycle::stages::{Assembly, Registrations};
use crate::report::StageId;
use crate::sandbox::Sandbox;
use crate::scenario::{Check, Phase, Scenario};
use crate::support::diagnostic::Diagnostic;

/// The first of each pair can hand its host to the second, which saves a sandbox and a boot.
const PAIRS: [[Kind; 2]; 2] = [[Kind::Homes, Kind::Crash], [Kind::Conversation, Kind::Calls]];

/// What every branch starts from.
pub struct Origin {
    pub home: SavedHome,
    /// The output of `--dump-config`.
    pub(super) config: String,
    dump: Dump,
    /// What the page has fetched from the host.
    pub fetched: Vec<String>,
}

/// It borrows nothing from the driver, so the lifecycle can go on while the branches run.
pub struct Trunk<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) attachments: &'a Attachments,
    pub(super) log: &'a Recorder<'a>,
    pub(super) controls: &'a Controls,
    pub(super) gateway: &'a Gateway,
    pub(super) host: Rc<Host>,
    pub(super) control: Rc<Control>,
    pub(super) habits: &'a [Habit],
    pub(super) jobs: usize,
    pub(super) profile: String,
    pub(super) stage: StageId,
    pub(super) side: Phase,
    pub(super) origin: Origin,
    pub(super) opened: RefCell<Vec<Sandbox>>,
    pub(super) package: String,
    pub seen: Registrations,
    /// The tools and commands that have succeeded in an exercise.
    pub(super) working: BTreeSet<String>,
}

impl Origin {
    pub async fn save(driver: &Driver<'_>, Assembly { ran, dump }: &Assembly) -> Result<Self, Diagnostic> {
        let home = SavedHome::of(&driver.bed).await?;
        Ok(Self { home, config: ran.stdout.clone(), dump: dump.clone(), fetched: Vec::new() })
    }
}

/// Starts sandboxes for the usual branches, while an install leaves a processor idle. One that fails is tried again later.
pub fn open_early<'a>(driver: &Driver<'a>) -> impl Future<Output = Vec<Sandbox>> + use<'a> {
    let Driver { controls, gateway, log, branch_jobs, .. } = *driver;
    // An upgrade changes the host first.
    let is_worthwhile = driver.has_branches() && branch_jobs > 1 && driver.new_host.is_none();
    let usual =
        [Check::Crash, Check::Prompt, Check::Headless].into_iter().filter(|it| is_worthwhile && driver.runs(*it));
    let (count, host) = (usual.count().min(branch_jobs), Rc::clone(&driver.host));
    async move {
        let opening = (0..count).map(|_| controls.hosts.open(&host, gateway, log.evidence));
        join_all(opening).await.into_iter().flatten().collect()
    }
}

impl<'a> Trunk<'a> {
    /// `None` if the attempt has no branches.
    pub fn of(driver: &mut Driver<'a>, package: &str, seen: &Registrations) -> Option<Self> {
        Some(Self {
            origin: driver.origin.take()?,
            opened: std::mem::take(&mut driver.opened).into(),
            scenario: driver.scenario,
            attachments: driver.attachments,
            log: driver.log,
            controls: driver.controls,
            gateway: driver.gateway,
            host: Rc::clone(&driver.host),
            control: Rc::clone(&driver.control),
            habits: driver.habits,
            jobs: driver.branch_jobs,
            profile: driver.bed.profile.clone(),
            stage: driver.bed.stage(),
            side: driver.side(),
            package: package.to_owned(),
            seen: seen.clone(),
            working: driver.outcomes.keys().filter(|name| driver.has_worked(name)).cloned().collect(),
        })
    }

    pub(super) fn runs(&self, check: Check) -> bool {
        self.scenario.runs(check)
    }

    /// Each list is the work of one sandbox. The slowest come first.
    pub(super) fn plan(&self) -> Vec<Vec<Kind>> {
        let alone = [Kind::Presets, Kind::Headless, Kind::Patches].map(|kind| vec![kind]);
        let mut lists: Vec<_> = PAIRS.map(Vec::from).into_iter().chain(alone).collect();
        lists.iter_mut().for_each(|kinds| kinds.retain(|kind| self.wants(*kind)));
        lists.retain(|kinds| !kinds.is_empty());
        lists
    }

    fn wants(&self, kind: Kind) -> bool {
        let (added, runs, is_web) = (&self.seen.added, |check| self.runs(check), self.profile == WEB_PROFILE);
        match kind {
            Kind::Conversation => [Check::Prompt, Check::Idle, Check::History, Check::Routes].into_iter().any(runs),
            Kind::Calls => {
                let can_be_called = !added.tools.is_empty() || !added.commands.is_empty();
                runs(Check::Calls) && can_be_called || runs(Check::Routes) && !added.routes.is_empty()
            }
            Kind::Crash => runs(Check::Crash),
            Kind::Presets => {
                let has_braces = checks::prompt::has_braces(self.seen.offer.tools_added_to(&self.control.offer));
                runs(Check::Prompt) && has_braces && !is_web && self.scenario.profile.is_none()
            }
            // A plugin that only adds to the web UI is not installed anywhere else.
            Kind::Headless => runs(Check::Headless) && !(is_web && added.tools.is_empty()),
            Kind::Homes => runs(Check::Homes),
            // With the host's rows as they were and its own off, the plugin is not there at all.
            Kind::Patches => runs(Check::Patches) && self.origin.dump.changes_to(&self.control.dump).next().is_some(),
        }
    }
}
