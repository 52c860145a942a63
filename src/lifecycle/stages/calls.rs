//! The `turn` check and the scenario's own exercises.

use std::time::Duration;

use serde_json::{Value, json};

use crate::finding::{Code, Problem};
use crate::host::{Call, Capability, Conversation, LiveHost, Offer};
use crate::lifecycle::checks;
use crate::lifecycle::trial::Trial;
use crate::redact::excerpt;
use crate::scenario::{Approval, Check, Exercise, Phase};

const RESULT_EXCERPT: usize = 2000;

pub struct Calls {
    pub made: usize,
    /// A call that never returned keeps the host from stopping in good order, through no further fault.
    pub has_hung: bool,
}

pub async fn make_calls(trial: &Trial<'_>, live: &LiveHost, offer: &Offer) -> Result<Calls, Problem> {
    let mut caller = Caller {
        trial,
        live,
        conversation: Conversation::new(trial.control.model.clone(), None),
        turns_work: false,
        has_hung: false,
    };
    if trial.scenario.runs(Check::Turn) {
        caller.take_harmless_turn().await?;
    }
    for (number, exercise) in trial.exercises() {
        caller.exercise(number, exercise, offer).await?;
    }
    if !caller.has_hung
        && trial.control.can(Capability::Sessions)
        && let Err(cause) = live.close_sessions().await?
    {
        trial.log.report(Code::SessionUnreadable.because(format!("the session cannot be saved: {cause}")));
    }
    Ok(Calls { made: trial.exercises().count(), has_hung: caller.has_hung })
}

struct Caller<'a> {
    trial: &'a Trial<'a>,
    live: &'a LiveHost,
    conversation: Conversation,
    turns_work: bool,
    has_hung: bool,
}

impl Caller<'_> {
    async fn take_harmless_turn(&mut self) -> Result<(), Problem> {
        let (site, log) = (self.trial.site, self.trial.log);
        if !self.trial.supports("turn.completed", "the turn check", &[Capability::Turn]) {
            return Ok(());
        }
        let turn = self.live.harmless_turn(&site.model, &site.layout, &self.conversation).await?;
        let evidence = self.trial.save("turn", &turn);
        let passed = format!("an agent turn calls {} and completes", turn.tool.as_deref().unwrap_or_default());
        self.turns_work = log.check(
            "turn.completed",
            passed,
            checks::failed_turn(&turn).map(|problem| problem.with_evidence([evidence])),
        );
        if !self.turns_work {
            self.start_afresh(turn.call.timed_out, None);
        } else if self.trial.supports("turn.session", "opening the session again", &[Capability::Sessions]) {
            site.conversations.borrow_mut().push(self.conversation.clone());
        }
        Ok(())
    }

    async fn exercise(&mut self, number: usize, exercise: &Exercise, offer: &Offer) -> Result<(), Problem> {
        let (trial, timeouts) = (self.trial, &self.trial.scenario.timeouts);
        let limit = Duration::from_millis(exercise.timeout_ms.or(timeouts.exercise_ms).unwrap_or(timeouts.boot_ms));
        let line = exercise.command.as_deref().unwrap_or_default();
        let name = exercise.tool.as_deref().or(line.split_whitespace().next()).unwrap_or_default();
        let id = format!("exercise.{}.{number}", name.trim_start_matches('/'));
        if !trial.supports(&id, &format!("calling {name}"), self.needs(exercise)) {
            return Ok(());
        }
        let outcome = match (&exercise.tool, offer.tool(name)) {
            (None, _) => self.live.run_command(&self.conversation, line, limit).await.map(|call| (call, "")),
            (Some(_), Some(tool)) => {
                if tool.preset != self.conversation.preset {
                    self.start_afresh(false, tool.preset.clone());
                }
                self.call_tool(name, exercise, limit).await
            }
            (Some(_), None) => {
                let added = checks::additions(offer, &[], &trial.control).tools;
                trial.log.check(&id, "", [checks::missing("tool", name, &added, &[])]);
                return Ok(());
            }
        };
        let (call, manner) = outcome.map_err(|problem| problem.when(&format!("during the call of {name}")))?;

        let text = json!(call.result).to_string();
        trial.attempt.evidence.search_for_canary(&format!("the result of {name}"), text.as_bytes());
        let evidence = trial.save(&format!("call-{number:02}"), &json!({ "exercise": exercise, "outcome": call }));
        let occasion = match exercise.when {
            Some(Phase::BeforeUpdate) => "before the update",
            Some(Phase::AfterUpdate) => "after the update",
            None => "",
        };
        // A miss explains whatever else went wrong, and an expected error does not excuse it.
        let misses = trial.site.replays.take_misses();
        let problems = if misses.is_empty() { checks::call_problems(name, exercise, &call, limit) } else { misses };
        let problems = problems.into_iter().map(|problem| problem.when(occasion).with_evidence([&evidence]));
        trial.log.check(&id, format!("{name} answers as expected{manner}"), problems);
        let actual = call.result.map(|result| json!({ "isError": result.is_error, "text": excerpt(&trial.attempt.evidence.clean(&result.text), RESULT_EXCERPT) }));
        trial.log.values(Some(json!(exercise.expect)), actual);
        if call.timed_out || call.turn_error.is_some() {
            self.start_afresh(call.timed_out, None);
        }
        Ok(())
    }

    fn needs(&self, exercise: &Exercise) -> &'static [Capability] {
        match (&exercise.tool, exercise.approval) {
            (None, _) => &[Capability::CommandCall],
            (Some(_), Some(_)) => &[Capability::ToolList, Capability::Approval],
            (Some(_), None) if self.turns_work && self.trial.control.can(Capability::Approval) => {
                &[Capability::ToolList]
            }
            (Some(_), None) => &[Capability::ToolList, Capability::ToolCall],
        }
    }

    /// Goes through a real turn when it can, as a model's call does. Approval exists only inside one.
    ///
    /// Also returns words for the report, if the call was made in another way.
    async fn call_tool(
        &self,
        tool: &str,
        exercise: &Exercise,
        limit: Duration,
    ) -> Result<(Call, &'static str), Problem> {
        let arguments = Value::Object(exercise.arguments.clone());
        let mut manner = ", outside a turn";
        if self.trial.control.can(Capability::Approval) && (self.turns_work || exercise.approval.is_some()) {
            let (choices, approve) =
                (vec![(tool.to_owned(), arguments.clone())], exercise.approval == Some(Approval::Allow));
            let turn = self.live.turn(&self.trial.site.model, &self.conversation, choices, approve, limit).await?;
            if turn.tool.is_some() || turn.call.timed_out {
                return Ok((turn.call, ""));
            }
            manner = ", outside a turn, since the model was not offered it";
            let unproved = self.trial.control.unproved.problems("a call outside a turn", &[Capability::ToolCall]).pop();
            unproved.map_or(Ok(()), Err)?;
        }
        Ok((self.live.call_tool(&self.conversation, tool, &arguments, limit).await?, manner))
    }

    /// An agent that has hung or failed cannot be used again.
    fn start_afresh(&mut self, has_hung: bool, preset: Option<String>) {
        if has_hung {
            self.has_hung = true;
            self.trial.site.conversations.borrow_mut().retain(|kept| kept.session != self.conversation.session);
        }
        self.conversation = Conversation::new(self.trial.control.model.clone(), preset);
    }
}
