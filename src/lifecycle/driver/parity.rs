//! The `parity` check: each case of the manifest is run on each surface, and what they did is verified.

use std::sync::Arc;

use serde_json::json;

use super::Driver;
use crate::dsh::{Capability, LiveHost, Offer};
use crate::lifecycle::checks::parity::Observed;
use crate::lifecycle::inputs::Packed;
use crate::lifecycle::stages::parity::Surfaces;
use crate::lifecycle::{HostTools, checks};
use crate::mcp::bridge::{Bridge, Policy};
use crate::parity::{Report, Surface};
use crate::scenario::Check;
use crate::support::diagnostic::Diagnostic;

pub async fn verify(
    driver: &mut Driver<'_>,
    plugin: &Packed,
    live: &LiveHost,
    offer: &Offer,
) -> Result<(), Diagnostic> {
    let (scenario, log) = (driver.scenario, driver.log);
    let (Some(settings), Some(plan)) = (&scenario.parity, &driver.attachments.parity) else { return Ok(()) };
    let hash_of =
        |path: &str| plan.fixtures.get(path).map(|it| it.sha256.clone()).or_else(|| plugin.package.hash_of(path));
    let stale = checks::parity::stale_evidence(&plan.manifest, &hash_of);
    log.check("parity.evidence", "the packed files and the fixtures have the manifest's hashes", stale);
    if !driver.supports("parity.tools", "the parity check", &[Capability::ToolList, Capability::ToolCall]) {
        return Ok(());
    }

    let no_ui = checks::browser::working_ui(&driver.control, Check::Parity).err();
    let reachable: Vec<_> =
        Surface::ALL.into_iter().filter(|surface| *surface != Surface::Gui || no_ui.is_none()).collect();
    let HostTools { toolbox, bare_host } = HostTools::of(live, offer, &driver.control.offer);
    let mut surfaces = Surfaces {
        bed: &mut driver.bed,
        live,
        offer,
        commands: plugin.package.manifest.commands(),
        settings,
        allow: &scenario.network.allow,
        bridge: Bridge { toolbox, policy: Arc::new(Policy::new(None, Some(bare_host))) },
    };
    let runs = surfaces.run_all(plan, &reachable).await?;

    let observed = Observed::of(&runs);
    let lines: String = observed.observations.iter().map(|seen| format!("{}\n", json!(seen))).collect();
    let report = Report::new(&plan.manifest, &observed.observations, lines.as_bytes(), &hash_of);
    let (name, text) = report.file();
    let lines_name = format!("{}-parity-observations.jsonl", driver.bed.stage().as_str());
    let evidence = [log.evidence.save_text(&name, &text), log.evidence.save_text(&lines_name, &lines)];
    for case in &report.cases {
        log.record(observed.judge(case, no_ui.clone(), &evidence));
    }
    Ok(())
}
