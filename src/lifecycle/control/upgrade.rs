//! The control of a host upgrade: a home with an empty bundle is used on the old host, then booted on the new one.

use serde::Deserialize;
use serde::Serialize;

use super::measure::Measurement;
use crate::dsh::{Capability, Conversation, LiveHost};
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::boot::reopen;
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::sorted;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeControl {
    /// The new host over the old one's home. It knows the files of both.
    pub control: Control,
    /// Why a session of the old host does not open on the new one.
    pub session_failure: Option<String>,
    /// The session opened in one boot and not in the other, which may be bad luck, so the result is not cached.
    #[serde(skip)]
    pub(super) is_erratic: bool,
}

/// Each side has the control of its host on a fresh home.
pub async fn measure(
    mut old: Measurement<'_>,
    mut new: Measurement<'_>,
    has_browser: bool,
) -> Result<UpgradeControl, Diagnostic> {
    let fresh = new.control.clone();
    [&old.control, &fresh].into_iter().try_for_each(|it| it.unproved.require("the upgrade", Capability::Rows))?;

    old.install().await?;
    let before = old.files_before_boot().await?;
    let live = old.boot("old-boot").await?;
    let session = old.take_turn(&live).await?;
    old.save_and_stop(&live).await?;
    let session = session.filter(|_| old.control.can(Capability::Sessions) && fresh.can(Capability::Sessions));
    let stored = Vec::from_iter(session.map(|session| Conversation { model: fresh.model.clone(), ..session }));

    // Only the files move: a new agent does not say which of them have gone since another looked.
    new.bed.sandbox.copy_files_from(&old.bed.sandbox).await?;
    new.assemble().await?;
    let live = new.boot("boot").await?;
    require_active_rows(&new.control, &fresh, &live)?;
    let first_failure = reopen(&live, &stored).await?.pop();
    let session = new.take_turn(&live).await?;
    new.save_and_stop(&live).await?;

    new.uninstall().await?;
    let live = new.boot("reboot").await?;
    let later_failure = reopen(&live, &stored).await?.pop();
    new.look_around(&live, session.as_ref(), has_browser).await?;
    new.learn(&before).await?;

    let mut control = new.control;
    for known in [&old.control, &fresh] {
        control.files.adopt_random_folders(&known.files);
        control.hosts_attempted = sorted(control.hosts_attempted.iter().chain(&known.hosts_attempted));
    }
    control.leftover_commands.extend(old.control.leftover_commands);
    let is_erratic = first_failure.is_some() != later_failure.is_some();
    Ok(UpgradeControl { control, session_failure: first_failure.or(later_failure), is_erratic })
}

/// Every row that the new host starts on a fresh home must start on the old one's too.
fn require_active_rows(upgraded: &Control, fresh: &Control, live: &LiveHost) -> Result<(), Diagnostic> {
    let inactive = upgraded.tree.rows.iter().filter(|row| !row.is_settled() && !fresh.excuses(row));
    // A row with an error comes first, since the others may only be waiting for it.
    let Some(row) = inactive.min_by_key(|row| row.error.is_empty()) else { return Ok(()) };
    let message = format!("the row {} is not active\n{}", row.id, row.error);
    Err(Code::BootRowFailed.because(message.trim_end()).with_evidence(live.logs()))
}

/// Each host works on a fresh home, so what would be the plugin's fault is the upgrade's.
pub fn blame_hosts(problem: Diagnostic, from: &str, to: &str) -> Diagnostic {
    if !problem.blames_plugin() {
        return problem;
    }
    problem
        .after(format!("the upgrade from DSH {from} to {to} fails with no plugin installed: "))
        .recoded(Code::HostUpgradeFailed)
}
