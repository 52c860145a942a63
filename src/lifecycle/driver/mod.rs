//! Joins stages to checks: each function here calls a stage, and has the facts that it returns judged and recorded.

pub mod behaviour;
mod branch;
pub mod cleanup;
pub mod companions;
mod coverage;
mod examine;
pub mod exercise;
pub mod install;
pub mod machine;
mod parity;
pub mod prepare;
pub mod preview;
pub mod register;
pub mod rehearsal;
pub mod remove;
pub mod shell;
mod starter;
pub mod update;
mod usage;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;

use self::starter::{Started, Starter};
use super::builds::Builds;
use super::checks::{self, Rule};
use super::control::{Control, Controls};
use super::plan::Attachments;
use super::recorder::{Recorder, Stop};
use super::stages::boot;
use super::stages::register::Lookout;
use super::testbed::Sender;
use super::watched::Reached;
use crate::dsh::{Capability, Conversation, DumpRow, Habit, Host, LiveHost, RowState, WEB_PROFILE};
use crate::gateway::Gateway;
use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::stages::Registrations;
use crate::lifecycle::testbed::Testbed;
use crate::plugin::Package;
use crate::report::StageId;
use crate::sandbox::Sandbox;
use crate::sandbox::observe::{Ending, Writer};
use crate::scenario::{Check, Phase, Scenario};
use crate::support::cache::Folder;
use crate::support::diagnostic::{Code, Diagnostic};

/// The state of one attempt from the moment that it has a sandbox. No stage and no check sees it.
pub struct Driver<'a> {
    pub bed: Testbed,
    /// Of the profile in use, with what the companions have added.
    pub control: Rc<Control>,
    /// Whether the plugin now installed is the one under test.
    pub is_subject: bool,
    pub has_booted: bool,
    /// From now on nothing is asked of the sandbox but to go away.
    pub is_abandoned: bool,
    scenario: &'a Scenario,
    attachments: &'a Attachments,
    builds: Option<&'a Builds>,
    /// Stands for all that a build can see besides its source and its command.
    build_conditions: String,
    /// Where the dependencies of the plugin's build are kept.
    kept_dependencies: Option<Folder>,
    reached: Option<&'a RefCell<Reached>>,
    /// The version of the plugin that was installed last.
    installed: Option<Arc<Package>>,
    log: &'a Recorder<'a>,
    controls: &'a Controls,
    gateway: &'a Gateway,
    host: Rc<Host>,
    /// The host that `update` upgrades to.
    new_host: Option<Rc<Host>>,
    /// On that host, the home as it was with the companions and without the plugin.
    companions_home: Option<Testbed>,
    /// Kept here, so that it is stopped whatever happens.
    live: Option<Rc<LiveHost>>,
    /// Those that must open again.
    sessions: Vec<Conversation>,
    /// The last look at what the plugin has registered.
    registered: Option<Registrations>,
    habits: &'a [Habit],
    /// How many branches may run at once. It is 0 if the attempt ends before `exercise`.
    branch_jobs: usize,
    /// What the branches start from.
    origin: Option<branch::Origin>,
    test_origin: Option<behaviour::TestOrigin>,
    /// By `--coverage`.
    counts_lines: bool,
    /// Sandboxes that wait for the branches.
    opened: Vec<Sandbox>,
    /// The tools and commands that were called, each with its error if it never succeeded.
    outcomes: BTreeMap<String, Result<(), String>>,
}

enum Booted {
    Up { live: Rc<LiveHost>, active_rows: usize },
    Down(checks::boot::BootFailure),
}

fn agent_killed() -> Diagnostic {
    Code::SandboxAgentKilled.because("the sandbox's agent was killed or stopped while plugin code was running")
}

impl Driver<'_> {
    pub async fn destroy(self) -> Result<(), Diagnostic> {
        self.bed.sandbox.handle.destroy().await
    }

    /// What the sandbox itself shows of why a stage went as it did.
    pub async fn root_causes(&mut self, has_failed: bool) -> Vec<Diagnostic> {
        let bed = &mut self.bed;
        let mut causes = bed.replays.conclude(self.log.evidence, bed.stage());
        let requests = bed.sandbox.traffic.mocks().map(|mocks| mocks.take_requests()).filter(|it| !it.is_empty());
        requests.map(|it| self.log.evidence.save_json(&format!("{}-mock-requests.json", bed.stage().as_str()), &it));
        let is_run_time = bed.stage() > StageId::InstallPlugin;
        let look = async {
            let limits = bed.limits_reached(if is_run_time { Sender::Plugin } else { Sender::Other }).await?;
            if is_run_time || has_failed {
                bed.scan(Writer::Host).await?;
            }
            causes.extend(bed.take_misses().await?);
            Ok(limits)
        };
        let found = match look.await {
            Ok(limits) => limits,
            Err(problem) if !bed.sandbox.agent.is_gone() => vec![problem],
            Err(_) => vec![bed.sandbox.outside_failure().await.unwrap_or_else(agent_killed)],
        };
        // With no room or no agent left, whatever came next would fail for the same reason.
        self.is_abandoned |= !found.is_empty();
        causes.extend(found);
        causes
    }

    fn criteria(&self) -> Criteria<'_> {
        let (contract, trace) = (self.attachments.contract.as_ref(), &self.bed.seen.trace);
        let Self { scenario, is_subject, .. } = *self;
        Criteria { scenario, control: &self.control, contract, trace, is_subject, side: self.side() }
    }

    fn side(&self) -> Phase {
        if self.is_subject && self.new_host.is_none() { Phase::AfterUpdate } else { Phase::BeforeUpdate }
    }

    pub fn has_tests(&self) -> bool {
        self.branch_jobs > 0 && self.scenario.tests.iter().any(|it| behaviour::exclusion(self.scenario, it).is_none())
    }

    /// Applies a table of checks, and records the result. Returns whether all passed.
    fn judge<F>(&self, rules: &[Rule<F>], facts: &F, evidence: &[String]) -> Result<bool, Stop> {
        self.log.record_all(checks::judge(rules, facts, self.criteria()).map(|it| it.with_evidence(evidence)))
    }

    /// Whether a check of the subject is turned on.
    fn runs(&self, check: Check) -> bool {
        self.criteria().runs(check)
    }

    fn has_branches(&self) -> bool {
        self.branch_jobs > 0 && Check::ON_COPIES.into_iter().any(|check| self.runs(check))
    }

    /// Whether a check can run. If it cannot, that is recorded as the assertion `id`.
    fn supports(&self, id: &str, what: &str, needs: &[Capability]) -> bool {
        Judgement::unless_proved(&self.control, id, what, needs).is_none_or(|unproved| self.log.record(unproved))
    }

    /// Keeps facts as evidence, under the name of the stage.
    fn save(&self, name: &str, facts: &impl Serialize) -> [String; 1] {
        [self.log.evidence.save_json(&format!("{}-{name}.json", self.bed.stage().as_str()), facts)]
    }

    /// The web profile's control, if the profile is ours to choose and is not that one already.
    async fn web_control(&self) -> Result<Option<Rc<Control>>, Diagnostic> {
        if self.scenario.profile.is_some() || self.bed.profile == WEB_PROFILE {
            return Ok(None);
        }
        self.controls.control(&self.host, WEB_PROFILE, self.log.preparation()).await.map(Some)
    }

    /// Starts the attempt again if `user` waits for services that only the web profile has.
    async fn require_no_web(&self, user: &str, missing: &[String]) -> Result<(), Stop> {
        let web = if missing.is_empty() { None } else { self.web_control().await? };
        let reason = web.and_then(|web| checks::setup::web_only_services(user, missing, &web));
        reason.map_or(Ok(()), |reason| Err(Stop::NeedsWeb(reason)))
    }

    /// Boots the host and judges it by its rows. `rows` are the plugin's, and `None` while it is not installed.
    async fn start(&mut self, label: &str, rows: Option<&[DumpRow]>) -> Result<Booted, Diagnostic> {
        let companions = self.log.attribution().rows();
        let starter = Starter { bed: &self.bed, control: &self.control, scenario: self.scenario, rows, companions };
        let Started { outcome, ran, tree } = starter.start(label, &[]).await?;
        ran.iter().for_each(|ran| self.log.ran(ran));
        let evidence = tree.as_ref().map(|tree| self.save(&format!("{label}-rows"), tree));
        let failure = match outcome {
            Ok(live) => {
                self.log.command(&live.argv);
                // A restart shares the processors with the branches.
                if rows.is_some() && self.is_subject && label != "restart" {
                    self.costs().boot_ms = Some(live.boot_time.as_millis() as u64);
                }
                let active_rows =
                    tree.iter().flat_map(|tree| &tree.rows).filter(|row| row.state == RowState::Active).count();
                return Ok(Booted::Up { live: Rc::clone(self.live.insert(Rc::from(live))), active_rows });
            }
            Err(failure) => failure.with_evidence(evidence.as_slice().as_flattened()),
        };
        // What a failed boot leaves running is not a fault of its own.
        let is_timeout = failure.problems.iter().any(|problem| problem.code == Code::BootTimeout);
        boot::clear_up(&mut self.bed, if is_timeout { Ending::CutShort } else { Ending::Orderly }).await?;
        Ok(Booted::Down(failure))
    }

    /// A boot that must succeed, recorded as the assertion `id`.
    async fn start_again(&mut self, id: &str, occasion: &str, rows: Option<&[DumpRow]>) -> Result<Rc<LiveHost>, Stop> {
        match self.start(id.split('.').next().unwrap_or(id), rows).await? {
            Booted::Up { live, active_rows } => {
                self.log.check(id, format!("{active_rows} rows are active {occasion}"), []);
                Ok(live)
            }
            Booted::Down(failure) => {
                self.log.check(id, "", failure.problems.into_iter().map(|problem| problem.when(occasion)));
                Err(Stop::Recorded)
            }
        }
    }

    /// Stops the host in good order, if one is up, and says what was wrong with its going.
    async fn stop(&mut self) -> Result<Vec<Diagnostic>, Diagnostic> {
        let Some(live) = self.live.take() else { return Ok(Vec::new()) };
        let (stopped, left) = boot::stop(&mut self.bed, &live).await?;
        self.bed.seen.leftovers.extend(stopped.ran.exit.is_success().then_some(left));
        Ok(checks::boot::shutdown(&stopped, self.scenario))
    }

    /// Ends a host that an earlier failure left up, and does not judge its going.
    async fn dismiss(&mut self) -> Result<(), Diagnostic> {
        match self.live.take() {
            Some(live) => boot::dismiss(&mut self.bed, &live).await,
            None => Ok(()),
        }
    }

    /// Kills a host that an earlier failure left up.
    async fn kill(&mut self) -> Result<(), Diagnostic> {
        match self.live.take() {
            Some(live) => boot::kill(&mut self.bed, &live).await,
            None => Ok(()),
        }
    }

    fn lookout<'l>(&'l self, live: &'l LiveHost, rows: &'l [DumpRow]) -> Lookout<'l> {
        Lookout { live, rows, bare: &self.control.offer }
    }

    fn remember(&mut self, seen: Registrations) {
        self.log.identity().environment.inventory = Some(seen.added.clone());
        if let Some(reached) = self.reached.filter(|_| self.is_subject) {
            reached.borrow_mut().registered = Some(seen.clone());
        }
        self.registered = Some(seen);
        self.count_usage();
    }

    /// Every session that was used so far must still open.
    async fn reopen_sessions(&mut self, live: &LiveHost, id: &str, occasion: &str) -> Result<(), Diagnostic> {
        if self.sessions.is_empty() {
            return Ok(());
        }
        let causes = boot::reopen(live, &self.sessions).await?;
        let problems = checks::boot::unreadable_sessions(&causes).map(|problem| problem.when(occasion));
        // One that is broken stays broken, and need not be reported again.
        if !self.log.check(id, format!("the session opens {occasion}"), problems) {
            self.sessions.clear();
        }
        Ok(())
    }
}
