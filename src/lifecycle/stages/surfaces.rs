//! Runs one fixture through the plugin's command, its tool or its page, by the convention in `docs/parity.md`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;

use crate::finding::{Code, Problem};
use crate::host::{LiveHost, Offer};
use crate::lifecycle::guest::Loan;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::trial::Trial;
use crate::mcp::bridge::{Bridge, Policy, Refused};
use crate::parity::convention::{Fixture, tool_name};
use crate::parity::{Action, Surface};
use crate::scenario::Parity;

/// What the surface answered, or why the action could not be put to it or never ended.
pub type Said = Result<String, String>;

pub struct Surfaces<'a> {
    trial: &'a Trial<'a>,
    plugin: &'a Packed,
    live: &'a LiveHost,
    offer: &'a Offer,
    settings: &'a Parity,
    bridge: Bridge,
    limit: Duration,
}

impl<'a> Surfaces<'a> {
    pub fn new(
        trial: &'a Trial<'a>,
        plugin: &'a Packed,
        live: &'a LiveHost,
        offer: &'a Offer,
        settings: &'a Parity,
    ) -> Self {
        let (Loan { toolbox, bare_host }, timeouts) = (Loan::of(trial, live, offer), &trial.scenario.timeouts);
        let bridge = Bridge { toolbox, policy: Arc::new(Policy::new(None, Some(bare_host))) };
        let limit = Duration::from_millis(timeouts.exercise_ms.unwrap_or(timeouts.boot_ms));
        Self { trial, plugin, live, offer, settings, bridge, limit }
    }

    /// Starts from the fixture's state. Also returns the first of its files that the run has changed.
    pub async fn run<'f>(
        &self,
        action: &Action,
        fixture: &'f Fixture,
        surface: Surface,
        confirms: bool,
    ) -> Result<(Said, Option<&'f str>), Problem> {
        let (agent, layout) = (self.trial.site.bench.agent(), &self.trial.site.layout);
        let files: Vec<_> = fixture.state().map(|(path, text)| (layout.resolve(path), text)).collect();
        agent.write(&[], &files).await.map_err(|problem| Code::ParityNoOutcome.because(problem.message))?;
        let said = match surface {
            Surface::Cli => self.command(action, fixture, confirms).await?,
            Surface::Mcp => self.tool(action, fixture, confirms).await,
            Surface::Gui => self.page(action, fixture, confirms).await?,
        };
        // A surface that fails because the host has died is not at fault itself.
        self.live.tree().await?;
        let place = format!("the outcome of {}", action.action_id);
        said.iter().for_each(|text| self.trial.attempt.evidence.search_for_canary(&place, text.as_bytes()));
        for ((shown, _), (path, before)) in fixture.state().zip(&files) {
            if !agent.read(path).await?.is_some_and(|after| is_same_state(before, &after)) {
                return Ok((said, Some(shown)));
            }
        }
        Ok((said, None))
    }

    async fn command(&self, action: &Action, fixture: &Fixture, confirms: bool) -> Result<Said, Problem> {
        let (site, commands) = (self.trial.site, self.plugin.package.manifest.commands());
        let name = match (&self.settings.command, commands.as_slice()) {
            (Some(name), _) if commands.contains(name) => name,
            (None, [name]) => name,
            (_, []) => return Ok(Err("package.json has no bin".to_owned())),
            _ => return Ok(Err(format!("parity.command must be one of {}", commands.join(", ")))),
        };
        let program = format!("{}/node_modules/.bin/{name}", site.layout.profile_dir(&self.trial.control.profile));
        let request = json!(fixture.request).to_string();
        let argv: Vec<_> = [program.as_str(), &action.action_id, &request]
            .into_iter()
            .chain(confirms.then_some("--confirm"))
            .collect();
        let ran = site.bench.run("parity-cli", &site.layout.command(&argv, Some(self.limit))).await?;
        Ok(match ran.limit_reached(name) {
            Some(problem) => Err(problem.message),
            None if ran.stdout.trim().is_empty() => {
                let cause = format!("{name} {} and printed nothing\n{}", ran.exit.describe(), ran.stderr);
                if ran.exit.error.is_some() { Err(cause) } else { Ok(cause) }
            }
            None => Ok(ran.stdout.clone()),
        })
    }

    /// A tool may ask for DSH's approval, or take `confirm`.
    async fn tool(&self, action: &Action, fixture: &Fixture, confirms: bool) -> Said {
        let name = self.settings.tools.get(&action.action_id).cloned().unwrap_or_else(|| tool_name(&action.action_id));
        let (mut bridge, mut arguments) = (self.bridge.clone(), fixture.request.clone());
        (bridge.toolbox.approves, bridge.toolbox.gives_value) = (confirms, true);
        if self.offer.tool(&name).is_some_and(|tool| tool.parameters["properties"].get("confirm").is_some()) {
            arguments.insert("confirm".to_owned(), confirms.into());
        }
        let result =
            timeout(self.limit, bridge.call(&name, arguments)).await.map_err(|_| format!("{name} timed out"))?;
        let result = result.map_err(|(Refused::Unknown(cause) | Refused::Host(cause))| cause)?;
        let texts = result.content.iter().filter_map(|block| block.as_text()).map(|block| block.text.as_str());
        Ok(result.structured_content.as_ref().map_or_else(|| texts.collect::<Vec<_>>().join("\n"), Value::to_string))
    }

    async fn page(&self, action: &Action, fixture: &Fixture, confirms: bool) -> Result<Said, Problem> {
        let (dsh, allow) = (self.trial.dsh(), &self.trial.scenario.network.allow);
        let details = json!({ "actionId": action.action_id, "fields": fixture.request, "confirms": confirms, "answerMs": self.limit.as_millis() as u64 });
        self.trial.in_browser(self.live.act(&dsh, details, allow)).await
    }
}

/// JSON that is only written out again has not changed.
fn is_same_state(before: &str, after: &str) -> bool {
    let parse = |text| serde_json::from_str::<Value>(text).ok();
    before == after || parse(before).is_some_and(|before| Some(before) == parse(after))
}
