//! A running host.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use super::probe::{Probe, Thrown};
use super::protocol::{DescribeTree, ListGlobals, ListOffer, ProbeRequest, SetDisabled, Settle, ShutDown, TakeStall};
use super::{Capability, Globals, Offer, Scope, Span, Toggled, Toolbox, Tree, messages};
use crate::sandbox::observe::Ending;
use crate::sandbox::{Clock, Command, Ran, Running, Sandbox};
use crate::scenario::Timeouts;
use crate::support::diagnostic::{Code, Diagnostic};

/// A host that has given up disposes of its rows first, which it allows five seconds.
const GIVING_UP_WAIT: Duration = Duration::from_secs(8);
const LAST_LOOK_WAIT: Duration = Duration::from_secs(2);
/// Added to a deadline that the probe enforces itself.
pub(super) const PROBE_SLACK: Duration = Duration::from_secs(3);

pub struct LiveHost {
    probe: Probe,
    running: Running,
    timeouts: Timeouts,
    /// Capabilities that are not proved, and so are not used.
    without: Vec<Capability>,
    pub argv: Vec<String>,
    pub clock: Clock,
    /// By `clock`, as all deadlines are.
    pub settled_at: Instant,
    pub boot_time: Duration,
}

pub enum Boot {
    /// The loader has finished, well or badly, and the process is there.
    Settled(Box<LiveHost>, Tree),
    Ended(Arc<Ran>),
    /// The probe cannot see the rows. The host has been killed.
    Undrivable(Thrown),
    /// It has been killed. The tree is there if the probe still answered.
    TimedOut(Arc<Ran>, Option<Tree>),
}

#[derive(Serialize)]
pub struct Stopped {
    pub ran: Arc<Ran>,
    /// Rows that had not finished unloading when the process ended. The error is why the probe did not say.
    pub stuck_rows: Result<Vec<String>, String>,
    pub had_to_kill: bool,
}

impl Stopped {
    pub fn ending(&self) -> Ending {
        let is_stuck = self.stuck_rows.as_ref().is_ok_and(|rows| !rows.is_empty());
        if self.ran.exit.is_success() && !is_stuck { Ending::Orderly } else { Ending::CutShort }
    }
}

impl LiveHost {
    pub(super) async fn start(
        sandbox: &Sandbox,
        label: &str,
        command: &Command,
        timeouts: &Timeouts,
        without: Vec<Capability>,
    ) -> Result<Boot, Diagnostic> {
        let mut running = sandbox.start(label, command);
        let link =
            running.link.take().ok_or_else(|| Code::EngineFailed.because("the host has no link to its probe"))?;
        let (replies, requests) = tokio::io::split(link);
        let (probe, argv) = (Probe::new(replies, requests), command.argv.clone());
        let clock = sandbox.clock.clone();
        let (timeouts, start) = (*timeouts, clock.now());
        let mut host =
            Self { probe, running, timeouts, without, argv, settled_at: start, boot_time: Duration::ZERO, clock };
        match host.clock.timeout(host.patience(), host.probe.send(Settle {})).await {
            Some(Ok(reply)) => match reply {
                Ok(tree) if tree.aborted => host.let_end().await.map(Boot::Ended),
                Ok(tree) => {
                    host.settled_at = host.clock.now();
                    host.boot_time = host.settled_at - start;
                    Ok(Boot::Settled(Box::new(host), tree))
                }
                Err(thrown) => host.kill().await.map(|_| Boot::Undrivable(thrown)),
            },
            Some(Err(_)) => host.let_end().await.map(Boot::Ended),
            None => {
                let tree = host.last_look().await.and_then(Result::ok);
                Ok(Boot::TimedOut(host.kill().await?, tree))
            }
        }
    }

    pub fn logs(&self) -> &[String; 2] {
        &self.running.logs
    }

    pub fn toolbox(&self) -> Toolbox {
        Toolbox::new(self.probe.clone())
    }

    pub async fn tree(&self) -> Result<Tree, Diagnostic> {
        self.tree_without(&self.without).await
    }

    pub async fn tree_without(&self, without: &[Capability]) -> Result<Tree, Diagnostic> {
        let tree = self.ask(DescribeTree { without: without.to_vec() }, "list its rows").await?;
        if tree.aborted { Err(self.crash().await) } else { Ok(tree) }
    }

    pub async fn offer(&self, scope: Scope) -> Result<Offer, Diagnostic> {
        self.offer_without(scope, &self.without).await
    }

    pub async fn offer_without(&self, scope: Scope, without: &[Capability]) -> Result<Offer, Diagnostic> {
        self.ask(ListOffer { scope, without: without.to_vec() }, "list what it offers").await
    }

    pub async fn set_disabled(&self, rows: &[String], disabled: bool, limit: Duration) -> Result<Toggled, Diagnostic> {
        let request = SetDisabled { rows: rows.to_vec(), disabled, timeout_ms: limit.as_millis() as u64 };
        let answer = self.try_ask(request, "toggle rows", limit + PROBE_SLACK).await?;
        Ok(answer.unwrap_or_else(|error| Toggled { error: Some(error), ..Toggled::default() }))
    }

    pub async fn globals(&self) -> Result<Globals, Diagnostic> {
        self.ask(ListGlobals {}, "list its globals").await
    }

    /// The longest time for which its event loop has not turned, since this was last asked.
    pub async fn take_stall(&self) -> Result<Span, Diagnostic> {
        self.ask(TakeStall {}, "time its event loop").await
    }

    /// Fails as soon as the host ends.
    pub async fn stay_up_until(&self, deadline: Instant) -> Result<(), Diagnostic> {
        match self.clock.timeout_at(deadline, self.running.ended.clone()).await {
            Some(_) => Err(self.crash().await),
            None => Ok(()),
        }
    }

    pub async fn stay_up_for(&self, time: Duration) -> Result<(), Diagnostic> {
        self.stay_up_until(self.clock.now() + time).await
    }

    /// Sends SIGTERM to the host alone, as a user who quits does.
    pub async fn stop(&self) -> Result<Stopped, Diagnostic> {
        self.stop_within(Duration::from_millis(self.timeouts.cleanup_ms)).await
    }

    pub async fn stop_within(&self, limit: Duration) -> Result<Stopped, Diagnostic> {
        let report = self.probe.send(ShutDown { without: self.without.clone() });
        let (ran, had_to_kill) = match self.clock.timeout(limit, self.running.ended.clone()).await {
            Some(ran) => (ran?, false),
            None => (self.kill().await?, true),
        };
        let stuck_rows = match self.clock.timeout(LAST_LOOK_WAIT, report).await {
            Some(Ok(reply)) => reply.map_err(|thrown| thrown.message),
            _ => Err("it sent no report".to_owned()),
        };
        Ok(Stopped { ran, stuck_rows, had_to_kill })
    }

    pub async fn kill(&self) -> Result<Arc<Ran>, Diagnostic> {
        self.running.signaller.send("SIGKILL").await?;
        self.running.ended.clone().await
    }

    /// How long the host may take over something that runs plugin code and has no deadline of its own.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(self.timeouts.boot_ms)
    }

    /// `purpose` completes "the host could not …".
    pub async fn ask<R: ProbeRequest>(&self, request: R, purpose: &str) -> Result<R::Reply, Diagnostic> {
        self.try_ask(request, purpose, self.patience()).await?.map_err(|error| {
            Code::InventoryAgentFailed
                .because(format!("the host could not {purpose}"))
                .quoting(error)
                .with_evidence(self.logs())
        })
    }

    /// The outer error is that the host has ended or does not answer, or that the probe itself failed. The inner one is
    /// what the host or a plugin threw.
    pub(super) async fn try_ask<R: ProbeRequest>(
        &self,
        request: R,
        purpose: &str,
        limit: Duration,
    ) -> Result<Result<R::Reply, String>, Diagnostic> {
        match self.clock.timeout(limit, self.probe.send(request)).await {
            Some(Ok(reply)) => match reply {
                Ok(value) => Ok(Ok(value)),
                // Requests fail while a host is going down, but the cause is the host's own error.
                Err(_) if !self.is_sound().await => Err(self.crash().await),
                Err(thrown) if thrown.is_probe_fault => Err(thrown.into_problem(purpose).with_evidence(self.logs())),
                Err(thrown) => self.rule_out_crash().await.map(|()| Err(thrown.message)),
            },
            Some(Err(_)) => Err(self.crash().await),
            None => {
                self.kill().await?;
                let message =
                    format!("the host gave no answer for {:.0} s when asked to {purpose}", limit.as_secs_f32());
                Err(Code::LingerUnresponsive.because(message).with_evidence(self.logs()))
            }
        }
    }

    /// For after a failure. A dying host unloads its services first, and can still list its rows meanwhile.
    pub(super) async fn rule_out_crash(&self) -> Result<(), Diagnostic> {
        self.stay_up_for(LAST_LOOK_WAIT).await
    }

    /// A probe that cannot describe the rows is still in a host that answers.
    async fn is_sound(&self) -> bool {
        self.last_look().await.is_some_and(|tree| !tree.is_ok_and(|tree| tree.aborted))
    }

    async fn last_look(&self) -> Option<Result<Tree, Thrown>> {
        self.clock.timeout(LAST_LOOK_WAIT, self.probe.send(DescribeTree { without: self.without.clone() })).await?.ok()
    }

    /// Waits, because a signal would turn the host's failure into a clean exit with nothing said.
    async fn let_end(&self) -> Result<Arc<Ran>, Diagnostic> {
        match self.clock.timeout(GIVING_UP_WAIT, self.running.ended.clone()).await {
            Some(ran) => ran,
            None => self.kill().await,
        }
    }

    async fn crash(&self) -> Diagnostic {
        let after = (self.clock.now() - self.settled_at).as_secs_f32();
        self.let_end()
            .await
            .map_or_else(|problem| problem, |ran| messages::crash(&ran, &format!("{after:.1} s after it started")))
    }
}
