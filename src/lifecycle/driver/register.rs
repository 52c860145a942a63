//! The stage `register`: what the plugin has added to the running host, its routes and its page.

use std::time::Duration;

use serde_json::json;

use super::Driver;
use crate::dsh::{Capability, Conversation, DumpRow, Itinerary, LiveHost, Scope, StopKind};
use crate::lifecycle::checks::{self, Criteria, table};
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::plan::selection;
use crate::lifecycle::recorder::Stop;
use crate::lifecycle::stages;
use crate::lifecycle::stages::Registrations;
use crate::lifecycle::stages::register::LATE_REGISTRATION;
use crate::mcp::contract::Snapshot;
use crate::scenario::Check;
use crate::support::diagnostic::{Diagnostic, TopicKind};

pub async fn register(driver: &mut Driver<'_>, plugin: &Packed, rows: &[DumpRow], live: &LiveHost) -> Result<(), Stop> {
    let scenario = driver.scenario;
    let seen = look_for_expected_names(driver, rows, live).await?;
    driver.remember(seen.clone());
    let inventory = json!({ "added": seen.added, "offer": seen.offer, "loggedErrors": seen.tree.logged_errors });
    driver.judge(table::REGISTRATIONS, &seen, &driver.save("inventory", &inventory))?;
    let server = json!({ "name": plugin.name(), "version": plugin.id().version });
    let contract = Snapshot::new(server, checks::contract::own_tools(&seen.offer, &driver.control));
    driver.judge(table::TOOLS, &seen, &driver.save("contract", &contract))?;

    let stage = driver.bed.stage();
    for (index, route) in
        scenario.http.routes.iter().enumerate().filter(|(_, it)| selection::is_due(scenario, stage, it.when))
    {
        if driver.supports(
            &format!("http.route.{}", route.id),
            &format!("GET {}", route.path),
            &[Capability::WebAddress],
        ) {
            driver.judge(
                table::ROUTE,
                &stages::register::get(&driver.bed, live, (index, route), plugin.id()).await?,
                &[],
            )?;
        }
    }
    let has_page =
        driver.control.page.is_some() || scenario.browser != Default::default() || plugin.package.manifest.has_client();
    if has_page && driver.runs(Check::Browser) {
        browse(driver, live).await?;
    }
    driver.log.summarise(checks::inventory::describe_additions(&seen.added));
    Ok(())
}

pub(super) async fn look_for_expected_names(
    driver: &Driver<'_>,
    rows: &[DumpRow],
    live: &LiveHost,
) -> Result<Registrations, Diagnostic> {
    let criteria @ Criteria { scenario, control, contract, is_subject, .. } = driver.criteria();
    let agreed = contract.filter(|_| is_subject).into_iter().flat_map(|it| &it.tools).map(|tool| &tool.name);
    let exercised = selection::exercises(scenario, driver.bed.stage()).filter_map(|(_, call)| call.tool.as_ref());
    let tools = exercised.chain(agreed).map(|name| (TopicKind::Tool, Capability::ToolList, 0, name.as_str()));
    let awaited: Vec<_> =
        checks::inventory::expectations(&criteria).chain(tools).filter(|(_, list, ..)| control.can(*list)).collect();
    let is_complete = |seen: &Registrations| {
        let names = seen.offer.names();
        awaited.iter().all(|(kind, _, _, name)| names.has(*kind, name))
    };
    let [linger, boot] = [scenario.timeouts.linger_ms, scenario.timeouts.boot_ms].map(Duration::from_millis);
    let deadline = live.settled_at + LATE_REGISTRATION.max(linger).min(boot);
    driver.lookout(live, rows).look_until(Scope::EveryPreset, deadline, is_complete).await
}

async fn browse(driver: &mut Driver<'_>, live: &LiveHost) -> Result<(), Stop> {
    if let Err(no_ui) = checks::browser::working_ui(&driver.control, Check::Browser) {
        driver.log.report([no_ui]);
        return Ok(());
    }
    let scenario = driver.scenario;
    let tour = itinerary(driver, live).await?;
    let facts =
        stages::browser::browse(&mut driver.bed, live, &scenario.browser, tour, &scenario.network.allow, None).await?;
    let screenshots: Vec<_> =
        facts.load.screenshots().iter().map(|(name, bytes)| driver.log.evidence.save_bytes(name, bytes)).collect();
    let evidence: Vec<_> =
        driver.save("browser", &facts.load).into_iter().chain(screenshots.first().cloned()).collect();
    driver.usage().settings_pages = checks::tour::opened(&facts.load, StopKind::Section);
    driver.usage().tabs = checks::tour::opened(&facts.load, StopKind::Tab);
    driver.origin.iter_mut().for_each(|origin| origin.fetched.clone_from(&facts.load.paths));
    driver.judge(table::PAGE, &facts, &evidence).map(drop)
}

/// Takes a turn, so that the tour has a session to open. If the turn fails, `exercise` says so.
pub(super) async fn itinerary(driver: &Driver<'_>, live: &LiveHost) -> Result<Itinerary, Diagnostic> {
    let Driver { bed, control, scenario, .. } = driver;
    let session = Conversation::new(control.model.clone(), None);
    let takes_turn = scenario.runs(Check::Turn) && control.can(Capability::Turn);
    let has_turn = takes_turn && !live.harmless_turn(&bed.model, &bed.layout, &session).await?.has_broken_off();
    Ok(Itinerary::new(has_turn.then_some(&session), control.page.as_ref()))
}
