//! Boots a host with the scenario's settings, and judges the boot by its rows.

use std::sync::Arc;

use serde_json::Value;

use crate::dsh::{Boot, Capability, DumpRow, LiveHost, Tree};
use crate::lifecycle::checks::boot::{BootFailure, ended_boot, inactive_rows, timed_out_boot};
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::boot;
use crate::lifecycle::testbed::Testbed;
use crate::sandbox::Ran;
use crate::scenario::Scenario;
use crate::support::diagnostic::{Code, Diagnostic};

pub struct Starter<'a> {
    pub bed: &'a Testbed,
    pub control: &'a Control,
    pub scenario: &'a Scenario,
    /// The plugin's, and `None` while it is not installed.
    pub rows: Option<&'a [DumpRow]>,
    pub companions: Vec<DumpRow>,
}

pub struct Started {
    /// A host whose boot failed has been stopped.
    pub outcome: Result<Box<LiveHost>, BootFailure>,
    /// The command, if it ended before it had settled.
    pub ran: Option<Arc<Ran>>,
    /// The rows, if it settled.
    pub tree: Option<Tree>,
}

impl Starter<'_> {
    /// Without the plugin, only those of the companions' rows.
    pub fn settings(&self) -> Vec<Value> {
        let is_companions =
            |setting: &Value| self.companions.iter().any(|row| row.id.as_deref() == setting["id"].as_str());
        let all = self.scenario.row_settings().into_iter().chain(self.bed.replays.patches());
        all.filter(|setting| self.rows.is_some() || is_companions(setting)).collect()
    }

    /// The error may be why the boot failed.
    pub async fn start_or_fail(&self, label: &str, patches: &[Value]) -> Result<Box<LiveHost>, Diagnostic> {
        self.start(label, patches).await?.outcome.map_err(|failure| {
            failure.problems.into_iter().next().unwrap_or_else(|| Code::BootExited.because("the boot failed"))
        })
    }

    /// `patches` go on top of the settings.
    pub async fn start(&self, label: &str, patches: &[Value]) -> Result<Started, Diagnostic> {
        let Self { bed, control, rows, .. } = *self;
        control.unproved.require("judging a boot", Capability::Rows)?;
        let (settings, expected) =
            ([&self.settings(), patches].concat(), [rows.unwrap_or_default(), &self.companions].concat());
        let ended = |failure: BootFailure, ran: Arc<Ran>| Started {
            outcome: Err(failure.with_evidence(&ran.logs)),
            ran: Some(ran),
            tree: None,
        };

        bed.replays.rewind();
        Ok(match boot::boot(bed, label, &control.launch, &control.unproved, &settings).await? {
            Boot::Settled(live, tree) => {
                let mut failure = inactive_rows(&tree, control, &expected);
                if failure.problems.is_empty() {
                    return Ok(Started { outcome: Ok(live), ran: None, tree: Some(tree) });
                }
                let ran = live.stop().await?.ran;
                failure.explain_refusals(&ran);
                Started { outcome: Err(failure.with_evidence(&ran.logs)), ran: None, tree: Some(tree) }
            }
            Boot::Undrivable(thrown) => return Err(thrown.into_problem("see the rows")),
            Boot::Ended(ran) => ended(ended_boot(&ran), ran),
            Boot::TimedOut(ran, tree) => {
                ended(timed_out_boot(tree.as_ref(), rows.unwrap_or(&expected), bed.timeouts.boot_ms), ran)
            }
        })
    }
}
