//! `mcp bridge`: in place of the exercises, the running host is lent to an MCP client.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Request;
use super::recorder::Stop;
use super::trial::Trial;
use crate::host::{Capability, LiveHost, Offer, Toolbox};
use crate::report::StageId;
use crate::scenario::Check;

/// Longer than a container lives.
const LONGEST_STAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub struct Guest {
    pub arrivals: mpsc::UnboundedSender<Loan>,
    pub has_left: CancellationToken,
}

pub struct Loan {
    pub toolbox: Toolbox,
    /// The tools that are not the subject's.
    pub bare_host: Vec<String>,
}

impl Request {
    /// One attempt on one host, which checks only what it must to get the host up.
    pub fn for_guest(mut self, guest: Guest) -> Self {
        let scenario = &mut self.scenario;
        (scenario.subject.update_from, scenario.upgrade_host_from, scenario.timeouts.overall_ms) = (None, None, None);
        (scenario.more_hosts, scenario.exercise) = (Vec::new(), Vec::new());
        scenario.skip.extend([
            Check::Linger,
            Check::Toggle,
            Check::Restart,
            Check::Turn,
            Check::Browser,
            Check::Parity,
        ]);
        scenario.skip.sort();
        scenario.skip.dedup();
        Self {
            guest: Some(guest),
            case: Some(StageId::Exercise),
            attempts: 1,
            previous: None,
            cells: Vec::new(),
            ..self
        }
    }
}

impl Loan {
    /// The agent has the default preset, unless the subject's tools are all in others.
    pub(super) fn of(trial: &Trial<'_>, live: &LiveHost, offer: &Offer) -> Self {
        let (bare, mut toolbox) = (&trial.control.offer, live.toolbox());
        let own = offer.tools.iter().filter(|tool| bare.tool(&tool.name).is_none());
        toolbox.preset = own.map(|tool| tool.preset.clone()).min().flatten();
        Self { toolbox, bare_host: bare.names().tools }
    }
}

impl Guest {
    pub(super) async fn stay(&self, trial: &Trial<'_>, live: &LiveHost, offer: &Offer) -> Result<(), Stop> {
        if !trial.supports("bridge.tools", "the bridge", &[Capability::ToolList, Capability::ToolCall]) {
            return Err(Stop::Recorded);
        }
        let _ = self.arrivals.send(Loan::of(trial, live, offer));
        trial.log.announce("serving the host's tools");
        self.has_left.run_until_cancelled(live.stay_up_until(Instant::now() + LONGEST_STAY)).await.transpose()?;
        trial.log.check("exercise.shutdown", "the host stops in good order", trial.stop(true).await?);
        trial.log.summarise("served over MCP, with no exercise");
        Ok(())
    }
}
