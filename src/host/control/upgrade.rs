//! The control of a host upgrade: a home with an empty bundle is used on the old host, then booted on the new one.

use serde::{Deserialize, Serialize};

use super::{BOOT_MS, Control, EMPTY_BUNDLE, reopens, succeeded, upload_empty_bundle};
use crate::finding::{Blame, Code, Problem};
use crate::host::cache::{Entry, key};
use crate::host::{
    Capability, Conversation, Dsh, Dump, Host, Hosts, Layout, LiveHost, Preparation, ScriptedModel, sorted,
};
use crate::observe::{Files, HostFiles, Writer};
use crate::report::StageId;
use crate::scenario::Timeouts;
use crate::workbench::Workbench;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeControl {
    /// The new host over the old one's home. It knows the files of both.
    pub control: Control,
    /// Why a session of the old host does not open on the new one.
    pub session_failure: Option<String>,
    /// The session opened in one boot and not in the other, which may be bad luck, so the result is not cached.
    #[serde(skip)]
    is_erratic: bool,
}

/// A host, and its control on a fresh home.
type Known<'a> = (&'a Host, &'a Control);

impl Hosts {
    pub async fn upgrade_control(
        &self,
        old: Known<'_>,
        new: Known<'_>,
        preparation: &Preparation<'_>,
    ) -> Result<UpgradeControl, Problem> {
        let (from, to) = (&old.0.installed.version, &new.0.installed.version);
        let identity = ["upgrade", &self.control_key(old.0, &old.1.profile), &self.control_key(new.0, &new.1.profile)];
        let entry = Entry::new(&self.cache_dir, "controls", &key(&identity));
        let cached = || entry.read().filter(|it: &UpgradeControl| it.control.holds_since(self.failed_proofs_since));
        if let Some(control) = cached() {
            return Ok(control);
        }
        let _lock = entry.lock(|| (preparation.announce)("waiting for another run to upgrade the bare host")).await?;
        if let Some(control) = cached() {
            return Ok(control);
        }
        (preparation.announce)(&format!("upgrading the bare host from {from} to {to}, once"));
        let open = |host| self.open(host, &self.gateway, preparation.evidence);
        let (first, second) = tokio::try_join!(open(old.0), open(new.0))?;
        let measured = measure((&first, old), (&second, new)).await.map_err(|problem| blame_hosts(problem, from, to));
        let measured = second.close_after(first.close_after(measured).await).await?;
        if measured.control.is_worth_caching() && !measured.is_erratic {
            entry.write(&measured)?;
        }
        Ok(measured)
    }
}

async fn measure(
    (first, (old_host, old)): (&Workbench, Known<'_>),
    (second, (new_host, fresh)): (&Workbench, Known<'_>),
) -> Result<UpgradeControl, Problem> {
    let (profile, timeouts) = (&fresh.profile, &Timeouts { boot_ms: BOOT_MS, ..Timeouts::default() });
    let unseen =
        [old, fresh].into_iter().flat_map(|it| it.unproved.problems("the upgrade", &[Capability::Rows])).next();
    unseen.map_or(Ok(()), Err)?;
    let mut files = Files::default();

    let mut layout = Layout::new(first, &old_host.installation);
    layout.create(first).await?;
    let model = ScriptedModel::start(first, &mut layout).await?;
    let (dsh, watch) = (Dsh { bench: first, layout: &layout, profile, timeouts }, layout.watch(profile, None));
    let tarball = upload_empty_bundle(&dsh).await?;
    succeeded(&*dsh.add("upgrade-control-add", &tarball).await?, "add a bundle")?;
    succeeded(&*dsh.dump("upgrade-control-dump", &[]).await?, "print its configuration")?;
    files.update(first.agent(), &watch, StageId::InstallDsh, Writer::PackageManager).await?;
    let before = files.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect();
    let mut earlier = old.clone();
    let live = earlier.boot(&dsh, "upgrade-control-old-boot").await?;
    let stored = earlier.store_session(&dsh, &live, &model).await?;
    let stored = stored.filter(|_| fresh.can(Capability::Sessions));
    let stored = stored.map(|stored| Conversation { model: fresh.model.clone(), ..stored });
    earlier.stop(&dsh, &live).await?;

    second.copy_files_from(first).await?;
    // A new agent does not say which files have gone since another looked.
    let mut files = Files::default();
    let mut layout = Layout::new(second, &new_host.installation);
    let model = ScriptedModel::start(second, &mut layout).await?;
    let dsh = Dsh { bench: second, layout: &layout, profile, timeouts };
    let mut control = fresh.clone();
    let dump = dsh.dump("upgrade-control-dump", &[]).await?;
    succeeded(&dump, "print its configuration")?;
    control.dump = Dump::parse(&dump).map_err(|cause| Code::AssembleFailed.because(cause).with_evidence(&dump.logs))?;
    let live = control.boot(&dsh, "upgrade-control-boot").await?;
    require_active_rows(&control, fresh, &live)?;
    let first_failure = failure_to_reopen(&live, stored.as_ref()).await?;
    let conversation = control.store_session(&dsh, &live, &model).await?;
    control.stop(&dsh, &live).await?;

    succeeded(&*dsh.plugin("upgrade-control-remove", &["remove", EMPTY_BUNDLE]).await?, "remove a bundle")?;
    control.emptied_profile = dsh.state().await?;
    let live = control.boot(&dsh, "upgrade-control-reboot").await?;
    let later_failure = failure_to_reopen(&live, stored.as_ref()).await?;
    if let Some(conversation) = &conversation {
        control.attempt(Capability::Sessions, reopens(&live, conversation)).await?;
    }
    control.look_around(&dsh, &live, new_host.has_browser).await?;
    control.stop(&dsh, &live).await?;

    files.update(second.agent(), &watch, StageId::InstallDsh, Writer::Host).await?;
    control.files = HostFiles::learn(&before, &files);
    [old, fresh].into_iter().for_each(|known| control.files.adopt_random_folders(&known.files));
    control.leftover_commands.extend(earlier.leftover_commands);
    let attempts = second.traffic.attempts();
    let hosts = attempts.iter().map(|attempt| &attempt.host);
    control.hosts_attempted = sorted(hosts.chain(&old.hosts_attempted).chain(&fresh.hosts_attempted));
    let is_erratic = first_failure.is_some() != later_failure.is_some();
    Ok(UpgradeControl { control, session_failure: first_failure.or(later_failure), is_erratic })
}

impl Control {
    /// Takes a turn and saves its session, as far as this host can.
    async fn store_session(
        &mut self,
        dsh: &Dsh<'_>,
        live: &LiveHost,
        model: &ScriptedModel,
    ) -> Result<Option<Conversation>, Problem> {
        let conversation = self.take_turn(dsh, live, model).await?;
        self.attempt(Capability::Sessions, async { Ok(live.close_sessions().await??) }).await?;
        Ok(conversation.filter(|_| self.can(Capability::Sessions)))
    }
}

async fn failure_to_reopen(live: &LiveHost, stored: Option<&Conversation>) -> Result<Option<String>, Problem> {
    match stored {
        Some(stored) => Ok(live.reopen(stored).await?.err()),
        None => Ok(None),
    }
}

/// Every row that the new host starts on a fresh home must start on the old one's too.
fn require_active_rows(upgraded: &Control, fresh: &Control, live: &LiveHost) -> Result<(), Problem> {
    let inactive = upgraded.tree.rows.iter().filter(|row| !row.is_settled() && !fresh.excuses(row));
    // Rows that only wait are the victims of one that has an error.
    let Some(row) = inactive.min_by_key(|row| row.error.is_empty()) else { return Ok(()) };
    let message = format!("the row {} is not active\n{}", row.id, row.error);
    Err(Code::BootRowFailed.because(message.trim_end()).with_evidence(live.logs()))
}

/// Each host works on a fresh home, so what would be the plugin's fault is the upgrade's.
fn blame_hosts(problem: Problem, from: &str, to: &str) -> Problem {
    if !matches!(problem.code.entry().blame, Blame::Plugin(_)) {
        return problem;
    }
    Code::HostUpgradeFailed
        .because(format!("the upgrade from DSH {from} to {to} fails with no plugin installed: {}", problem.message))
        .with_evidence(problem.evidence)
}
