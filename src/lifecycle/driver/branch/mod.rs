//! Checks that would disturb the lifecycle. Each branch runs in a sandbox of its own, on a copy of the home as it was
//! installed, so nothing that it writes, starts or tries to reach is seen by the observers.
//!
//! A branch that finds something runs again without the plugin. That is its control.

mod calls;
mod conversation;
mod starts;

use std::rc::Rc;

use futures_util::StreamExt;
use serde::Serialize;
use serde_json::Value;

use super::starter::Starter;
use super::{Driver, machine, prepare};
use crate::dsh::{Capability, Dump, Habit, LiveHost, WEB_PROFILE};
use crate::lifecycle::checks::{self, Criteria, Judgement, Rule};
use crate::lifecycle::control::Control;
use crate::lifecycle::scheduler::side_by_side;
use crate::lifecycle::stages::copy::{self, SavedHome};
use crate::lifecycle::stages::prompt::Speaker;
use crate::lifecycle::stages::{Assembly, Registrations};
use crate::lifecycle::testbed::Testbed;
use crate::scenario::Check;
use crate::support::diagnostic::{Code, Diagnostic};

/// Branches share the processors, so each boot gets this many times the scenario's limit.
const PATIENCE: u64 = 2;

/// What every branch starts from.
pub struct Origin {
    home: SavedHome,
    /// The output of `--dump-config`.
    config: String,
    dump: Dump,
    /// What the page has fetched from the host.
    pub fetched: Vec<String>,
}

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

/// What the branches of one stage share.
#[derive(Clone, Copy)]
struct Trunk<'a> {
    driver: &'a Driver<'a>,
    origin: &'a Origin,
    package: &'a str,
    seen: &'a Registrations,
}

struct Branch<'a> {
    trunk: Trunk<'a>,
    bed: Testbed,
    control: Rc<Control>,
    has_plugin: bool,
}

impl Origin {
    pub async fn save(driver: &Driver<'_>, Assembly { ran, dump }: &Assembly) -> Result<Self, Diagnostic> {
        Ok(Self {
            home: SavedHome::of(&driver.bed).await?,
            config: ran.stdout.clone(),
            dump: dump.clone(),
            fetched: Vec::new(),
        })
    }
}

/// Runs the branches that the scenario and the plugin call for, and records what they find.
pub async fn run(driver: &mut Driver<'_>, package: &str, seen: &Registrations) -> Result<(), Diagnostic> {
    let Some(origin) = driver.origin.take() else { return Ok(()) };
    let trunk = Trunk { driver, origin: &origin, package, seen };
    let work = async |kind| (kind, Box::pin(trunk.examine(kind)).await);
    let mut results: Vec<_> = side_by_side(trunk.wanted().into_iter(), driver.branch_jobs, work).collect().await;
    results.sort_by_key(|(kind, _)| *kind);

    let mut reported = Vec::new();
    for (_, result) in results {
        let Found { judgements, outcomes } = result?;
        let earlier = reported.len();
        for mut judgement in judgements {
            // Branches meet the same fault, and the first tells of it.
            judgement.diagnostics.retain(|problem| !reported.iter().take(earlier).any(|code| *code == problem.code));
            reported.extend(judgement.diagnostics.iter().map(|problem| problem.code));
            driver.log.record(judgement);
        }
        outcomes.into_iter().for_each(|(name, outcome)| driver.note_call(&name, outcome));
    }
    Ok(())
}

#[derive(Default)]
struct Found {
    judgements: Vec<Judgement>,
    /// Of each tool and command that was called.
    outcomes: Vec<(String, Result<(), String>)>,
}

impl<'a> Trunk<'a> {
    /// The slowest come first.
    fn wanted(self) -> Vec<Kind> {
        let Self { driver, origin, seen, .. } = self;
        let (added, runs, is_web) = (&seen.added, |check| driver.runs(check), driver.bed.profile == WEB_PROFILE);
        let can_be_called = !added.tools.is_empty() || !added.commands.is_empty();
        let has_braces = checks::prompt::has_braces(seen.offer.tools_added_to(&driver.control.offer));
        let kinds = [
            (Kind::Crash, runs(Check::Crash)),
            (Kind::Conversation, [Check::Prompt, Check::Idle, Check::History, Check::Routes].into_iter().any(runs)),
            (Kind::Calls, runs(Check::Calls) && can_be_called || runs(Check::Routes) && !added.routes.is_empty()),
            (Kind::Presets, runs(Check::Prompt) && has_braces && !is_web && driver.scenario.profile.is_none()),
            // A plugin that only adds to the web UI is not installed anywhere else.
            (Kind::Headless, runs(Check::Headless) && !(is_web && added.tools.is_empty())),
            (Kind::Homes, runs(Check::Homes)),
            // With the host's rows as they were and its own off, the plugin is not there at all.
            (Kind::Patches, runs(Check::Patches) && origin.dump.changes_to(&driver.control.dump).next().is_some()),
        ];
        kinds.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(kind, _)| kind).collect()
    }

    async fn examine(self, kind: Kind) -> Result<Found, Diagnostic> {
        let mut found = self.visit(kind, true).await?;
        // Without the plugin there is nothing to call.
        if kind == Kind::Calls {
            found.judgements.extend(calls::try_plain_machine(self, &found.outcomes).await?);
        } else if found.judgements.iter().flat_map(|it| &it.diagnostics).any(Diagnostic::blames_plugin) {
            found.judgements = checks::comparison::less(found.judgements, &self.visit(kind, false).await?.judgements);
        }
        Ok(found)
    }

    async fn visit(self, kind: Kind, has_plugin: bool) -> Result<Found, Diagnostic> {
        let name = if has_plugin { kind.to_string() } else { format!("control-{kind}") };
        let mut branch = self.open(&name, self.driver.habits, has_plugin).await?;
        let mut found = Found::default();
        let done = match kind {
            Kind::Conversation => conversation::converse(&branch, &mut found).await,
            Kind::Presets => conversation::try_web_presets(&mut branch, &mut found).await,
            Kind::Calls => calls::call(&branch, &mut found).await,
            Kind::Crash => starts::crash(&branch, &mut found).await,
            Kind::Headless => starts::headless(&mut branch, &mut found).await,
            Kind::Homes => starts::move_home(&mut branch, &mut found).await,
            Kind::Patches => starts::turn_off(&branch, &mut found).await,
        };
        machine::excuse_slowness(&branch.bed.sandbox, &mut found.judgements).await;
        match branch.close_after(done).await {
            Err(problem) if problem.blames_plugin() => {
                found.judgements.push(Judgement::unplanned([problem.when("on a copy of the home")]));
                Ok(found)
            }
            done => done.map(|()| found),
        }
    }

    async fn open(self, name: &str, habits: &[Habit], has_plugin: bool) -> Result<Branch<'a>, Diagnostic> {
        let Driver { controls, host, gateway, log, scenario, attachments, bed: main, control, .. } = self.driver;
        let sandbox = controls.hosts.open(host, gateway, log.evidence).await?;
        let mut bed = prepare::testbed(sandbox, host, &main.profile, scenario, attachments, habits).await?;
        bed.enter(main.stage());
        bed.log_prefix = format!("{name}-");
        bed.timeouts.boot_ms *= PATIENCE;
        bed.replays.bind(&self.origin.config);
        self.origin.home.restore(&bed).await?;
        if !has_plugin {
            copy::leave_out(&bed, self.package).await?;
        }
        Ok(Branch { trunk: self, bed, control: Rc::clone(control), has_plugin })
    }
}

impl Branch<'_> {
    async fn close_after<T>(self, outcome: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        let was_killed = self.bed.sandbox.agent.is_gone();
        let killed = || {
            Code::SandboxAgentKilled.because("the sandbox's agent was killed or stopped while plugin code was running")
        };
        self.bed.sandbox.close_after(outcome.map_err(|problem| if was_killed { killed() } else { problem })).await
    }

    fn starter(&self) -> Starter<'_> {
        self.trunk.driver.starter(&self.bed, &self.control, self.has_plugin.then_some(&self.trunk.seen.rows))
    }

    /// The error may be why the boot failed.
    async fn start(&self, label: &str, patches: &[Value]) -> Result<Box<LiveHost>, Diagnostic> {
        let outcome = self.starter().start(label, patches).await?.outcome;
        outcome.map_err(|failure| {
            failure.problems.into_iter().next().unwrap_or_else(|| Code::BootExited.because("the boot failed"))
        })
    }

    fn speaker<'s>(&'s self, live: &'s LiveHost) -> Speaker<'s> {
        Speaker { bed: &self.bed, live, model: &self.control.model }
    }

    fn takes_turns(&self) -> bool {
        self.trunk.driver.runs(Check::Turn) && self.control.can(Capability::Turn)
    }

    fn criteria(&self) -> Criteria<'_> {
        Criteria { control: &self.control, ..self.trunk.driver.criteria() }
    }

    /// Whether a check is on and can run. If it is on and cannot, that is among what was found.
    fn runs(&self, check: Check, needs: &[Capability], found: &mut Found) -> bool {
        let (id, what) = (format!("{}.supported", check.as_str()), format!("the {} check", check.as_str()));
        let is_on = self.trunk.driver.runs(check);
        let unproved = Judgement::unless_proved(&self.control, &id, &what, needs).filter(|_| is_on);
        is_on && unproved.map(|unproved| found.judgements.push(unproved)).is_none()
    }

    /// Applies a table of checks, and keeps the facts as evidence.
    fn judge<F: Serialize>(&self, rules: &[Rule<F>], name: &str, facts: &F) -> Vec<Judgement> {
        let evidence = self.save(name, facts);
        checks::judge(rules, facts, self.criteria()).map(|it| it.with_evidence(&evidence)).collect()
    }

    fn save(&self, name: &str, facts: &impl Serialize) -> [String; 1] {
        self.trunk.driver.save(&format!("{}{name}", if self.has_plugin { "" } else { "control-" }), facts)
    }
}
