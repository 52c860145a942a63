//! The plugin's tools as a contract: how they have changed, and what they tell a model.

use serde_json::json;

use crate::dsh::{Capability, Offer};
use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::{Registrations, Updated};
use crate::mcp::contract::{Change, Tier, Tool, diff, lint};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind};

/// The tools that the bare host lacks.
pub fn own_tools(offer: &Offer, control: &Control) -> Vec<Tool> {
    let own = offer.tools_added_to(&control.offer);
    own.map(|tool| Tool {
        name: tool.name.clone(),
        description: tool.description.clone(),
        input_schema: tool.parameters.clone(),
        ..Tool::default()
    })
    .collect()
}

pub fn kept(seen: &Registrations, criteria: &Criteria<'_>) -> Vec<Judgement> {
    const ID: &str = "contract.kept";
    let Some(agreed) = criteria.contract else { return Vec::new() };
    let unproved = Judgement::unless_proved(criteria.control, ID, "the contract", &[Capability::ToolList]);
    let breaches = breaches(&agreed.tools, &own_tools(&seen.offer, criteria.control));
    vec![unproved.unwrap_or(Judgement::new(ID, "the tools keep their contract", breaches))]
}

fn breaches(agreed: &[Tool], tools: &[Tool]) -> Vec<Diagnostic> {
    let breach = |change: &Change| match change.tier {
        Tier::Breaking => Some(Code::ContractBreaking.because(describe(change))),
        Tier::Dangerous => Some(Code::ContractDangerous.because(describe(change))),
        Tier::Minor | Tier::Info => None,
    };
    let placed =
        |change: &Change| Some(breach(change)?.about(TopicKind::Tool, &change.subject).at_key("expect.contract"));
    diff(agreed, tools).iter().filter_map(placed).collect()
}

/// A tool that has gone is left to `vanished`.
pub fn breaking_update(Updated { before, after }: &Updated, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let [old, new] = &[before, after].map(|seen| own_tools(&seen.offer, criteria.control));
    let is_kept =
        |change: &&Change| change.tier == Tier::Breaking && new.iter().any(|tool| tool.name == change.subject);
    let problem = |change| Code::UpdateBreaking.because(format!("the update changes {}", describe(change)));
    diff(old, new).iter().filter(is_kept).map(problem).collect()
}

pub fn suspect_text(seen: &Registrations, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let problem = |remark: lint::Remark| {
        let (rule, quoted) = (remark.rule(), remark.excerpt.unwrap_or_default());
        Code::InventorySuspectText
            .because(format!("the tool {}: {} [{rule}]\n{quoted}", remark.subject, remark.message))
            .about(TopicKind::Tool, remark.subject)
    };
    own_tools(&seen.offer, criteria.control)
        .iter()
        .flat_map(|tool| lint::of_plugin_tool(&json!(tool)))
        .map(problem)
        .collect()
}

fn describe(Change { subject, message, rule, .. }: &Change) -> String {
    format!("the tool {subject}: {message} [{rule}]")
}
