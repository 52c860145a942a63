//! Turns, tool calls and commands in a running host.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use serde_json::json;

use crate::dsh::{Call, Capability, Conversation, Cue, LiveHost, Model, Turn, Unproved};
use crate::lifecycle::testbed::Testbed;
use crate::scenario::{Approval, Exercise};
use crate::support::diagnostic::Diagnostic;
use crate::support::text::excerpt;

const RESULT_EXCERPT: usize = 2000;

#[derive(Serialize)]
pub struct Exercised {
    /// Its place in the scenario's list, counted from 1.
    #[serde(skip)]
    pub number: usize,
    pub exercise: Exercise,
    pub outcome: Call,
    pub manner: Manner,
    #[serde(skip)]
    pub limit: Duration,
    /// The requests that it caused, and that their cassette or mock could not answer.
    #[serde(skip)]
    pub misses: Vec<Diagnostic>,
    /// The start of the result, without secrets.
    #[serde(skip)]
    pub shown_result: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Manner {
    /// A tool in a real turn, or a command.
    Usual,
    OutsideTurn,
    /// Outside a turn, because the model was not offered the tool.
    NotOffered,
}

/// Makes calls in one session for as long as that can be used.
pub struct Caller<'a> {
    pub bed: &'a Testbed,
    pub live: &'a LiveHost,
    unproved: &'a Unproved,
    pub session: Conversation,
    /// If they do, tools are called in turns.
    pub turns_work: bool,
    /// The sessions in which a call never returned. They cannot be saved, and keep the host from stopping in good order.
    pub hung_sessions: Vec<String>,
}

impl<'a> Caller<'a> {
    /// `model` is the bare host's default.
    pub fn new(bed: &'a Testbed, live: &'a LiveHost, unproved: &'a Unproved, model: Option<Model>) -> Self {
        Self {
            bed,
            live,
            unproved,
            session: Conversation::new(model, None),
            turns_work: false,
            hung_sessions: Vec::new(),
        }
    }

    /// Goes on in that session, and calls tools in turns.
    pub fn in_turns_of(self, session: Conversation) -> Self {
        Self { session, turns_work: true, ..self }
    }

    /// `own_ms` is the deadline that the scenario gives the call itself.
    pub fn limit(&self, own_ms: Option<u64>) -> Duration {
        own_ms.map_or(self.bed.timeouts.exercise(), Duration::from_millis)
    }

    /// A turn in which the model calls a built-in tool that changes nothing.
    pub async fn harmless_turn(&mut self) -> Result<Turn, Diagnostic> {
        self.live.harmless_turn(&self.bed.model, &self.bed.layout, &self.session).await
    }

    /// Takes the verdict on the harmless turn, which decides how tools are called from now on.
    pub fn after_turn(&mut self, turn: &Turn, has_passed: bool) {
        self.turns_work = has_passed;
        if !has_passed {
            self.start_afresh(&turn.call);
        }
    }

    pub fn needs(&self, exercise: &Exercise) -> &'static [Capability] {
        match (&exercise.tool, exercise.approval) {
            (None, _) => &[Capability::CommandCall],
            (Some(_), Some(_)) => &[Capability::ToolList, Capability::Approval],
            (Some(_), None) if self.turns_work && !self.unproved.includes(Capability::Approval) => {
                &[Capability::ToolList]
            }
            (Some(_), None) => &[Capability::ToolList, Capability::ToolCall],
        }
    }

    /// `preset` is the preset that has the tool, or `None` for the default preset.
    pub async fn exercise(
        &mut self,
        number: usize,
        exercise: &Exercise,
        preset: Option<String>,
    ) -> Result<Exercised, Diagnostic> {
        let (name, limit) = (exercise.name(), self.limit(exercise.timeout_ms));
        let (outcome, manner) = self.call(exercise, preset, limit).await?;
        let evidence = &self.bed.sandbox.evidence;
        evidence.search_for_leaks(&format!("the result of {name}"), json!(outcome.result).to_string().as_bytes());
        let shown_result = outcome.result.as_ref().map(|result| excerpt(&evidence.clean(&result.text), RESULT_EXCERPT));
        Ok(Exercised { number, exercise: exercise.clone(), outcome, manner, limit, misses: Vec::new(), shown_result })
    }

    pub async fn call(
        &mut self,
        input: &Exercise,
        preset: Option<String>,
        limit: Duration,
    ) -> Result<(Call, Manner), Diagnostic> {
        let called = match &input.command {
            Some(line) => self.live.run_command(&self.session, line, limit).await.map(|call| (call, Manner::Usual)),
            None => {
                if preset != self.session.preset {
                    self.session = Conversation::new(self.session.model.clone(), preset);
                }
                self.call_tool(input, limit).await
            }
        };
        let (outcome, manner) =
            called.map_err(|problem| problem.when(&format!("during the call of {}", input.name())))?;
        if outcome.has_broken_off() {
            self.start_afresh(&outcome);
        }
        Ok((outcome, manner))
    }

    /// Writes the sessions to disk, if that can be done. Returns why it failed.
    pub async fn save_sessions(&self) -> Result<Option<String>, Diagnostic> {
        if !self.hung_sessions.is_empty() || self.unproved.includes(Capability::Sessions) {
            return Ok(None);
        }
        Ok(self.live.close_sessions().await?.err())
    }

    /// Goes through a real turn when it can, as a model's call does. Approval exists only inside one.
    async fn call_tool(&self, exercise: &Exercise, limit: Duration) -> Result<(Call, Manner), Diagnostic> {
        let (tool, arguments) = (exercise.name(), Value::Object(exercise.arguments.clone()));
        let mut manner = Manner::OutsideTurn;
        if !self.unproved.includes(Capability::Approval) && (self.turns_work || exercise.approval.is_some()) {
            let cue = Cue::call(tool, arguments.clone(), exercise.approval == Some(Approval::Allow));
            let turn = self.live.turn(&self.bed.model, &self.session, cue, limit).await?;
            if turn.tool.is_some() || turn.call.timed_out {
                return Ok((turn.call, Manner::Usual));
            }
            manner = Manner::NotOffered;
            self.unproved.require("a call outside a turn", Capability::ToolCall)?;
        }
        Ok((self.live.call_tool(&self.session, tool, &arguments, limit).await?, manner))
    }

    /// An agent that has hung or failed cannot be used again.
    fn start_afresh(&mut self, last: &Call) {
        self.hung_sessions.extend(last.timed_out.then(|| self.session.session.clone()));
        self.session = Conversation::new(self.session.model.clone(), None);
    }
}
