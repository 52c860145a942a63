//! Stage 7: what the plugin has added to the running host.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::browser::browse;
use crate::contract::Snapshot;
use crate::finding::Problem;
use crate::host::{Capability, DumpRow, LiveHost, Offer, Scope, Tree};
use crate::lifecycle::checks;
use crate::lifecycle::plugin::Packed;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::trial::Trial;
use crate::report::Inventory;
use crate::scenario::Check;

/// A healthy plugin may register from a timer, or when a server of its own has answered.
const LATE_REGISTRATION: Duration = Duration::from_secs(5);
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// One look at the host.
pub struct Sighting {
    pub tree: Tree,
    pub offer: Offer,
    pub added: Inventory,
}

impl Sighting {
    pub async fn take(trial: &Trial<'_>, rows: &[DumpRow], live: &LiveHost, scope: Scope) -> Result<Self, Problem> {
        let offer = live.offer(scope).await?;
        let added = checks::additions(&offer, rows, &trial.control);
        Ok(Self { tree: live.tree().await?, offer, added })
    }
}

pub async fn register(trial: &Trial<'_>, plugin: &Packed, rows: &[DumpRow], live: &LiveHost) -> Result<Sighting, Stop> {
    let (log, expect) = (trial.log, &trial.scenario.expect);
    let seen = look_until_complete(trial, plugin, rows, live).await?;
    let evidence = trial.save(
        "inventory",
        &json!({ "added": seen.added, "offer": seen.offer, "loggedErrors": seen.tree.logged_errors }),
    );
    trial.attempt.identity.borrow_mut().environment.inventory = Some(seen.added.clone());

    let (names, logged) = (seen.offer.names(), checks::logged_errors(&seen.tree, &trial.control));
    let kinds = [
        ("service", &expect.services, &names.services, &seen.added.services, Capability::ServiceList),
        ("tool", &expect.tools, &names.tools, &seen.added.tools, Capability::ToolList),
        ("skill", &expect.skills, &names.skills, &seen.added.skills, Capability::SkillList),
    ];
    for (kind, expected, present, added, list) in kinds {
        for name in expected {
            let id = format!("{kind}.{name}");
            if !trial.supports(&id, &format!("looking for the {kind} {name}"), &[list]) {
                continue;
            }
            let missing = (!present.contains(name))
                .then(|| checks::missing(kind, name, added, &logged).with_evidence([&evidence]));
            log.check(&id, format!("the {kind} {name} is registered"), missing);
        }
    }
    if plugin.is_subject && trial.scenario.runs(Check::Inventory) {
        let mut problems = checks::unsound_registrations(&seen.tree, &seen.offer, &trial.control);
        problems.extend(
            trial.control.unproved.problems("the inventory check", &[Capability::ToolList, Capability::Fibers]),
        );
        log.check(
            "inventory.valid",
            "every tool is well formed and no fiber has failed",
            problems.into_iter().map(|problem| problem.with_evidence([&evidence])),
        );
    }
    judge_contract(trial, plugin, &seen.offer);

    for route in &trial.scenario.http.routes {
        let id = format!("http.route.{}", route.id);
        if !trial.supports(&id, &format!("GET {}", route.path), &[Capability::WebAddress]) {
            continue;
        }
        let response = live.get(&route.path).await?;
        if let Ok(response) = &response {
            trial
                .attempt
                .evidence
                .search_for_canary(&format!("the response of {}", route.path), response.body.as_bytes());
        }
        let mismatches = checks::route_mismatches(route, &response, &plugin.package.manifest);
        log.check(&id, format!("GET {} answers as expected", route.path), mismatches);
        log.values(Some(json!(route.expect)), response.ok().map(|response| json!({ "status": response.status })));
    }
    if plugin.is_subject && trial.scenario.runs(Check::Browser) {
        browse(trial, plugin, live).await?;
    }
    log.summarise(checks::describe_additions(&seen.added));
    Ok(seen)
}

fn judge_contract(trial: &Trial<'_>, plugin: &Packed, offer: &Offer) {
    let (manifest, tools) = (&plugin.package.manifest, checks::own_tools(offer, &trial.control));
    let snapshot = Snapshot::new(json!({ "name": manifest.name, "version": manifest.version }), tools);
    let evidence = trial.save("contract", &snapshot);
    let shown = |problem: Problem| problem.with_evidence([&evidence]);
    if let Some(agreed) = agreed_contract(trial, plugin)
        && trial.supports("contract.kept", "the contract", &[Capability::ToolList])
    {
        let breaches = checks::contract_breaches(&agreed.tools, &snapshot.tools);
        trial.log.check("contract.kept", "the tools keep their contract", breaches.into_iter().map(shown));
    }
    if plugin.is_subject && trial.scenario.runs(Check::Inventory) {
        checks::suspect_text(&snapshot.tools).into_iter().for_each(|warning| trial.log.report(shown(warning)));
    }
    trial.site.tools.replace(snapshot.tools);
}

fn agreed_contract<'a>(trial: &'a Trial<'_>, plugin: &Packed) -> Option<&'a Snapshot> {
    trial.attempt.run.request.attachments.contract.as_ref().filter(|_| plugin.is_subject)
}

async fn look_until_complete(
    trial: &Trial<'_>,
    plugin: &Packed,
    rows: &[DumpRow],
    live: &LiveHost,
) -> Result<Sighting, Problem> {
    let (scenario, timeouts) = (trial.scenario, &trial.scenario.timeouts);
    let patience =
        LATE_REGISTRATION.max(Duration::from_millis(timeouts.linger_ms)).min(Duration::from_millis(timeouts.boot_ms));
    let agreed = agreed_contract(trial, plugin).into_iter().flat_map(|it| &it.tools).map(|tool| &tool.name);
    let exercised = trial.exercises().filter_map(|(_, call)| call.tool.as_ref());
    let tools: Vec<_> = scenario.expect.tools.iter().chain(exercised).chain(agreed).collect();
    loop {
        let seen = Sighting::take(trial, rows, live, Scope::EveryPreset).await?;
        let names = seen.offer.names();
        let has = |list, names: &[String], name: &String| names.contains(name) || !trial.control.can(list);
        let is_complete = tools.iter().all(|tool| has(Capability::ToolList, &names.tools, tool))
            && scenario.expect.services.iter().all(|service| has(Capability::ServiceList, &names.services, service))
            && scenario.expect.skills.iter().all(|skill| has(Capability::SkillList, &names.skills, skill));
        if is_complete || live.settled_at.elapsed() > patience {
            return Ok(seen);
        }
        live.stay_up_until(Instant::now() + LOOK_AGAIN).await?;
    }
}
