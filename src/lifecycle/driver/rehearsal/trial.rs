//! One trial: a new home is built from a setup, and used.

use serde_json::json;

use super::Inquiry;
use super::setup::{Setup, Slot};
use crate::dsh::{MADE_UP_KEY, messages};
use crate::lifecycle::checks::install;
use crate::lifecycle::driver::Driver;
use crate::lifecycle::driver::examine::{Examination, Examined, examine};
use crate::lifecycle::narrowing::{Failure, Step};
use crate::lifecycle::stages::{self, copy, rebuild};
use crate::support::diagnostic::{Code, Diagnostic};

pub struct Tried {
    pub examined: Examined,
    /// For each plugin that was added, the packages whose build scripts the user will have to approve.
    pub approvals: Vec<(String, Vec<String>)>,
}

impl Inquiry<'_> {
    /// `what` completes "trying …".
    pub(super) async fn trial(
        &mut self,
        driver: &mut Driver<'_>,
        setup: &Setup,
        last: Step,
        what: &str,
    ) -> Result<Tried, Diagnostic> {
        self.trials += 1;
        driver.log.announce(&format!("trial {}: {what}", self.trials));
        driver.bed.log_prefix = format!("trial-{:02}-", self.trials);
        let (layout, mut approvals) = (driver.bed.layout.clone(), Vec::new());
        for name in self.plan.profile.credentials.keys.iter().filter(|_| setup.has_made_up_keys) {
            driver.bed.layout.set_env(name, MADE_UP_KEY);
        }
        let examined = match Box::pin(self.build(driver, setup, last, &mut approvals)).await? {
            None if last >= Step::Assemble => self.use_home(driver, setup, last).await?,
            failure => Examined { failure, ..Examined::default() },
        };
        driver.bed.layout = layout;
        self.boots += examined.boots;
        Ok(Tried { examined, approvals })
    }

    pub(super) async fn fails(
        &mut self,
        driver: &mut Driver<'_>,
        setup: &Setup,
        last: Step,
        what: &str,
    ) -> Result<Option<Failure>, Diagnostic> {
        Ok(Box::pin(self.trial(driver, setup, last, what)).await?.examined.failure)
    }

    async fn build(
        &self,
        driver: &mut Driver<'_>,
        setup: &Setup,
        last: Step,
        approvals: &mut Vec<(String, Vec<String>)>,
    ) -> Result<Option<Failure>, Diagnostic> {
        copy::renew_home(&driver.bed).await?;
        let installed =
            setup.plugins.iter().filter_map(|it| Some((it.name.clone(), json!(it.installed.as_ref()?.spec))));
        // A new build under the same version may depend on other things.
        let replaced: Vec<_> = setup.plugins.iter().flat_map(|it| &it.added).map(|it| it.id().to_string()).collect();
        let pins =
            self.stock.pins.iter().filter(|(parent, _, spec)| !replaced.contains(parent) || spec.starts_with("file:"));
        let pins = pins.map(|(parent, name, spec)| (format!("{parent}>{name}"), json!(spec))).collect();
        let ran = rebuild::install(&driver.bed, &self.plan.profile, installed.collect(), pins).await?;
        if !ran.exit.is_success() {
            let fault = Code::InstallFailed.because(messages::command_failure(&ran)).with_evidence(&ran.logs);
            return Ok(Some(Failure { step: Step::Rebuild, fault, named: Vec::new(), lacking: Vec::new() }));
        }
        for slot in setup.plugins.iter().filter(|_| last >= Step::Change) {
            if let Some(fault) = run_commands(driver, slot, approvals).await? {
                let named = vec![slot.name.clone()];
                return Ok(Some(Failure { step: Step::Change, fault, named, lacking: Vec::new() }));
            }
        }
        Ok(None)
    }

    async fn use_home(&self, driver: &mut Driver<'_>, setup: &Setup, last: Step) -> Result<Examined, Diagnostic> {
        let (data, patches) = (self.stock.data.as_ref(), Vec::from_iter(setup.patches.iter().map(|entry| &**entry)));
        rebuild::furnish(&driver.bed, &patches, &self.stock.stand_ins, data).await?;
        let label = std::mem::take(&mut driver.bed.log_prefix);
        let sessions = data.map_or(&[][..], |data| &data.sessions);
        examine(driver, &Examination { label: label.trim_end_matches('-'), plugins: &setup.names(), last, sessions })
            .await
    }
}

/// The arguments of `dsh plugin` that exempt a release from the range of hosts that it declares.
pub(super) fn exemption(slot: &Slot, host_version: &str) -> Vec<String> {
    let release = format!("{}@{}", slot.name, slot.version().unwrap_or_default());
    ["allow-version", &release, "--dsh-version", host_version, "--accept-risk"].map(str::to_owned).into()
}

/// Runs what the user would type for this plugin. Returns the fault of a command that failed.
async fn run_commands(
    driver: &mut Driver<'_>,
    slot: &Slot,
    approvals: &mut Vec<(String, Vec<String>)>,
) -> Result<Option<Diagnostic>, Diagnostic> {
    if slot.is_exempted {
        let arguments = exemption(slot, &driver.host.installed.version);
        let ran = driver.bed.dsh().plugin("exempt", &Vec::from_iter(arguments.iter().map(String::as_str))).await?;
        if !ran.exit.is_success() {
            return Ok(Some(
                Code::InstallFailed.because("it cannot be exempted").quoting(messages::command_failure(&ran)),
            ));
        }
    }
    if slot.is_removed {
        let facts = stages::install::uninstall(&mut driver.bed, &slot.name).await?;
        return Ok(install::failed_removal(&facts, &driver.criteria()).pop());
    }
    let Some(added) = &slot.added else { return Ok(None) };
    let facts = stages::install::install(&mut driver.bed, &added.installable).await?;
    let criteria = driver.criteria();
    let fault = install::failed_command(&facts, &criteria).pop().or(install::not_installed(&facts, &criteria).pop());
    approvals.extend((!facts.approval.packages.is_empty()).then(|| (slot.name.clone(), facts.approval.packages)));
    Ok(fault)
}
