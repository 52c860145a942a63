//! Proves each capability on the bare host, by asking it about the witness in `docker/probe/witness.mjs`.
//!
//! A proof uses the same requests as the checks that rest on it, and knows what the answer must be.

use std::time::Duration;

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::dsh::{
    Boot, Call, Capability, Conversation, Cue, ForeignRequest, Launch, LiveHost, Model, Offer, Row, RowState, Scope,
    ScriptedModel, Tree, Unproved,
};
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::prompt::Speaker;
use crate::lifecycle::stages::{Compacted, history};
use crate::lifecycle::testbed::Testbed;
use crate::support::diagnostic::{Code, Diagnostic};

/// The id of the witness's row, the name of each of its parts, and the text of its errors.
pub const MARK: &str = "dsh-test-witness";
const WAITING_ROW: &str = "dsh-test-waiting";
const ABSENT_SERVICE: &str = "dshTestAbsent";
/// Each call takes a fraction of a second.
const CALL_LIMIT: Duration = Duration::from_secs(15);
/// Shorter than the witness's dispose.
const GLIMPSE: Duration = Duration::from_millis(30);

/// Why a capability is not proved.
pub enum Doubt {
    Wrong(String),
    /// This may be a busy machine, so it is not remembered.
    Late,
    /// The host or the sandbox has gone, so nothing more can be proved.
    Fatal(Diagnostic),
}

impl From<Diagnostic> for Doubt {
    fn from(problem: Diagnostic) -> Self {
        match problem.code {
            Code::ProbeFailed | Code::InventoryAgentFailed => Self::Wrong(problem.message),
            _ => Self::Fatal(problem),
        }
    }
}

impl From<String> for Doubt {
    fn from(cause: String) -> Self {
        Self::Wrong(cause)
    }
}

pub type Proof = Result<(), Doubt>;

pub fn expect(holds: bool, otherwise: &str) -> Proof {
    if holds { Ok(()) } else { Err(Doubt::Wrong(otherwise.to_owned())) }
}

pub fn witness_patch(bed: &Testbed) -> Value {
    json!({ "insert": [{ "id": MARK, "name": bed.layout.module_url("witness"), "config": { "mark": MARK } }] })
}

impl Control {
    /// Runs a proof, unless the capability is already known to be of no use.
    pub(super) async fn prove(
        &mut self,
        capability: Capability,
        proof: impl Future<Output = Proof>,
    ) -> Result<(), Diagnostic> {
        if !self.can(capability) {
            return Ok(());
        }
        match proof.await {
            Ok(()) => {}
            Err(Doubt::Wrong(cause)) => self.unproved.insert(capability, cause),
            Err(Doubt::Late) => {
                self.was_late = true;
                self.unproved.insert(capability, "the host gave no answer in time");
            }
            Err(Doubt::Fatal(problem)) => return Err(problem),
        }
        Ok(())
    }
}

/// Proofs in a host that is running the witness.
pub struct Prover<'a> {
    pub live: &'a LiveHost,
    pub model: &'a ScriptedModel,
    pub default_model: Option<Model>,
    pub has_web: bool,
}

impl Prover<'_> {
    /// The control proves the others as it goes through its lifecycle.
    pub async fn prove(&self, capability: Capability) -> Proof {
        use Capability::*;
        let is_marked = |names: &[String]| names.iter().any(|name| name == MARK);
        match capability {
            Root | PackageList | Turn | Sessions | History | Page | PageFaults | Tour => Ok(()),
            RouteList | ClientList | WebAddress | Fence if !self.has_web => Ok(()),
            Rows => {
                expect(self.state_of_witness().await? == Some(RowState::Active), "a running row is not seen as active")
            }
            Fibers => sees_fibers(&self.live.tree_without(&all_but(Fibers)).await?),
            Logs => {
                let logged = self.live.tree_without(&all_but(Logs)).await?.logged_errors;
                let is_seen = logged.iter().any(|it| it.row.as_deref() == Some(MARK) && it.text.contains("logged"));
                expect(is_seen, "an error that a row logged is not seen")
            }
            Agents => self.offer(Agents).await.map(drop),
            ServiceList => {
                let services = self.offer(ServiceList).await?.services;
                let is_seen = services.iter().any(|it| it.name == MARK && it.row.as_deref() == Some(MARK));
                expect(is_seen, "a known service is not listed with its row")
            }
            ToolList => {
                let offer = self.offer(ToolList).await?;
                let is_seen = offer.tool(MARK).is_some_and(|tool| tool.parameters["properties"]["text"].is_object());
                expect(is_seen, "a known tool is not listed with its parameters")
            }
            CommandList => expect(is_marked(&self.offer(CommandList).await?.commands), "a known command is not listed"),
            SkillList => expect(is_marked(&self.offer(SkillList).await?.skills), "a known skill is not listed"),
            RouteList => {
                expect(self.offer(RouteList).await?.routes.contains(&format!("/{MARK}")), "a known route is not listed")
            }
            ClientList => expect(!self.offer(ClientList).await?.clients.is_empty(), "no client of the UI is listed"),
            ToolCall => self.calls_tools().await,
            CommandCall => {
                answers(&self.live.run_command(&self.conversation(), &format!("/{MARK}"), CALL_LIMIT).await?, false)
            }
            Approval => self.answers_approvals().await,
            WebAddress => self.reaches_routes().await,
            Fence => {
                let answer =
                    self.live.knock("/api/", ForeignRequest { method: "POST", rebinds: true, upgrades: false }).await?;
                expect(
                    answer.is_some_and(|it| matches!(it.status, 401 | 403)),
                    "its own API does not refuse another site",
                )
            }
            Toggle => self.toggles().await,
        }
    }

    fn conversation(&self) -> Conversation {
        Conversation::new(self.default_model.clone(), None)
    }

    async fn state_of_witness(&self) -> Result<Option<RowState>, Diagnostic> {
        let tree = self.live.tree_without(&all_but(Capability::Rows)).await?;
        Ok(row(&tree, MARK).map(|row| row.state))
    }

    /// One list alone, so that an error is known to be that capability's.
    async fn offer(&self, list: Capability) -> Result<Offer, Doubt> {
        let needs_agent = list == Capability::Agents || list.needs() == Some(Capability::Agents);
        let mut without = all_but(list);
        without.retain(|other| !needs_agent || *other != Capability::Agents);
        let offer = self.live.offer_without(Scope::DefaultPreset, &without).await?;
        offer.failures.first().map(|failure| failure.error.clone()).map_or(Ok(offer), |error| Err(error.into()))
    }

    async fn calls_tools(&self) -> Proof {
        let conversation = self.conversation();
        answers(&self.live.call_tool(&conversation, MARK, &json!({ "text": MARK }), CALL_LIMIT).await?, false)?;
        answers(&self.live.call_tool(&conversation, MARK, &json!({}), CALL_LIMIT).await?, true)?;
        // The bridge answers for the user, where a hook asks.
        let (mut toolbox, asking) = (self.live.toolbox(), [("text".into(), json!(MARK)), ("asks".into(), json!(true))]);
        toolbox.approves = true;
        let result = self
            .live
            .clock
            .timeout(CALL_LIMIT, toolbox.run(MARK, asking.into_iter().collect()))
            .await
            .ok_or(Doubt::Late)??;
        expect(result["isError"] == false, "a hook's question cannot be answered outside a turn")
    }

    async fn answers_approvals(&self) -> Proof {
        let conversation = self.conversation();
        for approve in [true, false] {
            let cue = Cue::call(MARK, json!({ "text": MARK, "asks": true }), approve);
            let call = self.live.turn(self.model, &conversation, cue, CALL_LIMIT).await?.call;
            if call.timed_out {
                return Err(Doubt::Late);
            }
            expect(call.asked_approval, "a call that needs approval is not heard asking")?;
            let is_obeyed = call.result.is_some_and(|result| result.is_error != approve);
            expect(is_obeyed, "the answer to a request for approval is not followed")?;
        }
        Ok(())
    }

    async fn reaches_routes(&self) -> Proof {
        let known = self.live.get(&format!("/{MARK}")).await??;
        let is_served = known.status == 200 && known.body == MARK && !known.is_fallback;
        expect(is_served, &format!("a known route answers {}, and not with its own text", known.status))?;
        expect(self.live.get(&format!("/{MARK}-absent")).await??.is_fallback, "an unknown path is taken for a route")
    }

    async fn toggles(&self) -> Proof {
        let rows = [MARK.to_owned()];
        let slow = self.live.set_disabled(&rows, true, GLIMPSE).await?;
        slow.error.map_or(Ok(()), Err)?;
        expect(slow.timed_out && slow.unloading == rows, "a row that is being disabled is not seen unloading")?;
        for (disabled, state) in [(true, RowState::Disabled), (false, RowState::Active)] {
            let toggled = self.live.set_disabled(&rows, disabled, CALL_LIMIT).await?;
            if toggled.timed_out {
                return Err(Doubt::Late);
            }
            toggled.error.map_or(Ok(()), Err)?;
            expect(self.state_of_witness().await? == Some(state), "a row does not follow being turned off and on")?;
        }
        Ok(())
    }
}

pub async fn reads_history(speaker: Speaker<'_>) -> Proof {
    let Compacted { turns, history, compaction, .. } = history::compact(speaker, &speaker.new_session()).await?;
    if compaction.timed_out || turns.iter().any(|turn| turn.call.timed_out) {
        return Err(Doubt::Late);
    }
    history.projection_failure.map_or(Ok(()), Err)?;
    let ids = crate::support::text::sorted(&history.message_ids);
    expect(ids.len() > 1 && ids.len() == history.message_ids.len(), "a user's messages are not listed with their ids")?;
    let result = compaction.result.ok_or_else(|| "/compact is not seen to take place".to_owned())?;
    expect(!result.is_error, &format!("/compact fails: {}", result.text))
}

/// Boots with a row that throws and one that waits. The host may stay up or give up, but the failure must show.
pub async fn sees_failed_rows(bed: &Testbed, launch: &Launch, unproved: &Unproved) -> Proof {
    let name = bed.layout.module_url("witness");
    let rows = json!({ "insert": [
        { "id": MARK, "name": name, "config": { "mark": MARK, "fails": true } },
        { "id": WAITING_ROW, "name": name, "inject": [ABSENT_SERVICE] },
    ] });
    match crate::lifecycle::stages::boot::boot(bed, "failing-row", launch, unproved, &[rows]).await? {
        Boot::Settled(live, tree) => {
            live.kill().await?;
            let is_failed =
                row(&tree, MARK).is_some_and(|row| row.state == RowState::Failed && row.error.contains(MARK));
            expect(is_failed, "a row that threw is not seen as failed, with its error")?;
            let is_waiting = row(&tree, WAITING_ROW).is_some_and(|row| row.missing == [ABSENT_SERVICE]);
            expect(is_waiting, "a row that waits for a service is not seen waiting for it")
        }
        Boot::Ended(ran) => expect(ran.mentions(MARK), "the host ends for a row that threw, and does not name it"),
        Boot::Undrivable(thrown) => Err(thrown.message.into()),
        Boot::TimedOut(..) => Err(Doubt::Late),
    }
}

fn all_but(kept: Capability) -> Vec<Capability> {
    Capability::iter().filter(|other| *other != kept).collect()
}

fn row<'a>(tree: &'a Tree, id: &str) -> Option<&'a Row> {
    tree.rows.iter().find(|row| row.id == id)
}

fn sees_fibers(tree: &Tree) -> Proof {
    let is_seen = tree.failed_children.iter().any(|it| it.row.as_deref() == Some(MARK) && it.error.contains(MARK));
    expect(is_seen, "a fiber that threw is not seen as failed, with its row and its error")?;
    expect(row(tree, MARK).is_some_and(|row| row.hooks), "what a row has registered is not seen")
}

/// The witness answers with the mark, and fails with it.
fn answers(call: &Call, is_error: bool) -> Proof {
    match &call.result {
        _ if call.timed_out => Err(Doubt::Late),
        Some(result) if result.is_error == is_error && result.text.trim_start_matches("Error: ") == MARK => Ok(()),
        Some(result) => Err(format!("a known call gives a wrong result: {}", result.text).into()),
        None => Err("a known call gives no result".to_owned().into()),
    }
}
