//! Checks that would disturb the lifecycle. Each branch runs in a sandbox of its own, on a copy of the home as it was
//! installed, so nothing that it writes, starts or tries to reach is seen by the observers.
//!
//! A branch that finds something runs again without the plugin. That is its control. The calls have none, since
//! without the plugin there is nothing to call.

mod calls;
mod conversation;
mod starts;
mod trunk;

use std::cell::Cell;
use std::rc::Rc;

use futures_util::StreamExt;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Semaphore;

pub use self::trunk::{Origin, Trunk, open_early};
use super::starter::Starter;
use super::{Driver, agent_killed, machine, prepare};
use crate::dsh::{Capability, Habit, LiveHost};
use crate::lifecycle::checks::{self, Criteria, Judgement, Rule};
use crate::lifecycle::control::Control;
use crate::lifecycle::scheduler::side_by_side;
use crate::lifecycle::stages::copy;
use crate::lifecycle::stages::prompt::Speaker;
use crate::lifecycle::testbed::Testbed;
use crate::scenario::Check;
use crate::support::diagnostic::Diagnostic;

/// Branches share the processors, so each boot gets this many times the scenario's limit.
pub const PATIENCE: u64 = 2;

/// In the order of the report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum Kind {
    /// `prompt`, `idle`, `history`, and the servers of `routes`.
    Conversation,
    /// `routes`, `calls`, and `history` after them.
    Calls,
    Crash,
    /// The part of `prompt` that needs the web profile's presets, for a plugin on another profile.
    Presets,
    Headless,
    Homes,
    Patches,
}

struct Branch<'a> {
    trunk: &'a Trunk<'a>,
    bed: Testbed,
    control: Rc<Control>,
    has_plugin: bool,
    /// A host that one kind has finished with, and that the next takes in place of its first boot.
    spare: Cell<Option<Box<LiveHost>>>,
}

#[derive(Default)]
struct Found {
    judgements: Vec<Judgement>,
    /// Of each tool and command that was called.
    outcomes: Vec<(String, Result<(), String>)>,
    routes_requested: usize,
}

impl Found {
    fn problems(&self) -> impl Iterator<Item = &Diagnostic> {
        self.judgements.iter().flat_map(|it| &it.diagnostics)
    }
}

/// What all the branches have found. Nothing of it is recorded yet.
pub struct Harvest(Vec<(Kind, Result<Found, Diagnostic>)>);

impl Harvest {
    pub fn record(mut self, driver: &mut Driver<'_>) -> Result<(), Diagnostic> {
        self.0.sort_by_key(|(kind, _)| *kind);
        let mut reported = Vec::new();
        for (_, result) in self.0 {
            let Found { judgements, outcomes, routes_requested } = result?;
            let earlier = reported.len();
            for mut judgement in judgements {
                // Branches meet the same fault, and the first tells of it.
                judgement
                    .diagnostics
                    .retain(|problem| !reported.iter().take(earlier).any(|code| *code == problem.code));
                reported.extend(judgement.diagnostics.iter().map(|problem| problem.code));
                driver.log.record(judgement);
            }
            outcomes.into_iter().for_each(|(name, outcome)| driver.note_call(&name, outcome));
            if routes_requested > 0 {
                driver.usage().routes.used = routes_requested;
            }
        }
        Ok(())
    }
}

impl Trunk<'_> {
    /// Runs the branches that the scenario and the plugin call for. Each holds one of the `slots` meanwhile.
    pub async fn grow(&self, slots: &Semaphore) -> Harvest {
        let work = async |kinds: Vec<Kind>| {
            let _slot = slots.acquire().await;
            Box::pin(self.examine(&kinds)).await
        };
        Harvest(side_by_side(self.plan().into_iter(), self.jobs, work).concat().await)
    }

    async fn examine(&self, mut kinds: &[Kind]) -> Vec<(Kind, Result<Found, Diagnostic>)> {
        let mut results = Vec::new();
        while let Some(first) = kinds.first() {
            match self.visit(kinds, true).await {
                Ok(visited) => {
                    let (done, rest) = kinds.split_at(visited.len());
                    for (kind, found) in done.iter().zip(visited) {
                        results.push((*kind, self.compare(*kind, found).await));
                    }
                    kinds = rest;
                }
                Err(problem) => return vec![(*first, Err(problem))],
            }
        }
        results
    }

    async fn compare(&self, kind: Kind, mut found: Found) -> Result<Found, Diagnostic> {
        // Without the plugin there is nothing to call.
        if kind == Kind::Calls {
            found.judgements.extend(calls::try_plain_machine(self, &found.outcomes).await?);
        } else if found.problems().any(Diagnostic::blames_plugin) {
            let bare = self.visit(&[kind], false).await?.pop().unwrap_or_default();
            found.judgements = checks::comparison::less(found.judgements, &bare.judgements);
        }
        Ok(found)
    }

    /// Does the kinds in one sandbox, up to the first that finds something. The others then need a fresh one.
    async fn visit(&self, kinds: &[Kind], has_plugin: bool) -> Result<Vec<Found>, Diagnostic> {
        let mut branch = self.open(self.habits, has_plugin).await?;
        let (mut visited, mut done) = (Vec::new(), Ok(()));
        for kind in kinds {
            let mut found = Found::default();
            done = branch.work(*kind, &mut found).await;
            let is_clean = done.is_ok() && found.problems().next().is_none();
            machine::excuse_slowness(&branch.bed.sandbox, &mut found.judgements).await;
            visited.push(found);
            if !is_clean {
                break;
            }
        }
        match (branch.close_after(done).await, visited.last_mut()) {
            (Err(problem), Some(found)) if problem.blames_plugin() => {
                found.judgements.push(Judgement::unplanned([problem.when("on a copy of the home")]));
                Ok(visited)
            }
            (done, _) => done.map(|()| visited),
        }
    }

    async fn open(&self, habits: &[Habit], has_plugin: bool) -> Result<Branch<'_>, Diagnostic> {
        let Self { controls, host, gateway, log, scenario, attachments, profile, .. } = self;
        let waiting = self.opened.borrow_mut().pop().filter(|sandbox| !sandbox.agent.is_gone());
        let sandbox = match waiting {
            Some(sandbox) => sandbox,
            None => controls.hosts.open(host, gateway, log.evidence).await?,
        };
        let mut bed = prepare::testbed(sandbox, host, profile, scenario, attachments, habits).await?;
        bed.enter(self.stage);
        bed.timeouts.boot_ms *= PATIENCE;
        bed.replays.bind(&self.origin.config);
        self.origin.home.restore(&bed).await?;
        if !has_plugin {
            copy::leave_out(&bed, &self.package).await?;
        }
        Ok(Branch { trunk: self, bed, control: Rc::clone(&self.control), has_plugin, spare: Cell::default() })
    }
}

impl Branch<'_> {
    async fn work(&mut self, kind: Kind, found: &mut Found) -> Result<(), Diagnostic> {
        self.bed.log_prefix = format!("{}{kind}-", self.prefix());
        match kind {
            Kind::Conversation => conversation::converse(self, found).await,
            Kind::Presets => conversation::try_web_presets(self, found).await,
            Kind::Calls => calls::call(self, found).await,
            Kind::Crash => starts::crash(self, found).await,
            Kind::Headless => starts::headless(self, found).await,
            Kind::Homes => starts::move_home(self, found).await,
            Kind::Patches => starts::turn_off(self, found).await,
        }
    }

    fn prefix(&self) -> &'static str {
        if self.has_plugin { "" } else { "control-" }
    }

    async fn close_after<T>(self, mut outcome: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        // Its logs are whole only once it has ended.
        if let Some(live) = self.spare.take() {
            outcome = live.kill().await.and(outcome);
        }
        let was_killed = self.bed.sandbox.agent.is_gone();
        self.bed.sandbox.close_after(outcome.map_err(|problem| if was_killed { agent_killed() } else { problem })).await
    }

    fn starter(&self) -> Starter<'_> {
        let Trunk { scenario, seen, log, .. } = self.trunk;
        let (rows, companions) = (self.has_plugin.then_some(&*seen.rows), log.attribution().rows());
        Starter { bed: &self.bed, control: &self.control, scenario, rows, companions }
    }

    /// The error may be why the boot failed.
    async fn start(&self, label: &str, patches: &[Value]) -> Result<Box<LiveHost>, Diagnostic> {
        if let Some(live) = self.spare.take() {
            return Ok(live);
        }
        self.starter().start_or_fail(label, patches).await
    }

    fn speaker<'s>(&'s self, live: &'s LiveHost) -> Speaker<'s> {
        Speaker { bed: &self.bed, live, model: &self.control.model }
    }

    fn takes_turns(&self) -> bool {
        self.trunk.runs(Check::Turn) && self.control.can(Capability::Turn)
    }

    fn criteria(&self) -> Criteria<'_> {
        let (Trunk { scenario, attachments, side, .. }, trace) = (self.trunk, &self.bed.seen.trace);
        let contract = attachments.contract.as_ref();
        Criteria { scenario, control: &self.control, contract, trace, is_subject: true, side: *side }
    }

    /// Whether a check is on and can run. If it is on and cannot, that is among what was found.
    fn runs(&self, check: Check, needs: &[Capability], found: &mut Found) -> bool {
        let (id, what) = (format!("{}.supported", check.as_str()), format!("the {} check", check.as_str()));
        let is_on = self.trunk.runs(check);
        let unproved = Judgement::unless_proved(&self.control, &id, &what, needs).filter(|_| is_on);
        is_on && unproved.map(|unproved| found.judgements.push(unproved)).is_none()
    }

    /// Applies a table of checks, and keeps the facts as evidence.
    fn judge<F: Serialize>(&self, rules: &[Rule<F>], name: &str, facts: &F) -> Vec<Judgement> {
        let evidence = self.save(name, facts);
        checks::judge(rules, facts, self.criteria()).map(|it| it.with_evidence(&evidence)).collect()
    }

    fn save(&self, name: &str, facts: &impl Serialize) -> [String; 1] {
        [self
            .trunk
            .log
            .evidence
            .save_json(&format!("{}-{}{name}.json", self.trunk.stage.as_str(), self.prefix()), facts)]
    }
}
