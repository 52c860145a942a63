//! The plugin's tools as a contract: how they have changed, and what they tell a model.

use serde_json::{Value, json};

use crate::contract::{Change, Tier, Tool, diff, lint};
use crate::finding::{Code, Problem};
use crate::host::{Control, Offer};

/// The tools that the bare host lacks.
pub fn own_tools(offer: &Offer, control: &Control) -> Vec<Tool> {
    let own = offer.tools.iter().filter(|tool| control.offer.tool(&tool.name).is_none());
    own.map(|tool| Tool {
        name: tool.name.clone(),
        description: tool.description.clone(),
        input_schema: tool.parameters.clone(),
        annotations: Value::Null,
    })
    .collect()
}

pub fn contract_breaches(agreed: &[Tool], tools: &[Tool]) -> Vec<Problem> {
    let breach = |change: &Change| match change.tier {
        Tier::Breaking => Some(Code::ContractBreaking.because(describe(change))),
        Tier::Dangerous => Some(Code::ContractDangerous.because(describe(change))),
        Tier::Minor | Tier::Info => None,
    };
    diff(agreed, tools).iter().filter_map(breach).collect()
}

/// A tool that has gone is left to `vanished`.
pub fn breaking_update(old: &[Tool], new: &[Tool]) -> Vec<Problem> {
    let is_kept =
        |change: &&Change| change.tier == Tier::Breaking && new.iter().any(|tool| tool.name == change.subject);
    let problem = |change| Code::UpdateBreaking.because(format!("the update changes {}", describe(change)));
    diff(old, new).iter().filter(is_kept).map(problem).collect()
}

pub fn suspect_text(tools: &[Tool]) -> Vec<Problem> {
    let problem = |remark: lint::Remark| {
        let (rule, quoted) = (remark.rule(), remark.excerpt.unwrap_or_default());
        Code::InventorySuspectText
            .because(format!("the tool {}: {} [{rule}]\n{quoted}", remark.subject, remark.message))
    };
    tools.iter().flat_map(|tool| lint::of_tool(&json!(tool))).map(problem).collect()
}

fn describe(Change { subject, message, rule, .. }: &Change) -> String {
    format!("the tool {subject}: {message} [{rule}]")
}
