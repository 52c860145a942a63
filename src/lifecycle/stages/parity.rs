//! Runs each case of a parity manifest through the plugin's command, its tool and its page, as `docs/parity.md` says.

use serde::Serialize;
use serde_json::Value;
use serde_json::json;

use crate::dsh::protocol::agent::PageAction;
use crate::dsh::{LiveHost, Offer};
use crate::lifecycle::testbed::Testbed;
use crate::mcp::bridge::{Bridge, Refused};
use crate::parity::convention::{Fixture, Plan, tool_name};
use crate::parity::{Action, Case, Confirmation, Surface};
use crate::sandbox::Command;
use crate::scenario::Parity;
use crate::support::diagnostic::{Code, Diagnostic};

/// What the surface answered, or why the action could not be put to it or never ended.
type Said = Result<String, String>;

/// One case on one surface.
#[derive(Serialize)]
pub struct SurfaceRun<'a> {
    #[serde(skip)]
    pub action: &'a Action,
    #[serde(skip)]
    pub case: &'a Case,
    pub fixture_hash: &'a str,
    pub surface: Surface,
    /// The action requires a confirmation, and this run gave none.
    pub withholds_confirmation: bool,
    pub said: Said,
    /// The first of the fixture's files that the run changed.
    pub changed_file: Option<&'a str>,
}

pub struct Surfaces<'a> {
    pub bed: &'a mut Testbed,
    pub live: &'a LiveHost,
    pub offer: &'a Offer,
    /// The programs in the plugin's `bin`.
    pub commands: Vec<String>,
    pub settings: &'a Parity,
    /// The scenario's `network.allow`.
    pub allow: &'a [String],
    pub bridge: Bridge,
}

impl Surfaces<'_> {
    pub async fn run_all<'p>(
        &mut self,
        plan: &'p Plan,
        surfaces: &[Surface],
    ) -> Result<Vec<SurfaceRun<'p>>, Diagnostic> {
        let mut runs = Vec::new();
        for (action, &surface) in
            plan.manifest.actions.iter().flat_map(|action| surfaces.iter().map(move |it| (action, it)))
        {
            let needs_confirmation = action.confirmation == Confirmation::Required;
            let cases = action.cases.iter().filter_map(|case| Some((case, plan.fixtures.get(&case.fixture.path)?)));
            // Confirmation is withheld from a case that would succeed, so that nothing else can explain a refusal.
            let unconfirmed = cases.clone().find(|(case, _)| case.expected.success).filter(|_| needs_confirmation);
            for ((case, fixture), withholds_confirmation) in
                unconfirmed.map(|it| (it, true)).into_iter().chain(cases.map(|it| (it, false)))
            {
                let (said, changed_file) =
                    self.run(action, fixture, surface, needs_confirmation && !withholds_confirmation).await?;
                runs.push(SurfaceRun {
                    action,
                    case,
                    fixture_hash: &fixture.sha256,
                    surface,
                    withholds_confirmation,
                    said,
                    changed_file,
                });
            }
        }
        Ok(runs)
    }

    /// Starts from the fixture's state. Also returns the first of its files that the run has changed.
    async fn run<'f>(
        &mut self,
        action: &Action,
        fixture: &'f Fixture,
        surface: Surface,
        confirms: bool,
    ) -> Result<(Said, Option<&'f str>), Diagnostic> {
        let (agent, layout) = (self.bed.sandbox.agent.clone(), &self.bed.layout);
        let files: Vec<_> = fixture.state().map(|(path, text)| (layout.resolve(path), text)).collect();
        agent.write(&[], &files).await.map_err(|problem| problem.recoded(Code::ParityNoOutcome))?;
        let said = match surface {
            Surface::Cli => self.command(action, fixture, confirms).await?,
            Surface::Mcp => self.tool(action, fixture, confirms).await,
            Surface::Gui => self.page(action, fixture, confirms).await?,
        };
        // A surface that fails because the host has died is not at fault itself.
        self.live.tree().await?;
        let place = format!("the outcome of {}", action.action_id);
        said.iter().for_each(|text| self.bed.sandbox.evidence.search_for_leaks(&place, text.as_bytes()));
        for ((shown, _), (path, before)) in fixture.state().zip(&files) {
            if !agent.read(path).await?.is_some_and(|after| is_same_state(before, &after)) {
                return Ok((said, Some(shown)));
            }
        }
        Ok((said, None))
    }

    async fn command(&self, action: &Action, fixture: &Fixture, confirms: bool) -> Result<Said, Diagnostic> {
        let (bed, commands) = (&*self.bed, &self.commands);
        let name = match (&self.settings.command, commands.as_slice()) {
            (Some(name), _) if commands.contains(name) => name,
            (None, [name]) => name,
            (_, []) => return Ok(Err("package.json has no bin".to_owned())),
            _ => return Ok(Err(format!("parity.command must be one of {}", commands.join(", ")))),
        };
        let program = format!("{}/node_modules/.bin/{name}", bed.layout.profile_dir(&bed.profile));
        let request = json!(fixture.request).to_string();
        let argv: Vec<_> = [program.as_str(), &action.action_id, &request]
            .into_iter()
            .chain(confirms.then_some("--confirm"))
            .collect();
        let command = Command {
            cwd: bed.layout.workspace.clone(),
            ..bed.layout.command(&argv, Some(self.bed.timeouts.exercise()))
        };
        let ran = bed.sandbox.run("parity-cli", &command).await?;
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
        let result = self
            .live
            .clock
            .timeout(self.bed.timeouts.exercise(), bridge.call(&name, arguments))
            .await
            .ok_or_else(|| format!("{name} timed out"))?;
        let result = result.map_err(|(Refused::Unknown(cause) | Refused::Host(cause))| cause)?;
        let texts = result.content.iter().filter_map(|block| block.as_text()).map(|block| block.text.as_str());
        Ok(result.structured_content.as_ref().map_or_else(|| texts.collect::<Vec<_>>().join("\n"), Value::to_string))
    }

    async fn page(&mut self, action: &Action, fixture: &Fixture, confirms: bool) -> Result<Said, Diagnostic> {
        let (action_id, fields) = (action.action_id.clone(), fixture.request.clone());
        let action =
            PageAction { action_id, fields, confirms, answer_ms: self.bed.timeouts.exercise().as_millis() as u64 };
        self.bed.in_browser(async |dsh| self.live.act(dsh, action, self.allow).await).await
    }
}

/// JSON that is only written out again has not changed.
fn is_same_state(before: &str, after: &str) -> bool {
    let parse = |text| serde_json::from_str::<Value>(text).ok();
    before == after || parse(before).is_some_and(|before| Some(before) == parse(after))
}
