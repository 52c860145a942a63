//! Calls of the plugin's tools and commands with made-up arguments.

use std::time::Duration;

use serde::Serialize;

use super::arguments::made_up;
use super::exercises::Caller;
use super::idle::{Stalled, stall};
use crate::dsh::{Call, Offer};
use crate::report::Inventory;
use crate::scenario::Exercise;
use crate::support::diagnostic::Diagnostic;

/// Unless the scenario sets `timeouts.exerciseMs`.
const LIMIT: Duration = Duration::from_secs(10);

/// A tool or a command, with the calls to make.
#[derive(Clone)]
pub struct Target {
    /// A command's starts with its slash.
    pub name: String,
    pub preset: Option<String>,
    pub inputs: Vec<Exercise>,
}

#[derive(Serialize)]
pub struct Called {
    pub name: String,
    /// They end at the first that times out or ends the host.
    pub calls: Vec<MadeUpCall>,
    #[serde(skip)]
    pub limit: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MadeUpCall {
    pub input: Exercise,
    /// The error is how the host ended.
    pub outcome: Result<Call, Diagnostic>,
    pub tried_network: bool,
    pub stalled: Option<Stalled>,
}

/// All that the plugin has added and that can be called.
pub fn targets(offer: &Offer, added: &Inventory) -> Vec<Target> {
    let tools = added.tools.iter().filter_map(|name| offer.tool(name)).map(|tool| {
        let input = |arguments| Exercise { tool: Some(tool.name.clone()), arguments, ..Exercise::default() };
        let inputs = made_up(&tool.parameters).into_iter().map(input).collect();
        Target { name: tool.name.clone(), preset: tool.preset.clone(), inputs }
    });
    let commands = added.commands.iter().map(|name| {
        let input = |words| Exercise { command: Some(format!("/{name}{words}")), ..Exercise::default() };
        Target { name: format!("/{name}"), preset: None, inputs: ["", " sample"].map(input).into() }
    });
    tools.chain(commands).collect()
}

impl Called {
    pub fn has_ended_host(&self) -> bool {
        self.calls.iter().any(|call| call.outcome.is_err())
    }

    pub fn has_timed_out(&self) -> bool {
        self.calls.iter().flat_map(|call| &call.outcome).any(|call| call.timed_out)
    }

    pub fn has_succeeded(&self) -> bool {
        self.calls.iter().flat_map(|call| &call.outcome).any(Call::has_succeeded)
    }
}

pub async fn call(caller: &mut Caller<'_>, target: &Target) -> Result<Called, Diagnostic> {
    let (bed, live) = (caller.bed, caller.live);
    let limit = bed.timeouts.exercise_ms.map_or(LIMIT, Duration::from_millis);
    let mut called = Called { name: target.name.clone(), calls: Vec::new(), limit };
    for input in &target.inputs {
        let made = async { Ok((caller.call(input, target.preset.clone(), limit).await?.0, stall(live).await?)) };
        let (outcome, stalled) = match made.await {
            Ok((call, stalled)) => (Ok(call), Some(stalled)),
            Err(problem) if Diagnostic::blames_plugin(&problem) => (Err(problem), None),
            Err(problem) => return Err(problem),
        };
        let tried_network = !bed.sandbox.traffic.take_contacts_of_stage().is_empty();
        called.calls.push(MadeUpCall { input: input.clone(), outcome, tried_network, stalled });
        if called.has_ended_host() || called.has_timed_out() {
            break;
        }
    }
    Ok(called)
}
