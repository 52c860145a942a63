//! Rules the machine out, before anyone else is blamed.

use std::time::Duration;

use super::Driver;
use crate::dsh::Capability;
use crate::lifecycle::checks::Judgement;
use crate::lifecycle::checks::machine::{
    excusing, excusing_slowness, fault, is_in_doubt, is_slowness, needs_bare_boot,
};
use crate::lifecycle::stages::machine::{BareBoot, boot_bare_host, conditions};
use crate::sandbox::Sandbox;
use crate::support::diagnostic::Diagnostic;

/// The fault of the machine that explains these errors, if there is one.
pub async fn excuse(driver: &Driver<'_>, errors: &[Diagnostic]) -> Option<Diagnostic> {
    if !is_in_doubt(errors) {
        return None;
    }
    let (bed, control) = (&driver.bed, &driver.control);
    if let Some(lacking) = errors.iter().find_map(|error| bed.sandbox.runtime.missing_program(&error.message)) {
        return Some(excusing(lacking, errors));
    }
    let (mut facts, boot_limit) = (conditions(&bed.sandbox).await, Duration::from_millis(bed.timeouts.boot_ms));
    let can_boot = !bed.sandbox.agent.is_gone() && control.can(Capability::Rows);
    if can_boot && fault(&facts, boot_limit).is_none() && errors.iter().any(needs_bare_boot) {
        let booted = boot_bare_host(bed, &control.launch, &control.unproved).await;
        facts.bare_boot = Some(booted.unwrap_or_else(|problem| BareBoot::Failed(problem.message)));
    }
    let evidence = driver.save("machine", &facts);
    fault(&facts, boot_limit).map(|fault| excusing(fault.with_evidence(evidence), errors))
}

/// Puts the machine's fault in the place of each warning of slowness that it explains.
pub async fn excuse_slowness(sandbox: &Sandbox, judgements: &mut [Judgement]) {
    if judgements.iter().flat_map(|it| &it.diagnostics).any(is_slowness) {
        let facts = conditions(sandbox).await;
        for problem in judgements.iter_mut().flat_map(|it| &mut it.diagnostics) {
            *problem = excusing_slowness(problem.clone(), &facts);
        }
    }
}
